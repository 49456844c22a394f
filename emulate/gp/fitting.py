"""Fitting a model's hyperparameters by maximising the log marginal likelihood plus the log prior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, as_runs
from emulate.gp.hyperparameters.optimizer import maximize
from emulate.gp.hyperparameters.parameters import Flat, free_parameters, replaced
from emulate.gp.hyperparameters.tables import ParameterTable, parameter_table
from emulate.gp.inference.exact import Exact
from emulate.gp.inference.latent.ep import EP
from emulate.gp.inference.latent.laplace import Laplace
from emulate.gp.inference.replicated import Replicated
from emulate.gp.likelihoods.links import Link, Logit, Probit
from emulate.gp.linalg.sites import Groups
from emulate.gp.model import Inference, Model
from emulate.gp.results import PosteriorMixture
from emulate.notices import warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import track, working

_BOUND_FACTOR = 1e8  # Under a link, an unbounded hyperparameter stays within this factor of its start.


@dataclass(frozen=True, eq=False, repr=False)
class Fit(PosteriorMixture):
    """A model at its most probable hyperparameters, as `fit` returns it. It has `predict`, `response` and `draw`.

    Attributes:
        model: The model with the fitted hyperparameters.
        inference: The method of inference that was used.
        posterior: The fitted model, conditioned on the runs.
        log_evidence: The log marginal likelihood at the fitted hyperparameters.
        parameters: The table of hyperparameters: see `parameter_table`.
        trace: The log marginal likelihood plus log prior at each evaluation from the best start.
        converged: Whether that optimisation converged.
    """

    model: Model
    inference: Inference
    posterior: Any
    log_evidence: float
    parameters: ParameterTable
    trace: tuple[float, ...]
    converged: bool

    def members(self, count: int) -> Iterator[tuple[Model, Any]]:
        yield self.model, self.posterior

    def __repr__(self) -> str:
        search = f"{len(self.trace)} evaluations{'' if self.converged else ', without converging'}"
        heading = f"Log marginal likelihood {self.log_evidence:.3f} ({type(self.inference).__name__}) after {search}."
        return f"{heading}\n\n{self.parameters}"


def inference_for(model: Model, x: Array) -> Inference:
    """The method of inference that `fit` uses by default.

    Args:
        model: The model, of which only the likelihood matters.
        x: The runs' inputs, shape (runs, inputs).

    Returns:
        `EP` for two classes and `Laplace` for other links. Otherwise `Exact`, or `Replicated` if inputs repeat.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> model = gp.Model(gp.Matern52(), likelihood=gp.ConstantNoise())
        >>> gp.inference_for(model, np.array([[0.0], [0.0], [1.0]]))
        Replicated()
    """
    if isinstance(model.likelihood, Link):
        return EP() if isinstance(model.likelihood, Probit | Logit) else Laplace()
    return Replicated() if len(Groups(x).points) < len(x) else Exact()


@working("Fitting")
def log_evidence(model: Model, x: Any, y: Any, inference: Inference | None = None) -> tuple[float, dict[str, float]]:
    """The log marginal likelihood (the evidence) of a model at its present hyperparameters, and its gradient.

    With a zero mean, Gaussian noise and a known variance, it is (Rasmussen & Williams 2006, equation 2.30)

        log p(y) = -y' A^-1 y / 2 - log|A| / 2 - n log(2 pi) / 2

    where A is the covariance of the n runs, noise included. `Exact` gives the general form.

    Args:
        model: The model, at the hyperparameters to use.
        x: The runs' inputs, with a row per run. A vector is one input.
        y: Their outputs: a vector, or a column per output.
        inference: The method of inference. The default is that of `inference_for`.

    Returns:
        The value, and by name its derivative with respect to each free hyperparameter's natural value.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> value, gradients = gp.log_evidence(gp.Model(gp.Matern52(0.3)), x, y)
        >>> list(gradients)
        ['kernel.lengths']
    """
    x, y = as_runs(x, y)
    value, gradients, _ = (inference or inference_for(model, x)).evidence(model, x, y)
    return value, {row.name: row.slope for row in parameter_table(model, gradients) if not row.fixed}


@working("Fitting")
def fit(
    model: Model,
    x: Any,
    y: Any,
    inference: Inference | None = None,
    *,
    starts: int = 1,
    tolerance: float = 1e-6,
    seed: Any = 0,
) -> Fit:
    """Find the hyperparameters that maximise the log marginal likelihood plus the log prior.

    Without priors this is type II maximum likelihood (Rasmussen & Williams 2006, section 5.4.1). It warns if the
    optimisation does not converge.

    Args:
        model: The model, whose present hyperparameters are the first start.
        x: The runs' inputs, with a row per run. A vector is one input.
        y: Their outputs: a vector, or a column per output.
        inference: The method of inference. The default is that of `inference_for`.
        starts: How many optimisations to run. All but the first start at random near the model's values.
        tolerance: An optimisation stops when its last few evaluations together gain less than this many nats.
        seed: A seed or a NumPy generator, for the random starts.

    Returns:
        The fitted model and its posterior.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)
        >>> fit = gp.fit(gp.Model(gp.Matern52(0.3)), x, np.sin(6 * x))
        >>> mean, variance = fit.predict([0.25])
        >>> mean.round(1)
        array([1.])
    """
    if starts < 1:
        raise InputError(f"Give 1 start or more, not {starts}.")
    y_is_vector, (x, y) = np.ndim(y) == 1, as_runs(x, y)
    inference, flat = inference or inference_for(model, x), Flat(_with_finite_bounds(model))
    shifts = [0.0, *np.random.default_rng(seed).standard_normal((starts - 1, len(flat.start)))]
    with blas_threads_for(len(x)):
        optima = [
            maximize(flat.tree(flat.start + shift), inference.objective(x, y), tolerance=tolerance)
            for shift in track(shifts, "Fitting")
        ]
        optimum = max(optima, key=lambda optimum: optimum.value)
        value, gradients, _ = inference.evidence(optimum.best, x, y)
        posterior = inference.posterior(optimum.best, x, y)
    if not optimum.converged:
        warn("The search for hyperparameters had not converged. Fit again from the result's model, or add priors.")
    table = parameter_table(optimum.best, gradients)
    return Fit(x, y_is_vector, optimum.best, inference, posterior, value, table, optimum.trace, optimum.converged)


def _with_finite_bounds(model: Model) -> Model:
    """Under a link, bound every positive hyperparameter, because separable classes drive the variance to infinity."""
    if not isinstance(model.likelihood, Link):
        return model
    changes = {
        old: replace(
            old,
            low=np.where(np.greater(old.low, 0), old.low, np.minimum(old.value, old.high) / _BOUND_FACTOR),
            high=np.where(np.isfinite(old.high), old.high, np.maximum(old.value, old.low) * _BOUND_FACTOR),
        )
        for old in free_parameters(model)
        if old.positive
    }
    return replaced(model, changes)
