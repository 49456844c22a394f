"""The exact mean, with a variance from nearby runs alone."""

from dataclasses import dataclass
from functools import cached_property

from emulate.gp.arrays import Array
from emulate.gp.inference.exact import Exact, ExactPosterior, Regression, noise_at
from emulate.gp.inference.interpolant import Interpolant
from emulate.gp.inference.neighbours.local import LocalPosterior
from emulate.gp.model import Evidence, Inference, Model
from emulate.threads import serial_blas
from emulate_support.errors import whole_number


@dataclass(frozen=True, eq=False)
class LocalVariance(Inference):
    """Exact inference, except that a point's variance is conditioned only on the runs in and around its cell.

    An exact variance costs the square of the number of runs at each point, and an exact mean only that number. Fewer
    runs explain less, so this variance is never much below the exact one. Covariances are as in `Vecchia`.

    Args:
        cell: The number of runs in a cell.
        border: The number of runs around a cell that it also uses.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x, new = np.linspace(0, 1, 12)[:, None], np.array([[0.25]])
        >>> model, y = gp.Model(gp.Matern52(0.3)), np.sin(6 * x)
        >>> mean, variance = gp.LocalVariance(cell=3, border=2).posterior(model, x, y).predict(new)
        >>> exact_mean, exact_variance = gp.Exact().posterior(model, x, y).predict(new)
        >>> np.allclose(mean, exact_mean), bool(variance > exact_variance)
        (True, True)
    """

    cell: int = 128
    border: int = 320

    def __post_init__(self) -> None:
        for name in ("cell", "border"):
            whole_number(getattr(self, name), name)

    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        return Exact().evidence(model, x, y)

    @serial_blas
    def posterior(self, model: Model, x: Array, y: Array) -> "LocalVariancePosterior":
        return LocalVariancePosterior(model, x, y, self)


class LocalVariancePosterior(Interpolant):
    """See `Posterior`. It keeps no matrix of all the runs."""

    def __init__(self, model: Model, x: Array, y: Array, inference: LocalVariance) -> None:
        fit = Regression(model, x, y, noise_at(model, x)[0])
        self.local = local = LocalPosterior(model, x, y, fit.noise, fit, inference.cell, inference.border)
        self.dof, self.variance, self.white = local.dof, local.variance, local.white
        self.coefficient_covariance = local.coefficient_covariance
        super().__init__(model, x, y, fit.noise, fit.solve(fit.residuals), local.coefficients)
        fit.release()

    def predict(self, x: Array) -> tuple[Array, Array]:
        return self.mean(x), self.local.predict(x)[1]

    def covariance(self, x: Array, z: Array) -> Array:
        return self.local.covariance(x, z)

    def variance_gradient(self, x: Array) -> Array:
        return self.local.variance_gradient(x)

    def leave_one_out(self) -> tuple[Array, Array]:
        errors, shares = self._left_out_runs
        return errors.copy(), shares.copy()

    @cached_property
    def _left_out_runs(self) -> tuple[Array, Array]:
        with serial_blas:
            return ExactPosterior(self.model, self.x, self.y).leave_one_out()[0], self.local.leave_one_out()[1]
