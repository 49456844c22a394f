"""What is wanted of an optimum, checked, and the searches that it leads to."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from designs import cube
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.limits import read_limits
from emulate.analysis.optimization import acquisition
from emulate.analysis.optimization.constraints import Constraints, block_of, on_modelled_scale
from emulate.analysis.optimization.descent import Search, Term
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.settings import check_choice
from emulate.gp.arrays import Array
from emulate_support.errors import InputError

_CANDIDATES, _ANSWER_STEPS = 1024, 150


@dataclass(frozen=True, eq=False)
class Goal(Constraints):
    """See `emulate.optimize`. `sign` is 1 to minimise and -1 to maximise."""

    output: Hashable
    sign: float
    target: float | None
    utility: str
    risk: float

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
        if name == "log" and emulator.runs.y[output][emulator.runs.used].min() <= 0:
            raise InputError(f'{output!r} is not positive in every run, so it cannot take the utility "log". Use "sd".')
        sign = -1.0 if maximize else 1.0
        return cls(
            read_limits(limits, emulator.outputs), confidence, failure_risk, output, sign, target, str(name), risk
        )

    @property
    def outputs(self) -> list[Hashable]:
        return list(dict.fromkeys([self.output, *self.limits]))

    def can_be_shown(self, emulator: Emulator) -> bool:
        """Whether there are limits that one run can show to hold. A noisy run may keep to them by luck."""
        return bool(self.limits) and emulator.settings.noise is None

    def shown_answer(self, unknowns: Unknowns, starts: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """As `answer`, but the best run that kept to the limits, if they `can_be_shown` and one did."""
        if not self.can_be_shown(unknowns.emulator) or not len(best := self.ranked_runs(unknowns)[1][:1]):
            return self.answer(unknowns, starts, rng)
        best = np.clip(best, 0, 1)
        return best, self.answer_search(unknowns).evaluate(best)[0], np.zeros(1)

    def answer(self, unknowns: Unknowns, starts: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The end of each start, best first, with its cost and how far it breaks the limits."""
        ranked = self.ranked_runs(unknowns)[1]
        tried = np.vstack([ranked[:100], *(candidates(unknowns, ranked, rng) for _ in range(1 + len(unknowns) // 4))])
        return self.answer_search(unknowns).best(tried, starts, _ANSWER_STEPS, rng)

    def objective(self, emulator: Emulator) -> Term:
        """The utility, as a cost."""
        block = block_of(emulator, self.output)
        cost = acquisition.utility_cost(self.utility, self.sign, self.risk, self.target or 0.0)
        return Term(block, cost, True, bool(self.risk) or not block.transform.is_linear)

    def answer_search(self, unknowns: Unknowns) -> Search:
        """The search for the best utility, among points that keep to the limits with the confidence asked for."""
        return self.search(unknowns, [self.objective(unknowns.emulator)])

    def improvement_search(self, unknowns: Unknowns, best: float | None) -> Search:
        """The search for the greatest expected improvement on `best`, times the chance of keeping to the limits."""
        block, terms = block_of(unknowns.emulator, self.output), []
        if best is None and not self.limits:  # No run lies in the space, so its centre is the one to beat.
            centre = unknowns.points(np.full((1, len(unknowns)), 0.5))
            best = block.transform.inverse(block.mean(centre)).item()
        if best is not None and self.target is not None:
            terms.append(Term(block, acquisition.closeness_cost(self.target, abs(best - self.target)), True))
        elif best is not None:
            terms.append(Term(block, acquisition.improvement_cost(on_modelled_scale(block, best), self.sign)))
        return self.run_search(unknowns, terms)

    def ranked_runs(self, unknowns: Unknowns) -> tuple[pd.DataFrame, Array]:
        """The `feasible_runs`, best first."""
        table, unit = self.feasible_runs(unknowns)
        values = table[self.output].to_numpy()
        order = np.argsort(self.sign * (values if self.target is None else np.abs(values - self.target)), kind="stable")
        return table.iloc[order], unit[order]


def candidates(unknowns: Unknowns, ranked: Array, rng: np.random.Generator) -> Array:
    """Points all over the space, and more at every distance from the best runs."""
    spread = cube.feasible_sobol(unknowns.space, _CANDIDATES, rng)
    near = np.repeat(ranked[:4], _CANDIDATES // 16, axis=0)
    return np.vstack([spread, near + rng.standard_normal(near.shape) * 10 ** rng.uniform(-3, -0.7, (len(near), 1))])
