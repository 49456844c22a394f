"""What is wanted of an optimum, checked, and the searches that it leads to."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from designs import cube
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.limits import read_limits
from emulate.analysis.optimization import acquisition
from emulate.analysis.optimization.descent import Search, Term, searched_range
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.settings import check_choice
from emulate.emulator.model.block import Block
from emulate.emulator.model.transforms import unit_quantile
from emulate.gp.arrays import Array
from emulate_support.errors import InputError

_CANDIDATES, _ANSWER_STEPS = 1024, 150
_EXPLORING_FAILURE_RISK = 0.3  # new runs may risk more than the answer, since a failure shows where the edge is


@dataclass(frozen=True, eq=False)
class Goal:
    """See `emulate.optimize`. `sign` is 1 to minimise and -1 to maximise."""

    output: Hashable
    sign: float
    target: float | None
    utility: str
    risk: float
    limits: dict[Hashable, tuple[float, float]]
    confidence: float
    failure_risk: float

    @classmethod
    def read(
        cls,
        emulator: Emulator,
        output: Hashable | None,
        maximize: bool,
        target: float | None,
        utility: str | int | None,
        risk: float | None,
        limits: Any,
        confidence: float,
        failure_risk: float,
    ) -> Goal:
        block, column = emulator.block_of(output)
        output = emulator.outputs[block.columns[column]]
        aliases = dict[Any, str](enumerate(acquisition.UTILITIES, 1)) | {None: "sd" if target is None else "target"}
        name = aliases.get(utility, utility)
        check_choice("utility", name, acquisition.UTILITIES)
        if (name == "target") != (target is not None):
            raise InputError(
                'A target goes with the utility "target", and with no other. Give both or just the target.'
            )
        risk = float(utility is not None or target is not None) if risk is None else risk
        for what, value in {"target": target or 0.0, "risk": risk}.items():
            if not isinstance(value, Real) or not np.isfinite(float(value)):
                raise InputError(f"The {what} must be a finite number, not {value!r}.")
        for what, value in {"confidence": confidence, "failure risk": failure_risk}.items():
            if not 0 < value < 1:
                raise InputError(f"The {what} must lie strictly between 0 and 1, not {value}.")
        if name == "log" and emulator.runs.y[output][emulator.runs.used].min() <= 0:
            raise InputError(f'{output!r} is not positive in every run, so it cannot take the utility "log". Use "sd".')
        sign, bounds = -1.0 if maximize else 1.0, read_limits(limits, emulator.outputs)
        return cls(output, sign, target, str(name), risk, bounds, confidence, failure_risk)

    def answer(self, unknowns: Unknowns, starts: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The end of each start, best first, with its cost and how far it breaks the limits."""
        ranked = self.ranked_runs(unknowns)[1]
        tried = np.vstack([ranked[:100], *(candidates(unknowns, ranked, rng) for _ in range(1 + len(unknowns) // 4))])
        return self.answer_search(unknowns).best(tried, starts, _ANSWER_STEPS, rng)

    def answer_search(self, unknowns: Unknowns) -> Search:
        """The search for the best utility, among points that keep to the limits with the confidence asked for."""
        block = _block_of(unknowns.emulator, self.output)
        cost = acquisition.utility_cost(self.utility, self.sign, self.risk, self.target or 0.0)
        limits = [
            Term(limited, acquisition.excess_cost(limit, side, float(unit_quantile(self.confidence, limited.dof))))
            for limited, limit, side in self._modelled_limits(unknowns.emulator)
        ]
        needs_sd = bool(self.risk) or not block.transform.is_linear
        return Search(unknowns, [Term(block, cost, True, needs_sd)], limits, self.failure_risk)

    def improvement_search(self, unknowns: Unknowns, best: float | None) -> Search:
        """The search for the greatest expected improvement on `best`, times the chance of keeping to the limits."""
        block, limits = _block_of(unknowns.emulator, self.output), self._modelled_limits(unknowns.emulator)
        terms = [Term(limited, acquisition.feasibility_cost(limit, side)) for limited, limit, side in limits]
        if best is None and not terms:  # No run lies in the space, so its centre is the one to beat.
            centre = unknowns.points(np.full((1, len(unknowns)), 0.5))
            best = block.transform.inverse(block.mean(centre)).item()
        if best is not None and self.target is not None:
            terms.append(Term(block, acquisition.closeness_cost(self.target, abs(best - self.target)), True))
        elif best is not None:
            terms.append(Term(block, acquisition.improvement_cost(_modelled(block, best), self.sign)))
        return Search(unknowns, terms, [], max(self.failure_risk, _EXPLORING_FAILURE_RISK))

    def ranked_runs(self, unknowns: Unknowns) -> tuple[pd.DataFrame, Array]:
        """The runs that lie in the space and keep to the limits, best first, as a table and in the unit cube.

        Noisy runs are judged by the emulator's mean, because the run with the best result is often just lucky.
        """
        emulator, whole = unknowns.emulator, unknowns.whole
        runs = emulator.runs
        x, y = whole.select(runs.used_x), runs.y[runs.used]
        if emulator.settings.noise is not None:
            y = pd.DataFrame(np.asarray(emulator.mean(x, quiet=True)), y.index, y.columns)
        kept = whole.feasible(x) & runs.having([self.output, *self.limits])[runs.used]
        for name, item in zip(whole.names, whole.inputs, strict=True):
            if item.kind == "fixed" or item.levels:
                kept &= x[name].isin(item.levels or item.from_unit(np.zeros(1))).to_numpy()
            else:
                values = x[name].to_numpy(dtype=float)
                kept &= (item.low <= values) & (values <= item.high) & ((item.kind != "integer") | (values % 1 == 0))
        for output, (low, high) in self.limits.items():
            kept &= y[output].between(low, high).to_numpy()
        values = y[self.output].to_numpy()[kept]
        costs = self.sign * (values if self.target is None else np.abs(values - self.target))
        table = pd.concat([x, y], axis=1)[kept].iloc[np.argsort(costs, kind="stable")]
        unit, (least, most) = unknowns.space.to_unit(table), searched_range(unknowns.space)
        is_searched = ((least - 1e-9 <= unit) & (unit <= most + 1e-9)).all(
            axis=1
        )  # not far out in a distribution's tail
        return table[is_searched], unit[is_searched]

    def _modelled_limits(self, emulator: Emulator) -> Iterator[tuple[Block, float, float]]:
        """For each finite limit: its output's block, its value on the modelled scale, and -1 if lower or 1 if upper."""
        for name, ends in self.limits.items():
            block = _block_of(emulator, name)
            for end, side in zip(ends, (-1.0, 1.0), strict=True):
                if np.isfinite(end):
                    yield block, _modelled(block, end), side


def candidates(unknowns: Unknowns, ranked: Array, rng: np.random.Generator) -> Array:
    """Points all over the space, and more at every distance from the best runs."""
    spread = cube.feasible_sobol(unknowns.space, _CANDIDATES, rng)
    near = np.repeat(ranked[:4], _CANDIDATES // 16, axis=0)
    return np.vstack([spread, near + rng.standard_normal(near.shape) * 10 ** rng.uniform(-3, -0.7, (len(near), 1))])


def _block_of(emulator: Emulator, output: Hashable) -> Block:
    """The block of this output alone."""
    block, column = emulator.block_of(output)
    return block.only(np.array([column]))


def _modelled(block: Block, value: float) -> float:
    return block.transform.forward(np.array([value], dtype=float)).item()
