"""Weighting fitted recipes, and keeping the few that matter.

The constants here were chosen on analytic functions and real simulators; docs/accuracy.md says how.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import softmax

from emulate import gp
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.problem import Problem
from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Flat

_LEAST_WEIGHT = 0.01
_SHARP = 1e4  # the curvature at which a parameter is known to within 0.01


@dataclass(frozen=True, eq=False)
class Trial:
    """A fitted recipe with `size` parameters, and how it fares when one run at a time is left out.

    `errors` and `variances` are on the modelled scale, and `output_errors` on the output's own. `probes` are
    predictions between the runs, by which recipes are told apart. A borrowed one was fitted to other outputs too.
    """

    recipe: Recipe
    score: float
    size: float
    ringing: float
    errors: Array
    variances: Array
    output_errors: Array
    probes: Array
    probe_variances: Array
    is_borrowed: bool = field(default=False, kw_only=True)

    @classmethod
    def fitted(cls, problem: Problem, start: Recipe, evaluations: int) -> Trial:
        """The score stands in for the evidence with the parameters integrated out, by a charge for each of them.

        A normalised prior already makes most of that charge, so a parameter without one pays more. So
        does a very sharp optimum, by part of Laplace's approximation: with few runs it is often a coincidence.
        """
        optimum = problem.optimize_roughly(start.restarted(), evaluations)
        flat = Flat(optimum.best)
        unpriced = sum(parameter.value.size for parameter in flat.parameters if parameter.prior is None)
        sharpness = np.linalg.slogdet(np.eye(len(flat.start)) + optimum.curvature.matrix / _SHARP)[1]
        score = optimum.value - 0.3 * len(flat.start) - 1.2 * unpriced - 0.25 * sharpness
        return cls.of(problem, optimum.best, score, len(flat.start))

    @classmethod
    def of(cls, problem: Problem, recipe: Recipe, score: float, size: float) -> Trial:
        posterior, transform = problem.posterior(recipe), problem.transform(recipe.box_cox)
        errors, shares = posterior.leave_one_out()
        variances = np.outer(shares, posterior.variance)
        values = transform.forward(problem.values)
        left_out = transform.moments(values - errors, np.sqrt(variances), posterior.dof)[0]
        probes, probe_shares = posterior.predict(problem.probes)
        arrays = errors, variances, problem.values - left_out, probes, np.outer(probe_shares, posterior.variance)
        return cls(recipe, score, size, _ringing(values, probes), *(array.ravel() for array in arrays))

    @property
    def error(self) -> float:
        return _root_mean_square(self.output_errors)


@dataclass(frozen=True, eq=False)
class SharedRecipe:
    """A recipe fitted to several outputs at once, and each one's share of its `charge` in nats and of its `size`."""

    recipe: Recipe
    charge: float
    size: float

    @classmethod
    def of(cls, shared: Problem, trial: Trial) -> SharedRecipe:
        outputs = shared.values.shape[1]
        return cls(trial.recipe, (shared.evidence(trial.recipe) - trial.score) / outputs, trial.size / outputs)

    def tried_on(self, problem: Problem, recipe: Recipe) -> Trial:
        """`recipe` is this one under the borrower's transform."""
        return replace(Trial.of(problem, recipe, problem.evidence(recipe) - self.charge, self.size), is_borrowed=True)


def best_of(trials: Sequence[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.score)


def contenders(trials: Sequence[Trial], runs: int, reach: float) -> list[Trial]:
    """Those within `reach` nats per run of the best."""
    return [trial for trial in trials if trial.score > best_of(trials).score - reach * runs - 5]


@dataclass(frozen=True, eq=False)
class WeightedTrials:
    """Trials that share a transform, with their weights."""

    trials: list[Trial]
    weights: Array

    @classmethod
    def of(cls, trials: list[Trial], temper: int) -> WeightedTrials:
        """Weights are tempered: no simulator is drawn from these models, so the evidence is far too sure of itself.

        For the same reason the infinitely smooth kernel starts behind, and a recipe loses weight if one with no more
        parameters predicts left-out runs better. The plain recipe starts ahead, as it is one against many variants.
        One that rings beside a jump falls behind, since no left-out run shows that.
        """
        sizes, errors = np.array([trial.size for trial in trials]), np.array([trial.error for trial in trials])
        logits = np.array(
            [
                trial.score / (4 + temper / 5)
                - 0.4 * (trial.recipe.smoothness is gp.Gaussian)
                - 6 * np.log(trial.error / errors[sizes <= trial.size].min())
                - 6 * trial.ringing
                + 1.4 * trial.recipe.is_plain
                for trial in trials
            ]
        )
        return cls(trials, softmax(logits))

    def error(self) -> float:
        return _root_mean_square(self.weights @ [trial.output_errors for trial in self.trials])

    def reduced(self, most: int) -> WeightedTrials:
        """At most `most` members, heaviest first. A member that goes gives its weight to the one most like it."""
        probes = np.array([trial.probes for trial in self.trials])
        distances = ((probes[:, None] - probes) ** 2).sum(axis=2)
        weights = np.where(self.weights >= _LEAST_WEIGHT, self.weights, 0.0)
        negligible = 0.01 * weights @ distances @ weights
        while len(kept := np.flatnonzero(weights)) > 1:
            cost, gone, heir = min((weights[i] * distances[i, j], i, j) for i in kept for j in kept if i != j)
            if len(kept) <= most and cost > negligible:
                break
            weights[heir], weights[gone] = weights[heir] + weights[gone], 0.0
        order = kept[np.argsort(-weights[kept])]
        return WeightedTrials([self.trials[i] for i in order], weights[order] / weights.sum())


def _ringing(values: Array, probes: Array) -> float:
    """How far predictions shoot past a level at which the runs pile up, as they do beside a jump.

    The measure is the spread of the outermost fifth of the values. Passing them by a little more is extrapolation.
    """
    ends = np.sort(values, axis=0)[[0, len(values) // 5, -1 - len(values) // 5, -1]]
    below = (ends[0] - probes.min(axis=0)) / (ends[1] - ends[0] + 0.05)
    above = (probes.max(axis=0) - ends[3]) / (ends[3] - ends[2] + 0.05)
    return max(float(np.maximum(below, above).mean()) - 1.5, 0.0)


def _root_mean_square(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2))) + 1e-15  # exact fits must still compare
