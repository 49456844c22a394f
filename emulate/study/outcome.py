"""What `emulate.run_study` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from designs.space import Space
from emulate.display import Printable, Section
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import Standing
from emulate.notices import counted, listing
from emulate.study.journal import Batch, with_errors_found
from emulate.study.runner import failures_in_words
from emulate.study.spending import in_words, spent
from emulate.validation.result import Validation

if TYPE_CHECKING:
    from emulate.plotting import Figure

_OUTPUTS_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(Printable):
    """A finished study.

    Attributes:
        emulator: The emulator that was saved. It has learned from the last check, as by `Validation.repaired`.
        validation: That check of the emulator before it, or a cross-validation if there was no check.
        runs: Every run, with its inputs, its outputs and the reason for any failure.
        batches: The batches in which the runs were chosen.
        budget: The most runs that were allowed, counted in dear ones if there are several fidelities.
        accuracy: The RMSE wanted, for the outputs that give one.
        measured: The RMSE of each output on the last check. It is empty if there was no check.
        model: The file in which the emulator was saved.
        report: The HTML report.
        table: The CSV file of the runs.
        space: The study's inputs.
    """

    emulator: Emulator
    validation: Validation
    runs: pd.DataFrame
    batches: list[Batch]
    budget: int
    accuracy: dict[str, float]
    measured: dict[str, float]
    model: Path
    report: Path
    table: Path
    space: Space

    @property
    def reached(self) -> bool | None:
        """Whether fresh runs confirmed the accuracy wanted. None if the study asks for none."""
        return bool(self.measured and self.validation.within_tolerance) if self.accuracy else None

    @property
    def cost(self) -> int:
        """How much of the budget was spent."""
        return spent(self.runs, self.space)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each batch, with each output's RMSE as the emulator expected it before, and as a check found it."""
        rows = [
            {"purpose": batch.purpose, "runs": len(batch.rows)}
            | {f"{name} expected": error for name, error in batch.expected.items()}
            | {f"{name} found": error for name, error in found.items()}
            for batch, found in with_errors_found(self.batches, self.measured)
            if batch.rows
        ]
        return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="batch"))

    def to_dict(self) -> dict[str, Any]:
        files = {"model": self.model, "report": self.report, "table": self.table}
        figures = {"reached": self.reached, "runs": len(self.runs), "budget": self.budget, "rmse": self.measured}
        figures["cost"] = self.cost
        return (
            self.validation.decision.to_dict()
            | figures
            | files
            | {"history": self.history, "validation": self.validation.to_dict()}
        )

    def sections(self) -> list[Section]:
        used = in_words(self.runs, self.space) + f", which cost {self.cost:,}" * bool(self.space.fidelity)
        used += f" of a budget of {self.budget:,}"
        if not self.measured:
            account = f"The study ended after {used}. No fresh runs could check it, so it was cross-validated."
        else:
            headline = "The accuracy was reached with" if self.reached else "The accuracy was not reached with"
            account = (
                f"{headline if self.accuracy else 'The study made'} {used}. The RMSE on "
                f"{counted(len(self.validation.rows), 'fresh run')} is {errors_in_words(self.measured, self.accuracy)}."
            )
            account += " To go on, raise the budget and run the study again." * (self.reached is False)
        history = self.history
        shown = [f"{name} {figure}" for name in self._shown for figure in ("expected", "found")]
        errors = history[[name for name in shown if name in history]]
        table = history[["purpose", "runs"]].join(errors.map(lambda error: "-" if pd.isna(error) else f"{error:.3g}"))
        legend = "The RMSE is given as the emulator expected it before each batch, and as each check found it."
        record = self.emulator.validation
        saved = f"The saved emulator carries that check. {record.since}" if record and record.since else ""
        decision = Standing(self.validation.decision.headline)
        return [
            *filter(None, [decision, account, saved, failures_in_words(self.runs, self.space), legend]),
            table,
        ]

    def plot(self) -> Figure:
        """Each output's RMSE against the number of runs that the emulator was fitted to."""
        from emulate.plotting import BLUE, GREY, ORANGE, panels

        history = self.history
        history = history.set_axis(history["runs"].cumsum() - history["runs"])
        marks = {"expected": ("o-", BLUE, "expected by the emulator"), "found": ("^", ORANGE, "found on fresh runs")}
        size = (5.5, 2.8) if len(self._shown) == 1 else (3.0, 2.6)
        with panels(len(self._shown) or 1, size=size) as (figure, axes):
            for name, ax in zip(self._shown, axes, strict=False):
                for kind, (style, colour, label) in marks.items():
                    errors = history.get(f"{name} {kind}", pd.Series()).dropna()
                    ax.plot(errors.index, errors, style, color=colour, label=label, markersize=5)
                if name in self.accuracy:
                    ax.axhline(self.accuracy[name], color=GREY, linestyle="--", label="wanted")
                ax.set(xlabel="Training runs", ylabel=f"RMSE of {name}")
                ax.locator_params("x", integer=True)
                if ax.dataLim.y0 > 0 and ax.dataLim.y1 > 20 * ax.dataLim.y0:
                    ax.set_yscale("log")
                else:
                    ax.set_ylim(bottom=0)
            figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
        return figure

    @property
    def _shown(self) -> list[str]:
        names = [*self.accuracy, *(name for batch in self.batches for name in batch.expected)]
        return list(dict.fromkeys(names))[:_OUTPUTS_SHOWN]


def errors_in_words(errors: Mapping[str, float], accuracy: Mapping[str, float]) -> str:
    """'0.31 for flow (0.5 wanted) and 12 for cost'."""
    return listing(
        f"{error:.3g} for {name}" + (f" ({accuracy[name]:g} wanted)" if name in accuracy else "")
        for name, error in errors.items()
    )
