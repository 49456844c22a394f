"""The simulator runs behind an emulator, including those that were set aside."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from designs.space import Space
from emulate.emulator.data.columns import (
    as_table,
    as_text,
    codes,
    ids_in,
    is_counting,
    is_labelled,
    numbers,
    rows_named,
    select,
    with_defaults,
)
from emulate.emulator.data.fidelity import Fidelity
from emulate.emulator.data.gaps import by_pattern, spans
from emulate.emulator.data.grids.tables import AXES, notes_on, on_grids_of
from emulate.emulator.data.guesses import guesses
from emulate.emulator.data.noise import read_sds
from emulate.emulator.data.pairing import id_columns, pair
from emulate.emulator.data.shape import require_few_inputs
from emulate.gp.arrays import Array, Indices, Mask
from emulate.gp.hyperparameters.parameters import Node
from emulate.gp.linalg.sites import Sites
from emulate.notices import counted, listing
from emulate_support.errors import InputError

_MOST_NAMED = 4  # outputs; more are named as a stretch


@dataclass(frozen=True, eq=False)
class Runs(Node):
    """Inputs `x` and outputs `y` as they were given, indexed by run id, and what became of each run.

    A run is `excluded` at the user's wish. It has `failed` if it has no outputs, or if one is infinite or among the
    `failure_values`, which casts doubt on the rest. So does a missing one, unless `keeps_partial`. A run is a repeat if
    another is the same. The others are `used`, and those with gaps are `partial`. Three flags record the form that the
    user's data had, so that answers can take the same one. `sds` holds the noise of each entry of `y`, if it is known,
    and `order` the row of the user's outputs that each run came from. `remarks` tell of guesses about columns.
    `gradients` holds an array like `x` for each output that has some, with NaN where they are unknown.
    `axes` holds the name of what each curve runs along, if it was read from a table that says so.

    With a `fidelity`, all of that is said of the runs at the level that is being emulated. The others are `elsewhere`.
    """

    x: pd.DataFrame
    y: pd.DataFrame
    excluded: Mask
    failure_values: tuple[float, ...] = ()
    repeated: Any = False
    named_inputs: bool = True
    named_outputs: bool = True
    flat_output: bool = False
    sds: Any = None
    order: Any = None
    remarks: tuple[str, ...] = ()
    keeps_partial: bool = False
    gradients: dict[Hashable, Array] = field(default_factory=dict)
    fidelity: Fidelity | None = None
    axes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        x: Any,
        y: Any,
        space: Space | None,
        failure_values: Any,
        exclude: Iterable[Hashable],
        has_gradients: bool = False,
    ) -> Runs:
        inputs, outputs = as_table(x, "inputs"), as_table(y, "outputs")
        named_inputs = is_labelled(x) and not is_counting(inputs.columns)
        flat_output = isinstance(y, pd.Series) or (not is_labelled(y) and all(np.ndim(row) == 0 for row in y))
        named_outputs = is_labelled(y) and not (flat_output and y.name is None)
        x_ids = id_columns(inputs, space.names if space else ())
        require_few_inputs(
            inputs.filter(space.names) if space and named_inputs else _without(inputs, x_ids), has_gradients
        )
        y_ids = [name for name in id_columns(outputs) if name in (*x_ids, inputs.index.name) and not flat_output]
        index, order = pair(x, y, _first_of(inputs, x_ids), _first_of(outputs, y_ids), (len(inputs), len(outputs)))
        remarks = guesses(inputs, x_ids, None if space is None else space.names if named_inputs else list(inputs))
        remarks += notes_on(y)
        inputs, outputs = _without(inputs, x_ids).set_axis(index), _without(outputs, y_ids).take(order)
        if space is not None:
            declared = space.select(inputs if named_inputs else inputs.to_numpy()).set_axis(index)
            inputs = declared[list(dict.fromkeys([*inputs.columns.intersection(declared.columns), *declared]))]
        elif not named_inputs:
            inputs.columns = [f"x{j + 1}" for j in range(inputs.shape[1])]
        if inputs.shape[1] == 0 or outputs.shape[1] == 0:
            raise InputError("At least one column of inputs and one of outputs are needed.")
        for name in outputs.columns.intersection(inputs.columns) if named_outputs else ():
            if not flat_output or (outputs[name].to_numpy() == inputs[name].to_numpy()).all():
                raise InputError(
                    f"Column {name!r} is among both the inputs and the outputs. Remove it from the inputs."
                )
            named_outputs = False  # a Series that was computed from an input keeps that input's name
        if not named_outputs:
            single = "output" if "y" in inputs else "y"
            outputs.columns = [single] if outputs.shape[1] == 1 else [f"y{j + 1}" for j in range(outputs.shape[1])]
        excluded = _rows_labelled(index, exclude)
        failures = _failure_values(failure_values)
        forms = named_inputs or space is not None, named_outputs, flat_output
        values = _output_values(outputs.set_axis(index), excluded)
        axes = dict(y.attrs.get(AXES, {})) if isinstance(y, pd.DataFrame) else {}
        return cls(inputs.copy(), values, excluded, failures, False, *forms, None, order, tuple(remarks), axes=axes)

    def copy(self) -> Runs:
        """A deep copy without the cached answers, which an edit of the copy would make wrong."""
        return deepcopy(replace(self))

    def with_noise(self, noise: Any, y: Any) -> Runs:
        """With the known standard deviations `noise`, which belong to the outputs `y` as the user gave them."""
        given = y.index if isinstance(y, pd.Series | pd.DataFrame) else self.y.index
        return replace(self, sds=read_sds(noise, self.y, given, self.order))

    @property
    def elsewhere(self) -> Mask:
        """Marks the runs of other fidelities."""
        return self.fidelity.of_runs != self.fidelity.level if self.fidelity else np.zeros(len(self.x), dtype=bool)

    def at_level(self, level: int) -> Runs:
        """The same runs, for emulating another fidelity."""
        return replace(self, fidelity=self.fidelity and replace(self.fidelity, level=level), repeated=False)

    def alone(self) -> Runs:
        """As runs of one fidelity, with the others excluded."""
        return replace(self, excluded=self.excluded | self.elsewhere, fidelity=None) if self.fidelity else self

    def pooled(self) -> Runs:
        """As runs of one fidelity, with the cheaper ones counted too."""
        if self.fidelity is None:
            return self
        return replace(self, excluded=self.excluded | (self.fidelity.of_runs > self.fidelity.level), fidelity=None)

    @cached_property
    def _aside(self) -> Mask:
        return self.excluded | self.elsewhere

    @cached_property
    def lacking(self) -> Mask:
        """For each run that is not excluded and each output, whether the run gave no usable value of it."""
        return (np.isnan(self.y.to_numpy()) & ~self._aside[:, None]) | self.failed[:, None]

    @cached_property
    def failed(self) -> Mask:
        return np.asarray(self._faults().any(axis=1))

    def _faults(self) -> Mask:
        """For each run that is not excluded and each output, whether its value shows that the run failed."""
        values = self.y.to_numpy()
        with np.errstate(over="ignore"):  # the outputs may have been rounded to single precision
            markers = np.r_[self.failure_values, np.array(self.failure_values, dtype=np.float32)]
        missing = np.isnan(values)
        missing = missing & missing.all(axis=1, keepdims=True) if self.keeps_partial else missing
        return (missing | np.isinf(values) | np.isin(values, markers)) & ~self._aside[:, None]

    @property
    def used(self) -> Mask:
        return ~(self._aside | self.failed | self.repeated)

    @property
    def partial(self) -> Mask:
        return np.asarray(self.used & self.lacking.any(axis=1))

    def having(self, outputs: Iterable[Hashable]) -> Mask:
        """Marks the used runs that have all of these outputs."""
        return self.used & ~self.lacking_any(outputs)

    def lacking_any(self, outputs: Iterable[Hashable] | None = None) -> Mask:
        """Marks the runs that failed or lack one of these outputs, or by default one of all."""
        columns = slice(None) if outputs is None else [self.y.columns.get_loc(name) for name in outputs]
        return np.asarray(self.lacking[:, columns].any(axis=1))

    @cached_property
    def used_x(self) -> pd.DataFrame:
        return self.x[self.used]

    def named(self, rows: Any) -> str:
        """'runs 7 and 12', from a mask or from positions."""
        return rows_named(self.x.index, rows)

    def like(self, x: Any, y: Any) -> Runs:
        """Other runs of the same simulator, with their columns matched to these and the same failure values."""
        given, levels = x, None
        if self.fidelity:
            x, levels = self.fidelity.taken_from(x, self.x.shape[1])
            y = x if y is given else y
        constants = {name: column.iloc[0] for name, column in self.used_x.items() if column.nunique() == 1}
        inputs = select(
            with_defaults(x, constants) if self.named_inputs else x, self.x.columns, "inputs", self.named_inputs
        )
        y = on_grids_of(y, self.y.columns) if self.named_outputs and isinstance(y, pd.DataFrame) else y
        outputs = select(y, self.y.columns, "outputs", self.named_outputs)
        x_ids, y_ids = (ids_in(data, self.x.index.name) for data in (x, y))
        x, y = (
            table if isinstance(data, pd.DataFrame | pd.Series) else data for data, table in ((x, inputs), (y, outputs))
        )
        index, order = pair(x, y, x_ids, y_ids, (len(inputs), len(outputs)))
        excluded = np.zeros(len(inputs), dtype=bool)
        values = _output_values(outputs.iloc[order].set_axis(index), excluded)
        fresh: dict[str, Any] = {"repeated": False, "sds": None, "order": order, "remarks": (), "gradients": {}}
        if self.fidelity:
            levels = np.full(len(inputs), self.fidelity.level) if levels is None else levels
            fresh["fidelity"] = replace(self.fidelity, of_runs=levels)
        return replace(self, x=inputs.set_axis(index).copy(), y=values, excluded=excluded, **fresh)

    def unused_columns(self, x: Any) -> list[str]:
        """A sentence on any columns of further inputs `x` that vary, but that `like` leaves out."""
        table = as_table(x, "inputs") if self.named_inputs and isinstance(x, pd.DataFrame) else pd.DataFrame()
        known = {*self.x.columns, *self.y.columns, self.x.index.name, *id_columns(table)}
        known |= {self.fidelity.name} if self.fidelity else set()
        left = [repr(name) for name in table if name not in known and table[name].nunique() > 1]
        left = [name for name in left if not any(name in remark for remark in self.remarks)]
        return [f"Not inputs of the emulator, and so ignored: {listing(left)}. To use them, fit anew."] * bool(left)

    def followed_by(self, more: Runs) -> Runs:
        """These runs and then `more`. Unlabelled new runs are numbered on from the last of these."""
        labels = more.x.index
        if is_counting(labels) and self.x.index.dtype.kind in "iu":
            labels = (labels + self.x.index.max() + 1).rename(self.x.index.name)
        x, y = (pd.concat([old, new.set_axis(labels)]) for old, new in ((self.x, more.x), (self.y, more.y)))
        for name, dtype in self.x.dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype):  # concatenation loses the categorical type
                categories = dict.fromkeys([*dtype.categories, *x[name].dropna()])
                x[name] = pd.Categorical(x[name].astype(object), list(categories), dtype.ordered)
        if (self.sds is None) != (more.sds is None):
            raise InputError("Give `noise` for the new runs if, and only if, the emulator was fitted with known noise.")
        sds = None if self.sds is None else np.vstack([self.sds, more.sds])
        excluded, fidelity = np.concatenate([self.excluded, more.excluded]), self.fidelity
        if fidelity and more.fidelity:
            fidelity = replace(fidelity, of_runs=np.concatenate([fidelity.of_runs, more.fidelity.of_runs]))
        joined: dict[str, Any] = {"sds": sds, "gradients": _stacked_gradients(self, more), "fidelity": fidelity}
        return replace(self, x=x, y=y, excluded=excluded, repeated=False, order=None, **joined)

    def without(self, rows: Any, levels: Mapping[Hashable, tuple[Any, ...]]) -> Runs:
        """With the runs at these positions excluded, and their repeats, which would otherwise stand in for them."""
        asked = np.zeros(len(self.x), dtype=bool)
        try:
            asked[list(rows) if isinstance(rows, tuple | set) else rows] = True
        except IndexError:
            raise InputError(
                f"Give the runs to leave out as positions from 0 to {len(asked) - 1}, or as a mask of {len(asked)}."
            ) from None
        if np.any(self.repeated):
            present, first = self._first_at_site(levels)
            asked[present] |= asked[present[first]]
        return replace(self, excluded=self.excluded | asked)

    def with_twins(self, rows: Indices, levels: Mapping[Hashable, tuple[Any, ...]]) -> Indices:
        """These positions, and those of the runs of other fidelities that have the same inputs."""
        others = np.flatnonzero(self.elsewhere & ~self.excluded)
        if not len(others):
            return rows
        is_twin = Sites(codes(self.x.take(rows), levels)).find(codes(self.x.take(others), levels)) >= 0
        return np.union1d(rows, others[is_twin])

    def merged(self, levels: Mapping[Hashable, tuple[Any, ...]]) -> Runs:
        """Mark the exact repeats of a deterministic simulator's runs, which fill each other's gaps.

        Repeats whose outputs differ are an error.
        """
        rows, first = self._first_at_site(levels)
        values = self.y.to_numpy()[rows]
        gaps = np.isnan(values)
        # For each run and output, the first run at that site to have it, or else the last run of all.
        source = np.full(values.shape, len(rows) - 1)
        np.minimum.at(source, first, np.where(gaps, len(rows) - 1, np.arange(len(rows))[:, None]))
        source = source[first]
        agreed = np.where(first[source] == first[:, None], np.take_along_axis(values, source, axis=0), np.nan)
        slack = 1e-9 * spans(values) + 1e-14 * np.abs(values) if len(rows) else 0.0
        for row, column in np.argwhere(np.abs(values - agreed) > slack)[:1]:
            raise InputError(
                f"The inputs of {self.named(rows[[source[row, column], row]])} are the same, but "
                f"{self.y.columns[column]!r} is {agreed[row, column]:.15g} in one and "
                f"{values[row, column]:.15g} in the other. "
                'If the simulator is random, fit with noise="estimate". '
                "If not, add the input that differs, or exclude the wrong run."
            )
        repeated = np.zeros(len(self.x), dtype=bool)
        repeated[rows] = first != np.arange(len(rows))
        y = self.y.copy()
        if gaps.any():
            y.iloc[rows] = np.where(gaps, agreed, values)
        return replace(self, y=y, repeated=repeated)

    def set_aside(self) -> list[str]:
        """A sentence for each kind of run that is not used, or only in part."""
        markers = [f"{value:g}" for value in self.failure_values]
        causes = "missing" + (f" or {listing(markers)}" if markers else "")
        infinite = np.isinf(self.y.to_numpy()[self.failed]).any()
        kinds = {
            f"Set aside as failed, because an output is {causes}{' or infinite' * int(infinite)}{self._culprits()}": (
                self.failed
            ),
            f"Used for the outputs that they have, though some are missing ({self._gaps()})": self.partial,
            "Left out as asked": self.excluded & ~self.elsewhere,
            "Merged with an earlier run, as an exact repeat": self.repeated,
        }
        return [f"{kind}: {self.named(rows)}." for kind, rows in kinds.items() if np.any(rows)]

    def _culprits(self) -> str:
        """The outputs that failed, the most often first. This is empty if the outputs always failed together."""
        counts = pd.Series(self._faults().sum(axis=0), self.y.columns).sort_values(ascending=False, kind="stable")
        if counts.nunique() == 1 and counts.iloc[0] == self.failed.sum():
            return ""
        each = [f"{name!r} in {counted(count, 'run')}" for name, count in counts[counts > 0].items()]
        return f" ({listing(each, 3)})"

    def _gaps(self) -> str:
        """The outputs that partial runs lack, the most often first."""
        values = self.y.to_numpy()[self.partial]
        counts = np.isnan(values).sum(axis=0)
        if np.count_nonzero(counts) > _MOST_NAMED:
            return f"{self.outputs_named(counts > 0)}, in up to {counted(counts.max(), 'run')}"
        sets = [columns for columns in by_pattern(values)[::-1] if counts[columns[0]]]
        return "; ".join(f"{self.outputs_named(each)} in {counted(counts[each[0]], 'run')}" for each in sets)

    def outputs_named(self, columns: Any) -> str:
        """From a mask or from positions: 'a' and 'b', or 12 outputs from 't_5' to 't_16'."""
        names = [repr(name) for name in self.y.columns[columns]]
        return listing(names) if len(names) <= _MOST_NAMED else f"{len(names):,} outputs from {names[0]} to {names[-1]}"

    def scarce(self, count: int) -> Mask:
        """Marks the outputs that fewer than `count` of the used runs have."""
        return np.asarray((~self.lacking[self.used]).sum(axis=0) < count)

    def require(self, count: int, purpose: str) -> None:
        """Raise `InputError` unless at least `count` runs are used for each output."""
        where = f" at {self.fidelity.named()}" if self.fidelity else ""
        if (used := int(self.used.sum())) < count:
            found = f"{'is' if used == 1 else 'are'} {counted(used, 'usable run')}"
            problem = f"Too few runs{where}: there {found}, and {count} are needed {purpose}."
            raise InputError(" ".join([problem, *self.set_aside()]))
        if (scarce := self.scarce(count)).any():
            most = int((~self.lacking[self.used][:, scarce]).sum(axis=0).max())
            raise InputError(
                f"Too few runs{where} have {self.outputs_named(scarce)}: {'at most ' * int(scarce.sum() > 1)}{most} of "
                f"{used:,}, and {count} are needed {purpose}. Add runs, or fit the other outputs alone."
            )

    def _first_at_site(self, levels: Mapping[Hashable, tuple[Any, ...]]) -> tuple[Indices, Indices]:
        """The runs that are neither excluded nor failed, and for each the first among them with the same inputs."""
        rows = np.flatnonzero(~(self._aside | self.failed))
        points = codes(self.x.take(rows), levels)
        return rows, Sites(points).find(points)


def _stacked_gradients(first: Runs, second: Runs) -> dict[Hashable, Array]:
    """The gradients of one set of runs followed by another, of which either may have none."""
    return {
        name: np.vstack([runs.gradients.get(name, np.full(runs.x.shape, np.nan)) for runs in (first, second)])
        for name in first.gradients | second.gradients
    }


def _without(table: pd.DataFrame, names: list[Hashable]) -> pd.DataFrame:
    return table.drop(columns=names) if names else table


def _first_of(table: pd.DataFrame, names: list[Hashable]) -> pd.Index | None:
    return ids_in(table, names[0]) if names else None


def _failure_values(given: Any) -> tuple[float, ...]:
    values = np.atleast_1d(given)
    return tuple(numbers(as_table(values, "failure values"), True).ravel().tolist()) if values.size else ()


def _output_values(outputs: pd.DataFrame, excluded: Mask) -> pd.DataFrame:
    """As floats. Text in an excluded run does not matter, and becomes a missing value."""
    if excluded.any() and any(dtype.kind not in "fiub" for dtype in outputs.dtypes):
        outputs = outputs.astype(object)
        outputs.iloc[excluded] = outputs.iloc[excluded].apply(pd.to_numeric, errors="coerce")
    return pd.DataFrame(numbers(outputs, True), outputs.index.copy(), outputs.columns.copy())


def _rows_labelled(index: pd.Index, labels: Iterable[Hashable] | Hashable) -> Mask:
    """Labels are compared as text, so that those typed on a command line match."""
    wanted = [
        as_text(label)
        for label in (labels if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels])
    ]
    if not wanted:
        return np.zeros(len(index), dtype=bool)
    known = index.map(as_text)
    if unknown := sorted(set(wanted) - set(known)):
        raise InputError(f"There is no run {listing(unknown)} to exclude. The runs are labelled {listing(known)}.")
    return np.asarray(known.isin(wanted), dtype=bool)
