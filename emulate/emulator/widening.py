"""How wide a pool's error bars must be to hold at new points.

The constants were fitted to the errors that pools really made; docs/accuracy.md says how.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from emulate.emulator.pooling import Pool, Trial
from emulate.emulator.problem import Problem
from emulate.gp.arrays import Array
from emulate.gp.parameters import Flat

_FOLDS = 5
_WIDEST = 1.0  # a typical sd that widening never goes beyond: half the range of the runs
_MOST_RUNS_TO_REFIT = 400  # with more, a few dozen parameters cannot flatter the errors much
_MATCHED = 0.93  # matched along with the mean square: a quantile near the usual 95%, yet clear of the worst few runs


def widening_for(pool: Pool, problem: Problem) -> float:
    """The factor that makes the variance match the errors at left-out runs, and then some.

    Those errors still flatter a structure that was chosen by the same runs. They do so the more, the fewer runs there
    are, the more the members part company between the runs, and the less sure they are there than at left-out runs.
    """
    errors, within, between = _pooled(pool.weights, [_left_out(problem, trial) for trial in pool.trials])
    squares = errors**2 / (within + between)
    misfit = np.sqrt(squares.mean() * np.quantile(squares, _MATCHED) / chdtri(1, 1 - _MATCHED))
    _, *at_runs = _pooled(pool.weights, [(trial.errors, trial.variances) for trial in pool.trials])
    _, within, between = _pooled(pool.weights, [(trial.probes, trial.probe_variances) for trial in pool.trials])
    disagreement = min(float(np.mean(between / (within + between + 1e-300))), 0.6)
    remoteness = np.clip(np.median(within + between) / np.median(sum(at_runs)), 1.0, 8.0)
    widening = float(0.68 * max(misfit, 0.01) * remoteness**0.75 * np.exp(20 / (problem.size + 8) + 2.5 * disagreement))
    return min(widening, max(1.0, _WIDEST**2 / float(np.mean(within + between) + 1e-300)))


def _left_out(problem: Problem, trial: Trial) -> tuple[Array, Array]:
    """Each run's leave-one-out error and its variance, under parameters that were fitted again without its fold."""
    runs, is_borrowed = len(problem.points), trial.size < len(Flat(replace(trial.recipe, bend=None)).start)
    if not 2 * _FOLDS <= runs <= _MOST_RUNS_TO_REFIT or problem.settings.noise or is_borrowed:
        return trial.errors, trial.variances
    values = problem.transform(trial.recipe.bend).forward(problem.values)
    whole, start = replace(problem, values=values), replace(trial.recipe.restarted(), bend=None)
    errors, variances = np.empty((2, *values.shape))
    for fold in np.array_split(np.random.default_rng(0).permutation(runs), _FOLDS):
        rest = whole.on(np.delete(np.arange(runs), fold))
        model = rest.climb_roughly(start, 30).best.model()
        on_all = problem.inference.posterior(model, whole.points, values)
        all_errors, shares = on_all.leave_one_out()
        # The other runs may be nearly flat, which says nothing of the variance.
        variance = np.maximum(
            problem.inference.posterior(model, rest.points, rest.values).variance, 0.1 * on_all.variance
        )
        errors[fold], variances[fold] = all_errors[fold], np.outer(shares[fold], variance)
    return errors.ravel(), variances.ravel()


def _pooled(weights: Array, forecasts: list[tuple[Array, Array]]) -> tuple[Array, Array, Array]:
    """The mean of the members' (mean, variance) pairs, and the variances within and between the members."""
    means, variances = np.array(forecasts).swapaxes(0, 1)
    mean = weights @ means
    return mean, weights @ variances, weights @ (means - mean) ** 2
