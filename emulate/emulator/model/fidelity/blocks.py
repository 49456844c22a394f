"""Conditioning a structure that builds on a cheaper fidelity."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.gaps import whole_rows
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.block import Block
from emulate.emulator.model.conditioning import error_scales, known_noise, principal_components
from emulate.emulator.model.fidelity.cheaper import Cheaper, combined, rescaled
from emulate.emulator.model.fidelity.coupled import Coupled
from emulate.emulator.model.gaps import left_out
from emulate.emulator.model.members import predictor
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.process import Process
from emulate.emulator.model.structure import Ensemble, Structure
from emulate.gp.arrays import Array
from emulate.gp.likelihoods.gaussian import KnownNoise
from emulate.gp.model import Inference
from emulate_support.errors import InputError


class Part(NamedTuple):
    """Some latent functions of a field: their `values` at the dear runs, the same of the cheap field, and loadings."""

    values: Array
    cheaper: Cheaper
    loadings: Array


def coupled_block(structure: Structure, cheap: Block, runs: Runs, encoding: Encoding) -> Block:
    """The block for the used `runs`, all of one fidelity. `cheap` has the same outputs at the next cheaper one."""
    y = runs.y.to_numpy()[:, list(structure.columns)]
    rows = np.flatnonzero(runs.used & ~np.isnan(y).all(axis=1))
    if not whole_rows(y[rows]).all():
        raise InputError("These runs have other gaps than the model was made for. Use refit=True.")
    points, values = encoding.encode(runs.x.iloc[rows]), structure.transform.forward(y[rows])
    cheap, inference = rescaled(cheap, structure.transform), structure.inference
    if structure.basis is None:
        cheaper, noise = Cheaper(cheap, encoding.numeric_count), known_noise(structure, runs, encoding)
        processes = [coupled_process(structure.ensemble, cheaper, inference, points, values, noise)]
        mixing = Mixing.identity(1)
    else:
        rest = structure.ensemble.members[0].coupling
        assert rest
        parts = field_parts(cheap, structure.basis.components, rest.gain, encoding.numeric_count, points, values)
        pairs = zip((*structure.basis.ensembles, structure.ensemble), parts, strict=False)
        processes = [
            coupled_process(ensemble, part.cheaper, inference, points, part.values) for ensemble, part in pairs
        ]
        mixing = Mixing(values.mean(axis=0), np.vstack([part.loadings for part in parts]), np.ones(values.shape[1]))
        scales = error_scales(*left_out(processes, points, None), mixing, np.ones(values.shape, dtype=bool))
        mixing = replace(mixing, error_scales=scales)
    return Block(structure, structure.columns, rows, points, structure.transform, tuple(processes), mixing)


def coupled_process(
    ensemble: Ensemble,
    cheaper: Cheaper,
    inference: Inference,
    points: Array,
    values: Array,
    noise: tuple[KnownNoise, KnownNoise] | None = None,
) -> Process:
    members = [replace(m, model=replace(m.model, likelihood=noise[0])) if noise else m for m in ensemble.members]
    predictors = [
        Coupled(member.coupling, cheaper, inference, points, values, member.model.likelihood)
        if member.coupling
        else predictor(member, inference, points, values)
        for member in members
    ]
    return Process(ensemble, predictors, [noise[1] if noise else m.model.likelihood for m in members], points)


def field_parts(cheap: Block, components: Array, gain: float, numeric: int, points: Array, values: Array) -> list[Part]:
    """A part for each of the leading `components`, and a last one for all that they leave over, if they leave any.

    The rest is turned so that its differences from `gain` times the cheap field are uncorrelated, the largest first.
    Its guides are the cheap field's leading scores.
    """
    offset = values.mean(axis=0)
    centred = [each - each.mean(axis=0) for each in (values, cheap.mean(points), cheap.mean(cheap.points))]
    dear, here, everywhere = (each - each @ components.T @ components for each in centred)
    span = principal_components(np.vstack([dear, here, everywhere]), 1e-12 * np.linalg.norm(np.vstack(centred)))[1]
    # Rounding tilts the faintest directions towards the components, which would count those twice.
    span = np.linalg.qr(np.vstack([components, span]).T)[0].T[len(components) :]

    def part(directions: Array, guides: Block | None = None) -> Part:
        size = np.abs(np.vstack(centred) @ directions.T).max(axis=0) + 1e-100  # a process expects about unit size
        matrix = directions.T / size
        cheaper = Cheaper(combined(cheap, matrix, -offset @ matrix), numeric, guides)
        return Part(centred[0] @ matrix, cheaper, size[:, None] * directions)

    parts = [part(component[None]) for component in components]
    if len(span):
        rotation = np.linalg.svd((dear - gain * here) @ span.T)[2]
        parts.append(part(rotation @ span, combined(cheap, components.T)))
    return parts
