"""What several outputs can learn from each other: a shared model to borrow, or a basis."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from emulate.emulator.data.gaps import whole_rows
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.fitting.trend import regression_mean
from emulate.emulator.model.conditioning.fields import principal_components
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array
from emulate.gp.model import Model

_MOST_SEPARATE = 200  # outputs; beyond, separate fits take too long to be the default
_MOST_COMPONENTS = 6
_LEAST_SHARE = 1e-3  # of the variance, for a component to get a model of its own
_SAMPLED_COLUMNS = 8


def shared_problem(problem: Problem, values: Array, least_size: float = 1e-3, most: int = 8) -> Problem:
    """Finding one correlation for all the columns of `values`.

    It is posed on their principal components, since near copies of one output would count as independent evidence.
    Those smaller than `least_size` times the first are left out.
    """
    scores = principal_components(values - values.mean(axis=0), 0.0)[0][:, :most]
    sizes = np.linalg.norm(scores, axis=0)
    kept = scores[:, sizes >= least_size * sizes.max()] if len(sizes) else values[:, :1]
    return replace(component_problem(problem, kept), is_shared=True)


def component_problem(problem: Problem, scores: Array) -> Problem:
    return replace(
        problem, values=OutputTransform.of(scores).forward(scores), settings=replace(problem.settings, transform="none")
    )


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Outputs split into leading `components`, with their `scores`, and the `rest`."""

    components: Array
    scores: Array
    rest: Array

    @classmethod
    def without_components(cls, values: Array) -> Decomposition:
        return cls(np.empty((0, values.shape[1])), np.empty((len(values), 0)), values)

    @classmethod
    def leading(cls, values: Array, most: int = _MOST_COMPONENTS) -> Decomposition:
        """By those principal components of centred values that have a fair share of the variance."""
        scores, components = principal_components(values, 0.0)
        shares = (scores**2).sum(axis=0) / (values**2).sum()
        count = min(int((shares > _LEAST_SHARE).sum()), most, _MOST_COMPONENTS)
        return cls(components[:count], scores[:, :count], values - scores[:, :count] @ components[:count])

    def problems(self, problem: Problem) -> list[Problem]:
        """One for each component, and a last one for the rest."""
        own = [component_problem(problem, scores[:, None]) for scores in self.scores.T]
        return [*own, shared_problem(problem, self.rest, least_size=0.25, most=5)]


def decompose(problem: Problem, separate_allowed: bool) -> Decomposition | None:
    """A basis with components of its own, one without (a single shared correlation), or None for separate fits.

    Quick plain fits decide, by each column's leave-one-out error over its spread, so quiet stretches count in full.
    """
    values = problem.values - problem.values.mean(axis=0)
    spreads = values.std(axis=0)
    varying = np.flatnonzero(spreads > 0)
    shared, reduced = Decomposition.without_components(values), Decomposition.leading(values)

    def errors(basis: Decomposition) -> Array:
        *own, rest = basis.problems(problem)
        total = left_out_errors(rest, basis.rest)
        for part, score, component in zip(own, basis.scores.T, basis.components, strict=True):
            total += left_out_errors(part, score[:, None]) * component
        return total[:, varying].std(axis=0) / spreads[varying]

    # Patterns gain more from the full search than plain fits can show, so they win a near tie.
    by_reduced, by_shared = errors(reduced), errors(shared)
    basis, by_basis = (reduced, by_reduced) if by_reduced.mean() < 1.1 * by_shared.mean() else (shared, by_shared)
    if not separate_allowed or values.shape[1] > _MOST_SEPARATE:
        return basis
    sample = np.unique(np.linspace(0, len(varying) - 1, _SAMPLED_COLUMNS).astype(int))
    columns = (values[:, [column]] for column in varying[sample])
    by_separate = [left_out_errors(component_problem(problem, y), y).std() / y.std() for y in columns]
    return None if by_basis[sample].mean() > 1.5 * np.mean(by_separate) + 1e-3 else basis


def left_out_errors(problem: Problem, values: Array) -> Array:
    """Of `values`, under the plain model fitted to `problem`."""
    return problem.inference.posterior(plain_model(problem), problem.points, values).leave_one_out()[0]


def plain_model(problem: Problem) -> Model:
    start = Recipe.plain(problem, np.ones(problem.encoding.numeric_count))
    return problem.thinned(300).optimize(start, 0.3, 40).best.model()


def on_known(problem: Problem, values: Array) -> Problem:
    """The problem of these values, on the runs that have them all. Its trend has the terms that they determine."""
    if (rows := whole_rows(values)).all():
        return replace(problem, values=values)
    mean = regression_mean(problem.settings.trend, problem.encoding, problem.points[rows])
    return replace(problem, points=problem.points[rows], values=values[rows], mean=mean)
