"""The sections on whether to trust the emulator."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from emulate.display import number
from emulate.emulator.curves import curves_of
from emulate.plotting import Units
from emulate.report.parts import Facts, Part, Picture, ReportSection, Table, Tiles
from emulate.validation.plots.field import example_runs
from emulate.validation.result import FieldValidation, Validation
from emulate.validation.verdict.findings import chance, coverage, percent, size
from emulate.validation.verdict.verdict import Verdict
from emulate_support.progress import track

_MOST_IN_FULL = 12
_IN_FULL_AMONG_MANY = 4
_LEAST_DRAWN = 4  # Fewer outputs than this do not look like a curve.
_ON_EXAMPLES = (
    "Three runs that the emulator had not seen. Below are their errors over the expected size. Errors are alike along "
    "a curve, so a run tends to leave its band for a whole stretch or not at all."
)


def shown_in_full(validation: Validation) -> dict[Hashable, Validation]:
    """The outputs and curves that get pages of their own: all, or among many those that most need a look."""
    return _worst_parts(validation, _MOST_IN_FULL if len(validation.parts) <= _MOST_IN_FULL else _IN_FULL_AMONG_MANY)


def trust_sections(validation: Validation, earlier: Facts, units: Units, along: Units) -> list[ReportSection]:
    """The decision first: that on one output or one curve, or a page across them followed by a page for each."""
    opening: list[Part] = [validation.decision]
    findings = Facts(earlier | findings_of(validation.verdict))
    if isinstance(validation, FieldValidation):
        tiles, along_it, *rest = _field_parts(validation, units, along)
        sections = [part for part in rest if isinstance(part, ReportSection)]
        return [ReportSection("Decision", [*opening, tiles, findings, along_it]), *sections]
    if len(validation.outputs) == 1:
        return [
            ReportSection("Decision", [*opening, _tiles(validation, units), findings]),
            ReportSection("Diagnostics", [*_pictures(validation, units), _figures(validation)]),
        ]
    shown = shown_in_full(validation)
    pages = [_page(name, part, units, along) for name, part in track(list(shown.items()), "Drawing the report")]
    summary = [*opening, *_summary(validation, units, len(shown)), *_short_curves(validation, units, along), findings]
    return [ReportSection("Decision", summary), *pages]


def findings_of(verdict: Verdict) -> dict[str, str]:
    """The verdict's findings, with its label and headline after the size of the errors."""
    findings = list(verdict.findings.items())
    before = sum(heading in ("Evidence", "Size of the errors", "Tolerance", "Errors") for heading, _ in findings)
    return dict([*findings[:before], ("Verdict", f"{verdict.capitalize()}. {verdict.headline}"), *findings[before:]])


def _worst_parts(validation: Validation, count: int) -> dict[Hashable, Validation]:
    worst = set(validation.worst(count))
    return {name: part for name, part in validation.parts.items() if not worst.isdisjoint(part.outputs)}


def reading_guide() -> ReportSection:
    terms = {
        "Decision": "Use: the errors are small enough, and the error bars are not too narrow. Use with care: one of "
        "those is in doubt. Do not use: one of them fails. Untested: the runs cannot tell. Small enough means that the "
        "RMSE's whole interval is within the tolerance or, if none was given, that 90% of the variation is explained.",
        "Verdict": "It judges only the error bars, in both directions. Valid: the errors are as large as the emulator "
        "says. Suspect: a sound emulator would do this less than once in 20 tests, or the intervals hold only point by "
        "point. Invalid: less than once in 1,000. Bars that are too wide are safe, and do not count in the decision.",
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
        "Hashes": "The 16 digits after a file's name are the start of its SHA-256 hash.",
        "CRPS, log score": "They reward both small errors and honest error bars. Lower is better; use them to compare "
        "emulators on the same runs.",
    }
    return ReportSection("How to read this report", [Facts(terms)])


def _page(name: Hashable, validation: Validation, units: Units, along: Units) -> ReportSection:
    """The page of one output or curve among several. It does not repeat what the summary says of the held-out runs."""
    findings = Facts(
        {heading: text for heading, text in findings_of(validation.verdict).items() if heading != "Evidence"}
    )
    if isinstance(validation, FieldValidation):
        tiles, *rest = _field_parts(validation, units, along)
        return ReportSection(str(name), [validation.decision, tiles, findings, *rest], new_page=True)
    return ReportSection(str(name), [validation.decision, findings, *_pictures(validation, units)], new_page=True)


def _tiles(validation: Validation, units: Units) -> Tiles:
    d = validation.diagnostics[0]
    if d.held_out.blind_spot:
        return Tiles()
    tiles = {
        "typical error (RMSE)": f"{size(d.rmse)} {units.get(d.output, '')}",
        "of the output's range": percent(d.relative_rmse),
        "of the variation explained" + ", beyond noise" * bool(d.accuracy.noise): percent(max(d.explained, 0.0)),
        "of runs inside 95% intervals": percent(d.coverage),
    }
    return Tiles(tiles)


def _field_parts(validation: FieldValidation, units: Units, along: Units) -> list[Part]:
    """The tiles, the picture along the outputs, and then sections."""
    field, worst, label = validation.field, validation.worst_table(), along.get(validation.field.name)
    tiles = {
        "typical error, over the spread between runs": percent(field.typical_error),
        "the same for the worst output": percent(field.relative.max()),
        "of values inside 95% intervals": percent(field.pooled.coverage),
    }
    along_it = Picture(
        validation.plot(along=label),
        "Along the outputs. An error of 100% of the spread would be no better than the average of the runs. Shading "
        "shows the coverage that a sound emulator would have at any one output, 95 times in 100.",
    )
    columns = {
        "Decision": pd.Series(validation.only(worst.index).decisions, dtype=object),
        "RMSE": [f"{size(rmse)} {units.get(name, '')}" for name, rmse in worst["rmse"].items()],
        "Over the spread": worst["rmse_over_spread"].map(percent),
        "Coverage": worst["coverage"].map(percent),
    }
    name, table = validation.worst(1)[0], Table(pd.DataFrame(columns).rename_axis("Output"))
    in_full = ReportSection(f"The worst of all: {name}", _pictures(validation[name], units))
    return [
        Tiles({} if field.pooled.held_out.blind_spot else tiles),
        along_it,
        ReportSection("Example runs", [Picture(validation.plot_runs(units=units, along=label), _ON_EXAMPLES)]),
        ReportSection("The worst outputs", ["Each is from a different stretch.", table, in_full]),
    ]


def _short_curves(validation: Validation, units: Units, along: Units) -> list[Picture]:
    """Example runs of the curves that are so short that each of their outputs is judged by itself."""
    pictures = []
    for curve in curves_of(validation.emulator, _LEAST_DRAWN):
        names = [validation.emulator.outputs[column] for column in curve.columns]
        if curve.index is not None and set(names) <= validation.parts.keys():
            figure = example_runs(curve, validation.only(names).diagnostics, units, along.get(curve.name))
            pictures.append(Picture(figure, _ON_EXAMPLES))
    return pictures


def _pictures(validation: Validation, units: Units) -> tuple[Picture, ...]:
    if not len(validation.rows):
        return ()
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


def _summary(validation: Validation, units: Units, pages: int) -> list[Part]:
    listed, rows = _worst_parts(validation, _MOST_IN_FULL), {}
    for name, part in listed.items():
        row, rulings = part.summary_row(), [validation.rulings[d] for d in part.diagnostics]
        ruling = max(rulings, key=lambda each: each.ground.severity)
        rmse = f"{size(np.fmax.reduce(np.ravel(part.rmse)))} {units.get(part.outputs[0], '')}"
        rows[name] = {
            "Decision": row.decision,
            "Why": ruling.ground.words,
            "RMSE": f"up to {rmse}" if len(rulings) > 1 else rmse,
            "Of range": percent(row.relative_rmse),
            "Explained": percent(max(ruling.explained, 0.0)),
            "Coverage": "-" if row.decision == "untested" else percent(row.coverage),
            "Error bars": max((each.bars for each in rulings), key=lambda bars: (bars.risk, bars.severity)).words,
        }
    selection = (
        f"The table lists the {len(listed)} of the {len(validation.parts):,} outputs that most need a look, and "
        f"the {pages} worst have pages of their own."
    )
    caption = (
        "The marks on the left show each decision. On the right, shading shows the coverage that a sound emulator "
        "would have 95 times in 100. Error bars can pass that test and still fail on how far their misses go."
    )
    return [
        Table(pd.DataFrame.from_dict(rows, "index", object).rename_axis("Output")),
        *[selection] * (len(listed) < len(validation.parts)),
        *([] if validation.evidence.whole.blind_spot else [Picture(validation.plot(), caption)]),
    ]
