"""An ensemble conditioned on the values of one or more functions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.ensemble.members import Predictor, predictor
from emulate.emulator.model.ensemble.process import Process
from emulate.emulator.model.structure import Ensemble, Member, Structure
from emulate.gp.arrays import Array
from emulate.gp.likelihoods.gaussian import KnownNoise
from emulate.gp.model import Inference


def process_of(
    ensemble: Ensemble,
    inference: Inference,
    points: Array,
    values: Array,
    noise: tuple[KnownNoise, KnownNoise] | None = None,
    condition: Callable[[Member, Inference, Array, Array], Predictor] = predictor,
) -> Process:
    members = [replace(m, model=replace(m.model, likelihood=noise[0])) if noise else m for m in ensemble.members]
    likelihoods = [noise[1] if noise else member.model.likelihood for member in members]
    return Process(ensemble, [condition(member, inference, points, values) for member in members], likelihoods, points)


def known_noise(structure: Structure, runs: Runs, encoding: Encoding) -> tuple[KnownNoise, KnownNoise] | None:
    """The noise on the modelled scale: of the used runs, and of all. Those set aside still say how noisy a site is."""
    if runs.sds is None or structure.ensemble.members[0].model.integrate_variance:
        return None
    column, is_given = structure.columns[0], np.isfinite(runs.y.to_numpy() + runs.sds)
    rows = np.where(runs.used, is_given[:, column], is_given.all(axis=1)) & runs.x.notna().all(axis=1).to_numpy()
    points, used = encoding.encode(runs.x[rows]), runs.used[rows]
    variances = (runs.sds[rows, column] * structure.transform.column(0).slope(runs.y.to_numpy()[rows, column])) ** 2
    return KnownNoise(points[used], variances[used]), KnownNoise(points, variances)
