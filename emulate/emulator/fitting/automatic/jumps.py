"""Finding out whether an output jumps between two regimes, and which runs lie in each."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from emulate import gp
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.recipes import Recipe, hyperparameter
from emulate.emulator.fitting.kernels import with_levels
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.regimes import Regimes
from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import held_fixed


def with_regimes(recipe: Recipe, problem: Problem) -> Recipe | None:
    """A step of the search. It splits the runs if a jump between the two parts explains most of the model's misfit."""
    can_jump = not problem.settings.noise and not problem.is_shared and isinstance(problem.mean, gp.Polynomial)
    if not can_jump or problem.size < problem.mean(problem.points[:1]).size + 3 * c.FEWEST_IN_A_REGIME:
        return None
    # A jump makes the fitted lengths short, which can hide it, and says nothing of the shape within a regime.
    start = Recipe.plain(problem, np.full(problem.encoding.numeric_count, max(c.STARTING_LENGTHS)))
    precisions = (_precision(each.model(), problem.points) for each in (recipe, start))
    labels, share = max((_best_step(p, problem.points, problem.values[:, 0]) for p in precisions), key=itemgetter(1))
    if share < c.STEP_SHARE:
        return None
    length, classifier = hyperparameter(c.REGIME_LENGTH), _classifier(recipe, problem, labels)
    return replace(start, regimes=Regimes(problem.points, labels, length, classifier))


def _precision(model: gp.Model, points: Array) -> Array:
    """P, such that y'Py is the misfit of generalised least squares on the mean's terms."""
    covariance, terms = model.kernel(points), model.mean(points)
    inverse = np.linalg.inv(
        covariance + max(model.white(covariance.diagonal()), c.RESTARTED_NUGGET) * np.eye(len(terms))
    )
    solved = inverse @ terms
    return inverse - solved @ np.linalg.solve(terms.T @ solved, solved.T)


def _best_step(precision: Array, points: Array, y: Array) -> tuple[Array, float]:
    """The labels h that explain the largest share of the misfit, which is (h'Py)^2 / (h'Ph y'Py), and that share.

    The runs are cut at every place along many orderings: by output, by its residual from a plane, by each input, and
    by random combinations of the inputs. Single runs then change sides while that helps, so the edge can curve.
    """
    runs, inputs = points.shape
    pulls, plane = precision @ y, np.column_stack([np.ones(runs), points])
    directions = np.random.default_rng(0).standard_normal((inputs, c.EDGES_TRIED))
    keys = np.column_stack([y, y - plane @ np.linalg.lstsq(plane, y)[0], points, points @ directions])
    best, labels, allowed = 0.0, np.zeros(runs), slice(c.FEWEST_IN_A_REGIME - 1, runs - c.FEWEST_IN_A_REGIME)
    for key in keys.T:
        order = np.argsort(key, kind="stable")
        ordered = precision[order][:, order]
        norms = (2 * np.tril(ordered).sum(axis=1) - ordered.diagonal()).cumsum()
        is_cut = np.diff(key[order], append=np.inf) > 0
        gains = (is_cut * pulls[order].cumsum() ** 2 / np.maximum(norms, 1e-9 * precision.trace() / runs))[allowed]
        if gains.max() > best:
            best, labels = gains.max(), (key > key[order][allowed][gains.argmax()]).astype(float)
    misfit = y @ pulls + 1e-300
    for _ in range(runs if best > c.STEP_SHARE**2 * misfit else 0):
        changes, pushed = 1 - 2 * labels, precision @ labels
        norms = labels @ pushed + 2 * changes * pushed + precision.diagonal()
        sizes = labels.sum() + changes
        gains = (labels @ pulls + changes * pulls) ** 2 / np.maximum(norms, 1e-9 * precision.trace() / runs)
        gains *= np.minimum(sizes, runs - sizes) >= c.FEWEST_IN_A_REGIME
        # A free choice of label explains some of any misfit, so a change must explain more than a run's share of it.
        if gains.max() - best <= np.log(runs) * (misfit - best) / runs * 2:
            break
        best, labels[gains.argmax()] = gains.max(), 1 - labels[gains.argmax()]
    return labels, float(best / misfit)


def _classifier(recipe: Recipe, problem: Problem, labels: Array) -> gp.Model:
    inputs = problem.encoding.numeric_count
    typical = c.EDGE_LENGTH * max(inputs, 1) ** 0.5
    kind = c.LENGTHS._replace(prior=gp.LogNormal(typical, c.EDGE_LOG_SD))
    shape = with_levels(gp.Matern52(hyperparameter(kind, np.full(inputs, typical))), recipe.levels)
    start = gp.Model(shape * hyperparameter(c.EDGE_VARIANCE), likelihood=gp.Probit())
    objective = gp.EP().objective(problem.points, labels[:, None])
    return held_fixed(gp.maximize(start, objective, tolerance=0.3, evaluations=c.GLANCE).best)
