"""The family of models for what the dear runs add to the cheap emulator."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from emulate import gp
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.recipes import hyperparameter
from emulate.emulator.fitting.kernels import parts, with_levels
from emulate.emulator.fitting.problem import Candidate, Problem
from emulate.emulator.model.fidelity.cheaper import Cheaper
from emulate.gp.hyperparameters.parameters import held_fixed


@dataclass(frozen=True, eq=False)
class Difference(Candidate):
    """A sum of kernels, one for each way in which a cheap simulator commonly errs, on points with their guides."""

    whole: gp.Model

    @classmethod
    def drawn(cls, problem: Problem, cheaper: Cheaper, shape: gp.Kernel, rng: np.random.Generator) -> Difference:
        """A model whose priors are centred on a draw from the usual ones.

        Its optimum is then roughly a draw from the posterior (the randomised maximum likelihood of Oliver, He and
        Reynolds 1996). A few runs cannot tell the kernels apart, and such draws disagree wherever that matters.

        Args:
            shape: The cheapest emulator's kernel, whose lengths, warps and directions the difference may share.
        """

        def drawn(
            median: float, log_sd: float, size: int | None = None, kind: c.Hyperparameter = c.SHARE
        ) -> gp.Parameter:
            centre = np.clip(median * np.exp(log_sd * rng.standard_normal(size)), 10 * kind.low, kind.high / 10)
            return hyperparameter(kind._replace(prior=gp.LogNormal(centre, log_sd)), centre)

        def share(kernel: gp.Kernel, median: float = 1.0) -> gp.Kernel:
            return kernel * drawn(median, c.SHARE_LOG_SD)

        def linear(columns: range, variance: float = 1.0, origin: float = 0.0) -> gp.Kernel:
            return gp.Subset(held_fixed(gp.Linear(variance, origin)), tuple(columns))

        inputs, numeric = cheaper.block.points.shape[1], cheaper.numeric
        means = range(inputs, inputs + cheaper.guides.mixing.offset.size)
        slopes, smoothness = range(means.stop, problem.points.shape[1]), [gp.Gaussian, gp.Matern52][rng.integers(2)]
        typical = c.TYPICAL_LENGTH * max(numeric, 1) ** 0.5 * np.exp(c.SHRUNK_LOG_SD * rng.standard_normal())
        radial = smoothness(drawn(typical, c.DIFFERENCE_LOG_SD, numeric, c.LENGTHS))
        levels = tuple(map(held_fixed, parts(shape, gp.Levels)))
        in_inputs = with_levels(radial, levels) if levels else gp.Subset(radial, tuple(range(numeric)))
        link_length = drawn(c.LINK_LENGTH * len(means) ** 0.5, c.DIFFERENCE_LOG_SD, None, c.LENGTHS)
        in_means = gp.Subset(smoothness(link_length), tuple(means))
        sample = shape(cheaper.block.points[: c.PROBES])
        like_cheap = held_fixed(
            gp.Subset(shape, tuple(range(inputs))) * (1 / (sample.diagonal().mean() - sample.mean() + 1e-12))
        )
        # An error that is a share of the output vanishes where the output does, if that is near the runs.
        origin = float(
            np.clip((problem.zero - cheaper.centre[0]) / cheaper.scale[0], -c.FARTHEST_ZERO, c.FARTHEST_ZERO)
        )
        size = linear(means[:1], 1 / (1 + origin**2), origin)
        one = held_fixed(gp.Constant())
        terms = [
            share(linear(means, 1 / len(means)), c.GAIN_SHARE),
            share(in_means),
            like_cheap * (share(one) + share(size)),
            in_inputs * (share(one) + share(size) + share(in_means)),
            *([share(linear(range(numeric), 12 / numeric, 0.5))] if numeric else []),
            *([share(linear(slopes))] if slopes else []),
        ]
        # A Student t has a variance from three degrees of freedom, so the fewest runs can spare none for a constant.
        is_fewest = len(problem.points) <= c.FEWEST_AT_A_LEVEL
        kernel, mean = reduce(add, terms + [share(one, 1e3)] * is_fewest), gp.Polynomial(() if is_fewest else ((),))
        nugget = None if problem.settings.noise else drawn(c.NUGGET_SHARE, c.SHARE_LOG_SD)
        return cls(gp.Model(kernel, mean, problem.likelihood(), nugget))

    def model(self) -> gp.Model:
        return self.whole
