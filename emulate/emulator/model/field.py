"""Many related outputs, such as a curve or a field, modelled through a basis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emulate.emulator.data.noise import KnownRuns
from emulate.emulator.model.block import Block, Ensemble, Structure
from emulate.emulator.model.transforms import Transform
from emulate.gp.arrays import Array


@dataclass(frozen=True, eq=False)
class FieldStructure(Structure):
    """Each row of `patterns`, an orthonormal shape across the outputs, has its own entry in `pattern_ensembles`.

    All that the patterns leave over shares the correlation of `ensemble`, so nothing is truncated.
    """

    patterns: Array
    pattern_ensembles: tuple[Ensemble, ...]

    def conditioned(self, points: Array, outputs: Array, known: KnownRuns | None) -> Field:
        return Field(self, points, outputs)


class Field(Block):
    """Its value on the modelled scale is `offset` plus each of the `terms`: an inner block's value times loadings.

    An inner block has at most a column per run, however many outputs there are, and its columns are taken as
    independent. Their errors do add up in some outputs and cancel in others, so each output's deviation from its
    mean is multiplied by its entry in `widths`.
    """

    def __init__(self, structure: FieldStructure, points: Array, outputs: Array) -> None:
        self.structure, self.transform = structure, structure.transform
        values = self.transform.forward(outputs[:, list(structure.columns)])
        self.offset = values.mean(axis=0)
        values -= self.offset
        scores = values @ structure.patterns.T

        def term(ensemble: Ensemble, scores: Array, loadings: Array) -> tuple[Block, Array]:
            size = np.abs(scores).max(axis=0) + 1e-300  # blocks expect values of about unit size
            inner = Structure(tuple(range(len(size))), Transform(0 * size, size), ensemble, structure.inference)
            return Block(inner, points, scores), size[:, None] * loadings

        pairs = enumerate(structure.pattern_ensembles)
        self.terms = [term(ensemble, scores[:, [k]], structure.patterns[[k]]) for k, ensemble in pairs]
        rest, loadings = principal_components(values - scores @ structure.patterns, 1e-13 * np.linalg.norm(values))
        if len(loadings):
            # Turned so that the columns' errors are uncorrelated, which makes every output's variance its own.
            errors, shares = structure.inference.posterior(
                structure.ensemble.members[0].model, points, rest
            ).leave_one_out()
            turn = np.linalg.eigh(rest.T @ (errors / shares[:, None]))[1]
            self.terms.append(term(structure.ensemble, rest @ turn, turn.T @ loadings))
        self.posteriors = [posterior for inner, _ in self.terms for posterior in inner.posteriors]
        self.dof = min(inner.dof for inner, _ in self.terms)
        self.widths = self._widths()

    def mean(self, points: Array) -> Array:
        return self.offset + self._mapped([inner.mean(points) for inner, _ in self.terms])

    def predict(self, points: Array, noise: bool) -> tuple[Array, Array]:
        means, variances = zip(*(inner.predict(points, noise) for inner, _ in self.terms), strict=True)
        return self.offset + self._mapped(means), self.widths**2 * self._mapped(variances, 2)

    def noise(self, points: Array) -> Array:
        return self.widths**2 * self._mapped([inner.noise(points) for inner, _ in self.terms], 2)

    def regression(self, points: Array) -> Array:
        return self.offset + self._mapped([inner.regression(points) for inner, _ in self.terms])

    def leave_one_out(self) -> tuple[Array, Array]:
        errors, variances = zip(*(inner.leave_one_out() for inner, _ in self.terms), strict=True)
        return self._mapped(errors), self.widths**2 * self._mapped(variances, 2)

    def sources(self, column: int) -> list[tuple[Block, Array]]:
        return [(inner, loadings[:, column]) for inner, loadings in self.terms]

    def _widths(self) -> Array:
        """Each output's leave-one-out errors, over what they would be if the terms' errors were independent."""
        errors, variances = zip(*(inner.leave_one_out() for inner, _ in self.terms), strict=True)
        expected = self._mapped(variances, 2) + 1e-300
        together, apart = self._mapped(errors) ** 2, self._mapped([error**2 for error in errors], 2)
        return np.sqrt((together / expected + 1e-12).sum(axis=0) / (apart / expected + 1e-12).sum(axis=0))

    def _mapped(self, answers: Sequence[Array], power: int = 1) -> Array:
        return np.hstack(answers) @ (self._loadings if power == 1 else self._squared_loadings)

    @cached_property
    def _loadings(self) -> Array:
        return np.vstack([loadings for _, loadings in self.terms])

    @cached_property
    def _squared_loadings(self) -> Array:
        return self._loadings**2


def principal_components(values: Array, least: float) -> tuple[Array, Array]:
    """Scores and orthonormal patterns whose product is `values`, without components of norm below `least`."""
    left, sizes, patterns = np.linalg.svd(values, full_matrices=False)
    kept = sizes > least
    return left[:, kept] * sizes[kept], patterns[kept]
