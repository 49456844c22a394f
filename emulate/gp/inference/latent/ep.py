"""Expectation propagation (Rasmussen & Williams 2006, sections 3.6 and 5.5.2), with all sites updated at once.

Site i is a Gaussian observation nu_i / tau_i of precision tau_i. Its cavity is the function's posterior without it.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import ParameterGradients
from emulate.gp.inference.covariance import run_covariance
from emulate.gp.inference.latent.approximation import (
    Approximation,
    LatentPosterior,
    PseudoObservations,
    with_mean_in_kernel,
)
from emulate.gp.likelihoods.links import Link
from emulate.gp.likelihoods.multiclass import Multiclass
from emulate.gp.model import Model
from emulate_support.errors import InputError

_MOST_SWEEPS = 500
_TOLERANCE = 1e-6  # In posterior sds. The error in the log marginal likelihood is about its square.
_DAMPING = 0.8  # The largest share of its update that a site takes in one sweep.
_CLOSE, _MEMORY = 0.01, 8  # Below this mismatch, the sites are extrapolated from this many earlier sweeps.


class EP(Approximation):
    """Expectation propagation, for any log-concave `Link` (Rasmussen & Williams 2006, sections 3.6 and 5.5.2).

    Each observation is replaced by a Gaussian pseudo-observation, chosen so that the latent function at that run has
    the mean and variance that the real observation would give it. For classes it is more accurate than `Laplace`.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = (x > 0.5).astype(float)
        >>> posterior = gp.EP().posterior(gp.Model(gp.Gaussian(0.3), likelihood=gp.Probit()), x, y)
        >>> posterior.response(np.array([[0.1], [0.9]])).ravel() > 0.5
        array([False,  True])
    """

    def posterior(self, model: Model, x: Array, y: Array) -> LatentPosterior:
        link, model = self._checked(model.likelihood, y), with_mean_in_kernel(model)
        tau, nu = np.hsplit(_propagate(run_covariance(model, x)[0], link, y, None).sites, 2)
        return LatentPosterior(model, link, x, nu / tau, tau)

    def _evaluate(
        self, model: Model, x: Array, y: Array, start: Array | None
    ) -> tuple[float, ParameterGradients, Array]:
        link = self._checked(model.likelihood, y)
        covariance, _, pullback = run_covariance(with_mean_in_kernel(model), x)
        sweep = _propagate(covariance, link, y, start)
        inverse = lapack.dlauum(sweep.upper_inverse, overwrite_c=True)[0]
        by_matrix = blas.dsyrk(1.0, sweep.alpha, beta=-1.0, c=inverse, overwrite_c=True)
        return sweep.log_marginal_likelihood, pullback(by_matrix), sweep.sites


class _Sweep(NamedTuple):
    """`sites` has the columns tau and nu. They should move by `change`, which is `mismatch` in posterior sds."""

    sites: Array
    change: Array
    mismatch: Array
    log_marginal_likelihood: float
    alpha: Array
    upper_inverse: Array


def _propagate(covariance: Array, link: Link, y: Array, start: Array | None) -> _Sweep:
    """Damped sweeps, extrapolated from the last few by Anderson's method once they are close."""
    if isinstance(link, Multiclass):
        raise InputError("EP takes two classes. Use Laplace with Softmax, or OneAgainstRest with Probit.")
    sites = start
    if sites is None:
        prior = covariance.diagonal()[:, None]
        sites = _matched(link, y, np.zeros(y.shape), prior)[1]
    damping, previous = _DAMPING, None
    history: list[_Sweep] = []
    for count in range(_MOST_SWEEPS):
        sweep = _sweep(covariance, link, y, sites)
        if np.abs(sweep.mismatch).max() < _TOLERANCE:
            return sweep
        size = np.linalg.norm(sweep.mismatch)
        if previous is not None and len(history) < 3:
            # Correlated sites all correct the same error, and overshoot: the mismatch then changes sign.
            overlap = float(np.vdot(sweep.mismatch, previous) / np.vdot(previous, previous))
            if overlap < -0.5:
                damping, history = max(damping / min(1 - overlap, 4), 0.02), []
            elif overlap > 0:
                damping = min(1.2 * damping, _DAMPING)
        elif previous is not None and size > np.linalg.norm(previous):
            history = []
        history = [*history[-_MEMORY:], sweep] if size < _CLOSE and count < _MOST_SWEEPS // 5 else []
        sites, previous = sweep.sites + damping * sweep.change, sweep.mismatch
        if len(history) >= 3:
            sites = _extrapolated(history, damping)
    raise np.linalg.LinAlgError(f"EP did not settle in {_MOST_SWEEPS} sweeps. Bound the variance, or use Laplace.")


def _extrapolated(history: list[_Sweep], damping: float) -> Array:
    """The mix of the last sweeps' proposals that should leave the least mismatch, keeping the precisions positive."""
    proposals = np.array([sweep.sites + damping * sweep.change for sweep in history])
    mismatches = np.array([sweep.mismatch.ravel() for sweep in history])
    mix = np.linalg.lstsq(np.diff(mismatches, axis=0).T, mismatches[-1])[0]
    sites = proposals[-1] - np.tensordot(mix, np.diff(proposals, axis=0), 1)
    return np.where(sites[:, :1] > 0.1 * proposals[-1][:, :1], sites, proposals[-1])


def _sweep(covariance: Array, link: Link, y: Array, sites: Array) -> _Sweep:
    tau, nu = np.hsplit(sites, 2)
    pseudo = PseudoObservations(covariance, tau)
    alpha = pseudo.solve(nu / tau)
    upper_inverse = lapack.dtrtri(pseudo.upper, overwrite_c=True)[0]
    kept = np.einsum("ij,ij->i", upper_inverse, upper_inverse)[:, None] / tau  # 1 / (1 + tau cavity_variance)
    variance = np.maximum(1 - kept, 1e-14) / tau
    cavity_variance, mean = variance / kept, (nu - alpha) / tau
    cavity_mean = mean - cavity_variance * alpha
    log_density, matched = _matched(link, y, cavity_mean, cavity_variance)
    change = matched - sites
    mismatch = np.hstack([change[:, :1] * variance, (change[:, 1:] - change[:, :1] * mean) * np.sqrt(variance)])
    value = log_density - 0.5 * (np.log(kept).sum() + pseudo.log_determinant + np.vdot(alpha, cavity_mean))
    return _Sweep(sites, change, mismatch, float(value), alpha, upper_inverse)


def _matched(link: Link, y: Array, mean: Array, variance: Array) -> tuple[float, Array]:
    """The log density of the observations under their cavities, and the sites that match moments there."""
    value, gradient, curvature = link.predictive(y, mean, variance)
    # A site far weaker than its cavity changes nothing, but the cavity could no longer be recovered from it.
    curvature = np.clip(curvature * variance, 1e-8, 1 - 1e-12) / variance
    return value.sum(), np.hstack([curvature, gradient + mean * curvature]) / (1 - curvature * variance)
