"""The sections on whether to trust the emulator."""

from collections.abc import Hashable

import pandas as pd

from emulate.display import number
from emulate.plotting import Units
from emulate.report.parts import Facts, Part, Picture, ReportSection, Table, Tiles
from emulate.validation.result import FieldValidation, Validation
from emulate.validation.verdict.findings import chance, coverage, percent, size
from emulate_support.progress import track

_MOST_IN_FULL = 12
_IN_FULL_AMONG_MANY = 4


def shown_in_full(validation: Validation) -> list[Hashable]:
    """The outputs that get pages of their own: all, or among many those that most need a look. A field has none."""
    if isinstance(validation, FieldValidation):
        return []
    return validation.worst(_MOST_IN_FULL if len(validation.outputs) <= _MOST_IN_FULL else _IN_FULL_AMONG_MANY)


def trust_sections(validation: Validation, units: Units) -> list[ReportSection]:
    """The verdict first: one output's own, or a page across the outputs followed by a page for each."""
    if isinstance(validation, FieldValidation):
        return _field_sections(validation, units)
    if len(validation.outputs) == 1:
        verdict = validation.verdict
        return [
            ReportSection("Verdict", [verdict, _tiles(validation, units), Facts(verdict.findings)]),
            ReportSection("Diagnostics", [*_pictures(validation, units), _figures(validation)]),
        ]
    shown = shown_in_full(validation)
    pages = [_page(name, validation[name], units) for name in track(shown, "Drawing the report")]
    return [ReportSection("Summary", _summary(validation, units, shown)), *pages]


def reading_guide() -> ReportSection:
    terms = {
        "Verdict": "It judges the error bars, not whether the errors are small enough for your purpose. Valid: the "
        "errors are as large as the emulator says. Suspect: a sound emulator would do this less than once in 20 "
        "tests, or the intervals hold only point by point. Invalid: less than once in 1,000.",
        "Colours": "They show the risk in trusting the error bars. Green: they hold. Blue: they are too wide, which "
        "fails the test but is safe. Amber: use them with care. Red: do not use them.",
        "RMSE, Q2": "The root-mean-square error is the size of a typical error. Q2 is the share of the variation "
        "between runs that the emulator explains.",
        "95% interval": "The range that the emulator expects to hold the simulator's result 95 times in 100. Coverage "
        "is the share of runs that it did hold.",
        "Standardized error": "An error divided by the size that the emulator expected of it. About 19 in 20 should "
        "lie between -2 and 2.",
        "Pivoted errors": "Standardized errors, less what neighbouring runs' errors already explain. Large ones on "
        "the left mean that the simulator varies more than assumed; on the right, that it is rougher.",
        "Mahalanobis distance": "The sum of the squared pivoted errors: one test of all the errors together. It "
        "should be near the number of runs. p is the chance that a sound emulator would stray as far from that.",
        "CRPS, log score": "They reward both small errors and honest error bars. Lower is better; use them to compare "
        "emulators on the same runs.",
    }
    return ReportSection("How to read this report", [Facts(terms)])


def _page(name: Hashable, validation: Validation, units: Units) -> ReportSection:
    """One output's page among several. It does not repeat what the summary says of the held-out runs."""
    findings = {heading: text for heading, text in validation.verdict.findings.items() if heading != "Evidence"}
    return ReportSection(str(name), [validation.verdict, Facts(findings), *_pictures(validation, units)], new_page=True)


def _tiles(validation: Validation, units: Units) -> Tiles:
    d = validation.diagnostics[0]
    tiles = {
        "typical error (RMSE)": f"{size(d.rmse)} {units.get(d.output, '')}",
        "of the output's range": percent(d.relative_rmse),
        "of the variation explained": percent(max(d.q2, 0.0)),
        "of runs inside 95% intervals": percent(d.coverage),
    }
    return Tiles(tiles)


def _field_sections(validation: FieldValidation, units: Units) -> list[ReportSection]:
    field, verdict, worst = validation.field, validation.verdict, validation.worst_table()
    tiles = {
        "typical error, over the spread between runs": percent(field.typical_error),
        "the same for the worst output": percent(field.relative.max()),
        "of values inside 95% intervals": percent(field.pooled.coverage),
    }
    along = Picture(
        validation.plot(),
        "Along the outputs. An error of 100% of the spread would be no better than the average of the runs. Shading "
        "shows the coverage that a sound emulator would have at any one output, 95 times in 100.",
    )
    examples = Picture(
        validation.plot_runs(),
        "Three runs that the emulator had not seen. Below are their errors over the expected size. Errors are "
        "alike along a curve, so a run tends to leave its band for a whole stretch or not at all.",
    )
    columns = {
        "RMSE": [f"{size(rmse)} {units.get(name, '')}" for name, rmse in worst["rmse"].items()],
        "Over the spread": worst["rmse_over_spread"].map(percent),
        "Coverage": worst["coverage"].map(percent),
    }
    name, table = validation.worst(1)[0], Table(pd.DataFrame(columns).rename_axis("Output"))
    in_full = ReportSection(f"The worst of all: {name}", _pictures(validation[name], units))
    return [
        ReportSection("Verdict", [verdict, Tiles(tiles), Facts(verdict.findings), along]),
        ReportSection("Example runs", [examples]),
        ReportSection("The worst outputs", ["Each is from a different stretch.", table, in_full]),
    ]


def _pictures(validation: Validation, units: Units) -> tuple[Picture, Picture]:
    return (
        Picture(
            validation.plot(units=units),
            "Each mark is a run that the emulator had not seen. Shaded bands show where a sound emulator puts 95% of "
            "the marks, so about one in twenty should be a red diamond, outside its 95% interval.",
        ),
        Picture(
            validation.plot_inputs(units=units),
            "Errors against each input. A funnel, a slope or a cluster of red shows where more runs are needed.",
        ),
    )


def _figures(validation: Validation) -> Table:
    d = validation.diagnostics[0]
    test, rows = d.mahalanobis, {"Coverage of 95% intervals": coverage(d)}
    if test.expected:
        expected = f"{number(test.low)} to {number(test.high)}"
        rows["Mahalanobis distance"] = f"{number(test.distance)} ({chance(test.p_value)})", expected
    rows |= {name: (number(value), "") for name, value in {"CRPS": d.crps, "Log score": d.log_score}.items()}
    return Table(pd.DataFrame(rows, ["Found", "Expected of a sound emulator"]).T)


def _summary(validation: Validation, units: Units, shown: list[Hashable]) -> list[Part]:
    listed = validation.only(validation.worst(_MOST_IN_FULL))
    figures = listed.to_frame()
    columns = {
        "Verdict": pd.Series(listed.verdicts, dtype=object),
        "Error bars": figures["error_bars"],
        "RMSE": [f"{size(rmse)} {units.get(name, '')}" for name, rmse in figures["rmse"].items()],
        "Of range": figures["relative_rmse"].map(percent),
        "Explained": figures["q2"].clip(lower=0).map(percent),
        "Coverage": figures["coverage"].map(percent),
    }
    if "within_tolerance" in figures:
        columns["Tolerance"] = figures["within_tolerance"].map({True: "met", False: "missed"})
    selection = (
        f"The table lists the {len(figures)} of the {len(validation.outputs):,} outputs that most need a look, and "
        f"the {len(shown)} worst have pages of their own."
    )
    return [
        validation.verdict,
        Facts(validation.verdict.findings),
        Table(pd.DataFrame(columns).rename_axis("Output")),
        *[selection] * (len(figures) < len(validation.outputs)),
        Picture(validation.plot(), "Shading shows the coverage that a sound emulator would have, 95 times in 100."),
    ]
