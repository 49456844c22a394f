"""Fully Bayesian fits: draws of a model's parameters, and of its function's values where they cannot be integrated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, as_points, as_runs
from emulate.gp.fitting import inference_for
from emulate.gp.hyperparameters.parameters import Flat, ParameterGradients
from emulate.gp.hyperparameters.tables import parameter_table
from emulate.gp.likelihoods.links import Link
from emulate.gp.linalg.sites import spread_out
from emulate.gp.mcmc.chains import Chains
from emulate.gp.mcmc.sampler import run_chains
from emulate.gp.mcmc.whitened import Sparse, Whitened
from emulate.gp.model import Inference, Model
from emulate.gp.results import Result
from emulate.notices import listing, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Sampled(Result):
    """`chains` holds the draws in natural units: the model's parameters, then any whitened function values."""

    chains: Chains
    _member: Callable[[int], tuple[Model, Any]]

    def members(self, count: int) -> Iterator[tuple[Model, Any]]:
        """Evenly spaced through all the chains."""
        return map(self._member, np.linspace(0, self._size() - 1, min(count, self._size())).round().astype(int))

    def _size(self) -> int:
        return self.chains.divergent.size

    def __repr__(self) -> str:
        return repr(self.chains)


def sample(
    model: Model, x: Any, y: Any, inference: Inference | None = None, *, inducing: Any = None, **options: Any
) -> Sampled:
    """Draw from the posterior, and warn if the chains have not converged. `options` go to `run_chains`.

    Under Gaussian noise or none, or with an `inference` to integrate the function out, the parameters alone are drawn.
    Otherwise the function's values are drawn with them: at the runs, or at `inducing` points (an array, or how many).
    """
    y_is_vector, (x, y) = np.ndim(y) == 1, as_runs(x, y)
    _require_proper_priors(model)
    tree, evidence, condition = _target(model, x, y, inference, inducing)
    flat = Flat(tree)
    names = [row.name.removeprefix("model.") for row in parameter_table(tree) if not row.fixed]
    with blas_threads_for(len(x)):
        evidence(tree)  # a model that cannot be evaluated should say why, and not pass for a divergence
        chains = run_chains(
            lambda vector: flat.log_posterior(vector, evidence),
            flat.start,
            low=flat.low,
            high=flat.high,
            names=names,
            **options,
        )
    natural = replace(chains, draws=flat.natural(chains.draws))
    if not natural.converged:
        warn(" ".join(["The chains have not converged.", *natural.complaints]))
    return Sampled(x, y_is_vector, natural, lambda draw: condition(flat.tree(chains.pooled[draw])))


def _target(
    model: Model, x: Array, y: Array, inference: Inference | None, inducing: Any
) -> tuple[Any, Callable[[Any], tuple[float, ParameterGradients]], Callable[[Any], tuple[Model, Any]]]:
    """The tree to sample, its log likelihood, and how to get a model and its posterior from a draw."""
    if inducing is None and (inference or not isinstance(model.likelihood, Link)):
        method = inference or inference_for(model, x)
        return model, method.objective(x, y), lambda drawn: (drawn, method.posterior(drawn, x, y))
    if inference:
        raise InputError("Give inducing points or a way of inference, not both.")
    if isinstance(model.likelihood, Link):
        model.likelihood.check(y)
    functions = model.likelihood.functions(y)
    if inducing is None:
        tree = Whitened.at(model, x, functions)
    else:
        points = spread_out(x, inducing) if np.ndim(inducing) == 0 else as_points(inducing, x.shape[1])
        tree = Sparse.at(model, points, functions)
    return tree, lambda drawn: drawn.log_likelihood(x, y), lambda drawn: (drawn.model, drawn.posterior())


def _require_proper_priors(model: Model) -> None:
    flat, free = Flat(model), [row for row in parameter_table(model) if not row.fixed]
    unbounded = np.isinf(flat.high - flat.low)
    if loose := [row.name for row, open_ in zip(free, unbounded, strict=True) if open_ and row.prior == "flat"]:
        raise InputError(
            f"Sampling needs a prior or two bounds for {listing(loose)}. "
            "Give, for example, Parameter(1.0, prior=LogNormal(1.0, 1.0))."
        )
