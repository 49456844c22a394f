"""Fits again the constants of the default emulator that are marked "fitted".

    python -m benchmarks.accuracy.fit_constants

It uses the development problems alone: the formulas on Latin hypercubes, grids and an optimiser's history, and the real
simulators on new random splits. Copy the best values that it prints to emulate/emulator/fitting/constants.py.
"""

import itertools
import warnings
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize

import emulate
from benchmarks.accuracy.held_out import formula_cases, real_cases
from benchmarks.common.problems import DEVELOPMENT, REAL_DEVELOPMENT
from emulate.emulator.fitting import constants
from emulate.emulator.fitting.automatic import error_bars
from emulate.emulator.fitting.automatic.ensemble import Contest
from emulate.emulator.model.blind_spots import BlindSpotProcess
from emulate.emulator.model.conditioning.processes import process_of
from emulate.emulator.model.transforms import unit_quantile

CHOICES = {"ERROR_POWER": (3.0, 4.0, 6.0), "STURDY_HANDICAP": (0.0, 1.2, 2.4)}
LEAST_COVERAGE, MISS_PENALTY = 0.9, 8.0  # Each point of coverage below this costs as much as 8% of interval score.
VERY_SMOOTH, MOST_SMOOTH_COVERAGE, PADDING_PENALTY = 0.01, 0.95, 10.0  # an error, as a share of the sd


def cases():
    rng = np.random.default_rng(0)
    for per_input in (3, 10, 20):
        yield from itertools.islice(formula_cases(DEVELOPMENT, per_input), 0, None, 1 if per_input == 10 else 2)
    for function, inputs in DEVELOPMENT.items():
        new, spread = rng.random((1000, inputs)), np.geomspace(0.2, 0.002, 6 * inputs)[:, None]
        history = rng.uniform(0.2, 0.8, inputs) + spread * rng.normal(size=(6 * inputs, inputs))
        grids = [np.array(list(itertools.product([0, 0.5, 1], repeat=inputs)))] if inputs <= 4 else []
        for x in [np.vstack([rng.random((4 * inputs, inputs)), history.clip(0, 1)]), *grids]:
            yield function.__name__, x, function(x), new, function(new)
    for name, x, y, new, truth in real_cases(REAL_DEVELOPMENT):
        points, values = np.vstack([x, new]), np.r_[y, truth]
        for _ in range(2):
            runs, tests = np.split(rng.permutation(len(values))[: len(y) + 1000], [len(y)])
            yield name, points[runs], values[runs], points[tests], values[tests]


class Case:
    """A default fit, held at the point where the searching and the folds are done."""

    def __init__(self, name, x, y, new, truth):
        with patch.object(Contest, "ensemble", autospec=True, side_effect=Contest.ensemble) as spy:
            emulator = emulate.fit(x, y)
        self.contest, self.new, self.is_real = spy.call_args.args[0], emulator.encode(new), ":" in name
        self.truth = emulator.blocks[0].transform.forward(truth[:, None])[:, 0]

    def settle(self):
        """Average the contenders under the present constants, and return the log of the error."""
        with patch.object(error_bars, "variance_inflation", wraps=error_bars.variance_inflation) as spy:
            ensemble, whole = self.contest.ensemble(), self.contest.whole
        process = process_of(ensemble, whole.inference, whole.points, whole.values)
        mean, variance = (moment[:, 0] for moment in process.predict(self.new, noise=False))
        self.arguments, self.errors, self.dof = spy.call_args.args, self.truth - mean, process.dof
        self.blind = BlindSpotProcess(ensemble.blind_spots, whole.points).variance(self.new)
        self.uninflated = np.maximum(variance - self.blind, 0) / error_bars.variance_inflation(*self.arguments)
        self.error = np.sqrt(np.mean(self.errors**2)) / self.truth.std()
        return np.log(max(self.error, 1e-3))

    def intervals(self):
        """The log of the 95% interval score, and the coverage, under the present margin."""
        variance = error_bars.variance_inflation(*self.arguments) * self.uninflated + self.blind
        half_width = unit_quantile(0.975, self.dof) * np.sqrt(variance)
        misses = np.maximum(np.abs(self.errors) - half_width, 0)
        return np.log(np.mean(2 * half_width + 40 * misses)), np.mean(misses < 1e-9)


def fit_weights(fits):
    """One constant at a time, as they hardly interact. Formulas and real simulators count equally."""
    for name, values in CHOICES.items():
        for value in values:
            with patch.object(constants, name, value):
                logs = np.array([fit.settle() for fit in fits])
            formulas, real = (np.exp(logs[[fit.is_real == kind for fit in fits]].mean()) for kind in (False, True))
            print(f"{name} = {value}: error {np.sqrt(formulas * real):.4f} (formulas {formulas:.4f}, real {real:.4f})")


def fit_margin(fits):
    is_smooth = np.array([fit.settle() for fit in fits]) < np.log(VERY_SMOOTH)

    def loss(margin):
        with patch.object(constants, "MARGIN", margin):
            scores, coverages = np.transpose([fit.intervals() for fit in fits])
        padding = max(coverages[is_smooth].mean() - MOST_SMOOTH_COVERAGE, 0)
        return np.mean(scores + MISS_PENALTY * np.maximum(LEAST_COVERAGE - coverages, 0)) + PADDING_PENALTY * padding

    start = constants.MARGIN + np.vstack([np.zeros(3), np.diag([0.2, -5.0, 0.03])])
    best = minimize(loss, start[0], method="Nelder-Mead", options={"initial_simplex": start, "maxfev": 50})
    print(f"MARGIN = {best.x.round(3).tolist()}: loss {best.fun:.4f}, against {loss(constants.MARGIN):.4f} at present")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    held_fits = [Case(*case) for case in cases()]
    print(f"{len(held_fits)} fits", flush=True)
    fit_margin(held_fits)
    fit_weights(held_fits)
