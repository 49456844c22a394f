"""The limits that an answer must keep to, and the runs that do."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.limits import Limits
from emulate.analysis.optimization import acquisition
from emulate.analysis.optimization.descent import Differentiable, Search, Term, searched_range
from emulate.display import number
from emulate.emulator.emulator import Emulator
from emulate.emulator.model.block import Block
from emulate.emulator.model.transforms import unit_quantile
from emulate.gp.arrays import Array
from emulate_support.errors import InputError

_EXPLORING_FAILURE_RISK = 0.3  # new runs may risk more than the answer, since a failure shows where the edge is


@dataclass(frozen=True, eq=False)
class Constraints:
    """What every kind of goal shares. See `emulate.optimize`."""

    limits: Limits
    confidence: float
    failure_risk: float

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "limits", {name: ends for name, ends in self.limits.items() if np.isfinite(ends).any()}
        )
        for what, value in {"confidence": self.confidence, "failure risk": self.failure_risk}.items():
            if not 0 < value < 1:
                raise InputError(f"The {what} must lie strictly between 0 and 1, not {value}.")

    @property
    def outputs(self) -> list[Hashable]:
        """The outputs that bear on the answer."""
        return list(self.limits)

    def search(self, unknowns: Unknowns, terms: Sequence[Differentiable]) -> Search:
        """The search for the least sum of these terms, where the limits hold with the confidence asked for."""
        return Search(unknowns, terms, self.excesses(unknowns.emulator), self.outputs, self.failure_risk)

    def run_search(self, unknowns: Unknowns, terms: Sequence[Differentiable]) -> Search:
        """The search for a new run. The terms are minus the log of its gain, which counts only if the limits hold."""
        sides = self.sides(unknowns.emulator)
        chances = [Term(block, acquisition.feasibility_cost(limit, side)) for block, limit, side in sides]
        return Search(unknowns, [*terms, *chances], [], self.outputs, max(self.failure_risk, _EXPLORING_FAILURE_RISK))

    def excesses(self, emulator: Emulator) -> list[Term]:
        """A term for each limit, which is positive where that limit does not hold with the confidence asked for."""
        margins = ((each, float(unit_quantile(self.confidence, each[0].dof))) for each in self.sides(emulator))
        return [
            Term(block, acquisition.excess_cost(limit, side, margin), needs_sd=bool(margin))
            for (block, limit, side), margin in margins
        ]

    def sides(self, emulator: Emulator) -> Iterator[tuple[Block, float, float]]:
        """For each finite limit: its output's block, its value on the modelled scale, and -1 if lower or 1 if upper."""
        for name, ends in self.limits.items():
            block = block_of(emulator, name)
            for end, side in zip(ends, (-1.0, 1.0), strict=True):
                if np.isfinite(end):
                    yield block, on_modelled_scale(block, end), side

    def feasible_runs(self, unknowns: Unknowns) -> tuple[pd.DataFrame, Array]:
        """The runs that lie in the space, keep to the limits and gave the `outputs`, as a table and in the unit cube.

        Noisy runs are judged by the emulator's mean, because the run with the best result is often just lucky.
        """
        emulator, whole = unknowns.emulator, unknowns.whole
        runs = emulator.runs
        x, y = whole.select(runs.used_x), runs.y[runs.used]
        if emulator.settings.noise is not None:
            y = pd.DataFrame(np.asarray(emulator.mean(x, quiet=True)), y.index, y.columns)
        kept = whole.feasible(x) & runs.having(self.outputs)[runs.used]
        for name, item in zip(whole.names, whole.inputs, strict=True):
            if item.kind == "fixed" or item.levels:
                kept &= x[name].isin(item.levels or item.from_unit(np.zeros(1))).to_numpy()
            else:
                values = x[name].to_numpy(dtype=float)
                kept &= (item.low <= values) & (values <= item.high) & ((item.kind != "integer") | (values % 1 == 0))
        for output, (low, high) in self.limits.items():
            kept &= y[output].between(low, high).to_numpy()
        table = pd.concat([x, y], axis=1)[kept]
        unit, (least, most) = unknowns.space.to_unit(table), searched_range(unknowns.space)
        is_searched = ((least - 1e-9 <= unit) & (unit <= most + 1e-9)).all(axis=1)  # not far out in a tail
        return table[is_searched], unit[is_searched]

    def in_words(self, output: Hashable) -> str:
        low, high = self.limits.get(output, (-np.inf, np.inf))
        if np.isfinite(low):
            return f"{number(low)} to {number(high)}" if np.isfinite(high) else f"at least {number(low)}"
        return f"at most {number(high)}" if np.isfinite(high) else ""


def block_of(emulator: Emulator, output: Hashable) -> Block:
    """The block of this output alone."""
    block, column = emulator.block_of(output)
    return block.only(np.array([column]))


def on_modelled_scale(block: Block, value: float) -> float:
    return block.transform.forward(np.array([value], dtype=float)).item()
