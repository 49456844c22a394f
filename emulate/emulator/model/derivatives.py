"""How one output's prediction changes with the inputs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.model.block import Block
from emulate.emulator.model.ensemble.members import central_differences
from emulate.emulator.model.transforms import SCORE_WEIGHTS, OutputTransform, unit_nodes
from emulate.gp.arrays import Array


class InputGradients(NamedTuple):
    """Derivatives of the predicted mean and standard deviation, with a row per point and a column per input."""

    mean: Any
    sd: Any


class Tangent(NamedTuple):
    """One output's mean and standard deviation at encoded points, and their gradients with respect to those points.

    This is the form for optimisers: arrays alone, and no checks. Where the sd is 0 its gradient is given as 0.
    """

    mean: Array
    sd: Array
    mean_gradient: Array
    sd_gradient: Array

    @classmethod
    def modelled(cls, block: Block, column: int, points: Array, noise: bool = False) -> Tangent:
        """On the scale on which the output is a Student t."""
        mean, variance = (moment[:, column] for moment in block.predict(points, noise))
        by_variance = block.variance_gradient(points, column)
        if noise:  # Likelihoods have no gradients in the inputs.
            by_variance = by_variance + central_differences(lambda x: block.noise(x)[:, column], points)
        sd = np.sqrt(variance)
        return cls(mean, sd, block.mean_gradient(points, column), _over(by_variance, 2 * sd))

    @classmethod
    def of(cls, block: Block, column: int, points: Array, noise: bool = False) -> Tangent:
        """In the output's own units."""
        return cls.modelled(block, column, points, noise).through(block.transform.column(column), block.dof)

    def through(self, transform: OutputTransform, dof: float) -> Tangent:
        """The same in the output's units, by differentiating the quadrature sums of `transform.moments`."""
        mean, sd = transform.moments(self.mean, self.sd, dof)
        if transform.is_linear:
            return Tangent(mean, sd, transform.spread * self.mean_gradient, transform.spread * self.sd_gradient)
        values = transform.at_scores(self.mean, self.sd, dof)
        rates = (
            SCORE_WEIGHTS[:, None] * ((transform.low < values) & (values < transform.high)) / transform.slope(values)
        )

        def chained(weights: Array) -> Array:
            by_mean, by_sd = weights.sum(axis=0), unit_nodes(dof) @ weights
            return by_mean[:, None] * self.mean_gradient + by_sd[:, None] * self.sd_gradient

        return Tangent(mean, sd, chained(rates), _over(chained(rates * (values - mean)), sd * (self.sd > 0)))

    def by_input(self, encoding: Encoding, values: Array, index: pd.Index | None) -> InputGradients:
        """In the inputs' own units: 0 for an input that never varied, and NaN for one that has levels."""
        gradients = np.zeros((2, *values.shape))
        gradients[:, :, encoding.active] = np.array([self.mean_gradient, self.sd_gradient]) * encoding.gradients(values)
        gradients[:, :, [name in encoding.levels for name in encoding.names]] = np.nan
        return InputGradients(
            *(each if index is None else pd.DataFrame(each, index, encoding.names) for each in gradients)
        )


def _over(gradient: Array, divisor: Array) -> Array:
    return np.divide(gradient, divisor[:, None], out=np.zeros_like(gradient), where=divisor[:, None] > 0)
