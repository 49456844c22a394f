"""From runs and settings to fitted structures."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
import psutil

from designs.errors import InputError
from emulate import gp
from emulate.emulator.bend import Bend
from emulate.emulator.block import Ensemble, Member, Structure
from emulate.emulator.classical import fit_classical
from emulate.emulator.encoding import Encoding, find_levels
from emulate.emulator.problem import Problem
from emulate.emulator.runs import Runs
from emulate.emulator.search import fit_automatic
from emulate.emulator.settings import Settings
from emulate.emulator.transforms import BoxCox, Transform
from emulate.emulator.trend import regression_mean
from emulate.gp.arrays import Array
from emulate.notices import counted
from emulate.progress import track
from emulate.threads import blas_threads_for

_SPARE_RUNS = 3  # beyond one per regression term; with fewer, predictions have no finite variance


def prepared(runs: Runs, settings: Settings) -> Runs:
    """The runs, checked against the settings and with their repeats merged."""
    if settings.noise is None:
        runs = runs.merged(find_levels(runs, settings.space))
    runs.require(1 + _SPARE_RUNS, "for any emulator. About ten per input is a good start")
    for name, (low, high) in settings.bounds.items():
        values = runs.y[name].to_numpy()
        if (beyond := runs.used & ((values < low) | (values > high))).any():
            raise InputError(
                f"{name!r} lies outside its bounds ({low:g}, {high:g}) in {runs.named(beyond)}. "
                "Widen the bounds, or exclude what is wrong."
            )
    _check_memory(int(runs.used.sum()), runs.y.shape[1])
    return runs


def estimate(
    runs: Runs, settings: Settings, starts: Mapping[Hashable, pd.Series]
) -> tuple[Encoding, tuple[Structure, ...]]:
    """`starts` holds, by output, earlier lengths in the user's units."""
    encoding = Encoding.of(runs, settings.space, find_stretch=settings.is_automatic)
    if not len(encoding.active):
        raise InputError("No input differs between the runs. Vary at least one.")
    points = encoding.points(encoding.values(runs.x[runs.used])[0])
    mean = regression_mean(settings.trend, encoding, points)
    runs.require(mean(points[:1]).shape[1] + _SPARE_RUNS, "for this trend. Add runs, or choose a simpler trend")
    outputs = runs.y.to_numpy()[runs.used]
    structures = []
    with blas_threads_for(len(points)):
        for column in track(range(outputs.shape[1]), "Fitting outputs"):
            name, y = runs.y.columns[column], outputs[:, [column]]
            curve = _logarithm(runs, name) if settings.transform == "log" else None
            scaling = Transform.of(y, curve)
            problem = Problem(
                points, scaling.forward(y), float(scaling.forward(np.zeros(1))[0]), encoding, mean, settings, gp.Exact()
            )
            start = (starts[name] / encoding.axes()["span"]).reindex(encoding.axes().index) if name in starts else None
            ensemble, bend = _fit(problem, None if start is None else start.fillna(1.0).to_numpy(dtype=float))
            transform = Transform.of(y, bend.curve(y) if bend else curve, *settings.bounds.get(name, ()))
            structures.append(Structure((column,), transform, ensemble, problem.inference))
    return encoding, tuple(structures)


def _fit(problem: Problem, start: Array | None) -> tuple[Ensemble, Bend | None]:
    if not problem.values.any():  # a constant output has nothing to teach
        return Ensemble((Member(gp.Model(gp.Matern52(), problem.mean)),)), None
    return (fit_automatic if problem.settings.is_automatic else fit_classical)(problem, start)


def _logarithm(runs: Runs, name: Hashable) -> BoxCox:
    values = runs.y[name].to_numpy()
    if (bad := runs.used & (values <= 0)).any():
        raise InputError(
            f'{name!r} is not positive in {runs.named(bad)}, so it has no logarithm. Use transform="boxcox".'
        )
    return BoxCox(0.0, 1.0, 0.0, 1e-6 * values[runs.used].min(), 1e2 * values[runs.used].max())


def _check_memory(runs: int, outputs: int) -> None:
    needed, present = 8 * runs**2 * (3 + outputs), psutil.virtual_memory().total
    if needed > 0.8 * present:
        raise InputError(
            f"Fitting {counted(outputs, 'output')} to {runs:,} runs needs {needed / 1e9:.0f} GB of memory, and this "
            f"machine has {present / 1e9:.0f} GB. Fit fewer runs, or fewer outputs at a time."
        )
