"""The inputs of a simulator, and the region of them that can be run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from designs.inputs import Categories, Fidelities, Fixed, Input, Integer, LogRange, Range, as_input, input_from_dict
from emulate_support.errors import InputError, whole_number

if TYPE_CHECKING:
    import pandas as pd

Constraint = Callable[["pd.DataFrame"], Any]
Seed = int | np.random.Generator | None

# Rejection sampling gives up when fewer than one point in this many meets the constraint.
RAREST_FEASIBLE = 100_000


def generator(seed: Seed) -> np.random.Generator:
    """The random numbers that a user's seed stands for."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}") from None


class Space:
    """The named, independent inputs of a simulator, with an optional constraint.

    Args:
        inputs: For each name, a `(low, high)` tuple, a frozen `scipy.stats` distribution, a list of categories, one
            fixed value, or a `LogRange`, `Integer`, `Ordinal` or `Categories`.
        constraint: Takes a DataFrame of points, and returns True for each row that can be run.

    Examples:
        >>> import designs
        >>> pipe = designs.Space({"inner": (1, 4), "outer": (2, 5)}, constraint=lambda x: x["inner"] < x["outer"])
        >>> pipe.feasible({"inner": [1, 4], "outer": [3, 3]})
        array([ True, False])
    """

    def __init__(self, inputs: Mapping[str, Any], constraint: Constraint | None = None) -> None:
        if not isinstance(inputs, Mapping) or not inputs:
            raise InputError("a space needs a dict of at least one input, such as {'radius': (0.05, 0.15)}")
        if constraint is not None and not callable(constraint):
            raise InputError("the constraint must be a function of a table, such as lambda x: x['a'] < x['b']")
        self.constraint = constraint
        self._inputs: dict[str, Input] = {}
        for name, spec in inputs.items():
            if not isinstance(name, str) or not name:
                raise InputError(f"an input's name must be text, not {name!r}")
            try:
                self._inputs[name] = as_input(spec)
            except InputError as error:
                raise InputError(f"input {name!r}: {error}") from None
        if len(names := [name for name, item in self._inputs.items() if isinstance(item, Fidelities)]) > 1:
            raise InputError(f"only one input can hold the fidelities, not {names}: join their settings in one")

    @classmethod
    def spanning(cls, runs: pd.DataFrame, *, log: Collection[str] = ()) -> Space:
        """The region that a table of runs spans.

        Args:
            runs: The table, with a column for each input.
            log: The names of the inputs to spread by decades.

        Returns:
            A space with each column's range, levels or fixed value.
        """
        return cls({name: _spanning(column.dropna(), name in log) for name, column in runs.items()})

    @property
    def names(self) -> list[str]:
        """The inputs' names, in order."""
        return list(self._inputs)

    @property
    def inputs(self) -> list[Input]:
        """The inputs, in the order of `names`."""
        return list(self._inputs.values())

    @property
    def fidelity(self) -> str | None:
        """The name of the input that holds `Fidelities`, if there is one."""
        return next((name for name, item in self._inputs.items() if isinstance(item, Fidelities)), None)

    def without(self, name: str) -> Space:
        """Leave out an input.

        Args:
            name: The input's name. The space need not have it.

        Returns:
            The space of the other inputs, under the same constraint.
        """
        return Space({each: item for each, item in self._inputs.items() if each != name}, self.constraint)

    def __getitem__(self, name: str) -> Input:
        if name not in self._inputs:
            raise InputError(f"the space has no input {name!r}; its inputs are {self.names}")
        return self._inputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._inputs)

    def __len__(self) -> int:
        return len(self._inputs)

    def __repr__(self) -> str:
        lines = "".join(f"    {name!r}: {item!r},\n" for name, item in self._inputs.items())
        constraint = "" if self.constraint is None else f", constraint={self._constraint_name()}"
        return f"Space({{\n{lines}}}{constraint})"

    def from_unit(self, unit: Any) -> pd.DataFrame:
        """Map points of the unit cube into the space, through each input's inverse distribution function.

        Args:
            unit: Probabilities, with a row for each point and a column for each input.

        Returns:
            The points in the user's units.
        """
        import pandas as pd

        unit = np.asarray(unit, dtype=float)
        if unit.ndim != 2 or unit.shape[1] != len(self):
            raise InputError(f"expected a column for each of the {len(self)} inputs, but the shape is {unit.shape}")
        if not np.all((unit >= 0) & (unit <= 1)):
            raise InputError("points of the unit cube must lie between 0 and 1")
        columns = zip(self._inputs.items(), unit.T, strict=True)
        return pd.DataFrame({name: item.from_unit(column) for (name, item), column in columns})

    def to_unit(self, table: Any) -> np.ndarray:
        """Map points into the unit cube: the inverse of `from_unit`.

        Args:
            table: The points, in any form that `select` takes.

        Returns:
            An array with a row per point. Values beyond a range fall outside 0 to 1, and a fixed input is always 0.5.
        """
        import pandas as pd

        table = self.select(table)
        unit = np.empty(table.shape)
        for column, (name, item) in enumerate(self._inputs.items()):
            values = table[name].to_numpy()
            if item.kind in ("continuous", "integer"):
                values = pd.to_numeric(table[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
                values = np.where(np.isfinite(values), values, np.nan)
            unit[:, column] = item.to_unit(values)
            for row in np.flatnonzero(np.isnan(unit[:, column]))[:1]:
                raise InputError(
                    f"row {table.index[row]}, column {name!r}: {table[name].tolist()[row]!r} is not a value of "
                    f"{item!r}; correct it or leave the row out"
                )
        return unit

    def select(self, table: Any) -> pd.DataFrame:
        """Pick this space's columns from a table. A fixed input that the table leaves out is filled in.

        Args:
            table: A DataFrame or a dict, read by name, or an array, read by position. A dict or a Series of single
                values is one row.

        Returns:
            A table with the columns `names`.
        """
        import pandas as pd

        if isinstance(table, Mapping | pd.Series) and all(np.ndim(table[name]) == 0 for name in self if name in table):
            table = pd.DataFrame([dict(table)])
        if not isinstance(table, pd.DataFrame | Mapping):
            rows = pd.DataFrame(table).infer_objects()
            if rows.shape[1] != len(self):
                raise InputError(f"expected a column for each of {self.names}, but there are {rows.shape[1]}")
            return rows.set_axis(self.names, axis="columns")
        rows = pd.DataFrame(table)
        for name, item in self._inputs.items():
            count = list(rows.columns).count(name)
            if count == 0 and item.kind == "fixed":
                rows = rows.assign(**{name: item.from_unit(np.zeros(len(rows)))})
            elif count != 1:
                raise InputError(f"the table needs exactly one column {name!r}; it has {list(rows.columns)}")
        return rows[self.names]

    def feasible(self, table: Any) -> np.ndarray:
        """Test points against the constraint. The inputs' own bounds are not checked.

        Args:
            table: The points, in any form that `select` takes.

        Returns:
            True for each row that meets the constraint.
        """
        return self._meets_constraint(self.select(table))

    def feasible_unit(self, unit: np.ndarray) -> np.ndarray:
        """Test points of the unit cube against the constraint.

        Args:
            unit: Probabilities, with a row for each point and a column for each input.

        Returns:
            True for each row that meets the constraint.
        """
        if self.constraint is None:
            return np.ones(len(unit), dtype=bool)
        return self._meets_constraint(self.from_unit(unit))

    def sample(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """Draw independent random points from the inputs' distributions, given that they meet the constraint.

        Args:
            n: The number of points.
            seed: A seed or a NumPy generator.

        Returns:
            A table with a row per point.
        """
        rng = generator(seed)
        return self.from_unit(self.first_feasible(whole_number(n, "n"), lambda count: rng.random((count, len(self)))))

    def first_feasible(self, n: int, draw: Callable[[int], np.ndarray]) -> np.ndarray:
        """Rejection sampling: keep the first feasible points from a stream of points of the unit cube.

        Args:
            n: The number of points to keep.
            draw: Takes a count, and gives that many further points of the stream.

        Returns:
            An array of shape (n, inputs).
        """
        kept, found, tried = [], 0, 0
        while found < n:
            if tried >= RAREST_FEASIBLE * (found + 3):
                raise InputError(
                    f"{found} of {tried:,} points tried meet the constraint: check that it returns True where a run "
                    "is allowed, narrow the ranges, and replace an equality by computing one input from the others"
                )
            # Doubling from a power of two keeps a Sobol' stream balanced.
            unit = draw(min(tried, 2**16) or 1 << (n - 1).bit_length())
            kept.append(unit[self.feasible_unit(unit)])
            found, tried = found + len(kept[-1]), tried + len(unit)
        return np.concatenate(kept)[:n]

    def to_dict(self) -> dict[str, Any]:
        """Describe the space for a file. A constraint is code, so only its name is kept.

        Returns:
            Plain data that JSON can hold.
        """
        inputs = []
        for name, item in self._inputs.items():
            try:
                inputs.append([name, item.to_dict()])
            except InputError as error:
                raise InputError(f"input {name!r}: {error}") from None
        return {"inputs": inputs, "constraint": self._constraint_name()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], constraint: Constraint | None = None) -> Space:
        """Rebuild a saved space. Nothing that the data names is imported or run.

        Args:
            data: What `to_dict` gave.
            constraint: The space's constraint. If it had one and none is given, whatever needs it raises `InputError`.

        Returns:
            The space.
        """
        try:
            if constraint is None and data["constraint"] is not None:
                constraint = MissingConstraint(str(data["constraint"]))
            return cls({name: input_from_dict(item) for name, item in data["inputs"]}, constraint)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the saved space is damaged ({error}): save it again from its source") from error

    def _constraint_name(self) -> str | None:
        if self.constraint is None:
            return None
        return getattr(self.constraint, "__name__", type(self.constraint).__name__)

    def _meets_constraint(self, table: pd.DataFrame) -> np.ndarray:
        if self.constraint is None:
            return np.ones(len(table), dtype=bool)
        usage = "it takes a table of points and returns True or False for each row, as (x['a'] < 1) & (x['b'] > 0) does"
        try:
            answer = np.array(self.constraint(table))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the constraint failed with {error!r}: {usage}") from error
        if answer.dtype != bool or answer.shape != (len(table),):
            raise InputError(
                f"the constraint gave {answer.dtype} of shape {answer.shape} for {len(table)} rows: {usage}"
            )
        return answer


def _spanning(column: pd.Series, log: bool) -> Input:
    values, is_number = sorted(column.unique().tolist()), column.dtype.kind in "fiu"
    if not values:
        raise InputError(f"column {column.name!r} is empty: fill it in, or leave it out")
    if log and not (is_number and values[0] > 0):
        raise InputError(f"column {column.name!r} holds {values[0]!r}, so it cannot be on a logarithmic scale")
    if len(values) == 1:
        return Fixed(values[0])
    if not is_number:
        return Categories(values)
    if log:
        return LogRange(values[0], values[-1])
    return Range(values[0], values[-1]) if (column % 1).any() else Integer(int(values[0]), int(values[-1]))


class MissingConstraint:
    """Stands in for a saved space's constraint until it is supplied again, so that it is never silently ignored."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        raise InputError(
            f"this space was saved with the constraint {self.__name__!r}, and files hold no code: "
            "pass that function as `constraint` when loading"
        )
