"""The model file: a zip of one JSON document and NumPy arrays. Reading it imports and runs nothing that it names."""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from designs.space import Space
from emulate.files import atomic_write
from emulate.gp.hyperparameters.parameters import Node, Parameter
from emulate.version import __version__
from emulate_support.errors import InputError

FORMAT, FORMAT_VERSION = "emulate model", 1
LARGEST_UNPACKED = 4 * 2**30
_LARGEST_DOCUMENT = 2**28
_DOCUMENT = "model.json"
_RENAMED = {
    "Transform": "OutputTransform",
    "FieldStructure": "Structure",
    "curve": "box_cox",
    "widening": "variance_inflation",
    "doubted_inputs": "extrapolation_inputs",
}
_INLINE_SIZE = 256  # arrays up to this size are written into the document


def write(path: str | os.PathLike[str], contents: dict[str, Any]) -> None:
    writer = _Writer()
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "emulate_version": __version__}
    document = json.dumps(header | {"contents": {key: writer.encode(value) for key, value in contents.items()}})
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_DOCUMENT, document, zipfile.ZIP_DEFLATED)
        for position, array in enumerate(writer.arrays):
            with archive.open(f"{position}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def read(path: str | os.PathLike[str], code: Iterable[Any]) -> dict[str, Any]:
    """`code` holds the user's own functions and classes, which the file knows by name alone."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Check the name, or fit and save an emulator first.")
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        if size > LARGEST_UNPACKED or archive.getinfo(_DOCUMENT).file_size > _LARGEST_DOCUMENT:
            raise InputError(f"{path} unpacks to {size / 2**30:.1f} GiB, more than any model file that can be read.")
        document = json.loads(archive.read(_DOCUMENT))
        if document["format"] != FORMAT:
            raise ValueError("it is another kind of file")
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by emulate {document['emulate_version']}. Upgrade to read it.")
        reader = _Reader(archive, {_name_of(item): item for item in code})
        return {key: reader.decode(value) for key, value in document["contents"].items()}


class _Writer:
    """`arrays` gathers those that get files of their own."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._nodes = set(_built_in_nodes().values())
        self._parameters: dict[Parameter, int] = {}

    def encode(self, value: Any) -> Any:
        """Plain JSON values stand for themselves, lists for tuples, and {"type": ...} for all else."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, Mapping):
            return {"type": "dict", "items": self.encode(list(value.items()))}
        if isinstance(value, np.ndarray):
            if value.size <= _INLINE_SIZE or value.dtype == object:
                return {
                    "type": "array",
                    "dtype": value.dtype.str,
                    "shape": value.shape,
                    "items": self.encode(value.ravel().tolist()),
                }
            self.arrays.append(value)
            return {"type": "array file", "name": f"{len(self.arrays) - 1}.npy"}
        if isinstance(value, pd.DataFrame):
            return {"type": "table", **{key: self.encode(part) for key, part in _table_parts(value).items()}}
        if isinstance(value, Space):
            return {"type": "space", "space": value.to_dict()}
        if isinstance(value, Parameter) and value in self._parameters:  # one object in two places is fitted as one
            return {"type": "earlier parameter", "number": self._parameters[value]}
        if isinstance(value, Node):
            own = "node" if type(value) in self._nodes else "user node"
            parts = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
            if isinstance(value, Parameter):
                self._parameters[value] = len(self._parameters)
            return {"type": own, "name": type(value).__name__, "fields": parts}
        if callable(value):
            return {"type": "user function", "name": _name_of(value)}
        return str(value)  # a label of some other type, such as a date


def _table_parts(table: pd.DataFrame) -> dict[str, Any]:
    categories = {
        name: (dtype.categories.tolist(), dtype.ordered)
        for name, dtype in table.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype)
    }
    if (table.dtypes == np.float64).all():
        values: Any = table.to_numpy()
    else:
        values = [
            column.to_numpy() if isinstance(column.dtype, np.dtype) else column.to_numpy(object, na_value=None)
            for _, column in table.items()
        ]
    labels = {"columns": table.columns.tolist(), "index": table.index.tolist(), "index_names": list(table.index.names)}
    return labels | {"values": values, "categories": categories}


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, code: Mapping[str, Any]) -> None:
        self._archive, self._code, self._nodes = archive, code, _built_in_nodes()
        self._parameters: list[Parameter] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        match value["type"]:
            case "dict":
                return dict(self.decode(value["items"]))
            case "array":
                return np.array(self.decode(value["items"]), dtype=value["dtype"]).reshape(value["shape"])
            case "array file":
                with self._archive.open(value["name"]) as entry:
                    return np.load(entry, allow_pickle=False)
            case "table":
                return _table(**{key: self.decode(part) for key, part in value.items() if key != "type"})
            case "space":
                return Space.from_dict(value["space"], self._code.get(value["space"]["constraint"]))
            case "node" | "user node":
                name = _RENAMED.get(value["name"]) or value["name"]
                kind = self._nodes[name] if value["type"] == "node" else self._supplied(value["name"])
                parts = {_RENAMED.get(key, key): self.decode(part) for key, part in value["fields"].items()}
                if "patterns" in parts:
                    parts["basis"] = self._nodes["Basis"](parts.pop("patterns"), parts.pop("pattern_ensembles"))
                node = kind(**parts)
                if isinstance(node, Parameter):
                    self._parameters.append(node)
                return node
            case "earlier parameter":
                return self._parameters[value["number"]]
            case "user function":
                return self._supplied(value["name"])
        raise ValueError(f"unknown entry {value['type']!r}")

    def _supplied(self, name: str) -> Any:
        if name not in self._code:
            raise InputError(
                f"This emulator uses your own {name!r}, and model files hold no code. "
                f"Supply it again in Python: emulate.load(path, code=[{name}])."
            )
        return self._code[name]


def _table(columns: Any, index: Any, index_names: Any, values: Any, categories: Any) -> pd.DataFrame:
    data = values if isinstance(values, np.ndarray) else dict(zip(columns, values, strict=True))
    table = pd.DataFrame(data, pd.Index(list(index)).set_names(list(index_names)), list(columns))
    return (
        table.astype({name: pd.CategoricalDtype(*dtype) for name, dtype in categories.items()}) if categories else table
    )


def _built_in_nodes() -> dict[str, type]:
    """The allow-list: this package's own model parts, which hold data and nothing else."""

    def descendants(kind: type[Node]) -> Iterator[type[Node]]:
        for child in kind.__subclasses__():
            yield child
            yield from descendants(child)

    return {kind.__name__: kind for kind in descendants(Node) if kind.__module__.startswith("emulate.")}


def _name_of(item: Any) -> str:
    return getattr(item, "__name__", type(item).__name__)
