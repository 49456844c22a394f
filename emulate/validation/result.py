"""What `emulate.validate` returns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import designs
from emulate.display import Printable, Section
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.notices import suggestion
from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.diagnostics.mahalanobis import Mahalanobis
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.new_points import space_to_test
from emulate.validation.held_out.runs import HeldOutRuns
from emulate.validation.repair import carrying, record_of, repair
from emulate.validation.verdict.decision import Decision, SummaryRow, decide
from emulate.validation.verdict.rulings import Rulings
from emulate.validation.verdict.verdict import Verdict, judge
from emulate_support.errors import InputError
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure

_OUTPUTS_PRINTED, _FIELD_OUTPUTS_PRINTED = 15, 5
_FIGURES = (
    "rmse",
    "held_out_rmse",
    "relative_rmse",
    "q2",
    "explained",
    "crps",
    "log_score",
    "coverage",
    "stretch",
    "p_value",
)


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Printable):
    """How well an emulator predicted runs that it had not seen. `emulate.validate` makes it.

    With one output a figure is a float, and errors have an entry per run. With several, a figure has an entry per
    output, errors have a column per output, and `validation[name]` is one output's own validation. Failed and repeated
    runs have no errors: `rows` gives the positions of those that do. An error is NaN where its run lacks that output.

    Attributes:
        diagnostics: For each output, the forecasts and the figures that the properties gather.
        labelled: Whether answers are pandas objects, which they are if the runs were.
        rulings: What was found of each output. The decisions, the verdicts and the plots' marks all follow from it.
        emulator: The emulator that was validated.
        checks: The validation runs as they were given, or None after cross-validation.

    Examples:
        >>> import numpy as np
        >>> import emulate
        >>> x, check = np.linspace(0, 1, 12), np.linspace(0.05, 0.95, 6)
        >>> em = emulate.fit(x, np.sin(6 * x), kernel="matern52")
        >>> v = emulate.validate(em, check, np.sin(6 * check))
        >>> v.rmse < 0.01, v.errors.shape, v.mahalanobis.expected
        (True, (6,), 6.0)
    """

    diagnostics: tuple[Diagnostics, ...]
    labelled: bool
    rulings: Rulings
    emulator: Emulator
    checks: Runs | None

    def __getitem__(self, output: Hashable) -> Validation:
        if output not in self._by_name:
            if output in self.parts:
                return self.parts[output]
            raise InputError(f"There is no output {output!r}. {suggestion(output, self.outputs)}")
        return self.only([output])

    def only(self, outputs: Iterable[Hashable]) -> Validation:
        """Select some of the outputs.

        Args:
            outputs: Their names.

        Returns:
            The validation of those outputs alone.
        """
        chosen = tuple(self._by_name[output] for output in outputs)
        return Validation(chosen, self.labelled, self.rulings, self.emulator, self.checks)

    def of_field(self, field: FieldDiagnostics) -> FieldValidation:
        """Select a curve or a field.

        Args:
            field: Its diagnostics, from `rulings.fields`.

        Returns:
            The validation of its outputs, as a whole.
        """
        return FieldValidation(tuple(field.outputs), self.labelled, self.rulings, self.emulator, self.checks, field)

    @cached_property
    def parts(self) -> dict[Hashable, Validation]:
        """The validation of each single output and of each whole curve, by name."""
        whole = [field for field in self.rulings.fields if all(d.output in self._by_name for d in field.outputs)]
        parts: dict[Hashable, Validation] = {}
        for name in self.outputs:
            if (field := self.rulings.field_of.get(name)) not in whole or field is None:
                parts[name] = self.only([name])
            elif name == field.outputs[0].output:
                parts[f"{field.name} (curve)" if field.name in self._by_name else field.name] = self.of_field(field)
        return parts

    @property
    def outputs(self) -> list[Hashable]:
        """The outputs' names."""
        return list(self._by_name)

    @property
    def evidence(self) -> HeldOutRuns:
        """The held-out runs: their inputs `x`, the `method` by which they were held out, and any `folds`."""
        first = self.diagnostics[0].held_out
        return first if all(d.held_out is first for d in self.diagnostics) else first.whole

    @property
    def rows(self) -> Any:
        """The positions, among the runs given, of those that counted."""
        return self.evidence.rows.copy()

    @cached_property
    def decision(self) -> Decision:
        """One of "use", "use with care", "do not use" and "untested", with its `reason`. It is the worst output's."""
        return decide(self.diagnostics, self.rulings)

    @property
    def decisions(self) -> dict[Hashable, Decision]:
        """Each output's decision, by name."""
        return {d.output: decide([d], self.rulings) for d in self.diagnostics}

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict on the error bars. With several outputs it is the worst one's."""
        return judge(self.diagnostics, self.rulings)

    @property
    def verdicts(self) -> dict[Hashable, Verdict]:
        """Each output's verdict, by name. It allows for the number of outputs."""
        return {d.output: judge([d], self.rulings) for d in self.diagnostics}

    @property
    def within_tolerance(self) -> bool | None:
        """Whether the RMSE is known to be within the tolerance, for every output that has one. None if none has."""
        findings = [d.within_tolerance for d in self.diagnostics if d.tolerance is not None]
        return all(findings) if findings else None

    @property
    def failed(self) -> bool:
        """Whether the decision is "do not use" or "untested"."""
        return self.decision.failed

    @working("Repairing")
    def repaired(self) -> Emulator:
        """Make an emulator that has learned from this validation, and remembers it.

        Any validation runs are added to its runs, and error bars that were too narrow are widened until they hold.

        Returns:
            The new emulator. Every analysis of it states this validation, which is its `validation`.
        """
        if self.outputs != self.emulator.outputs:
            raise InputError("A repair needs the validation of all the outputs, and this is of only some.")
        return repair(self.emulator, self.checks, self.diagnostics, self.rulings)

    def recorded(self) -> Emulator:
        """Make a copy of the emulator that remembers this validation, and is otherwise the same.

        Returns:
            The copy. Every analysis of it states this validation.
        """
        return carrying(self.emulator, record_of(self.diagnostics, self.rulings))

    def design(self, n: int | None = None, seed: int = 0) -> pd.DataFrame:
        """Choose new validation runs, in the emulator's space or else the region that its runs span.

        Args:
            n: How many. By default, enough for a firm decision.
            seed: The same seed gives the same runs.

        Returns:
            A table of inputs, with a row for each run.
        """
        space = space_to_test(self.emulator, keep_correlations=False)
        made = pd.concat([self.emulator.runs.used_x, *[self.evidence.whole.x] * (self.checks is not None)])
        return designs.validation(space, made.rename(columns=str), n, seed).set_axis(self.emulator.inputs, axis=1)

    @property
    def mahalanobis(self) -> Any:
        """The Mahalanobis distance e' V^-1 e of errors e with predicted covariance V (Bastos and O'Hagan 2009).

        It has the `distance` and its two-sided `p_value`, and of its reference distribution the mean `expected`, the
        `sd` and the 95% range `low` to `high`. It is None after leave-one-out, where any emulator gets much the same.
        """
        if self.evidence.method == "leave-one-out":
            return None
        return Mahalanobis(*(self._by_output(f"mahalanobis.{field.name}") for field in fields(Mahalanobis)))

    @property
    def rmse(self) -> Any:
        """The root-mean-square error at new points. It is NaN if the decision is "untested"."""
        return self._by_output("rmse")

    @property
    def rmse_interval(self) -> tuple[Any, Any]:
        """The low and the high end of the RMSE's 95% interval, which allows for how few runs estimate it."""
        return self._by_output("accuracy.low"), self._by_output("accuracy.high")

    @property
    def held_out_rmse(self) -> Any:
        """The root mean square of `errors`, with no allowance for where the held-out runs lie."""
        return self._by_output("held_out_rmse")

    @property
    def q2(self) -> Any:
        """The share of variance explained, 1 - RMSE² / var(y). 1 is perfect, and 0 no better than the runs' mean."""
        return self._by_output("q2")

    @property
    def coverage(self) -> Any:
        """The share of runs inside their 95% intervals."""
        return self._by_output("coverage")

    @property
    def crps(self) -> Any:
        """The mean continuous ranked probability score, in the output's units. Lower is better.

        For a result y and a predictive distribution function F, it is the integral over t of (F(t) - [t ≥ y])²
        (Gneiting and Raftery 2007).
        """
        return self._by_output("crps")

    @property
    def log_score(self) -> Any:
        """The mean negative log density of the runs, in the output's units. Lower is better."""
        return self._by_output("log_score")

    @property
    def predicted(self) -> Any:
        """The predictive mean at each run."""
        return self._by_run("forecasts.predicted")

    @property
    def errors(self) -> Any:
        """Simulated minus predicted, at each run."""
        return self._by_run("errors")

    @property
    def standardized_errors(self) -> Any:
        """Each error over its predicted standard deviation, both on the scale on which the output is modelled."""
        return self._by_run("forecasts.standardized")

    @property
    def pivoted_errors(self) -> Any:
        """The pivoted Cholesky errors of Bastos and O'Hagan (2009): G^-1 e, where V = G G' is the errors' covariance.

        They are uncorrelated, the least certain run comes first, and their squares add up to the Mahalanobis distance.
        One output's are labelled by run. Several outputs each have their own order, so theirs are numbered.
        """
        if len(self.diagnostics) == 1:
            first = self.diagnostics[0]
            errors = pd.Series(first.forecasts.joint.pivoted, self.evidence.x.index[first.forecasts.joint.pivot_rows])
            return self._in_kind(errors.rename(first.output))
        return self._in_kind(pd.DataFrame({d.output: pd.Series(d.forecasts.joint.pivoted) for d in self.diagnostics}))

    def to_frame(self) -> pd.DataFrame:
        """Gather the figures in a table.

        Returns:
            A row for each output, with its decision, its verdict and its figures.
        """
        rows = [
            {"decision": (ruling := self.rulings[d]).ground.label}
            | {"verdict": ruling.bars.label, "error_bars": ruling.bars.words}
            | {name: getattr(d, name) for name in _FIGURES}
            | {"rmse_low": d.rmse_interval[0], "rmse_high": d.rmse_interval[1]}
            | {"distance": d.mahalanobis.distance, "expected": d.mahalanobis.expected}
            | ({} if d.tolerance is None else {"tolerance": d.tolerance, "within_tolerance": d.within_tolerance})
            for d in self.diagnostics
        ]
        return pd.DataFrame(rows, self.outputs)

    def to_dict(self) -> dict[str, Any]:
        """Give the decisions, the verdicts and the figures as plain data, in one form for any number of outputs.

        Returns:
            The decision, the verdict, how the runs were held out, and under "outputs" each output's own.
        """
        outputs = {
            str(d.output): decide([d], self.rulings).to_dict()
            | judge([d], self.rulings).to_dict()
            | {name: getattr(d, name) for name in (*_FIGURES, "rmse_interval", "coverage_range")}
            | {"runs": len(d.errors), "tolerance": d.tolerance, "within_tolerance": d.within_tolerance}
            | {"mahalanobis": asdict(d.mahalanobis) if d.mahalanobis.expected else None}
            for d in self.diagnostics
        }
        held_out = {"method": self.evidence.method, "runs": len(self.rows), "folds": len(self.evidence.folds)}
        findings = self.decision.to_dict() | self.verdict.to_dict()
        return findings | held_out | {"within_tolerance": self.within_tolerance, "outputs": outputs}

    def worst(self, count: int) -> list[Hashable]:
        """Choose the outputs that most need a look.

        The decision counts most, then the error bars, then the size of the errors. A curve gives only its worst.

        Args:
            count: How many to choose.

        Returns:
            Their names, in the outputs' own order.
        """

        def need(d: Diagnostics) -> tuple[Any, ...]:
            ruling = self.rulings[d]
            return ruling.ground.severity, ruling.bars.risk, ruling.bars.severity, np.nan_to_num(d.relative_rmse)

        parts = self.parts.values()
        candidates = [
            self._by_name[part.worst(1)[0] if len(part.diagnostics) > 1 else part.outputs[0]] for part in parts
        ]
        chosen = {d.output for d in sorted(candidates, key=need)[-count:]}
        return [name for name in self.outputs if name in chosen]

    def sections(self) -> list[Section]:
        shown = self.only(self.worst(_OUTPUTS_PRINTED)).to_frame()
        shown = shown[["decision", "verdict", "error_bars", "rmse", "q2", "crps", "coverage", "p_value"]]
        lead = [f"The {len(shown)} outputs that most need a look; --json or to_frame() has them all."]
        return [self.decision.headline, *self.verdict.paragraphs(), *lead * (len(shown) < len(self.outputs)), shown]

    def plot(self, output: Hashable | None = None, *, units: Mapping[Any, str] | None = None) -> Figure:
        """Draw one output's diagnostics, or a summary across several outputs.

        Args:
            output: The output to draw, if there are several and the summary is not wanted.
            units: The units of inputs and outputs, by name, beyond those that the emulator has.

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots import output as plots

        chosen = self if output is None else self[output]
        if isinstance(chosen, FieldValidation):
            return chosen.plot(units=units)
        if len(chosen.diagnostics) > 1:
            return plots.across_outputs({name: part.summary_row() for name, part in chosen.parts.items()})
        return plots.diagnostic_panels(chosen.diagnostics[0], self._units(units))

    def plot_inputs(self, output: Hashable | None = None, *, units: Mapping[Any, str] | None = None) -> Figure:
        """Draw one output's standardized errors against each input.

        Args:
            output: The output to draw. It is needed if there are several.
            units: The units of inputs and outputs, by name, beyond those that the emulator has.

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots import output as plots

        if output is None and len(self.outputs) > 1:
            raise InputError(f"There are several outputs, so name one, such as {self.outputs[0]!r}.")
        return plots.against_inputs((self if output is None else self[output]).diagnostics[0], self._units(units))

    def _units(self, more: Mapping[Any, str] | None) -> dict[Hashable, str]:
        return self.emulator.units | dict(more or {})

    def summary_row(self) -> SummaryRow:
        """Give the few figures by which one output or one curve is listed among others.

        Returns:
            The decision, the RMSE as a share of the range, and the coverage. A curve's RMSE is its median output's.
        """
        tested = self.field.pooled if isinstance(self, FieldValidation) else self.diagnostics[0]
        errors = pd.Series([d.relative_rmse for d in self.diagnostics if not d.is_exact] or [0.0]).dropna()
        return SummaryRow(self.decision, float(errors.median()), tested.coverage, tested.coverage_range)

    @cached_property
    def _by_name(self) -> dict[Hashable, Diagnostics]:
        return {d.output: d for d in self.diagnostics}

    def _by_output(self, figure: str) -> Any:
        values = [attrgetter(figure)(d) for d in self.diagnostics]
        return values[0] if len(values) == 1 else self._in_kind(pd.Series(values, self.outputs))

    def _by_run(self, figure: str) -> Any:
        columns = np.transpose([d.held_out.padded(attrgetter(figure)(d)) for d in self.diagnostics])
        counted = np.isin(self.evidence.whole.rows, self.evidence.rows)
        table = pd.DataFrame(columns[counted], self.evidence.x.index, self.outputs)
        return self._in_kind(table.iloc[:, 0] if len(self.diagnostics) == 1 else table)

    def _in_kind(self, answer: pd.Series | pd.DataFrame) -> Any:
        """The answer as pandas if the runs were, and otherwise as an array."""
        return answer if self.labelled else answer.to_numpy(copy=True)


@dataclass(frozen=True, eq=False, repr=False)
class FieldValidation(Validation):
    """The validation of a curve or a field. It has every output's figures, but is judged and shown as a whole.

    Attributes:
        field: The diagnostics of the outputs taken together.

    Examples:
        >>> import numpy as np
        >>> import emulate
        >>> x, times = np.linspace(1, 2, 12), np.linspace(0.1, 1, 30)
        >>> em = emulate.fit(x, np.exp(-np.outer(x, times)), kernel="matern52", layout="field")
        >>> v = emulate.validate(em, folds="loo")
        >>> v.rmse.shape, list(v.worst_table())
        ((30,), ['decision', 'rmse', 'rmse_over_spread', 'coverage'])
    """

    field: FieldDiagnostics

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict on the error bars of all the outputs together."""
        return judge(self.diagnostics, self.rulings, self.field)

    def worst(self, count: int) -> list[Hashable]:
        """Choose the outputs that most need a look, each from a different part of the curve.

        Args:
            count: The most to choose.

        Returns:
            Their names, in the outputs' own order.
        """
        return [self.diagnostics[column].output for column in self._worst_columns(count)]

    def worst_table(self) -> pd.DataFrame:
        """List the five worst outputs.

        Returns:
            A row for each, with its decision, its RMSE, that RMSE over the spread between runs, and its coverage.
        """
        columns = self._worst_columns(_FIELD_OUTPUTS_PRINTED)
        figures = {"rmse": self.field.rmse, "rmse_over_spread": self.field.relative, "coverage": self.field.coverage}
        names = [self.diagnostics[column].output for column in columns]
        decisions = {"decision": [self.rulings[self.diagnostics[column]].ground.label for column in columns]}
        return pd.DataFrame(decisions | {name: values[columns] for name, values in figures.items()}, names)

    def to_dict(self) -> dict[str, Any]:
        """Give the decision, the verdict and the figures of the whole as plain data.

        Returns:
            As `Validation.to_dict`, but with only the worst outputs. `to_frame` has them all.
        """
        whole: dict[str, Any] = {"rmse_over_spread": self.field.typical_error, "coverage": self.field.pooled.coverage}
        whole |= {"within_tolerance": self.within_tolerance}
        worst = self.only(self.worst(_FIELD_OUTPUTS_PRINTED))
        return worst.to_dict() | self.decision.to_dict() | self.verdict.to_dict() | whole

    def sections(self) -> list[Section]:
        lead = "The worst outputs, each from a different stretch; --json or to_frame() has them all."
        return [self.decision.headline, *self.verdict.paragraphs(), lead, self.worst_table()]

    def plot(
        self, output: Hashable | None = None, *, units: Mapping[Any, str] | None = None, along: str | None = None
    ) -> Figure:
        """Draw the error and the coverage along the outputs, or one output's diagnostics.

        Args:
            output: The output whose diagnostics are wanted.
            units: The units of inputs and outputs, by name, beyond those that the emulator has.
            along: The label of the curve's axis, such as "frequency (Hz)".

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots import field as field_plots

        if output is not None:
            return self.only([self[output].outputs[0]]).plot(units=units)
        along = along or self._axis
        return field_plots.along_outputs(self.field, [self.rulings[d].ground.label for d in self.diagnostics], along)

    def plot_runs(self, *, units: Mapping[Any, str] | None = None, along: str | None = None) -> Figure:
        """Draw the best, the median and the worst run, with their 95% intervals.

        Args:
            units: The curve's unit, under its name or under that of its first output.
            along: The label of the curve's axis, such as "frequency (Hz)".

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots import field as field_plots

        return field_plots.example_runs(self.field.curve, self.diagnostics, self._units(units), along or self._axis)

    @property
    def _axis(self) -> str | None:
        return self.emulator.runs.axes.get(self.field.curve.name)

    def _worst_columns(self, count: int) -> Any:
        return self.field.worst(count, np.array([self.rulings[d].ground.severity for d in self.diagnostics]))
