"""Heteroscedastic regression: finding how the noise varies with the inputs, with or without replicates."""

from dataclasses import replace
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, as_runs
from emulate.gp.fitting import Fit, fit
from emulate.gp.hyperparameters.optimizer import maximize
from emulate.gp.hyperparameters.parameters import Parameter, held_fixed
from emulate.gp.hyperparameters.priors import LogNormal
from emulate.gp.inference.latent.laplace import Laplace
from emulate.gp.kernels.radial import Matern52
from emulate.gp.kernels.surface import Surface
from emulate.gp.likelihoods.gaussian import ConstantNoise, VaryingNoise
from emulate.gp.likelihoods.links import Exponential
from emulate.gp.linalg.sites import Groups
from emulate.gp.model import Model
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import track, working


@working("Fitting")
def fit_varying_noise(model: Model, x: Any, y: Any, *, rounds: int = 3) -> Fit:
    """Fit a heteroscedastic model, in which the log of the noise variance is a second Gaussian process.

        y = f(x) + e,    e ~ N(0, variance exp(s(x))),    s ~ GP

    The two processes are fitted in turn, as in Kersting et al. (2007). The mean squared residual at a site has roughly
    a gamma distribution, so s is fitted by Laplace's method with a gamma likelihood. Its marginal likelihood decides
    how much the noise varies. All outputs share s.

    Args:
        model: A model with `ConstantNoise`.
        x: The runs' inputs, with a row per run. A vector is one input.
        y: Their outputs: a vector, or a column per output.
        rounds: How many times to fit the noise and then the function again.

    Returns:
        A fit whose model has `VaryingNoise`, with s held fixed.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.repeat(np.linspace(0, 1, 8), 6)
        >>> y = np.random.default_rng(0).normal(x, 0.01 * 50**x)
        >>> fit = gp.fit_varying_noise(gp.Model(gp.Matern52(), likelihood=gp.ConstantNoise()), x, y)
        >>> quiet, loud = fit.predict([0.0, 1.0], noise=True)[1]
        >>> bool(loud > 10 * quiet)
        True
    """
    if not isinstance(model.likelihood, ConstantNoise):
        raise InputError("Varying noise starts from constant noise. Give the model likelihood=ConstantNoise().")
    x, columns = as_runs(x, y)
    groups = Groups(x)
    tolerance = 1e-4 * len(groups.points)
    result, log_noise = fit(model, x, y, tolerance=tolerance), _log_noise_model(groups.points)
    level = model.likelihood.variance
    for _ in track(range(rounds), "Fitting the noise"):
        with blas_threads_for(len(groups.points)):
            variances, dof = _residual_variances(result, groups, columns)
            typical = max(float(np.average(variances, weights=dof)), 1e-30)
            ratios = np.maximum(variances / typical, 1e-12)[:, None]
            log_noise = replace(log_noise, likelihood=Exponential(dof / 2))
            log_noise = maximize(log_noise, Laplace().objective(groups.points, ratios), tolerance=tolerance).best
            posterior = Laplace().posterior(log_noise, groups.points, ratios)
        surface = held_fixed(Surface(posterior.model.kernel, groups.points, posterior.weights))
        noise = VaryingNoise(replace(level, value=typical, fixed=False), surface)
        result = fit(replace(result.model, likelihood=noise), x, y, result.inference, tolerance=tolerance)
    return result


def _log_noise_model(sites: Array) -> Model:
    ranges = np.ptp(sites, axis=0)
    lengths = np.where(ranges > 0, ranges, 1.0) * 0.5 * sites.shape[1] ** 0.5
    kernel = Matern52(Parameter(lengths, 1e-2 * lengths, 1e3 * lengths, LogNormal(lengths, 1.0)))
    return Model(kernel * Parameter(1.0, 1e-4, 1e3, LogNormal(0.3, 2.5)))


def _residual_variances(result: Fit, groups: Groups, y: Array) -> tuple[Array, Array]:
    """Each site's estimate of its noise variance, in the units of the kernel, and its degrees of freedom."""
    mean, variance = result.posterior.predict(groups.points)
    leverage = groups.counts * variance / result.model.likelihood.evaluate(groups.points)[0]
    dof = y.shape[1] * (groups.counts - np.minimum(leverage, 1 - 1e-6))
    return groups.sum((y - mean[groups.site]) ** 2 @ (1 / result.posterior.variance)) / dof, dof
