"""The goals that a front trades against each other, checked."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import moocore
import numpy as np
import pandas as pd

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.limits import read_limits
from emulate.analysis.optimization.acquisition import utility_cost
from emulate.analysis.optimization.constraints import Constraints, block_of
from emulate.analysis.optimization.descent import Term
from emulate.analysis.pareto.hypervolume import reference_point
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.settings import check_choice
from emulate.gp.arrays import Array, Mask
from emulate.notices import counted
from emulate_support.errors import InputError

MOST_GOALS = 4  # with more, nearly every design is on the front, and the boxes of its hypervolume are too many
_NEGLIGIBLE = 1e-3  # of an output's range over the runs


@dataclass(frozen=True, eq=False)
class Goals(Constraints):
    """See `emulate.pareto`. Each of the `signs` is 1 to minimise and -1 to maximise. A cost is a sign times a goal."""

    names: list[Hashable]
    signs: Array

    @classmethod
    def read(
        cls, emulator: Emulator, minimize: Any, maximize: Any, limits: Any, confidence: float, failure_risk: float
    ) -> Goals:
        least, greatest = _listed(minimize), _listed(maximize)
        for position, name in enumerate(names := least + greatest):
            if isinstance(name, Hashable) and name in emulator.inputs:
                raise InputError(f"{name!r} is an input. To make it a goal, fit with a copy of it among the outputs.")
            check_choice("output", name, emulator.outputs)
            if name in names[:position]:
                raise InputError(f"{name!r} is named twice. Give each goal once, to minimise or to maximise.")
        if not 2 <= len(names) <= MOST_GOALS:
            advice = "For one, use `optimize`." if len(names) < 2 else "Turn the others into limits."
            raise InputError(f"A front takes 2 to {MOST_GOALS} goals, not {counted(len(names), 'goal')}. {advice}")
        signs = np.repeat([1.0, -1.0], [len(least), len(greatest)])
        return cls(read_limits(limits, emulator.outputs), confidence, failure_risk, names, signs)

    @property
    def outputs(self) -> list[Hashable]:
        return list(dict.fromkeys([*self.names, *self.limits]))

    def terms(self, emulator: Emulator) -> list[Term]:
        """Each goal's predicted mean as a cost."""
        return [
            Term(block_of(emulator, name), utility_cost("sd", sign, 0.0, 0.0), in_own_units=True)
            for name, sign in zip(self.names, self.signs, strict=True)
        ]

    def predicted(self, unknowns: Unknowns, unit: Array) -> Array:
        """The costs of the predicted means at these points of the unit cube."""
        return np.column_stack([term.values(unknowns.points(unit)) for term in self.terms(unknowns.emulator)])

    def costs(self, table: pd.DataFrame) -> Array:
        return self.signs * table[self.names].to_numpy(dtype=float)

    def undominated_runs(self, unknowns: Unknowns) -> tuple[pd.DataFrame, Array]:
        """The `feasible_runs` that no other beats in every goal, in order of the first goal."""
        table, unit = self.feasible_runs(unknowns)
        costs = self.costs(table)
        rows = np.flatnonzero(moocore.is_nondominated(costs)) if len(table) else np.empty(0, dtype=int)
        rows = rows[np.argsort(costs[rows, 0])]
        return table.iloc[rows], unit[rows]

    def resolution(self, emulator: Emulator) -> Array:
        """For each goal, a difference that is too small to count as a trade-off."""
        runs = emulator.runs
        values = runs.y[self.names][runs.used]
        ranges = (values.max() - values.min()).to_numpy()
        return _NEGLIGIBLE * np.where(ranges > 0, ranges, 1.0)

    def extent(self, emulator: Emulator, costs: Array) -> Array:
        """Each goal's range along the front among these costs."""
        return np.maximum(np.ptp(costs[moocore.is_nondominated(costs)], axis=0), self.resolution(emulator))

    def undominated(self, emulator: Emulator, costs: Array, least_rate: float) -> Mask:
        """Which rows are on the front, without those that give up a great deal in one goal for a trifle in another.

        Those trade at less than `least_rate`, in shares of the front's extent (the alpha-domination of Ikeda, Kita and
        Kobayashi 2001). They would stretch the front over designs that nobody wants.
        """
        scaled = (costs - costs.min(axis=0)) / self.extent(emulator, costs)
        return moocore.is_nondominated(scaled + least_rate * scaled.sum(axis=1, keepdims=True))

    def reference(self, emulator: Emulator, front: Array) -> Array:
        """The reference point for a front with these costs."""
        return reference_point(front, self.resolution(emulator))

    def reference_for_runs(self, emulator: Emulator, front: Array) -> Array:
        """The same, except that a limit on a goal is its reference, since a design is of use up to there.

        A limit beyond the worst run counts only that far. It would otherwise draw every run to one end of the front.
        """
        ends = self.signs[:, None] * [self.limits.get(name, (-np.inf, np.inf)) for name in self.names]
        usual, limit, runs = self.reference(emulator, front), ends.max(axis=1), emulator.runs
        worst = np.nanmax(np.vstack([usual, self.costs(runs.y[runs.used])]), axis=0)
        return np.where(np.isfinite(limit), np.minimum(limit, worst), usual)


def _listed(names: Any) -> list[Hashable]:
    return [] if names is None else list(names) if pd.api.types.is_list_like(names) else [names]
