"""From a model's parts to JSON and back. docs/model-file.md lists the types of entry."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import IO, Any

import numpy as np
import pandas as pd

from designs.space import Space
from emulate.emulator.storage.schema import SCHEMA, TAGS, attributes
from emulate.gp.hyperparameters.parameters import Node, Parameter
from emulate_support.errors import InputError

_INLINE_SIZE = 256  # arrays up to this size are written into the document


class Writer:
    """Encodes values. It gathers the `arrays` that get files of their own, and the user's own `code` by name."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.code: dict[str, Any] = {}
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
                items = self.encode(value.ravel().tolist())
                return {"type": "array", "dtype": value.dtype.str, "shape": value.shape, "items": items}
            self.arrays[name := f"{len(self.arrays)}.npy"] = value
            return {"type": "array file", "name": name}
        if isinstance(value, pd.DataFrame):
            return {"type": "table", **{key: self.encode(part) for key, part in _table_parts(value).items()}}
        if isinstance(value, Space):
            if value.constraint is not None:
                self._named(value.constraint)
            return {"type": "space", "space": value.to_dict()}
        if isinstance(value, Parameter) and value in self._parameters:  # one object in two places is fitted as one
            return {"type": "earlier parameter", "number": self._parameters[value]}
        if isinstance(value, Node):
            return self._node(value)
        if callable(value):
            return {"type": "user function", "name": self._named(value)}
        return str(value)  # a label of some other type, such as a date

    def _node(self, node: Node) -> dict[str, Any]:
        kind = type(node)
        if kind in TAGS:
            entry, names = {"type": "node", "tag": TAGS[kind]}, attributes(TAGS[kind])
        elif kind.__module__.startswith("emulate."):
            raise InputError(f"A model file cannot hold a {kind.__name__}, so nothing was saved.")
        else:
            entry, names = {"type": "user node", "name": self._named(kind)}, {f.name: f.name for f in fields(node)}
        parts = {stored: self.encode(getattr(node, attribute)) for stored, attribute in names.items()}
        if isinstance(node, Parameter):
            self._parameters[node] = len(self._parameters)
        return {**entry, "fields": parts}

    def _named(self, item: Any) -> str:
        self.code.setdefault(_name_of(item), item)
        return _name_of(item)


class Reader:
    """Decodes values. It calls `reserve` with the number of bytes that an array needs, before it makes the array."""

    def __init__(
        self, open_file: Callable[[str], IO[bytes]], reserve: Callable[[int], None], code: Iterable[Any]
    ) -> None:
        self._open_file, self._reserve = open_file, reserve
        self._code = {_name_of(item): item for item in code}
        self._parameters: list[Parameter] = []
        self.used_code: set[str] = set()

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        match value["type"]:
            case "dict":
                return dict(self.decode(value["items"]))
            case "array":
                dtype, shape, items = np.dtype(value["dtype"]), value["shape"], self.decode(value["items"])
                self._reserve_array(shape, dtype)
                return np.fromiter(items, dtype, math.prod(shape)).reshape(shape)
            case "array file":
                with self._open_file(value["name"]) as file:
                    if np.lib.format.read_magic(file) != (1, 0):
                        raise ValueError(f"{value['name']} is not a plain array")
                    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
                    self._reserve_array(shape, dtype)
                    file.seek(0)
                    return np.load(file, allow_pickle=False)
            case "table":
                parts = {key: self.decode(part) for key, part in value.items() if key != "type"}
                self._reserve_array((len(parts["index"]), len(parts["columns"])), np.dtype(float))
                return _table(**parts)
            case "space":
                return Space.from_dict(value["space"], self._code.get(value["space"]["constraint"]))
            case "node" | "user node":
                return self._node(value)
            case "earlier parameter":
                return self._parameters[value["number"]]
            case "user function":
                return self._supplied(value["name"])
        raise ValueError(f"unknown entry {value['type']!r}")

    def _node(self, entry: dict[str, Any]) -> Node:
        if entry["type"] == "user node":
            kind, names = self._supplied(entry["name"]), {name: name for name in entry["fields"]}
        elif entry["tag"] in SCHEMA and entry["fields"].keys() <= attributes(entry["tag"]).keys():
            kind, names = SCHEMA[entry["tag"]][0], attributes(entry["tag"])
        else:
            raise ValueError(f"this version of emulate cannot read its {entry['tag']!r}, though a later one may")
        node = kind(**{names[stored]: self.decode(part) for stored, part in entry["fields"].items()})
        if isinstance(node, Parameter):
            self._parameters.append(node)
        return node

    def _reserve_array(self, shape: Iterable[int], dtype: np.dtype) -> None:
        """An empty axis counts as one entry, because arrays as long as the other axes may be made from it later."""
        self._reserve(math.prod(max(abs(length), 1) for length in shape) * max(dtype.itemsize, 1))

    def _supplied(self, name: str) -> Any:
        if name not in self._code:
            raise InputError(
                f"This emulator uses your own {name!r}, and model files hold no code. "
                f"Supply it again in Python: emulate.load(path, code=[{name}])."
            )
        self.used_code.add(name)
        return self._code[name]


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


def _table(columns: Any, index: Any, index_names: Any, values: Any, categories: Any) -> pd.DataFrame:
    data = values if isinstance(values, np.ndarray) else dict(zip(columns, values, strict=True))
    table = pd.DataFrame(data, pd.Index(list(index)).set_names(list(index_names)), list(columns))
    dtypes = {name: pd.CategoricalDtype(*dtype) for name, dtype in categories.items()}
    return table.astype(dtypes) if dtypes else table


def _name_of(item: Any) -> str:
    return getattr(item, "__name__", type(item).__name__)
