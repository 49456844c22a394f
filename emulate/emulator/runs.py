"""The simulator runs behind an emulator, including those that were set aside."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from designs.errors import InputError
from designs.space import Space
from emulate.emulator.columns import as_table, codes, is_labelled, is_run_id, numbers, rows_named, select
from emulate.emulator.noise import read_sds
from emulate.gp.arrays import Mask
from emulate.gp.parameters import Node
from emulate.gp.sites import Sites
from emulate.notices import counted, listing


@dataclass(frozen=True, eq=False)
class Runs(Node):
    """Inputs `x` and outputs `y` as they were given, indexed by run id, and what became of each run.

    A run is `excluded` at the user's wish, has `failed` if an output is missing or one of the `failure_values`, and
    is a repeat if an earlier run is the same. The others are `used`. Three flags record the form that the
    user's data had, so that answers can take the same one. `sds` holds the noise of each entry of `y`, if it is known.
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

    @classmethod
    def of(cls, x: Any, y: Any, space: Space | None, failure_values: Any, exclude: Iterable[Hashable]) -> Runs:
        inputs, outputs = as_table(x, "inputs"), as_table(y, "outputs")
        named_inputs, named_outputs = (is_labelled(data) and _has_names(data) for data in (x, y))
        flat_output = not isinstance(y, Mapping) and np.ndim(y) == 1
        if not named_outputs:
            outputs.columns = ["y"] if outputs.shape[1] == 1 else [f"y{j + 1}" for j in range(outputs.shape[1])]
        inputs, outputs = _paired(inputs, outputs, is_labelled(y))
        if space is None and not named_inputs:
            inputs.columns = [f"x{j + 1}" for j in range(inputs.shape[1])]
        for name in [name for name in inputs if name not in (space or ()) and is_run_id(name, inputs[name])]:
            inputs = inputs.set_index(name)
        if space is not None:
            inputs = space.select(inputs if named_inputs else inputs.to_numpy()).set_axis(inputs.index)
        if inputs.shape[1] == 0 or outputs.shape[1] == 0:
            raise InputError("At least one column of inputs and one of outputs are needed.")
        for name in outputs.columns.intersection(inputs.columns) if named_outputs else ():
            if not flat_output or (outputs[name].to_numpy() == inputs[name].to_numpy()).all():
                raise InputError(
                    f"Column {name!r} is among both the inputs and the outputs. Remove it from the inputs."
                )
            # A Series that was computed from an input keeps that input's name.
            outputs, named_outputs = outputs.set_axis(["y" if name != "y" else "output"], axis="columns"), False
        outputs = pd.DataFrame(numbers(outputs.set_axis(inputs.index), True), inputs.index, outputs.columns)
        failures = tuple(numbers(as_table(np.atleast_1d(failure_values), "failure values"), True).ravel().tolist())
        forms = named_inputs or space is not None, named_outputs, flat_output
        return cls(inputs.copy(), outputs, _rows_labelled(inputs.index, exclude), failures, False, *forms)

    def with_noise(self, noise: Any, y: Any) -> Runs:
        """With the known standard deviations `noise`, which belong to the outputs `y` as the user gave them."""
        is_reordered = isinstance(y, pd.Series | pd.DataFrame) and set(y.index) == set(self.y.index)
        index = self.y.index if is_reordered or not isinstance(y, pd.Series | pd.DataFrame) else y.index
        return replace(self, sds=read_sds(noise, self.y, index))

    @property
    def failed(self) -> Mask:
        values = self.y.to_numpy()
        return (~np.isfinite(values) | np.isin(values, self.failure_values)).any(axis=1) & ~self.excluded

    @property
    def used(self) -> Mask:
        return ~(self.excluded | self.failed | self.repeated)

    def named(self, rows: Any) -> str:
        """'runs 7 and 12', from a mask or from positions."""
        return rows_named(self.x.index, rows)

    def like(self, x: Any, y: Any) -> Runs:
        """Other runs of the same simulator, with their columns matched to these and the same failure values."""
        inputs = select(x, self.x.columns, "inputs", self.named_inputs)
        outputs = select(y, self.y.columns, "outputs", self.named_outputs)
        inputs, outputs = _paired(inputs, outputs, is_labelled(y))
        if isinstance(x, pd.DataFrame) and self.x.index.name in x.columns:
            inputs = inputs.set_axis(pd.Index(x[self.x.index.name]))
        outputs = pd.DataFrame(numbers(outputs.set_axis(inputs.index), True), inputs.index, outputs.columns)
        return replace(
            self, x=inputs.copy(), y=outputs, excluded=np.zeros(len(inputs), dtype=bool), repeated=False, sds=None
        )

    def followed_by(self, more: Runs) -> Runs:
        renumber = _is_counting(self.x.index) and _is_counting(more.x.index)
        x, y = (pd.concat(tables, ignore_index=renumber) for tables in ([self.x, more.x], [self.y, more.y]))
        for name, dtype in self.x.dtypes.items():
            if isinstance(dtype, pd.CategoricalDtype):  # joining tables forgets that
                categories = dict.fromkeys([*dtype.categories, *x[name].dropna()])
                x[name] = pd.Categorical(x[name].astype(object), list(categories), dtype.ordered)
        if (self.sds is None) != (more.sds is None):
            raise InputError("Give `noise` for the new runs if, and only if, the emulator was fitted with known noise.")
        sds = None if self.sds is None else np.vstack([self.sds, more.sds])
        return replace(self, x=x, y=y, excluded=np.concatenate([self.excluded, more.excluded]), repeated=False, sds=sds)

    def merged(self, levels: Mapping[Hashable, tuple[Any, ...]]) -> Runs:
        """Mark the exact repeats of a deterministic simulator's runs; the same inputs must give the same outputs."""
        rows = np.flatnonzero(~(self.excluded | self.failed))
        points, values = codes(self.x.iloc[rows], levels), self.y.to_numpy()[rows]
        first = Sites(points).find(points)
        slack = 1e-9 * np.ptp(values, axis=0) + 1e-14 * np.abs(values) if len(rows) else 0.0
        for row, column in np.argwhere(np.abs(values - values[first]) > slack)[:1]:
            raise InputError(
                f"The inputs of {self.named(rows[[first[row], row]])} are the same, but {self.y.columns[column]!r} is "
                f"{values[first[row], column]:.15g} in one and {values[row, column]:.15g} in the other. "
                'If the simulator is random, fit with noise="estimate". '
                "If not, add the input that differs, or exclude the wrong run."
            )
        repeated = np.zeros(len(self.x), dtype=bool)
        repeated[rows] = first != np.arange(len(rows))
        return replace(self, repeated=repeated)

    def set_aside(self) -> list[str]:
        """A sentence for each kind of run that is not used."""
        causes = "missing" + (f" or {listing(f'{v:g}' for v in self.failure_values)}" if self.failure_values else "")
        kinds = {
            f"Set aside as failed, because an output is {causes}": self.failed,
            "Left out as asked": self.excluded,
            "Merged with an earlier run, as an exact repeat": self.repeated,
        }
        return [f"{kind}: {self.named(rows)}." for kind, rows in kinds.items() if np.any(rows)]

    def require(self, count: int, purpose: str) -> None:
        """Insist on `count` used runs."""
        if (used := int(self.used.sum())) < count:
            problem = f"Too few runs: there are {counted(used, 'usable run')}, and {count} are needed {purpose}."
            raise InputError(" ".join([problem, *self.set_aside()]))


def _paired(x: pd.DataFrame, y: pd.DataFrame, y_labelled: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give inputs and outputs one index: by label where both carry labels, and otherwise by position."""
    if len(x) != len(y):
        raise InputError(f"There are {counted(len(x), 'row')} of inputs but {len(y)} of outputs. Give one row per run.")
    if x.index.equals(y.index):
        return x, y
    same_labels = x.index.is_unique and y.index.is_unique and x.index.isin(y.index).all()
    if same_labels and not _is_counting(y.index):
        return x, y.loc[x.index]
    if _is_counting(x.index):
        return x.set_axis(y.index), y
    if _is_counting(y.index) and not (same_labels and y_labelled):
        return x, y.set_axis(x.index)
    row = int(np.argmax(x.index.to_numpy() != y.index.to_numpy()))
    raise InputError(
        f"The inputs and outputs are indexed differently: {x.index[row]!r} stands beside {y.index[row]!r}. "
        "Give both the same index, or pass the outputs as an array (y.to_numpy()) to pair them by position."
    )


def _is_counting(index: pd.Index) -> bool:
    """Whether an index is the 0, 1, 2, ... that pandas supplies when there are no labels."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _has_names(data: Any) -> bool:
    if isinstance(data, pd.Series):
        return data.name is not None
    return not (isinstance(data, pd.DataFrame) and _is_counting(data.columns))


def _rows_labelled(index: pd.Index, labels: Iterable[Hashable] | Hashable) -> Mask:
    """Labels are compared as text, so that those typed on a command line match."""
    wanted = [
        str(label) for label in (labels if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels])
    ]
    known = index.map(str)
    if unknown := sorted(set(wanted) - set(known)):
        raise InputError(f"There is no run {listing(unknown)} to exclude. The runs are labelled {listing(known)}.")
    return np.asarray(known.isin(wanted), dtype=bool)
