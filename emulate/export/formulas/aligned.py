"""A curve that is modelled on a grid on which its features stay in place, as `AlignedMixing` describes."""

from itertools import accumulate

import numpy as np

from emulate.emulator.model.aligned.block import AlignedBlock
from emulate.emulator.model.aligned.mixing import NODE_WEIGHTS, NODES, AlignedMixing
from emulate.emulator.model.registration.warp import Warp, spline_weights
from emulate.export.formulas.processes import block_moments, latent_moments, process_noise
from emulate.export.graph.expression import Value, take


@block_moments.of(AlignedBlock)
def _aligned(block: AlignedBlock, x: Value, noise: bool) -> tuple[Value, Value]:
    mixing, (mean, variance) = block.mixing, latent_moments(block, x, False)
    of_landmarks, of_shape, of_remainder = _split(mixing, mean)
    landmarks, shape = mixing.landmarks.mean(of_landmarks), mixing.shape.mean(of_shape)
    variance = _variance(mixing, landmarks, shape, variance)
    noises = np.concatenate([process_noise(process, x) for process in block.processes])
    if noise and not (isinstance(noises, np.ndarray) and not noises.any()):
        variance = variance + _variance(mixing, landmarks, shape, noises)
    return _restored(mixing.warp, landmarks, shape) + mixing.remainder.mean(of_remainder), variance


def _split(mixing: AlignedMixing, latent: Value) -> tuple[Value, Value, Value]:
    first, second = np.cumsum([len(mixing.landmarks.loadings), len(mixing.shape.loadings)])
    return latent[:first], latent[first:second], latent[second:]


def _variance(mixing: AlignedMixing, landmarks: Value, shape: Value, latent: Value) -> Value:
    """As `variance_about`, for these variances of the `latent` functions."""
    of_landmarks, of_shape, of_remainder = _split(mixing, latent)
    (start, weights), central = _stencil(mixing.warp, landmarks), _restored(mixing.warp, landmarks, shape)
    total = mixing.remainder.variance(of_remainder)
    for apart, products in enumerate(mixing.neighbours_products):
        covariances = of_shape @ products
        for at in range(len(weights) - apart):
            total = total + (2 if apart else 1) * weights[at] * weights[at + apart] * take(covariances, start + at)
    for at, loadings in enumerate(mixing.landmarks.error_loadings):
        for node, weight in zip(np.r_[NODES, -NODES], np.tile(NODE_WEIGHTS, 2), strict=True):
            moved = landmarks + node * np.sqrt(of_landmarks[at]) * loadings
            total = total + weight * np.square(_restored(mixing.warp, moved, shape) - central)
    return np.maximum(total, 0.0)


def _restored(warp: Warp, landmarks: Value, coefficients: Value) -> Value:
    start, weights = _stencil(warp, landmarks)
    return sum(weight * take(coefficients, start + at) for at, weight in enumerate(weights))


def _stencil(warp: Warp, landmarks: Value) -> tuple[Value, list[Value]]:
    """As `Warp.stencil`. The map is a sum of ramps, one from each knot at which its slope changes."""
    gaps = warp.least_gap * np.arange(len(warp.targets))
    lowered = warp.knot_offsets + landmarks @ warp.knot_weights - gaps
    knots = [knot + gap for knot, gap in zip(accumulate(lowered, np.maximum), gaps, strict=True)]
    slopes = [rise / (knots[piece + 1] - knots[piece]) for piece, rise in enumerate(np.diff(warp.targets))]
    places = warp.targets[0] + slopes[0] * (warp.places - knots[0])
    for piece in range(1, len(slopes)):
        places = places + (slopes[piece] - slopes[piece - 1]) * np.maximum(warp.places - knots[piece], 0.0)
    places = np.clip(places, 1, warp.size - 3)
    return np.trunc(places) - 1, spline_weights(places - np.trunc(places))
