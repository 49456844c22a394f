"""An output transform that is fitted together with a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import boxcox, exprel

from emulate import gp
from emulate.emulator.model.transforms import BoxCox
from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node, ParameterGradients

_LOWEST_POWER = -0.3  # lower ones flatten most of the range, where the evidence then overlooks large errors


@dataclass(frozen=True, eq=False)
class LearnedBoxCox(Node):
    """A Box-Cox transform of outputs that have been scaled onto -1 to 1, so that their units do not matter.

    Its origin lies `gap` below the lowest output, or with `side` -1 that far above the highest.
    """

    power: gp.Parameter
    gap: gp.Parameter
    side: int

    @classmethod
    def starting(cls, values: Array, zero: float, side: int) -> LearnedBoxCox:
        """`zero` is the scaled value of an output of 0, which is the likeliest origin if the outputs approach it."""
        distances = np.sort(side * values + 1, axis=None)
        ties = int((distances == distances[0]).sum())
        # The evidence grows without limit as the origin nears the last output, the faster the more runs share it.
        least = max(1e-12, 1e-2 * distances[1] if ties == 1 else distances[min(2 * ties, len(distances) - 1)])
        is_near_zero = least < -side * zero - 1 < 0.1
        gap = -side * zero - 1 if is_near_zero else max(least, 0.5)
        power = gp.Parameter(0.3 if is_near_zero else 1.0, _LOWEST_POWER, 2.0, gp.Normal(0.5, 1.0), positive=False)
        return cls(power, gp.Parameter(gap, least, 100.0, gp.LogNormal(gap, 1.0 if is_near_zero else 2.0)), side)

    def held(self) -> LearnedBoxCox:
        return replace(self, power=replace(self.power, fixed=True), gap=replace(self.gap, fixed=True))

    def transform_of(self, y: Array) -> BoxCox:
        """The transform of the outputs `y`, in whatever units they have."""
        half_range, gap = float(np.ptp(y)) / 2, float(self.gap.value)
        origin = float(y.min() if self.side > 0 else y.max()) - self.side * gap * half_range
        unit = float(np.sqrt(gap * (2 + gap)))
        power, lowest, highest = float(self.power.value), gap / unit, (2 + gap) / unit
        # The curve is trusted until its inverse is eight times as steep as at the last run.
        ceiling = highest * 8 ** (1 / (1 - min(power, 0.0)))
        mean_slope = float(boxcox(highest, power) - boxcox(lowest, power)) / (highest - lowest)
        return BoxCox(origin, self.side * half_range * unit, power, 0.5 * lowest, ceiling, mean_slope)

    def evidence(
        self, model: gp.Model, points: Array, values: Array, inference: gp.Inference
    ) -> tuple[float, ParameterGradients]:
        """The log evidence for the untransformed `values`, so that it compares with that of any other transform."""
        power, shifted = self.power.value, self.side * values + 1 + self.gap.value
        # Dividing by the geometric mean makes the Jacobian 1, whatever the power.
        logs = np.log(shifted)
        log_unit = logs.sum() / logs.size
        logs -= log_unit
        unit = np.exp(log_unit)
        bent = unit * logs * exprel(power * logs)
        if isinstance(inference, gp.GradientEnhanced):  # A run's gradient is multiplied by the slope there.
            through = inference.through(self.side * np.exp((power - 1) * logs))
            evidence, by_log_slope = through.evidence_and_pull(model, points, bent)
            counts = np.bincount(inference.observed[0], minlength=len(values))
            by_log_slope, jacobian = by_log_slope + counts, float((power - 1) * counts @ logs[:, 0])
        else:
            evidence, by_log_slope, jacobian = inference.evidence(model, points, bent), np.zeros(len(values)), 0.0
        growth, inverse = unit + power * bent, 1 / shifted
        by_power = (logs * growth - bent) / power if abs(power) > 1e-6 else unit * logs**2 / 2
        by_gap = (bent - growth) * (inverse.sum() / logs.size) + growth * inverse
        pull = evidence.observations
        return evidence.value + jacobian, evidence.parameters | {
            self.power: np.vdot(pull, by_power) + by_log_slope @ logs[:, 0],
            self.gap: np.vdot(pull, by_gap) + (power - 1) * by_log_slope @ (inverse - inverse.mean())[:, 0],
        }
