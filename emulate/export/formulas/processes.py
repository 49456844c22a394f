"""From an ensemble's members to the outputs. Where the model's own code is plain NumPy, it is used as it is."""

from functools import partial
from typing import NamedTuple

import numpy as np

from emulate.emulator.classifier.model import Chances
from emulate.emulator.model.blind_spots import GAP_POWER, BlindSpotProcess
from emulate.emulator.model.block import Block
from emulate.emulator.model.ensemble.members import REACH, Plain, Switching, Transformed
from emulate.emulator.model.ensemble.process import Process
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.prediction import Marginals
from emulate.emulator.model.regimes import Edge
from emulate.emulator.model.transforms import SCORE_WEIGHTS, OutputTransform, unit_nodes
from emulate.export.formulas.catalogue import Formulas
from emulate.export.formulas.posteriors import kriging, noise_variance, probit_chance
from emulate.export.graph.expression import Value, take
from emulate.export.graph.functions import interval_of, nearest
from emulate.gp.mixture import mixture_moments

BAND = 0.95
"""The probability of the interval from `low` to `high`."""


class Figures(NamedTuple):
    """A prediction in the user's units, with an entry for each output."""

    mean: Value
    sd: Value
    median: Value
    low: Value
    high: Value


member_moments = Formulas("kind of model")
"""As `Predictor.predict`."""
process_moments = Formulas("kind of process")
"""As `Process.predict`."""
block_moments = Formulas("kind of block")
"""As `Block.predict`."""


@member_moments.of(Plain)
def _plain(member: Plain, x: Value) -> tuple[Value, Value]:
    mean, share = kriging(member.posterior, x)
    return mean, share * member.posterior.variance


@member_moments.of(Transformed)
def _transformed(member: Transformed, x: Value) -> tuple[Value, Value]:
    mean, variance = member_moments(member.process, x)
    low, high = (member.transform.inverse(mean + reach * np.sqrt(variance)) for reach in (-REACH, REACH))
    return member.transform.inverse(mean), np.square((high - low) / (2 * REACH))


@member_moments.of(Switching)
def _switching(member: Switching, x: Value) -> tuple[Value, Value]:
    low, high = (member_moments(member.experts, np.concatenate([x, np.full(1, regime)])) for regime in (0.0, 1.0))
    chance = _edge_chance(member.edge, x)
    return mixture_moments([(1 - chance, *low), (chance, *high)])


def _edge_chance(edge: Edge, x: Value) -> Value:
    run, squared = nearest(x, edge.points)
    closeness = np.square(np.maximum(1 - squared / (take(edge.reach, run) ** 2 + 1e-100), 0.0))
    return (1 - closeness) * probit_chance(edge.latent, x) + closeness * take(edge.labels, run)


@process_moments.of(Process)
def _process(process: Process, x: Value, noise: bool) -> tuple[Value, Value]:
    forecasts = [x.remembered(member, partial(member_moments, member, x)) for member in process.members]
    mean, variance = process.mixture(forecasts)
    variance = process.ensemble.variance_inflation * variance
    if process.blind_spots:
        variance = (variance + _blind_spot_variance(process.blind_spots, x)) * (forecasts[0][1] > 0)
    return mean, variance + process_noise(process, x) if noise else variance


def process_noise(process: Process, x: Value) -> Value:
    pairs = zip(process.likelihoods, process.posteriors, strict=True)
    return process.average(noise_variance(likelihood, x) * posterior.variance for likelihood, posterior in pairs)


def _blind_spot_variance(spots: BlindSpotProcess, x: Value) -> Value:
    inputs = x[: len(spots.usual)]
    terms, squares = np.square(inputs - np.clip(inputs, *spots.box)), np.square(inputs - spots.usual)
    variance = terms @ terms + (squares @ spots.pairs @ squares if spots.pairs.any() else 0.0)
    for column, size, levels in spots.curved:
        if len(levels) > 1:  # This term is zero wherever the one for extrapolation is not, so their squares add.
            held = np.clip(inputs[column], levels[0], levels[-1])
            below = interval_of(held, levels)
            low, high = take(levels, below), take(levels, below + 1)
            variance = variance + np.square(4 * size * (high - low) ** (GAP_POWER - 2) * (held - low) * (high - held))
    return variance


@block_moments.of(Block)
def _block(block: Block, x: Value, noise: bool) -> tuple[Value, Value]:
    mean, variance = latent_moments(block, x, noise)
    if block.mixing.is_identity:
        return mean, variance
    return block.mixing.mean(mean), _mixed_variance(block.mixing, variance)


def latent_moments(block: Block, x: Value, noise: bool) -> tuple[Value, Value]:
    means, variances = zip(*(process_moments(process, x, noise) for process in block.processes), strict=True)
    return np.concatenate(means), np.concatenate(variances)


def block_figures(block: Block, x: Value, noise: bool) -> Figures:
    (mean, variance), transform = block_moments(block, x, noise), block.transform
    marginals = Marginals(block.columns, mean, np.sqrt(variance), block.dof, transform)
    low, high = marginals.quantile((1 - BAND) / 2), marginals.quantile((1 + BAND) / 2)
    return Figures(*_output_moments(transform, mean, marginals.sd, block.dof), transform.inverse(mean), low, high)


def _mixed_variance(mixing: Mixing, variance: Value) -> Value:
    if mixing.root is None:
        return mixing.variance(variance)
    return np.square((np.sqrt(variance) * mixing.error_loadings.T) @ mixing.root).sum(axis=-1)


def _output_moments(transform: OutputTransform, mean: Value, sd: Value, dof: float) -> tuple[Value, Value]:
    """As `OutputTransform.moments`."""
    if transform.is_linear:
        return transform.moments(mean, sd, dof)
    median, weights = transform.inverse(mean), SCORE_WEIGHTS[:, None]
    offsets = transform.inverse(mean + unit_nodes(dof)[:, None] * sd) - median
    shift = (weights * offsets).sum(axis=0)
    spread = np.sqrt((weights * np.square(offsets - shift)).sum(axis=0))
    return np.clip(median + shift, transform.low, transform.high), spread


def class_chances(chances: Chances, x: Value) -> Value:
    """As `Chances.at`."""
    responses = [probit_chance(part, x) for part in chances.posteriors]
    each = np.stack([1 - responses[0], responses[0]] if len(responses) == 1 else responses)
    each = np.maximum(each, 1e-12) * chances.odds
    return each / each.sum(axis=0)
