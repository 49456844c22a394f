"""Sobol' indices from few runs: their error, their intervals, and the peers' error on the same budget.

python -m benchmarks.analyses.sensitivity ishigami | coverage [FUNCTION ...] | peers [FUNCTION ...]
"""

import sys
import warnings
from functools import cache

import numpy as np
import openturns as ot
import pandas as pd
import uqtestfuns
from SALib.analyze import sobol as salib_analysis
from SALib.sample import sobol as salib_sample
from scipy import stats

import designs
import emulate
from emulate import borehole


def on_unit_cube(function):
    """A function of UQTestFuns, with each input uniform over its range."""
    low, high = np.transpose([(marginal.lower, marginal.upper) for marginal in function.prob_input.marginals])
    return function.input_dimension, lambda unit: function(low + np.clip(unit, 0, 1) * (high - low))


G_WEIGHTS = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])
OTHERS = ["Piston", "OTLCircuit", "WingWeight", "Friedman6D", "RobotArm", "DetteCurved", "Franke1"]
FUNCTIONS = {
    "Ishigami": (3, lambda unit: ishigami(np.pi * (2 * unit.T - 1))),
    "SobolG": (8, lambda unit: np.prod((np.abs(4 * unit - 2) + G_WEIGHTS) / (1 + G_WEIGHTS), axis=1)),
    "Borehole": (8, lambda unit: borehole.flow(borehole.SPACE.from_unit(unit)).to_numpy(copy=True)),
    **{name: on_unit_cube(getattr(uqtestfuns, name)()) for name in OTHERS},
}
SIZES = {"Ishigami": (40, 80, 150), "SobolG": (60, 120, 240), "Borehole": (30, 80, 160)}


def ishigami(x):
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


@cache
def truth(name):
    """First-order indices, then totals: in closed form, or by SciPy from millions of runs."""
    if name == "Ishigami":
        first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
        return np.array([first, second, 0, first + joint, second, joint]) / (first + second + joint)
    if name == "SobolG":
        own = 1 / (3 * (1 + G_WEIGHTS) ** 2)
        return np.r_[own, own * np.prod(1 + own) / (1 + own)] / (np.prod(1 + own) - 1)
    inputs, function = FUNCTIONS[name]
    found = stats.sobol_indices(func=lambda u: function(u.T), n=2**19, dists=[stats.uniform()] * inputs, rng=0)
    return np.r_[found.first_order, found.total_order]


def ours(x, y):
    """Estimate, low and high for the first-order indices, then the totals."""
    result = emulate.sensitivity(emulate.fit(x, y), {f"x{column}": (0, 1) for column in range(x.shape[1])})
    return np.vstack([result.first_order, result.total]).T


def salib(function, inputs, runs, seed):
    """On its own design, with the budget rounded up to whole rows."""
    problem = {"num_vars": inputs, "names": list(map(str, range(inputs))), "bounds": [[0, 1]] * inputs}
    x = salib_sample.sample(problem, -(-runs // (inputs + 2)), calc_second_order=False, seed=seed)
    found = salib_analysis.analyze(problem, function(x), calc_second_order=False, seed=seed)
    return np.r_[found["S1"], found["ST"]]


def chaos(x, y):
    """OpenTURNS' sparse polynomial chaos: LARS, with the terms and the degree chosen by corrected leave-one-out."""
    inputs, fits = x.shape[1], []
    distribution = ot.JointDistribution([ot.Uniform(0, 1)] * inputs)
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * inputs)
    for degree in range(1, 13):
        if (terms := basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)) > 1500:
            break
        selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        strategies = ot.FixedStrategy(basis, terms), ot.LeastSquaresStrategy(selection)
        algorithm = ot.FunctionalChaosAlgorithm(x, y[:, None], distribution, *strategies)
        algorithm.run()
        fits.append(algorithm.getResult())
    found = ot.FunctionalChaosSobolIndices(min(fits, key=lambda fit: min(fit.getErrorHistory())))
    return np.array([index(i) for index in (found.getSobolIndex, found.getSobolTotalIndex) for i in range(inputs)])


def root_mean_square(errors):
    return np.sqrt(np.mean(np.square(errors)))


def show_ishigami(_):
    for design in (designs.maximin, designs.maxpro, designs.latin_hypercube):
        for offset in (0, 1e6):
            runs = [design(3, 150, seed=seed) for seed in range(3)]
            errors = [np.abs(ours(x, FUNCTIONS["Ishigami"][1](x) + offset)[0] - truth("Ishigami")).max() for x in runs]
            print(f"{design.__name__}, offset {offset:g}: largest errors", np.round(errors, 5), flush=True)


def show_coverage(names):
    for name in names or SIZES:
        inputs, function = FUNCTIONS[name]
        for runs in SIZES[name]:
            kinds = [designs.maximin, designs.maxpro, designs.latin_hypercube] * 2
            found = [ours(x := design(inputs, runs, seed=seed), function(x)) for seed, design in enumerate(kinds)]
            estimate, low, high = np.swapaxes(found, 0, 1)
            held, rmse = (low <= truth(name)) & (truth(name) <= high), root_mean_square(estimate - truth(name))
            width = np.median(high - low) / 2 / rmse
            print(f"{name} {runs}: held {held.mean():.2f}, RMSE {rmse:.1e}, half-width / RMSE {width:.2f}", flush=True)


def show_peers(names):
    rows = {}
    for name in names or FUNCTIONS:
        (inputs, function), errors = FUNCTIONS[name], []
        for seed in range(3):
            x = designs.maximin(inputs, 10 * inputs, seed=seed)
            found = ours(x, function(x))[0], salib(function, inputs, len(x), seed), chaos(x, function(x))
            errors.append([root_mean_square(each - truth(name)) for each in found])
        rows[name] = stats.gmean(errors)
    table = pd.DataFrame(rows, ["emulate", "SALib", "OpenTURNS"]).T
    table.loc["geometric mean"] = stats.gmean(table)
    print(table.to_string(float_format="{:.2e}".format))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    ot.Log.Show(ot.Log.NONE)
    {"ishigami": show_ishigami, "coverage": show_coverage, "peers": show_peers}[sys.argv[1]](sys.argv[2:])
