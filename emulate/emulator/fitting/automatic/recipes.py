"""The family of models that the default fit chooses from, and the steps between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from emulate import gp
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.kernels import level_kernels, with_levels
from emulate.emulator.fitting.problem import Candidate, Problem
from emulate.gp.arrays import Array
from emulate.gp.derivatives.directions import principal_directions
from emulate.gp.likelihoods.gaussian import Noise


@dataclass(frozen=True, eq=False)
class Recipe(Candidate):
    """A radial kernel with optional parts.

    `weights` make the kernel an ANOVA product. `directions` add combinations of inputs to what it sees. `trend` adds a
    linear kernel and `detail` a second, finer one. All of these act on the inputs as warped by `rates`. With `axes`,
    the radial kernel sees these combinations in place of the inputs. Without a `gradient_error`, gradients are ignored.
    """

    smoothness: type[gp.Radial]
    lengths: gp.Parameter
    levels: tuple[gp.Levels, ...]
    mean: gp.Mean
    likelihood: Noise
    nugget: gp.Parameter | None
    weights: gp.Parameter | None = None
    directions: gp.Parameter | None = None
    trend: gp.Parameter | None = None
    detail: gp.Kernel | None = None
    rates: gp.Parameter | None = None
    axes: gp.Parameter | None = None
    gradient_error: gp.GradientError | None = None

    @classmethod
    def plain(cls, problem: Problem, lengths: Array) -> Recipe:
        """A Matern 5/2 kernel with a length for each input."""
        levels = level_kernels(problem.encoding, np.random.default_rng(problem.settings.seed))
        nugget = None if problem.settings.noise else hyperparameter(c.NUGGET)
        recipe = cls(gp.Matern52, _lengths(problem, lengths), levels, problem.mean, problem.likelihood(), nugget)
        return replace(recipe, gradient_error=problem.gradient_error())

    def model(self) -> gp.Model:
        radial = self.smoothness(self.lengths)
        kernel: gp.Kernel = gp.Anova(radial, self.weights) if self.weights else radial
        kernel = gp.Projected(kernel, self.directions) if self.directions else kernel
        if self.axes:
            inputs, count = self.axes.value.shape
            kernel = gp.Projected(gp.Subset(kernel, tuple(range(inputs, inputs + count))), self.axes)
        kernel = kernel + gp.Linear(self.trend) if self.trend else kernel
        kernel = kernel + self.detail if self.detail else kernel
        kernel = gp.Warped(kernel, self.rates) if self.rates else kernel
        kernel = with_levels(kernel, self.levels)
        return gp.Model(kernel, self.mean, self.likelihood, self.nugget, gradient_error=self.gradient_error)

    def restarted(self) -> Recipe:
        """With a nugget large enough to have a gradient."""
        return replace(
            self, nugget=self.nugget and hyperparameter(c.NUGGET, max(self.nugget.value, c.RESTARTED_NUGGET))
        )


Step: TypeAlias = Callable[[Recipe, Problem], Recipe | None]
"""Gives the start for a neighbouring recipe, or None if there is none. It looks only at the problem that it is given,
so that a fold can repeat it without the held-out runs."""


def hyperparameter(kind: c.Hyperparameter, value: Any = None, **options: Any) -> gp.Parameter:
    return gp.Parameter(kind.start if value is None else value, kind.low, kind.high, kind.prior, **options)


# Steps towards more flexible models


def tilted(recipe: Recipe, problem: Problem) -> Recipe | None:
    """Warps each input by one rate, so that the output may change faster at one end."""
    return _warped(recipe, problem, 1)


def fully_warped(recipe: Recipe, problem: Problem) -> Recipe | None:
    return _warped(recipe, problem, len(c.WARP_SDS))


def low_outputs_spread(recipe: Recipe, problem: Problem) -> Recipe:
    """Adds a Box-Cox transform whose origin lies below the outputs, as a logarithm's does."""
    return replace(recipe, box_cox=problem.box_cox_starts()[0])


def high_outputs_spread(recipe: Recipe, problem: Problem) -> Recipe:
    return replace(recipe, box_cox=problem.box_cox_starts()[1])


def additive(recipe: Recipe, problem: Problem) -> Recipe | None:
    if problem.encoding.numeric_count < 2 or recipe.weights:
        return None
    weights = hyperparameter(c.ANOVA_WEIGHTS, np.clip(recipe.lengths.value**-2, *c.ANOVA_STARTS))
    lengths = np.minimum(recipe.lengths.value, c.ANOVA_LENGTHS.start)
    return replace(recipe, weights=weights, lengths=_lengths(problem, lengths, c.ANOVA_LENGTHS))


def smoother(recipe: Recipe, problem: Problem) -> Recipe | None:
    return replace(recipe, smoothness=gp.Gaussian) if recipe.smoothness is gp.Matern52 else None


def rougher(recipe: Recipe, problem: Problem) -> Recipe | None:
    kind = {gp.Gaussian: gp.Matern52, gp.Matern52: gp.Matern32, gp.Matern32: gp.Matern12}.get(recipe.smoothness)
    return replace(recipe, smoothness=kind) if kind and not (kind is gp.Matern12 and recipe.gradient_error) else None


def with_trend(recipe: Recipe, problem: Problem) -> Recipe | None:
    if recipe.trend or not _may_add_trend(problem):
        return None
    return replace(recipe, trend=hyperparameter(c.TREND, np.full(problem.encoding.numeric_count, c.TREND.start)))


def with_detail(recipe: Recipe, problem: Problem) -> Recipe | None:
    if recipe.detail or not (inputs := problem.encoding.numeric_count):
        return None
    own = np.full(inputs, _typical_length(problem)) if recipe.axes else recipe.lengths.value[:inputs]
    lengths = np.clip(own / c.DETAIL_SHORTENING, *c.DETAIL_LENGTHS)
    return replace(recipe, detail=gp.Matern32(_lengths(problem, lengths)) * hyperparameter(c.DETAIL))


def with_fine_detail(recipe: Recipe, problem: Problem, smoothness: type[gp.Radial], length: float) -> Recipe:
    """Hands all that the recipe leaves unexplained to a second kernel, with this length in every input."""
    unexplained = np.median(problem.predictor(recipe).posterior.leave_one_out()[1])
    variance = hyperparameter(c.DETAIL, np.clip(unexplained, c.DETAIL.low, c.DETAIL.high))
    detail = smoothness(_lengths(problem, np.full(problem.encoding.numeric_count, length))) * variance
    nugget = recipe.nugget and hyperparameter(c.NUGGET, max(c.FINE_NUGGET * recipe.nugget.value, c.NUGGET.low))
    return replace(recipe, detail=detail, nugget=nugget, curvature=None)


def with_first_direction(recipe: Recipe, problem: Problem) -> Recipe | None:
    return None if recipe.directions else _with_direction(recipe, problem)


def with_second_direction(recipe: Recipe, problem: Problem) -> Recipe | None:
    return _with_direction(recipe, problem) if recipe.directions else None


# Steps that need gradients


def along_gradients(recipe: Recipe, problem: Problem) -> Recipe | None:
    """Turns the kernel onto the principal directions of the gradients, with one length for all, about a trend.

    Each direction is stretched by how much the output changes along it, which no search could learn for many inputs.
    """
    if problem.gradients is None or problem.encoding.numeric_count < 2 or problem.settings.prior != "robust":
        return None
    gradients = problem.transformed(recipe.box_cox).gradients
    assert gradients is not None
    if np.isnan(gradients).all(axis=0).any() or not np.nansum(gradients**2):
        return None
    if recipe.rates:
        gradients = gradients / gp.Warped(gp.Gaussian(), recipe.rates).warp(problem.points[:, : gradients.shape[1]])[1]
    directions, sizes = principal_directions(gradients)
    axes = gp.Parameter(directions * (sizes / sizes[0]) ** c.AXIS_POWER, fixed=True, positive=False)
    trend = hyperparameter(c.TREND) if _may_add_trend(problem) else None
    lengths = hyperparameter(c.LENGTHS._replace(prior=gp.LogNormal(1.0, c.LENGTHS_LOG_SD)), np.ones(1))
    return replace(recipe, axes=axes, lengths=lengths, trend=trend, curvature=None)


def with_length_per_axis(recipe: Recipe, problem: Problem) -> Recipe | None:
    if not recipe.axes:
        return None
    length = recipe.lengths.value.item()
    kind = c.LENGTHS._replace(prior=gp.LogNormal(length, c.SHRUNK_LOG_SD))
    return replace(recipe, lengths=hyperparameter(kind, np.full(recipe.axes.value.shape[1], length)), curvature=None)


def with_factor_per_input(recipe: Recipe, problem: Problem) -> Recipe | None:
    """Lets each input's derivatives be off by a factor of their own."""
    if not (error := recipe.gradient_error) or problem.encoding.numeric_count < 2:
        return None
    factor = replace(error.factor, value=np.full(problem.encoding.numeric_count, error.factor.value))
    return replace(recipe, gradient_error=replace(error, factor=factor))


# Steps to sturdy models, which have too little freedom to fit the runs by coincidence


def untransformed(recipe: Recipe, problem: Problem) -> Recipe | None:
    return replace(recipe, box_cox=None) if recipe.box_cox else None


def isotropic(recipe: Recipe, problem: Problem) -> Recipe | None:
    """One length for all inputs, about a linear trend."""
    if problem.encoding.numeric_count < 2 or problem.settings.prior != "robust":
        return None
    return _shrunk(recipe, problem, 1, 1.0, c.SHRUNK_LOG_SD)


def shrunk(recipe: Recipe, problem: Problem) -> Recipe | None:
    """Lengths that stay close to a typical one, about a linear trend."""
    return _shrunk(recipe, problem, problem.encoding.numeric_count, 1.0, c.SHRUNK_LOG_SD)


def rough(recipe: Recipe, problem: Problem) -> Recipe | None:
    """A Matern 1/2 kernel, which follows kinks and steps without ringing. It has no gradients."""
    if recipe.gradient_error:
        return None
    start = _shrunk(recipe, problem, problem.encoding.numeric_count, c.ROUGH_LENGTH, c.ROUGH_LOG_SD)
    return start and replace(start, smoothness=gp.Matern12, trend=None)


STURDY: tuple[Step, ...] = isotropic, shrunk, rough


def _shrunk(recipe: Recipe, problem: Problem, count: int, longer: float, log_sd: float) -> Recipe | None:
    if not count:
        return None
    kind = c.LENGTHS._replace(prior=gp.LogNormal(median := longer * _typical_length(problem), log_sd))
    start = replace(Recipe.plain(problem, np.full(count, median)), levels=recipe.levels)
    trend = hyperparameter(c.TREND) if _may_add_trend(problem) else None
    return replace(start, lengths=_lengths(problem, start.lengths.value, kind), trend=trend)


def _warped(recipe: Recipe, problem: Problem, order: int) -> Recipe | None:
    """With `order` rates for each input. One with only two values stays as it is, since they say nothing of a warp."""
    inputs = problem.encoding.numeric_count
    held = np.tile([len(np.unique(column)) <= 2 for column in problem.points.T[:inputs]], (order, 1))
    if held.all() or (recipe.rates and len(recipe.rates.value) >= order):
        return None
    rates, prior = np.zeros((order, inputs)), gp.Normal(0.0, np.array(c.WARP_SDS[:order])[:, None])
    rates[:1] = recipe.rates.value if recipe.rates else 0.0
    return replace(recipe, rates=gp.Parameter(rates, -c.WARP_LIMIT, c.WARP_LIMIT, prior, held, positive=False))


def _with_direction(recipe: Recipe, problem: Problem) -> Recipe | None:
    """Adds the direction, across the present ones, in which the fitted surface changes most."""
    inputs = problem.encoding.numeric_count
    known = recipe.directions.value if recipe.directions else np.empty((inputs, 0))
    if (
        recipe.axes or known.shape[1] >= inputs - 1 or isinstance(problem.settings.prior, gp.Prior)
    ):  # it would evade the user's prior
        return None
    points = problem.points[:, :inputs]
    points, stretch = gp.Warped(gp.Gaussian(), recipe.rates).warp(points) if recipe.rates else (points, 1.0)
    posterior, first_output = problem.predictor(recipe).posterior, np.eye(problem.values.shape[1])[0]
    gradients = posterior.mean_gradient(problem.points, first_output)[:, :inputs] / stretch
    basis = np.linalg.qr(known)[0]
    direction = np.linalg.svd(gradients - gradients @ basis @ basis.T, full_matrices=False)[2][0]
    direction *= c.DIRECTION_SPREAD / (1 + known.shape[1]) / max((points @ direction).std(), c.DIRECTION_SPREAD / 10)
    directions = gp.Parameter(np.column_stack([known, direction]), prior=gp.Normal(), positive=False)
    if recipe.weights:
        weights = hyperparameter(c.ANOVA_WEIGHTS, np.r_[recipe.weights.value, c.ANOVA_WEIGHTS.start])
        lengths = _lengths(problem, np.r_[recipe.lengths.value, 1.0], c.ANOVA_LENGTHS)
        return replace(recipe, directions=directions, lengths=lengths, weights=weights)
    longer = np.r_[c.DIRECTION_LENGTHENING * recipe.lengths.value[:inputs], np.ones(known.shape[1] + 1)]
    return replace(recipe, directions=directions, lengths=_lengths(problem, longer))


def _lengths(problem: Problem, lengths: Array, kind: c.Hyperparameter | None = None) -> gp.Parameter:
    """The user's prior overrides any other. Lengths after the inputs' own are held, as a direction's size sets them."""
    kind = kind or c.LENGTHS._replace(prior=gp.LogNormal(_typical_length(problem), c.LENGTHS_LOG_SD))
    if (given := problem.settings.prior) != "robust":
        kind = kind._replace(prior=given if isinstance(given, gp.Prior) else None)
    return hyperparameter(kind, lengths, fixed=np.arange(len(lengths)) >= problem.encoding.numeric_count)


def _typical_length(problem: Problem) -> float:
    return c.TYPICAL_LENGTH * max(problem.encoding.numeric_count, 1) ** 0.5


def _may_add_trend(problem: Problem) -> bool:
    """Not if the regression mean has terms already."""
    return bool(problem.encoding.numeric_count) and problem.mean(problem.points[:1]).size == 1
