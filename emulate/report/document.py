"""`emulate.write_report`."""

import os
import re
from collections.abc import Hashable, Mapping
from datetime import date
from typing import Any

import jinja2

from emulate.display import Printable
from emulate.emulator.classify import Classifier
from emulate.emulator.curves import curves_of
from emulate.emulator.emulator import Emulator
from emulate.files import atomic_write
from emulate.notices import counted, listing, suggestion
from emulate.plotting import Units
from emulate.report.failures import classifier_sections, failure_sections
from emulate.report.origins import design_section, model_section
from emulate.report.parts import Facts, ReportSection
from emulate.report.trust import reading_guide, shown_in_full, trust_sections
from emulate.validation.classes import ClassValidation
from emulate.validation.result import Validation
from emulate.validation.validating import validate
from emulate.version import __version__
from emulate_support.errors import InputError
from emulate_support.progress import working

_JINJA = jinja2.Environment(
    loader=jinja2.PackageLoader("emulate.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_JINJA.filters["kind"] = lambda part: type(part).__name__
_JINJA.filters["commands"] = lambda text: re.split(r"`(emulate [\w -]+)`", str(text))  # every second piece is one


@working("Writing the report")
def write_report(
    path: str | os.PathLike[str],
    emulator: Emulator | Classifier,
    validation: Validation | ClassValidation | None = None,
    analyses: Mapping[str, Printable] | None = None,
    *,
    title: str | None = None,
    units: Units | None = None,
    along: Mapping[str, str] | None = None,
    sources: Mapping[str, str] | None = None,
) -> None:
    """Write one self-contained HTML file that can be handed to a reviewer, or printed.

    Args:
        path: The file to write.
        emulator: What the report is about. It can be a classifier.
        validation: The result of `emulate.validate`. Without one, the emulator is cross-validated.
        analyses: Further results by heading, such as {"Which inputs matter": sensitivity}. Each becomes a section,
            as it prints and plots.
        title: The report's heading.
        units: The units of inputs, outputs and curves by name, beyond or in place of those that the emulator has.
        along: What each curve runs along, by the curve's name, such as {"gain": "frequency (Hz)"}.
        sources: Where the data came from, such as {"Simulator": "version 4.2"}, to be recorded as given.

    Examples:
        >>> from pathlib import Path
        >>> import numpy as np
        >>> import emulate
        >>> x = np.linspace(0, 1, 12)
        >>> em = emulate.fit(x, np.sin(6 * x), kernel="matern52")
        >>> emulate.write_report("report.html", em, emulate.validate(em, folds="loo"), title="A sine wave")
        >>> "<h1>A sine wave</h1>" in Path("report.html").read_text(encoding="utf-8")
        True
    """
    units, along = _checked_labels(emulator, dict(units or {}), dict(along or {}))
    validation = validate(emulator) if validation is None else validation
    labels = {"units": units, "along": next(iter(along.values()), None)}
    results = [ReportSection.of(heading, result, **labels) for heading, result in (analyses or {}).items()]
    if isinstance(emulator, Classifier) and isinstance(validation, ClassValidation):
        sections = [*classifier_sections(emulator, validation, units, sources or {}), *results]
        title = title or f"Classifier of {emulator.output}"
    elif isinstance(emulator, Emulator) and isinstance(validation, Validation):
        outputs = validation.outputs
        if not set(outputs) <= set(emulator.outputs):
            raise InputError(f"The validation is of another emulator, with the outputs {listing(outputs)}.")
        earlier = Facts({"The model's own record": str(emulator.validation)} if emulator.validation else {})
        singles = [name for name, part in shown_in_full(validation).items() if len(part.outputs) == 1]
        sections = [
            *trust_sections(validation, earlier, units, along),
            *failure_sections(emulator, units),
            *results,
            design_section(emulator, validation, units),
            model_section(emulator, singles, units, sources or {}),
            reading_guide(),
        ]
        names = [name for name in validation.parts if name != "output"]
        title = title or f"Emulator of {listing(names) if 0 < len(names) <= 5 else counted(len(outputs), 'output')}"
    else:
        raise InputError("The validation is of another kind of model. Give the one that emulate.validate made of this.")
    template = _JINJA.get_template("report.html")
    page = template.render(title=title, sections=sections, version=__version__, date=date.today())
    with atomic_write(path) as file:
        file.write(page.encode())


def _checked_labels(
    emulator: Emulator | Classifier, units: dict[Any, str], along: dict[str, str]
) -> tuple[Units, Units]:
    """The units, with the emulator's own and with each curve's given to its outputs, and the curves' axes."""
    curves: dict[str, list[Hashable]] = {}
    if isinstance(emulator, Emulator):
        outputs, own = emulator.outputs, emulator.units
        curves = {curve.name: [outputs[column] for column in curve.columns] for curve in curves_of(emulator, 2)}
    else:
        outputs, own = [emulator.output], {}
    columns = [*emulator.inputs, *outputs]
    for name in along.keys() - curves.keys():
        raise InputError(f"`along` names {name!r}, which is no curve. The curves are: {listing(curves) or 'none'}.")
    for name in units.keys() - {*columns, *curves}:
        raise InputError(f"A unit is given for {name!r}, which is no input or output. {suggestion(name, columns)}")
    of_curves = {output: units[name] for name in units.keys() - set(columns) for output in curves[name]}
    return own | of_curves | units, emulator.runs.axes | along
