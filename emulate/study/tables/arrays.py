"""Tables from files of arrays: NumPy's, and NetCDF or HDF5 through xarray."""

import os
import re
import zipfile
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from emulate.emulator.data.columns import LABEL_NAME, plain
from emulate.notices import listing, warn
from emulate.study.tables import formats
from emulate.study.tables.names import Patterns, matching
from emulate_support.errors import InputError

_MEMBERS = re.compile(r"(ens|ensemble|reali[sz]ation|number|n?(run|member|sample|case))s?( .*)?")
_UNNAMED = "phony_dim_"  # what xarray calls an axis of a plain HDF5 file
_NEVER_WRITTEN = 9.969209968386869e36  # what NetCDF gives for a float that was not written, unless the file says


def numpy_table(path: Path) -> pd.DataFrame:
    """A row for each entry along the arrays' first axis. The one array of a `.npy` file is named after the file."""
    formats.check_unpacked_size(path)
    with _reading("NumPy arrays of numbers or text"):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)  # a pickle could run any code
        if isinstance(loaded, np.ndarray):
            return _by_first_axis({path.stem: loaded})
        with loaded:
            return _by_first_axis({name: np.asarray(array) for name, array in loaded.items()})


def is_nameless(paths: Sequence[str | os.PathLike[str]], table: pd.DataFrame) -> bool:
    """Whether the table came from plain arrays, so that only their order tells its rows and columns apart."""
    files = list(map(Path, paths))
    numbered = re.compile(rf"({'|'.join(re.escape(file.stem) for file in files)})(_\d+)?")
    return all(file.suffix.lower() == ".npy" for file in files) and all(map(numbered.fullmatch, table))


def dataset_table(path: Path, id: Patterns) -> pd.DataFrame:
    """A row for each member of an ensemble. A variable's other dimensions give columns such as `mass_1840`."""
    if not all(map(find_spec, ("xarray", "h5netcdf", "h5py"))):
        raise InputError("NetCDF and HDF5 files need xarray: install emulate[netcdf], or use CSV.")
    with _reading("NetCDF or HDF5"), ExitStack() as files:
        variables = _variables({group: files.enter_context(dataset) for group, dataset in _groups(path).items()})
        formats.check_size(sum(variable.size for variable in variables.values()), formats.MAX_CELLS, "cells")
        if all(str(axis).startswith(_UNNAMED) for variable in variables.values() for axis in variable.dims):
            return _by_first_axis({name: variable.values for name, variable in variables.items()})
        return _by_dimensions(variables, _run_dimensions(variables, id)).replace(_NEVER_WRITTEN, np.nan)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError, FileNotFoundError):
        raise
    except (OSError, ValueError, TypeError, LookupError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"it cannot be read as {kind} ({str(error).partition('. ')[0]}). Save it again.") from None


def _groups(path: Path) -> dict[str, Any]:
    """The file's datasets by group. Times stay the numbers that the file holds."""
    import xarray as xr

    options: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "decode_coords": "all"}
    with path.open("rb") as file:
        if file.read(3) == b"CDF":  # the classic format is not HDF5, and has no groups
            return {"/": xr.open_dataset(path, engine="scipy", **options)}
    return xr.open_groups(path, engine="h5netcdf", phony_dims="sort", **options)


def _variables(groups: Mapping[str, Any]) -> dict[str, Any]:
    """The variables of all the groups, under their own names unless two have the same."""
    found = [(group, str(name), data[name]) for group, data in groups.items() for name in data.data_vars]
    names = [name for _, name, _ in found]
    root = groups["/"].coords  # a group inherits the labels of its dimensions
    return {
        name if names.count(name) == 1 else f"{group}/{name}".lstrip("/"): variable.assign_coords(
            {axis: root[axis] for axis in variable.dims if axis in root and axis not in variable.coords}
        )
        for group, name, variable in found
    }


def _run_dimensions(variables: Mapping[str, Any], id: Patterns) -> list[str]:
    """The dimension that counts the runs; or all of them, if the variables lie on one grid and none is marked."""
    shapes = [[str(axis) for axis in variable.dims] for variable in variables.values() if variable.dims]
    every = list(dict.fromkeys(axis for shape in shapes for axis in shape))
    named = [axis for axis in every if LABEL_NAME.fullmatch(plain(axis)) or _MEMBERS.fullmatch(plain(axis))]
    shared = [axis for axis in every if all(axis in shape for shape in shapes)]
    if asked := matching(id, every, required=False):
        return asked
    if len(named) == 1:
        return named
    if len(shared) == 1 or shared == every:
        return shared
    raise InputError(f"it has the dimensions {listing(every)}. Name the one that counts the runs with --id.")


def _by_dimensions(variables: Mapping[str, Any], rows: Sequence[str]) -> pd.DataFrame:
    """A row for each combination of the dimensions `rows`. Coordinates along those, such as inputs, are columns too."""
    import xarray as xr

    coordinates = {str(name): each for variable in variables.values() for name, each in variable.coords.items()}
    labels = {name: each for name, each in coordinates.items() if each.dims and set(each.dims) <= set(rows)}
    kept = {name: each for name, each in variables.items() if not each.dims or set(each.dims) & set(rows)}
    _warn_of_others([name for name in variables if name not in kept])
    # Variables of different groups are paired by their labels, which must then be the same.
    try:
        aligned = xr.align(*(labels | kept).values(), join="exact", exclude=_axes(kept) - set(rows), copy=False)
    except ValueError:
        raise InputError(f"its groups do not list the same values of {listing(rows)} in the same order.") from None
    sizes = {axis: size for variable in aligned for axis, size in variable.sizes.items() if axis in rows}
    parts = []
    for name, variable in zip(labels | kept, aligned, strict=True):
        others = [axis for axis in variable.dims if axis not in rows]
        points = [
            variable[axis].values if axis in variable.coords else _counted(variable.sizes[axis]) for axis in others
        ]
        shape = {axis: sizes[axis] for axis in rows} | {axis: variable.sizes[axis] for axis in others}
        values = variable.variable.set_dims(shape).values
        parts.append(_columns(name, values.reshape(np.prod(list(sizes.values())), *values.shape[len(rows) :]), points))
    return _side_by_side(parts)


def _axes(variables: Mapping[str, Any]) -> set[Hashable]:
    return {axis for variable in variables.values() for axis in variable.dims}


def _by_first_axis(arrays: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The arrays side by side. A single value holds for every row."""
    if not arrays:
        raise InputError("it holds no arrays.")
    formats.check_size(sum(array.size for array in arrays.values()), formats.MAX_CELLS, "cells")
    count = len(np.atleast_1d(max(arrays.values(), key=lambda array: (array.ndim, array.size))))
    widths = {width for array in arrays.values() for width in array.shape[1:]} - {count}
    labels = [name for name, array in arrays.items() if array.ndim == 1 and len(array) in widths]
    kept = {
        name: array if array.ndim else np.full(count, array) for name, array in arrays.items() if name not in labels
    }
    if any(len(array) != count for array in kept.values()):
        shapes = listing(f"{name} is {' by '.join(map(str, each.shape))}" for name, each in arrays.items() if each.ndim)
        raise InputError(f"its arrays differ in length: {shapes}. Give each array a row for each run.")
    _warn_of_others(labels)
    fields = [
        (field, array[field] if array.dtype.names else array)
        for name, array in kept.items()
        for field in array.dtype.names or [name]
    ]
    return _side_by_side([_columns(name, array, list(map(_counted, array.shape[1:]))) for name, array in fields])


def _warn_of_others(names: Sequence[str]) -> None:
    if names:
        warn(f"Left out, for having no value for each run: {listing(names)}.")


def _counted(size: int) -> Any:
    return range(1, size + 1)


def _columns(name: str, values: np.ndarray, points: Sequence[Any]) -> pd.DataFrame:
    """A column for each combination of the `points` along the axes after the first."""
    if values.dtype.kind not in "fiubSUO":
        raise InputError(f"{name!r} holds values of type {values.dtype}. Save real numbers or text.")
    if values.dtype.kind in "SO":
        values = np.vectorize(_text, [object])(values)
    else:  # this copies the values out of the file, in this machine's byte order
        values = np.array(values, float if values.dtype.kind == "f" else values.dtype.newbyteorder("="))
    labels = [[_text(point).removesuffix(".0") for point in axis] for axis in points]
    names = ["_".join([name, *point]) for point in product(*labels)]
    return pd.DataFrame(values.reshape(len(values), len(names)), columns=names)


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _side_by_side(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(parts, axis=1)
    if table.columns.has_duplicates:
        raise InputError(f"two columns would be called {table.columns[table.columns.duplicated()][0]!r}. Rename one.")
    if table.empty:
        raise InputError("it has no rows.")
    return table
