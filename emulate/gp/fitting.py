"""The short way from a model and data to its evidence, or to its most probable parameters."""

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
from emulate.gp.results import Result
from emulate.notices import warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import track

_REACH = 1e8


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """`trace` is the log of evidence times prior at each evaluation of the search that won."""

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
        heading = f"Log evidence {self.log_evidence:.3f} ({type(self.inference).__name__}) after {search}."
        return f"{heading}\n\n{self.parameters}"


def inference_for(model: Model, x: Array) -> Inference:
    """EP for two classes, Laplace for other links, and otherwise exact inference, on the distinct sites."""
    if isinstance(model.likelihood, Link):
        return EP() if isinstance(model.likelihood, Probit | Logit) else Laplace()
    return Replicated() if len(Groups(x).points) < len(x) else Exact()


def log_evidence(model: Model, x: Any, y: Any, inference: Inference | None = None) -> tuple[float, dict[str, float]]:
    """The log evidence, and by name its derivative with respect to each free parameter's natural value."""
    x, y = as_runs(x, y)
    value, slopes, _ = (inference or inference_for(model, x)).evidence(model, x, y)
    return value, {row.name: row.slope for row in parameter_table(model, slopes) if not row.fixed}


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
    """Maximise evidence times prior from the model's values, and from `starts` - 1 random places near them."""
    if starts < 1:
        raise InputError(f"Give 1 start or more, not {starts}.")
    y_is_vector, (x, y) = np.ndim(y) == 1, as_runs(x, y)
    inference, flat = inference or inference_for(model, x), Flat(_fenced(model))
    shifts = [0.0, *np.random.default_rng(seed).standard_normal((starts - 1, len(flat.start)))]
    with blas_threads_for(len(x)):
        peaks = [
            maximize(flat.tree(flat.start + shift), inference.objective(x, y), tolerance=tolerance)
            for shift in track(shifts, "Fitting")
        ]
        peak = max(peaks, key=lambda peak: peak.value)
        value, slopes, _ = inference.evidence(peak.best, x, y)
        posterior = inference.posterior(peak.best, x, y)
    if not peak.converged:
        warn("The search for parameters had not converged. Fit again from the result's model, or add priors.")
    table = parameter_table(peak.best, slopes)
    return Fit(x, y_is_vector, peak.best, inference, posterior, value, table, peak.trace, peak.converged)


def _fenced(model: Model) -> Model:
    """Separable classes draw the variance towards infinity, so under a link every parameter gets far bounds."""
    if not isinstance(model.likelihood, Link):
        return model
    changes = {
        old: replace(
            old,
            low=np.where(np.greater(old.low, 0), old.low, np.minimum(old.value, old.high) / _REACH),
            high=np.where(np.isfinite(old.high), old.high, np.maximum(old.value, old.low) * _REACH),
        )
        for old in free_parameters(model)
        if old.positive
    }
    return replaced(model, changes)
