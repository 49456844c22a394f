import pkgutil
import runpy
from importlib import import_module
from inspect import isclass
from pathlib import Path

import numpy as np
import pytest

from emulate import gp
from emulate.emulator.fitting.trend import UserTerms
from emulate.emulator.model.ensemble.members import Predictor
from emulate.export.formulas import kernels, posteriors, processes
from emulate.export.formulas.catalogue import Formulas
from emulate.export.formulas.kernels import covariance
from emulate.export.graph.derivatives import derivative
from emulate.export.graph.expression import Expression, as_expression
from emulate.export.graph.program import evaluate, merged
from emulate.gp.inference.iterative import IterativePosterior
from emulate.gp.kernels.mapped import Mapped

CASES = runpy.run_path(str(Path(__file__).parents[1] / "gp" / "kernels" / "test_kernels.py"))["CASES"]
MORE = {
    "Gaussian ANOVA": lambda d: gp.Anova(gp.Gaussian(0.4), np.full(d, 0.3)),
    "short Gaussian ANOVA": lambda d: gp.Anova(gp.Gaussian(0.02), np.ones(d)),
    "short ANOVA": lambda d: gp.Anova(gp.Matern32(1e-3), np.full(d, 0.3)),
    "rough ANOVA": lambda d: gp.Anova(gp.Matern12(0.01), np.ones(d)),
}
KERNELS = {kind.__name__: make for kind, make in CASES.items() if kind in covariance.by_class} | MORE
NEED_NONE = {
    *(gp.Kernel, gp.Radial, gp.Formula, Mapped, gp.Mean, gp.Noise, gp.Posterior, Predictor),  # They are abstract.
    UserTerms,  # It holds the user's own code.
    IterativePosterior,  # Only the toolbox makes one.
}


def test_every_built_in_part_has_a_formula():
    """A posterior, a member, a process and a block are known by having both `predict` and `leave_one_out`."""
    packages = [import_module(name) for name in ("emulate.gp", "emulate.emulator")]
    found = (module for each in packages for module in pkgutil.walk_packages(each.__path__, f"{each.__name__}."))
    classes = {value for module in found for value in vars(import_module(module.name)).values() if isclass(value)}
    parts = {
        kind
        for kind in classes
        if issubclass(kind, gp.Kernel | gp.Mean | gp.Noise)
        or (hasattr(kind, "predict") and hasattr(kind, "leave_one_out"))
    }
    modules = kernels, posteriors, processes
    stated = {kind for each in modules for f in vars(each).values() if isinstance(f, Formulas) for kind in f.by_class}
    assert stated == parts - NEED_NONE


@pytest.mark.parametrize("inputs", [1, 3])
@pytest.mark.parametrize("name", KERNELS)
def test_a_formula_gives_its_kernel(name, inputs):
    kernel, rng = KERNELS[name](inputs), np.random.default_rng(0)
    runs = rng.random((7, inputs))
    points = np.vstack([rng.uniform(-0.5, 1.5, (4, inputs)), runs[:1], runs[:1] + 1e-3, np.full(inputs, 30.0)])
    if name == "Levels":
        points[:, 0], runs[:, 0] = rng.integers(3, size=(2, 7))
    x = Expression("input", (), (inputs,))
    results = {"runs": covariance(kernel, x, runs), "itself": covariance(kernel, x, x)}
    results["looked up"] = covariance(kernel, x, runs + (x[0] > 99))  # as the runs of a cell are
    found = evaluate(merged(results), points)
    for key in ("runs", "looked up"):
        np.testing.assert_allclose(found[key], kernel(points, runs), rtol=1e-9, atol=1e-13)
    np.testing.assert_allclose(found["itself"], kernel.diagonal(points), rtol=1e-9)


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"Levels", "short ANOVA"}))
def test_a_formula_gives_its_derivatives(name):
    kernel, rng = KERNELS[name](3), np.random.default_rng(0)
    runs, directions, points = rng.random((6, 3)), rng.normal(size=(6, 3)), rng.random((4, 3))
    runs[0, 1] = 0.0  # a factor of zero
    x, z = Expression("input", (), (3,)), as_expression(runs)
    found = evaluate(merged({"rate": derivative(covariance(kernel, x, z), z, directions)}), points)["rate"]
    differences = (kernel(points, runs + 1e-6 * directions) - kernel(points, runs - 1e-6 * directions)) / 2e-6
    np.testing.assert_allclose(found, differences, rtol=1e-5, atol=1e-8)
