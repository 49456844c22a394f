"""The checks that every kernel must pass, built in or a user's own."""

from collections.abc import Callable, Sequence

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.hyperparameters.differences import STEP
from emulate.gp.hyperparameters.parameters import Flat, Objective, ParameterGradients, Tree
from emulate.gp.kernels.base import Kernel
from emulate.gp.linalg.pairs import TILE, Pairs


def check_kernel(kernel: Kernel, x: Array, *, discrete: Sequence[int] = (), differentiable: bool = False) -> None:
    """Check that a kernel is a sound covariance function, and that its gradients are right.

    Call it for each number of inputs that matters: a function can be positive definite in one dimension and not in two.

    Args:
        kernel: The kernel to check.
        x: A few dozen distinct, typical points, with a row each.
        discrete: The columns that hold category codes, and so have no gradients.
        differentiable: Whether to check its second derivatives too, which a fit to gradients needs.

    Raises:
        AssertionError: It names the first fault that was found.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.check_kernel(gp.Matern52([0.5, 0.5]), np.random.default_rng(0).random((20, 2)))
    """
    x, rng = np.array(x, dtype=float), np.random.default_rng(0)
    _check_values(kernel, np.concatenate([x, x[:2]]))
    few = x[:7]
    for pairs in (Pairs.between(few[:3], few[3:]), Pairs.diagonal(few), *Pairs.triangle(few)):
        _check_pullback(kernel, pairs, discrete, rng)
    _check_pullback(kernel, Pairs.between(few, few), range(x.shape[1]), rng)  # Points stay put: a cusp has no gradient.
    _check_tiles(kernel, x, rng)
    if differentiable:
        _check_derivatives(kernel, few, discrete, rng)


def check_gradient(tree: Tree, function: Objective[Tree], *, tolerance: float = 1e-5) -> None:
    """Compare a function's gradients for the free hyperparameters with central differences.

    Args:
        tree: A model, a kernel or anything else that holds `Parameter`s.
        function: Takes such a tree, and gives a value and its gradient for each `Parameter`.
        tolerance: The largest error allowed, as a share of the gradient's largest entry.

    Raises:
        AssertionError: If they disagree.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> gp.check_gradient(gp.Model(gp.Matern32(0.3)), gp.Exact().objective(x, y))
    """
    flat = Flat(tree)
    gradient = flat.log_posterior(flat.start, function)[1]
    expected = _differences(lambda vector: flat.log_posterior(vector, function)[0], flat.start)
    _require_close(gradient, expected, tolerance, "The gradient for the parameters disagrees with finite differences.")


def _check_values(kernel: Kernel, x: Array) -> None:
    """The last two points repeat the first two."""
    matrix = kernel(x)
    if not np.isfinite(matrix).all():
        raise AssertionError("The kernel is not finite everywhere. Look at coincident points.")
    _require_close(matrix, matrix.T, 1e-12, "The kernel is not symmetric.")
    _require_close(matrix[-2:], matrix[:2], 1e-12, "Coincident points have different covariances.")
    _require_close(kernel.diagonal(x), matrix.diagonal(), 1e-12, "The diagonal differs from the matrix's.")
    _require_close(kernel(x[:3], x[3:]), matrix[:3, 3:], 1e-12, "A pair's value depends on the other points.")
    eigenvalues = np.linalg.eigvalsh(matrix)
    if eigenvalues[0] < -1e-10 * eigenvalues[-1]:
        raise AssertionError(f"The kernel is not positive definite: its matrix has eigenvalue {eigenvalues[0]:.3g}.")


def _check_pullback(kernel: Kernel, pairs: Pairs, unmoved: Sequence[int], rng: np.random.Generator) -> None:
    weights = rng.standard_normal(pairs.size)
    given, points = weights.copy(), pairs.points.copy()
    gradient = kernel.evaluate(pairs)[1](given)
    np.testing.assert_array_equal(given, weights, "The pullback changes its argument.")
    np.testing.assert_array_equal(pairs.points, points, "The kernel changes the points.")
    if not np.isfinite(gradient.points).all():
        raise AssertionError("The gradient for the points is not finite. Look at coincident points.")

    def loss(kernel: Kernel) -> tuple[float, ParameterGradients]:
        values, pullback = kernel.evaluate(pairs)
        return float(weights @ values), pullback(weights).parameters

    check_gradient(kernel, loss)
    moving = np.delete(np.arange(points.shape[1]), list(unmoved))

    def loss_at(columns: Array) -> float:
        points[:, moving] = columns
        return float(weights @ kernel.evaluate(pairs.moved(points))[0])

    expected = _differences(loss_at, points[:, moving])
    message = "The gradient for the points disagrees with finite differences."
    _require_close(gradient.points[:, moving], expected, 1e-5, message)


def _check_tiles(kernel: Kernel, x: Array, rng: np.random.Generator) -> None:
    """Large matrices are made in tiles, which must add up to the whole."""
    count = int(np.sqrt(3 * TILE))
    many = rng.permuted(x[rng.integers(len(x), size=count)], axis=0)
    values, pullback = kernel.triangle(many)
    whole, pull_whole = kernel.evaluate(Pairs.of(many, np.arange(count), 0, np.arange(count) + 1))
    message = "The result depends on how the pairs are cut into tiles."
    _require_close(values, whole, 1e-12, message)
    _require_close(kernel(many)[np.tril_indices(count)], whole, 1e-12, message)
    weights = rng.standard_normal(len(whole))
    gradient, expected = pullback(weights), pull_whole(weights)
    _require_close(gradient.points, expected.points, 1e-6, message)
    for parameter, wanted in expected.parameters.items():
        _require_close(gradient.parameters[parameter], wanted, 1e-6, message)


def _check_derivatives(kernel: Kernel, x: Array, discrete: Sequence[int], rng: np.random.Generator) -> None:
    """The points have none, one or two directions each."""
    sites, moving = np.repeat(np.arange(len(x)), np.arange(len(x)) % 3), ~np.isin(np.arange(x.shape[1]), discrete)
    tangents = Tangents.of(x, sites, rng.uniform(-1, 1, (len(sites), x.shape[1])) * moving)
    matrix, pullback = kernel.derivatives(tangents, tangents)
    stencil, differences = tangents.stencil(STEP)
    expected = differences @ (differences @ kernel(stencil)).T
    _require_close(matrix, expected, 1e-3, "The second derivatives disagree with finite differences.")
    alone = kernel.derivatives(Tangents.values_at(x[:2]), tangents)[0]
    _require_close(alone, matrix[:2], 1e-9, "The derivatives at a point depend on the other points.")
    weights = rng.standard_normal(matrix.shape)
    weights += weights.T

    def loss(kernel: Kernel) -> tuple[float, ParameterGradients]:
        matrix, pullback = kernel.derivatives(tangents, tangents)
        return float(np.vdot(weights, matrix)), pullback(weights).parameters

    def loss_at(columns: Array) -> float:
        moved = tangents.moved(tangents.rows.copy())
        moved.rows[:, moving] = columns
        return float(np.vdot(weights, kernel.derivatives(moved, moved)[0]))

    check_gradient(kernel, loss, tolerance=1e-3)
    message = "The pullback of the second derivatives disagrees with finite differences."
    _require_close(pullback(weights).points[:, moving], _differences(loss_at, tangents.rows[:, moving]), 1e-3, message)


def _differences(function: Callable[[Array], float], at: Array) -> Array:
    shifts = STEP * np.eye(at.size).reshape(at.size, *at.shape)
    return np.reshape([function(at + shift) - function(at - shift) for shift in shifts], at.shape) / (2 * STEP)


def _require_close(found: Array, expected: Array, tolerance: float, message: str) -> None:
    scale = max(np.abs(expected).max(initial=0.0), 1e-3)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=False, err_msg=message)
