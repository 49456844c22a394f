"""`emulate.write_report`."""

import os
from collections.abc import Mapping
from datetime import date

import jinja2

from designs.errors import InputError
from emulate.display import Printable
from emulate.emulator.emulator import Emulator
from emulate.files import atomic_write
from emulate.notices import counted, listing, suggestion
from emulate.plotting import Units
from emulate.report.origins import design_section, model_section
from emulate.report.parts import Section
from emulate.report.trust import reading_guide, shown_in_full, trust_sections
from emulate.validation.result import Validation
from emulate.validation.validating import validate
from emulate.version import __version__


def write_report(
    path: str | os.PathLike[str],
    emulator: Emulator,
    validation: Validation | None = None,
    analyses: Mapping[str, Printable] | None = None,
    *,
    title: str | None = None,
    units: Units | None = None,
    sources: Mapping[str, str] | None = None,
) -> None:
    """Write one self-contained HTML file that can be handed to a reviewer, or printed.

    Args:
        path: The file to write.
        emulator: What the report is about.
        validation: From `emulate.validate`. Without one, the emulator is cross-validated.
        analyses: Further results by heading, such as {"Which inputs matter": sensitivity}. Each becomes a section,
            as it prints and plots.
        title: The report's heading.
        units: Of inputs and outputs, by name.
        sources: Where the data came from, such as {"Simulator": "version 4.2"}, to be recorded as given.
    """
    units, columns = dict(units or {}), [*emulator.inputs, *emulator.outputs]
    for name in units.keys() - set(columns):
        raise InputError(f"A unit is given for {name!r}, which is no input or output. {suggestion(name, columns)}")
    validation = validate(emulator) if validation is None else validation
    if not set(validation.outputs) <= set(emulator.outputs):
        raise InputError(f"The validation is of another emulator, with the outputs {listing(validation.outputs)}.")
    sections = [
        *trust_sections(validation, units),
        *(Section.of(heading, result) for heading, result in (analyses or {}).items()),
        design_section(emulator, validation, units),
        model_section(emulator, shown_in_full(validation), sources or {}),
        reading_guide(),
    ]
    outputs = validation.outputs
    title = title or f"Emulator of {listing(outputs) if len(outputs) <= 2 else counted(len(outputs), 'output')}"
    page = _template().render(title=title, sections=sections, version=__version__, date=date.today().isoformat())
    with atomic_write(path) as file:
        file.write(page.encode())


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("emulate.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    return environment.get_template("report.html")
