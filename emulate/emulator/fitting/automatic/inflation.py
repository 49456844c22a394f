"""How wide a pool's error bars must be to hold at new points.

The constants were fitted to the errors that pools really made; docs/accuracy.md says how.
"""

from dataclasses import replace

import numpy as np

from emulate.emulator.fitting.automatic.weights import Trial, WeightedTrials
from emulate.emulator.fitting.problem import Problem
from emulate.gp.arrays import Array
from emulate.gp.mixture import mixture_moments

_FOLDS = 5
_WIDEST = 0.7  # an sd whose interval spans all the runs; inflation takes at most a tenth of the region past it
_MOST_RUNS_TO_REFIT = 400  # with more, refits cost much and change little


def variance_inflation(pool: WeightedTrials, problem: Problem) -> float:
    """The factor that makes the variance match the errors at left-out runs, and then some.

    Those errors still flatter a structure that was chosen by the same runs. They do so the more, the fewer runs there
    are, and the more the errors grow when the parameters, too, are fitted without them.
    """
    sites = problem.size
    errors, variances = _pooled(pool.weights, [(trial.errors, trial.variances) for trial in pool.trials])
    if not problem.settings.noise and 2 * _FOLDS <= sites <= _MOST_RUNS_TO_REFIT:
        before = float(np.mean(errors**2)) + 1e-30
        errors, variances = _pooled(pool.weights, [_left_out(problem, trial) for trial in pool.trials])
        optimism = max(float(np.mean(errors**2)) / before, 1.0) ** (60 / (sites + 70))
    else:  # Akaike's final prediction error stands in for the refits. Of very many parameters, most sit idle
        load = min(float(pool.weights @ [trial.size for trial in pool.trials]) / problem.values.size, 0.25)
        optimism = (1.15 if problem.settings.noise else 1.5) * (1 + load) / (1 - load)
    misfit = max(float(np.mean(errors**2 / (variances + 1e-300))), 0.01)
    inflation = float(0.95 * misfit ** (sites / (sites + 10)) * optimism * np.exp(14 / (sites + 8)))
    between_runs = _pooled(pool.weights, [(trial.probes, trial.probe_variances) for trial in pool.trials])[1]
    return min(inflation, max(1.0, _WIDEST**2 / float(np.quantile(between_runs, 0.9) + 1e-300)))


def _left_out(problem: Problem, trial: Trial) -> tuple[Array, Array]:
    """Each run's leave-one-out error and its variance, under parameters that were fitted again without its fold."""
    if trial.is_borrowed:
        return trial.errors, trial.variances
    runs = len(problem.points)
    values = problem.transform(trial.recipe.box_cox).forward(problem.values)
    whole, start = replace(problem, values=values), replace(trial.recipe.restarted(), box_cox=None)
    errors, variances = np.empty((2, *values.shape))
    for fold in np.array_split(np.random.default_rng(0).permutation(runs), _FOLDS):
        rest = whole.on(np.delete(np.arange(runs), fold))
        model = rest.optimize_roughly(start, 8).best.model()
        on_all = problem.inference.posterior(model, whole.points, values)
        all_errors, shares = on_all.leave_one_out()
        # The other runs may be nearly flat, which says nothing of the variance.
        variance = np.maximum(
            problem.inference.posterior(model, rest.points, rest.values).variance, 0.1 * on_all.variance
        )
        errors[fold], variances[fold] = all_errors[fold], np.outer(shares[fold], variance)
    return errors.ravel(), variances.ravel()


def _pooled(weights: Array, forecasts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The mean and variance of the mixture of the members' (mean, variance) pairs."""
    return mixture_moments((weight, *forecast) for weight, forecast in zip(weights, forecasts, strict=True))
