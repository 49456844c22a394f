"""Exact inference on replicated runs, at the cost of their distinct sites (Binois, Gramacy & Ludkovski 2018)."""

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import ParameterGradients, add_gradients
from emulate.gp.inference.exact import ExactPosterior, Regression, noise_at
from emulate.gp.likelihoods.gaussian import KnownNoise
from emulate.gp.linalg.sites import Groups
from emulate.gp.model import Evidence, Inference, Model
from emulate.threads import serial_blas
from emulate_support.errors import InputError


class Replicated(Inference):
    """Exact inference on replicated runs, at the cost of their distinct sites (Binois, Gramacy & Ludkovski 2018).

    It gives what `Exact` gives, from each site's weighted mean and the sum of squares about it. The model needs noise.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x, y = np.array([[0.0], [0.0], [0.5], [1.0]]), np.array([[1.0], [1.2], [2.0], [1.5]])
        >>> model = gp.Model(gp.Matern52(), likelihood=gp.ConstantNoise())
        >>> np.allclose(gp.Replicated().evidence(model, x, y).value, gp.Exact().evidence(model, x, y).value)
        True
    """

    @serial_blas
    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        pooled = _SiteMeans(model, x, y)
        site, share, noise = pooled.groups.site, pooled.share, pooled.noise
        value, gradients, by_site_noise, site_alpha, precision = pooled.fit.value_and_gradients()
        value -= 0.5 * y.shape[1] * (np.log(noise).sum() - np.log(pooled.fit.noise).sum())
        between = share[:, None] * site_alpha[site]
        by_noise = share**2 * by_site_noise[site] - 0.5 * y.shape[1] * (1 - share) / noise
        by_noise += 0.5 * (pooled.within * (pooled.within + 2 * between)) @ precision
        by_y = -(pooled.within + between) * precision
        return Evidence(value, add_gradients(gradients, pooled.pull_noise(by_noise)), by_y)

    @serial_blas
    def posterior(self, model: Model, x: Array, y: Array) -> "ReplicatedPosterior":
        return ReplicatedPosterior(model, x, y)


class ReplicatedPosterior(ExactPosterior):
    """Its `x` and `y` are the sites and their means. `leave_one_out` still leaves out single runs."""

    def __init__(self, model: Model, x: Array, y: Array) -> None:
        pooled = _SiteMeans(model, x, y)
        super().__init__(model, pooled.groups.points, pooled.means, pooled.fit)
        self._site, self._share = pooled.groups.site, pooled.share
        self._noise, self._within = pooled.noise, pooled.within

    def leave_one_out(self) -> tuple[Array, Array]:
        precision = (1 - self._share) / self._noise + self._share**2 / super().leave_one_out()[1][self._site]
        return (self._within + self._share[:, None] * self.weights[self._site]) / precision[:, None], 1 / precision


class _SiteMeans:
    """Each run has a `share` in its site's mean, and `within` is its distance from that mean over its `noise`."""

    def __init__(self, model: Model, x: Array, y: Array) -> None:
        self.groups = groups = Groups(x)
        self._per_run = isinstance(model.likelihood, KnownNoise)
        noise, self._pullback = noise_at(model, x if self._per_run else groups.points)
        noise = noise if self._per_run else noise[groups.site]
        if (silent := (noise == 0) & (groups.counts[groups.site] > 1)).any():
            raise InputError(f"Row {silent.argmax()} is replicated but has no noise. Add noise, or merge repeats.")
        self.noise = np.maximum(noise, 1e-200)
        site_precision = groups.sum(1 / self.noise)
        self.share = 1 / self.noise / site_precision[groups.site]
        self.means = groups.sum(self.share[:, None] * y)
        deviations = y - self.means[groups.site]
        self.within = deviations / self.noise[:, None]
        scatter = np.einsum("ij,ij->j", deviations, self.within)
        self.fit = Regression(model, groups.points, self.means, 1 / site_precision, scatter, len(x) - len(self.means))

    def pull_noise(self, by_noise: Array) -> ParameterGradients:
        return self._pullback(by_noise if self._per_run else self.groups.sum(by_noise))
