"""One member of an ensemble, conditioned on runs. Whatever its kind, it answers on the ensemble's scale."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from emulate.emulator.model.ensemble.memory import recalled, remembered
from emulate.emulator.model.regimes import Edge, Regimes, labelled
from emulate.emulator.model.structure import Member
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array
from emulate.gp.mixture import mixture_moments
from emulate.gp.model import Inference, Model, Posterior

REACH = 2.0  # standard deviations, as far as a 95% interval goes
_STEP = 1e-5


class Predictor(Protocol):
    """Means and variances have a column for each function. With `loadings`, an answer is for their weighted sum."""

    posterior: Posterior

    def mean(self, points: Array) -> Array: ...

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The mean, and the variance without noise."""

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each run's error when it is predicted from the others, and that error's variance."""

    def regression(self, points: Array) -> Array:
        """The part of the mean that the regression terms give."""

    def covariance(self, points: Array, others: Array, loadings: Array) -> Array: ...

    def mean_gradient(self, points: Array, loadings: Array) -> Array:
        """Here the loadings may also have a row for each point."""

    def variance_gradient(self, points: Array, loadings: Array) -> Array: ...


def predictor(member: Member, inference: Inference, points: Array, values: Array) -> Predictor:
    if member.regimes:
        return Switching(member.model, member.regimes, inference, points, values)
    if member.transform:
        inference = inference.through(member.transform.slope(values))
        posterior = inference.posterior(member.model, points, member.transform.forward(values))
        return Transformed(posterior, member.transform, values)
    return Plain(inference.posterior(member.model, points, values))


class Plain:
    """A Gaussian process of the values as they are."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior

    def mean(self, points: Array) -> Array:
        return known[0] if (known := recalled(self, points)) else self.posterior.mean(points)

    def predict(self, points: Array) -> tuple[Array, Array]:
        if known := recalled(self, points):
            return known
        mean, share = self.posterior.predict(points)
        return remembered(self, points, (mean, share[:, None] * self.posterior.variance))

    def leave_one_out(self) -> tuple[Array, Array]:
        errors, share = self.posterior.leave_one_out()
        return errors, share[:, None] * self.posterior.variance

    def regression(self, points: Array) -> Array:
        return self.posterior.model.mean(points) @ self.posterior.coefficients

    def covariance(self, points: Array, others: Array, loadings: Array) -> Array:
        return self.posterior.variance @ loadings**2 * self.posterior.covariance(points, others)

    def mean_gradient(self, points: Array, loadings: Array) -> Array:
        return self.posterior.mean_gradient(points, loadings)

    def variance_gradient(self, points: Array, loadings: Array) -> Array:
        return self.posterior.variance @ loadings**2 * self.posterior.variance_gradient(points)


class Transformed:
    """A Gaussian process of g(y), for one output, brought back to the scale of y.

    With m and s the process's mean and sd, the prediction is the median g^-1(m), and its sd is a quarter of
    g^-1(m + 2s) - g^-1(m - 2s). The true moments would rest on the far tail of g^-1, which no run has tested, and
    can be many times too large. Correlations are those of the process.
    """

    def __init__(self, posterior: Posterior, transform: OutputTransform, values: Array) -> None:
        self.posterior, self.process, self.transform, self._values = posterior, Plain(posterior), transform, values

    def mean(self, points: Array) -> Array:
        return self.transform.inverse(self.process.mean(points))

    def predict(self, points: Array) -> tuple[Array, Array]:
        return self._back(*self.process.predict(points))

    def leave_one_out(self) -> tuple[Array, Array]:
        errors, variance = self.process.leave_one_out()
        mean, variance = self._back(self.transform.forward(self._values) - errors, variance)
        return self._values - mean, variance

    def regression(self, points: Array) -> Array:
        return self.transform.inverse(self.process.regression(points))

    def covariance(self, points: Array, others: Array, loadings: Array) -> Array:
        here = self._stretch(points)
        there = here if others is points else self._stretch(others)
        return here * self.process.covariance(points, others, loadings) * there.T

    def mean_gradient(self, points: Array, loadings: Array) -> Array:
        return self.process.mean_gradient(points, loadings / self.transform.slope(self.mean(points)))

    def variance_gradient(self, points: Array, loadings: Array) -> Array:
        mean, variance = self.process.predict(points)
        low, _, high = self._quantiles(mean, variance)
        by_low, by_high, sd = 1 / self.transform.slope(low), 1 / self.transform.slope(high), (high - low) / 2 / REACH
        by_variance = sd * (by_high + by_low) / (2 * np.sqrt(variance) + 1e-300)
        through_mean = self.process.mean_gradient(points, sd * (by_high - by_low) / REACH * loadings**2)
        return through_mean + by_variance * self.process.variance_gradient(points, loadings)

    def _quantiles(self, mean: Array, variance: Array) -> Array:
        return self.transform.inverse(mean + np.multiply.outer([-REACH, 0.0, REACH], np.sqrt(variance)))

    def _back(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        low, median, high = self._quantiles(mean, variance)
        return median, ((high - low) / (2 * REACH)) ** 2

    def _stretch(self, points: Array) -> Array:
        """The sd of y over that of g(y)."""
        mean, variance = self.process.predict(points)
        return np.sqrt(self._back(mean, variance)[1] / (variance + 1e-300))


class Switching:
    """A mixture of two experts for one output: each regime's prediction, weighted by the chance of that regime.

    With p the chance of regime 1 and d the jump, the variance includes p (1 - p) d^2. So it is large where the edge
    may lie, and elsewhere it is that of a smooth function.
    """

    def __init__(self, model: Model, regimes: Regimes, inference: Inference, points: Array, values: Array) -> None:
        self._points, self._labels = points, regimes.labels_of(model, points, values)
        self.posterior = inference.posterior(
            regimes.across(model, self._labels), labelled(points, self._labels), values
        )
        self.experts, self.edge = Plain(self.posterior), Edge(regimes.classifier, points, self._labels)

    def mean(self, points: Array) -> Array:
        return self._averaged(self.experts.mean, points)

    def predict(self, points: Array) -> tuple[Array, Array]:
        low, high = (self.experts.predict(labelled(points, regime)) for regime in (0.0, 1.0))
        return _mixed(self.edge.chance(points), low, high)

    def leave_one_out(self) -> tuple[Array, Array]:
        """The run's own regime is left out exactly. The other one is taken to lie the fitted jump away from it."""
        (errors, variance), jump = self.experts.leave_one_out(), self._jump(self._points)
        low, high = (errors + (self._labels[:, None] - regime) * jump for regime in (0.0, 1.0))
        return _mixed(self.edge.leave_one_out(), (low, variance), (high, variance))

    def regression(self, points: Array) -> Array:
        return self._averaged(self.experts.regression, points)

    def covariance(self, points: Array, others: Array, loadings: Array) -> Array:
        here, there = self.edge.chance(points), self.edge.chance(others)
        jumps = np.outer(*(self._jump(x)[:, 0] * np.sqrt(p * (1 - p)) for x, p in ((points, here), (others, there))))
        covariance = loadings @ loadings * jumps * self.edge.correlation(points, others)
        for regime, shares in enumerate([np.outer(1 - here, 1 - there), np.outer(here, there)]):
            within = self.experts.covariance(labelled(points, regime), labelled(others, regime), loadings)
            covariance += np.sqrt(shares) * within
        return covariance

    def mean_gradient(self, points: Array, loadings: Array) -> Array:
        return loadings * central_differences(lambda x: self.mean(x)[:, 0], points)

    def variance_gradient(self, points: Array, loadings: Array) -> Array:
        return loadings**2 * central_differences(lambda x: self.predict(x)[1][:, 0], points)

    def _jump(self, points: Array) -> Array:
        return self.experts.mean(labelled(points, 1.0)) - self.experts.mean(labelled(points, 0.0))

    def _averaged(self, answer: Callable[[Array], Array], points: Array) -> Array:
        low, high = ((answer(labelled(points, regime)), 0.0) for regime in (0.0, 1.0))
        return _mixed(self.edge.chance(points), low, high)[0]


def central_differences(function: Callable[[Array], Array], points: Array, step: float = _STEP) -> Array:
    """The gradient at each point, of a function that gives a value for each of its points."""
    steps = step * np.eye(points.shape[1])
    ahead, behind = (function((points[:, None] + way).reshape(-1, len(steps))) for way in (steps, -steps))
    return (ahead - behind).reshape(points.shape) / (2 * step)


def _mixed(chance: Array, low: tuple[Array, Array | float], high: tuple[Array, Array | float]) -> tuple[Array, Array]:
    return mixture_moments([(1 - chance[:, None], *low), (chance[:, None], *high)])
