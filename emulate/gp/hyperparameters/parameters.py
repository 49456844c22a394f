"""Named hyperparameters, and the flat vector that optimisers and samplers see in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import accumulate, pairwise, product
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from emulate.gp.arrays import Array
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class Node:
    """An immutable part of a model. Its fields hold parameters, other nodes, tuples of them, and plain data."""

    def _hold(self, name: str, **defaults: Any) -> None:
        """In `__post_init__`: turn a field that was given as plain numbers into a `Parameter`."""
        value = getattr(self, name)
        if not isinstance(value, Parameter):
            object.__setattr__(self, name, Parameter(value, **defaults))

    def _copy_with(self: Tree, changes: Mapping[str, Any]) -> Tree:
        """`dataclasses.replace` without the checks, so that a sampler's overflow is a divergence and not bad input."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **changes)
        return copy


@dataclass(frozen=True, eq=False)
class Prior(Node):
    """The base of priors: a density on a hyperparameter's natural value, independent between its entries."""

    def log_density(self, value: Array) -> tuple[float, Array]:
        """The log density and its gradient.

        Args:
            value: The hyperparameter, in natural units.

        Returns:
            The log density summed over the entries, and its gradient in the shape of `value`.
        """
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Parameter(Node):
    """A hyperparameter: one number or an array of them, with bounds and a prior in natural units.

    One object used in two places is one shared hyperparameter.

    Args:
        value: The present value, at which a fit starts.
        low: The lower bound, for all entries or for each.
        high: The upper bound, for all entries or for each.
        prior: The prior. Without one, the density is flat in the coordinate that is searched.
        fixed: Whether fitting leaves the value alone, for all entries or for each.
        positive: Whether the value must be positive. If so, its logarithm is searched.

    Examples:
        >>> from emulate import gp
        >>> lengths = gp.Parameter([0.5, 2.0], high=10.0, prior=gp.LogNormal(1.0, 1.0), fixed=[False, True])
        >>> [row.fixed for row in gp.parameter_table(gp.Matern52(lengths))]
        [False, True]
    """

    value: Any
    low: Any = -np.inf
    high: Any = np.inf
    prior: Prior | None = None
    fixed: Any = False
    positive: bool = True

    def __post_init__(self) -> None:
        value = np.array(self.value, dtype=float)
        if not np.isfinite(value).all() or (self.positive and (value <= 0).any()):
            raise InputError(f"A parameter must be finite{' and positive' * self.positive}, but is {value}.")
        if np.any(np.greater(self.low, self.high)):
            raise InputError(f"A parameter's low bound {self.low} lies above its high bound {self.high}. Swap them.")
        object.__setattr__(self, "value", value)


Tree = TypeVar("Tree", bound=Node)
ParameterGradients: TypeAlias = dict[Parameter, Any]
"""Derivatives with respect to the natural values of parameters."""
ParameterPullback: TypeAlias = Callable[[Array], ParameterGradients]
"""Turns the gradient of a loss with respect to an array into its gradients for the parameters behind that array."""
Objective: TypeAlias = Callable[[Tree], tuple[float, ParameterGradients]]
"""Gives a tree's log likelihood, which is usually a marginal one, and its gradients."""
Entry: TypeAlias = tuple[str, tuple[int, ...]]
"""One number in a tree: its parameter's dotted path, and its index there."""


def add_gradients(first: ParameterGradients, second: ParameterGradients) -> ParameterGradients:
    return first | {key: first[key] + value if key in first else value for key, value in second.items()}


def named_parameters(tree: Any, path: str = "") -> Iterator[tuple[str, Parameter]]:
    """Every parameter in a tree, with its dotted path."""
    if isinstance(tree, Parameter):
        yield path.lstrip("."), tree
    elif isinstance(tree, Node):
        for field in fields(tree):
            yield from named_parameters(getattr(tree, field.name), f"{path}.{field.name}")
    elif isinstance(tree, tuple):
        for position, item in enumerate(tree):
            yield from named_parameters(item, f"{path}.{position}")


def free_parameters(tree: Node) -> list[Parameter]:
    """Each parameter that has a free entry, once."""
    return list(_free_paths(tree))


def _free_paths(tree: Node) -> dict[Parameter, str]:
    return {p: path for path, p in named_parameters(tree) if not np.all(p.fixed)}


def replaced(tree: Tree, changes: Mapping[Parameter, Parameter]) -> Tree:
    """A copy of the tree with some of its parameters exchanged for others."""
    build = _builder(tree, list(changes))
    return build(list(changes.values())) if build else tree


def held_fixed(tree: Tree) -> Tree:
    """A copy of the tree with every parameter fixed at its value."""
    return replaced(tree, {parameter: parameter._copy_with({"fixed": True}) for parameter in free_parameters(tree)})


class Flat(Generic[Tree]):
    """The free entries of a tree's parameters as one vector, in the coordinates that are searched."""

    def __init__(self, tree: Tree) -> None:
        self._paths = _free_paths(tree)
        self.parameters = list(self._paths)
        ends = list(accumulate((parameter.value.size for parameter in self.parameters), initial=0))
        self._places = [slice(*pair) for pair in pairwise(ends)]
        self._build = _builder(tree, self.parameters) or (lambda _: tree)
        table = np.empty((6, ends[-1]))
        for p, place in zip(self.parameters, self._places, strict=True):
            settings = p.value, p.fixed, p.positive, p.prior is not None, p.low, p.high
            for row, setting in zip(table, settings, strict=True):
                row[place].reshape(p.value.shape)[...] = setting
        self._values, self._free = table[0], np.flatnonzero(table[1] == 0)
        values, _, positive, has_prior, low, high = table[:, self._free]
        self._positive, self._jacobian = positive == 1, has_prior * positive
        with np.errstate(divide="ignore"):
            natural = np.array([values, low, high])
            start, self.low, self.high = np.where(self._positive, np.log(np.maximum(natural, 0.0)), natural)
        self.start = np.clip(start, self.low, self.high)

    def entries(self) -> list[Entry]:
        """What each place in the vector stands for."""
        every = [(path, index) for p, path in self._paths.items() for index in product(*map(range, p.value.shape))]
        return [every[place] for place in self._free]

    def tree(self, vector: Array) -> Tree:
        """The tree with its free parameters set from `vector`."""
        return self._build(self._parameters_at(self._all_values(vector)))

    def natural(self, vectors: Array) -> Array:
        """The free entries in natural units, for vectors along the last axis."""
        return np.exp(vectors, out=vectors.copy(), where=self._positive)

    def log_posterior(self, vector: Array, objective: Objective[Tree]) -> tuple[float, Array]:
        """The `objective` plus the log prior, as a density on `vector`, and its gradient."""
        values = self._all_values(vector)
        parameters = self._parameters_at(values)
        total, gradients = objective(self._build(parameters))
        gradient = np.zeros(len(values))
        for parameter, place in zip(parameters, self._places, strict=True):
            own = gradients.get(parameter, 0.0)
            if parameter.prior is not None:
                density, by_prior = parameter.prior.log_density(parameter.value)
                total, own = total + density, own + by_prior
            gradient[place] = np.ravel(own)
        gradient = gradient[self._free] * np.where(self._positive, values[self._free], 1.0)
        return total + float(self._jacobian @ vector), gradient + self._jacobian

    def _all_values(self, vector: Array) -> Array:
        values = self._values.copy()
        values[self._free] = self.natural(vector)
        return values

    def _parameters_at(self, values: Array) -> list[Parameter]:
        return [
            parameter._copy_with({"value": values[place].reshape(parameter.value.shape)})
            for parameter, place in zip(self.parameters, self._places, strict=True)
        ]


def _builder(tree: Any, parameters: list[Parameter]) -> Callable[[list[Parameter]], Any] | None:
    """A function that copies `tree` around replacements for `parameters`; None if it holds none of them."""
    if isinstance(tree, Parameter):
        if tree not in parameters:
            return None
        position = parameters.index(tree)
        return lambda new: new[position]
    if isinstance(tree, Node):
        parts = {field.name: _builder(getattr(tree, field.name), parameters) for field in fields(tree)}
        changing = {name: build for name, build in parts.items() if build}
        if changing:
            return lambda new: tree._copy_with({name: build(new) for name, build in changing.items()})
    if isinstance(tree, tuple):
        builds = [_builder(item, parameters) for item in tree]
        if any(builds):
            return lambda new: tuple(build(new) if build else item for build, item in zip(builds, tree, strict=True))
    return None
