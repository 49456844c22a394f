"""Conditioning a structure that builds on a cheaper fidelity."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.gaps import whole_rows
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.block import Block
from emulate.emulator.model.conditioning.fields import principal_components
from emulate.emulator.model.conditioning.processes import known_noise, process_of
from emulate.emulator.model.ensemble.members import Predictor, predictor
from emulate.emulator.model.fidelity.cheaper import Cheaper, combined, gain_of, rescaled
from emulate.emulator.model.fidelity.coupled import Coupled
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.structure import Member, Structure
from emulate.gp.arrays import Array
from emulate.gp.model import Inference
from emulate_support.errors import InputError

_GUIDES = 3  # latent functions of a cheap field


class Field(NamedTuple):
    """A dear field as latent functions: first those of its differences, the largest first, and then the cheap field's.

    Attributes:
        values: The latent functions at the dear runs.
        cheaper: What the cheap field predicts of them, which for the differences is zero.
        mixing: From them to the outputs.
    """

    values: Array
    cheaper: Cheaper
    mixing: Mixing


def coupled_block(structure: Structure, cheap: Block, runs: Runs, encoding: Encoding) -> Block:
    """The block for the used `runs`, all of one fidelity. `cheap` has the same outputs at the next cheaper one."""
    y = runs.y.to_numpy()[:, list(structure.columns)]
    rows = np.flatnonzero(runs.used & ~np.isnan(y).all(axis=1))
    if not whole_rows(y[rows]).all():
        raise InputError("These runs have other gaps than the model was made for. Use refit=True.")
    points, values = encoding.encode(runs.x.iloc[rows]), structure.transform.forward(y[rows])
    cheap, inference = rescaled(cheap, structure.transform), structure.inference
    if structure.basis is None:
        cheaper, mixing = Cheaper(cheap, encoding.numeric_count), Mixing.identity(1)
    else:
        values, cheaper, mixing = split_field(cheap, encoding.numeric_count, points, values)
    noise, condition = known_noise(structure, runs, encoding), partial(_predictor, cheaper)
    process = process_of(structure.ensemble, inference, points, values, noise, condition)
    return Block(structure, structure.columns, rows, points, structure.transform, (process,), mixing)


def _predictor(cheaper: Cheaper, member: Member, inference: Inference, points: Array, values: Array) -> Predictor:
    if member.coupling:
        return Coupled(member.coupling, cheaper, inference, points, values, member.model.likelihood)
    return predictor(member, inference, points, values)


def split_field(cheap: Block, numeric: int, points: Array, values: Array) -> Field:
    """Each output is its own gain times the cheap one, plus a field of differences.

    Those differences have their own principal components, so an output that the cheap runs get right takes no error
    from the others. Their guides are the cheap field's largest latent functions.
    """
    mixing, count = cheap.mixing, len(cheap.mixing.loadings)

    def latents(zeros: int) -> Block:
        """The cheap field's latent functions as outputs, after this many that are zero."""
        width = zeros + count
        gaps = cheap.gaps and replace(cheap.gaps, offsets=np.zeros((len(cheap.points), width)))
        return replace(cheap, mixing=Mixing(np.zeros(width), np.eye(count, width, zeros), np.ones(width)), gaps=gaps)

    largest = np.resize(np.argsort(-np.linalg.norm(mixing.loadings, axis=1), kind="stable"), _GUIDES)
    guides = combined(latents(0), np.eye(count)[:, largest])
    carried = Cheaper(latents(0), numeric, guides).mean(points)
    gains = gain_of(mixing.mean(carried), values)
    differences = values - gains * mixing.mean(carried)
    offset = differences.mean(axis=0)
    scores, components = principal_components(differences - offset, 1e-13 * np.linalg.norm(values))
    size = np.abs(scores).max(axis=0)  # a process expects values of about unit size
    loadings = np.vstack([size[:, None] * components, mixing.loadings * gains])
    mixing = Mixing(offset + gains * mixing.offset, loadings, mixing.error_scales)
    return Field(np.hstack([scores / size, carried]), Cheaper(latents(len(size)), numeric, guides), mixing)
