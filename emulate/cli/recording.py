"""What a report that a command writes records of its sources, and how its axes are labelled."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import emulate
from emulate.cli.reading import by_column, outputs_of
from emulate.ledger import with_checksum
from emulate.notices import listing
from emulate_support.errors import InputError


def report_labels(
    model: emulate.Emulator | emulate.Classifier,
    files: dict[str, list[Path | None]],
    study_file: Path | None = None,
    units: list[str] | None = None,
    along: str | None = None,
) -> dict[str, Any]:
    """The arguments `sources`, `units` and `along` of `write_report`. `files` are those that were read, by heading."""
    from emulate.emulator.curves import curves_of

    columns, named = [*model.inputs, *outputs_of(model)], {}
    sources = {
        heading: listing(map(with_checksum, filter(None, paths))) for heading, paths in files.items() if any(paths)
    }
    axes = {curve.name: along for curve in curves_of(model, 2)} if along and isinstance(model, emulate.Emulator) else {}
    if study_file:
        from emulate.study.provenance import axis_labels, provenance

        if not isinstance(model, emulate.Emulator):
            raise InputError("--study is for emulators, and this model is a classifier. Leave it out.")
        study = emulate.read_study(study_file)
        sources, axes = provenance(study, study.runner(), model) | sources, axis_labels(study, model) | axes
        named = study.units_of(list(map(str, columns)))
    return {"sources": sources, "units": named | (by_column(units, columns) or {}), "along": axes}
