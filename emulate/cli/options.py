"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="An emulator saved by `emulate fit`.")]
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file, as `emulate init` writes.")]
OutputFile = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file, not standard output.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Give the result as JSON, for scripts.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same result.")]
StudySeed = Annotated[int | None, typer.Option(metavar="N", min=0, help="The seed, in place of the study file's.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Runs at a time here. By default, one for each core.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on instead.")]

# Reading tables.
RunId = Annotated[list[str] | None, typer.Option("--id", metavar="COLUMN", help="The column that labels the runs.")]
Inputs = Annotated[
    list[str] | None, typer.Option(metavar="COLUMNS", help="The inputs. By default, all the other columns.")
]
Categories = Annotated[
    list[str] | None, typer.Option(metavar="COLUMNS", help="Inputs that are categories, even if numbered.")
]
Exclude = Annotated[list[str] | None, typer.Option(metavar="IDS", help="Runs to leave out.")]
Missing = Annotated[list[str] | None, typer.Option(metavar="WORDS", help="More words that stand for a missing number.")]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark, if the table leaves it in doubt.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Which sheet of a workbook to read.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="The tables' encoding, such as cp1251, if not recognised.")
]
Along = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The runs are curves, with a row for each value of this, such as time."),
]
CheckNoise = Annotated[
    list[str] | None,
    typer.Option(metavar="[OUTPUT=]COLUMN", help="If it was fitted with known noise: that of these runs, as for fit."),
]

# Validation.
Checks = Annotated[
    list[Path] | None,
    typer.Argument(metavar="CHECK", help="Runs that the emulator has not seen, given as to `emulate fit`."),
]
Tolerance = Annotated[
    list[str] | None,
    typer.Option(metavar="[OUTPUT=]SIZE", help="The largest RMSE that will do, such as 0.5, or 2% of the range."),
]
Folds = Annotated[str | None, typer.Option(metavar="N|loo", help="For cross-validation. loo is quick, but optimistic.")]
FoldWorkers = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Processes for the folds. By default, all cores if it pays.")
]
SourceStudy = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="For the report: the study that made the runs, to record its files' hashes and units."
    ),
]
Title = Annotated[str | None, typer.Option(metavar="TEXT", help="The report's heading.")]
Units = Annotated[list[str] | None, typer.Option(metavar="COLUMN=UNIT", help="For the report, such as flow=m3/yr.")]

# Sensitivity and uncertainty analysis.
Distributions = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A study file whose [inputs] give distributions. Other inputs span their runs."),
]
Sample = Annotated[Path | None, typer.Option(metavar="TABLE", help="A sample of inputs, in place of --space.")]
Correlation = Annotated[list[str] | None, typer.Option(metavar="A,B=R", help="Two inputs' correlation. Repeatable.")]
Outputs = Annotated[list[str] | None, typer.Option(metavar="COLUMNS", help="The outputs to analyse. By default, all.")]
Groups = Annotated[list[str] | None, typer.Option(metavar="NAME=A,B", help="Inputs to judge as one. Repeatable.")]
Thresholds = Annotated[
    list[str] | None, typer.Option(metavar="[OUTPUT=]VALUE", help="Give the chance of exceeding this. Repeatable.")
]
Level = Annotated[float, typer.Option(metavar="NUMBER", help="The probability that each interval holds.")]

# Searching the inputs.
Region = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A study file that gives the inputs' ranges or distributions.")
]
SimulatorStudy = Annotated[
    Path | None, typer.Option(metavar="FILE", help="As --space, and its simulator is run for a better answer.")
]
Fix = Annotated[list[str] | None, typer.Option(metavar="INPUT=VALUE", help="Hold an input at this value.")]
Design = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the runs to make next.")]
Save = Annotated[Path | None, typer.Option(metavar="FILE", help="With --study: save the emulator with its new runs.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report, with cross-validation.")]
Gradients = Annotated[
    str | None,
    typer.Option(metavar="PATTERN", help="The names of the columns of gradients, such as 'd_{output}_d_{input}'."),
]
