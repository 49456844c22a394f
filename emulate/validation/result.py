"""What `emulate.validate` returns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from emulate.display import Printable, Section
from emulate.notices import suggestion
from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.diagnostics.mahalanobis import Mahalanobis
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.runs import HeldOutRuns
from emulate.validation.verdict.error_bars import Risk, assess_error_bars
from emulate.validation.verdict.verdict import Verdict, judge, judge_field, judge_together
from emulate_support.errors import InputError

if TYPE_CHECKING:
    from emulate.plotting import Figure

_OUTPUTS_PRINTED, _FIELD_OUTPUTS_PRINTED = 15, 5
_FIGURES = ("rmse", "held_out_rmse", "relative_rmse", "q2", "crps", "log_score", "coverage", "stretch", "p_value")


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Printable):
    """How well an emulator predicted runs that it had not seen. `emulate.validate` makes it.

    With one output a figure is a float, and errors have an entry per run. With several, a figure has an entry per
    output, errors have a column per output, and `validation[name]` is one output's own validation. Failed and repeated
    runs have no errors: `rows` gives the positions of those that do.

    Attributes:
        diagnostics: For each output, the forecasts and the figures that the properties gather.
        labelled: Whether answers are pandas objects, which they are if the runs were.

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

    def __getitem__(self, output: Hashable) -> Validation:
        if output not in self._by_name:
            raise InputError(f"There is no output {output!r}. {suggestion(output, self.outputs)}")
        return self.only([output])

    def only(self, outputs: Iterable[Hashable]) -> Validation:
        """Select some of the outputs.

        Args:
            outputs: Their names.

        Returns:
            The validation of those outputs alone.
        """
        return Validation(tuple(self._by_name[output] for output in outputs), self.labelled)

    @property
    def outputs(self) -> list[Hashable]:
        """The outputs' names."""
        return list(self._by_name)

    @property
    def evidence(self) -> HeldOutRuns:
        """The held-out runs: their inputs `x`, the `method` by which they were held out, and any `folds`."""
        return self.diagnostics[0].held_out

    @property
    def rows(self) -> Any:
        """The positions, among the runs given, of those that counted."""
        return self.evidence.rows.copy()

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict on the error bars. With several outputs it is the worst one's, allowing for their number."""
        return judge(self.diagnostics[0]) if len(self.diagnostics) == 1 else judge_together(self.diagnostics)

    @property
    def verdicts(self) -> dict[Hashable, Verdict]:
        """Each output's own verdict, by name."""
        return {d.output: judge(d) for d in self.diagnostics}

    @property
    def within_tolerance(self) -> bool | None:
        """Whether the RMSE is within the tolerance, for every output that has one. None if none has."""
        findings = [d.within_tolerance for d in self.diagnostics if d.tolerance is not None]
        return all(findings) if findings else None

    @property
    def failed(self) -> bool:
        """Whether the verdict is invalid or a tolerance is missed."""
        return self.verdict == "invalid" or self.within_tolerance is False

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
        """The root-mean-square error at new points. Cross-validation's allows for the gaps that its folds open."""
        return self._by_output("rmse")

    @property
    def held_out_rmse(self) -> Any:
        """The root mean square of `errors`, with no allowance for the gaps that folds open."""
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
            A row for each output, with its verdict and its figures.
        """
        rows = [
            {"verdict": (bars := assess_error_bars(d)).label, "error_bars": bars.words}
            | {name: getattr(d, name) for name in _FIGURES}
            | {"distance": d.mahalanobis.distance, "expected": d.mahalanobis.expected}
            | ({} if d.tolerance is None else {"tolerance": d.tolerance, "within_tolerance": d.within_tolerance})
            for d in self.diagnostics
        ]
        return pd.DataFrame(rows, self.outputs)

    def to_dict(self) -> dict[str, Any]:
        """Give the verdicts and the figures as plain data, in one form for any number of outputs.

        Returns:
            The overall verdict, how the runs were held out, and under "outputs" each output's verdict and figures.
        """
        outputs = {
            str(d.output): judge(d).to_dict()
            | {name: getattr(d, name) for name in (*_FIGURES, "coverage_range", "tolerance", "within_tolerance")}
            | {"mahalanobis": asdict(d.mahalanobis) if d.mahalanobis.expected else None}
            for d in self.diagnostics
        }
        held_out = {"method": self.evidence.method, "runs": len(self.rows), "folds": len(self.evidence.folds)}
        return self.verdict.to_dict() | held_out | {"within_tolerance": self.within_tolerance, "outputs": outputs}

    def worst(self, count: int) -> list[Hashable]:
        """Choose the outputs that most need a look.

        Misleading error bars count most, then a missed tolerance, then wide error bars, then the size of the errors.

        Args:
            count: How many to choose.

        Returns:
            Their names, in the outputs' own order.
        """

        def need(d: Diagnostics) -> tuple[Any, ...]:
            bars = assess_error_bars(d)
            danger = bars.severity if bars.risk > Risk.CAUTIOUS else 0
            return danger, d.within_tolerance is False, bars.severity, np.nan_to_num(d.relative_rmse)

        chosen = {d.output for d in sorted(self.diagnostics, key=need)[-count:]}
        return [name for name in self.outputs if name in chosen]

    def sections(self) -> list[Section]:
        shown = self.only(self.worst(_OUTPUTS_PRINTED)).to_frame()
        shown = shown[["verdict", "error_bars", "rmse", "q2", "crps", "coverage", "p_value"]]
        lead = [f"The {len(shown)} outputs that most need a look; to_frame() has them all."]
        return [*self.verdict.paragraphs(), *lead * (len(shown) < len(self.outputs)), shown]

    def plot(self, output: Hashable | None = None, *, units: Mapping[Any, str] | None = None) -> Figure:
        """Draw one output's diagnostics, or a summary across several outputs.

        Args:
            output: The output to draw, if there are several and the summary is not wanted.
            units: The units of inputs and outputs, by name, for the labels.

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots import output as plots

        chosen = self if output is None else self[output]
        if len(chosen.diagnostics) > 1:
            return plots.across_outputs(chosen.diagnostics)
        return plots.diagnostic_panels(chosen.diagnostics[0], units or {})

    def plot_inputs(self, output: Hashable | None = None, *, units: Mapping[Any, str] | None = None) -> Figure:
        """Draw one output's standardized errors against each input.

        Args:
            output: The output to draw. It is needed if there are several.
            units: The units of inputs and outputs, by name, for the labels.

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots import output as plots

        if output is None and len(self.outputs) > 1:
            raise InputError(f"There are several outputs, so name one, such as {self.outputs[0]!r}.")
        return plots.against_inputs((self if output is None else self[output]).diagnostics[0], units or {})

    @cached_property
    def _by_name(self) -> dict[Hashable, Diagnostics]:
        return {d.output: d for d in self.diagnostics}

    def _by_output(self, figure: str) -> Any:
        values = [attrgetter(figure)(d) for d in self.diagnostics]
        return values[0] if len(values) == 1 else self._in_kind(pd.Series(values, self.outputs))

    def _by_run(self, figure: str) -> Any:
        columns = np.transpose([attrgetter(figure)(d) for d in self.diagnostics])
        table = pd.DataFrame(columns, self.evidence.x.index, self.outputs)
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
        ((30,), ['rmse', 'rmse_over_spread', 'coverage'])
    """

    field: FieldDiagnostics

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict on the error bars of all the outputs together."""
        return judge_field(self.field)

    def worst(self, count: int) -> list[Hashable]:
        """Choose the outputs that most need a look, each from a different part of the curve.

        Args:
            count: The most to choose.

        Returns:
            Their names, in the outputs' own order.
        """
        return [self.diagnostics[column].output for column in self.field.worst(count)]

    def worst_table(self) -> pd.DataFrame:
        """List the five worst outputs.

        Returns:
            A row for each, with its RMSE, that RMSE over the spread between runs, and its coverage.
        """
        columns = self.field.worst(_FIELD_OUTPUTS_PRINTED)
        figures = {"rmse": self.field.rmse, "rmse_over_spread": self.field.relative, "coverage": self.field.coverage}
        names = [self.diagnostics[column].output for column in columns]
        return pd.DataFrame({name: values[columns] for name, values in figures.items()}, names)

    def to_dict(self) -> dict[str, Any]:
        """Give the verdict and the figures of the whole as plain data.

        Returns:
            As `Validation.to_dict`, but with only the worst outputs. `to_frame` has them all.
        """
        whole: dict[str, Any] = {"rmse_over_spread": self.field.typical_error, "coverage": self.field.pooled.coverage}
        whole |= {"within_tolerance": self.within_tolerance}
        return self.only(self.worst(_FIELD_OUTPUTS_PRINTED)).to_dict() | self.verdict.to_dict() | whole

    def sections(self) -> list[Section]:
        lead = "The worst outputs, each from a different stretch; to_frame() has them all."
        return [*self.verdict.paragraphs(), lead, self.worst_table()]

    def plot(self, output: Hashable | None = None, *, units: Mapping[Any, str] | None = None) -> Figure:
        """Draw the error and the coverage along the outputs, or one output's diagnostics.

        Args:
            output: The output whose diagnostics are wanted.
            units: The units of inputs and outputs, by name, for the labels.

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots import field as field_plots

        return field_plots.along_outputs(self.field) if output is None else self[output].plot(units=units)

    def plot_runs(self) -> Figure:
        """Draw the best, the median and the worst run, with their 95% intervals.

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots import field as field_plots

        return field_plots.example_runs(self.field)
