"""A model together with an output transform, fitted as one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from emulate import gp
from emulate.emulator.transforms import BoxCox
from emulate.gp.arrays import Array
from emulate.gp.parameters import Node, Slopes


@dataclass(frozen=True, eq=False)
class Bend(Node):
    """A Box-Cox transform while it is being fitted, of outputs that have been scaled onto -1 to 1.

    Its origin lies `gap` below the lowest output, or with `side` -1 that far above the highest.
    """

    power: gp.Parameter
    gap: gp.Parameter
    side: int = 1

    def curve(self, y: Array) -> BoxCox:
        """The transform of the unscaled outputs `y`."""
        half_range, gap = float(np.ptp(y)) / 2, float(self.gap.value)
        origin = float(y.min() if self.side > 0 else y.max()) - self.side * gap * half_range
        unit = np.sqrt(gap * (2 + gap))
        return BoxCox(
            origin, self.side * half_range * unit, float(self.power.value), 0.5 * gap / unit, 2 * (2 + gap) / unit
        )


@dataclass(frozen=True, eq=False)
class Candidate(Node):
    model: gp.Model
    bend: Bend | None = None

    def evidence(self, points: Array, values: Array, inference: gp.Inference) -> tuple[float, Slopes]:
        """The log evidence for the untransformed `values`, so that candidates with different bends compare."""
        if self.bend is None:
            return inference.evidence(self.model, points, values)[:2]
        power, side = self.bend.power.value, self.bend.side
        # Dividing by the geometric mean makes the Jacobian 1, whatever the power.
        shifted = side * values + 1 + self.bend.gap.value
        logs = np.log(shifted)
        unit = np.exp(logs.mean())
        logs -= logs.mean()
        bent = unit * logs * exprel(power * logs)
        evidence = inference.evidence(self.model, points, bent)
        growth, inverse = unit * np.exp(power * logs), 1 / shifted
        by_power = (logs * growth - bent) / power if abs(power) > 1e-6 else unit * logs**2 / 2
        by_gap = bent * inverse.mean() + growth * (inverse - inverse.mean())
        slopes = {
            self.bend.power: np.vdot(evidence.observations, by_power),
            self.bend.gap: np.vdot(evidence.observations, by_gap),
        }
        return evidence.value, evidence.parameters | slopes
