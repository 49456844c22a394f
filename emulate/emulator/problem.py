"""One block's fitting problem, and the steps that every way of fitting it shares."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from emulate import gp
from emulate.emulator.candidates import Candidate
from emulate.emulator.encoding import Encoding
from emulate.emulator.settings import Settings
from emulate.emulator.transforms import Transform
from emulate.gp.arrays import Array


@dataclass(frozen=True, eq=False)
class Problem:
    """Encoded `points`, and `values` scaled onto -1 to 1 with a column per output."""

    points: Array
    values: Array
    encoding: Encoding
    mean: gp.Mean
    settings: Settings
    inference: gp.Inference

    def climb(self, start: Candidate, tolerance: float, evaluations: int = 1000) -> gp.Optimum[Candidate]:
        return gp.maximize(
            start,
            lambda candidate: candidate.evidence(self.points, self.values, self.inference),
            tolerance=tolerance,
            evaluations=evaluations,
        )

    def posterior(self, candidate: Candidate) -> gp.Posterior:
        values = candidate.bend.curve(self.values).forward(self.values) if candidate.bend else self.values
        return self.inference.posterior(candidate.model, self.points, Transform.of(values).forward(values))

    def thinned(self, count: int) -> Problem:
        """The problem on about `count` of the runs, or whole if those would not determine the regression."""
        rows = np.random.default_rng(self.settings.seed).permutation(len(self.points))[:count]
        terms = self.mean(self.points[rows])
        if count >= len(self.points) or np.linalg.matrix_rank(terms) < terms.shape[1] or count < 2 * terms.shape[1]:
            return self
        return replace(self, points=self.points[rows], values=self.values[rows])
