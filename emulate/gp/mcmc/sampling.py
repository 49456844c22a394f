"""Fully Bayesian fits, which draw the hyperparameters, and the function's values if they cannot be integrated out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, as_points, as_runs
from emulate.gp.fitting import inference_for
from emulate.gp.hyperparameters.parameters import Flat, Objective
from emulate.gp.hyperparameters.tables import parameter_table
from emulate.gp.likelihoods.links import Link
from emulate.gp.linalg.sites import spread_out
from emulate.gp.mcmc.chains import Chains
from emulate.gp.mcmc.sampler import run_chains
from emulate.gp.mcmc.whitened import Sparse, Whitened
from emulate.gp.model import Inference, Model
from emulate.gp.results import PosteriorMixture
from emulate.notices import listing, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import working


@dataclass(frozen=True, eq=False, repr=False)
class Sampled(PosteriorMixture):
    """A fully Bayesian fit, as `sample` returns it. Its `predict`, `response` and `draw` average over the draws.

    Attributes:
        chains: The draws in natural units: the hyperparameters, and then any whitened function values.
    """

    chains: Chains
    _member: Callable[[int], tuple[Model, Any]]

    def members(self, count: int) -> Iterator[tuple[Model, Any]]:
        """Models at draws that are evenly spaced through all the chains.

        Args:
            count: The most to give.

        Returns:
            Pairs of a model and its posterior, all of equal weight.
        """
        return map(self._member, np.linspace(0, self._size() - 1, min(count, self._size())).round().astype(int))

    def _size(self) -> int:
        return self.chains.divergent.size

    def __repr__(self) -> str:
        return repr(self.chains)


@working("Sampling")
def sample(
    model: Model, x: Any, y: Any, inference: Inference | None = None, *, inducing: Any = None, **options: Any
) -> Sampled:
    """Draw the hyperparameters from their posterior by MCMC, and warn if the chains have not converged.

    Under Gaussian noise or none, or with an `inference`, the function is integrated out and only the hyperparameters
    are drawn. Otherwise the function's values are drawn with them (Hensman et al. 2015).

    Args:
        model: The model. Every free hyperparameter needs a prior or two bounds.
        x: The runs' inputs, with a row per run. A vector is one input.
        y: Their outputs: a vector, or a column per output.
        inference: A method that integrates the function out, such as `Laplace()`.
        inducing: Inducing points at which to draw the function in place of the runs, or how many runs to pick as such.
        **options: Settings of `run_chains`, such as `chains`, `draws` and `seed`.

    Returns:
        The draws, and predictions that average over them.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> model = gp.Model(gp.Matern32(gp.Parameter(0.3, prior=gp.LogNormal(0.3, 1.0))))
        >>> gp.sample(model, x, y, chains=1, warmup=20, draws=20).chains.names  # too few draws, so it warns
        ('kernel.lengths',)
    """
    y_is_vector, (x, y) = np.ndim(y) == 1, as_runs(x, y)
    _require_proper_priors(model)
    tree, objective, condition = _target(model, x, y, inference, inducing)
    flat = Flat(tree)
    names = [row.name.removeprefix("model.") for row in parameter_table(tree) if not row.fixed]
    with blas_threads_for(len(x)):
        objective(tree)  # If the model cannot be evaluated, this raises the cause. The sampler would only diverge.
        density = partial(flat.log_posterior, objective=objective)
        chains = run_chains(density, flat.start, low=flat.low, high=flat.high, names=names, **options)
    natural = replace(chains, draws=flat.natural(chains.draws))
    if not natural.converged:
        warn(" ".join(["The chains have not converged.", *natural.complaints]))
    return Sampled(x, y_is_vector, natural, lambda draw: condition(flat.tree(chains.pooled[draw])))


def _target(
    model: Model, x: Array, y: Array, inference: Inference | None, inducing: Any
) -> tuple[Any, Objective[Any], Callable[[Any], tuple[Model, Any]]]:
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
