"""Bringing the document of an older model file up to the present format, one version at a time.

A step works on plain JSON, and knows no classes. To change the format, write a step and append it to `_STEPS`.
"""

import re
from collections.abc import Callable
from typing import Any

Entry = dict[str, Any]

_TAGS_FROM_1 = {"Transform": "output_transform", "FieldStructure": "structure", "_ModerateLengths": "moderate_lengths"}
_FIELDS_FROM_1 = {
    "output_transform": {"curve": "box_cox"},
    "ensemble": {"widening": "variance_inflation"},
    "model": {"roughness": "nugget"},
}


def _from_1_to_2(entry: Entry) -> Entry:
    """Version 1 stored the names of classes. Most tags are those names in snake case."""
    if entry.get("type") != "node":
        return entry
    tag = _TAGS_FROM_1.get(entry["name"]) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", entry["name"]).lower()
    fields = {_FIELDS_FROM_1.get(tag, {}).get(name, name): value for name, value in entry["fields"].items()}
    if inputs := fields.pop("doubted_inputs", 0):  # Extrapolation was the only blind spot.
        sizes = dict.fromkeys(["curvatures", "interactions"], [0.0] * inputs)
        fields["blind_spots"] = {"type": "node", "tag": "blind_spots", "fields": sizes}
    if entry["name"] == "FieldStructure":
        basis = {"components": fields.pop("patterns"), "ensembles": fields.pop("pattern_ensembles")}
        fields["basis"] = {"type": "node", "tag": "basis", "fields": basis}
    return {"type": "node", "tag": tag, "fields": fields}


_STEPS = [_from_1_to_2]
FORMAT_VERSION = len(_STEPS) + 1


def migrated(document: Entry) -> Entry:
    """The document in the present format. Each step is given every JSON object in it, the innermost first."""
    if document["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"there is no format version {document['format_version']!r}")
    for step in _STEPS[document["format_version"] - 1 :]:
        document = _rewritten(document, step)
    return document | {"format_version": FORMAT_VERSION}


def _rewritten(value: Any, step: Callable[[Entry], Entry]) -> Any:
    if isinstance(value, list):
        return [_rewritten(item, step) for item in value]
    if isinstance(value, dict):
        return step({key: _rewritten(item, step) for key, item in value.items()})
    return value
