"""What an emulator says about each of a set of points."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from emulate.display import Printable, Section
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.block import Block
from emulate.emulator.model.transforms import OutputTransform, unit_quantile
from emulate.gp.arrays import Array, Mask
from emulate_support.errors import InputError
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure


class Form(NamedTuple):
    """Puts answers in the form of the user's data: tables for tables, and one axis if the output had one."""

    runs: Runs
    rows: pd.Index | None
    output_index: Array | None = None
    units: Mapping[Hashable, str] | None = None

    def __call__(self, values: Array) -> Any:
        """`values` has a row per point and a column per output."""
        if self.rows is None:
            return values[:, 0] if self.runs.flat_output else values
        # The columns are copied so that a user who names the answer's axis does not name that of the runs.
        table = pd.DataFrame(values, self.rows, self.runs.y.columns.copy())
        return table.iloc[:, 0] if self.runs.flat_output else table


class Marginals(NamedTuple):
    """For the output `columns`, `transform.forward` of each value is Student t with this mean, `sd` and `dof`."""

    columns: tuple[int, ...]
    mean: Array
    sd: Array
    dof: float
    transform: OutputTransform

    @classmethod
    def of(cls, block: Block, points: Array, noise: bool) -> Marginals:
        mean, variance = block.predict(points, noise)
        return cls(block.columns, mean, np.sqrt(variance), block.dof, block.transform)

    def moments(self) -> tuple[Array, Array]:
        return self.transform.moments(self.mean, self.sd, self.dof)

    def quantile(self, probability: float) -> Array:
        return self.transform.inverse(self.mean + self.sd * unit_quantile(probability, self.dof))


def side_by_side(parts: Iterable[tuple[tuple[int, ...], Array]]) -> Array:
    """Join blocks' answers, each given with its output columns, into one array in the outputs' order."""
    columns, values = zip(*parts, strict=True)
    # Not copying a single part saves 21% of a one-point prediction, and 45% of a field's mean at 1,000 points.
    return values[0] if len(values) == 1 else np.hstack(values)[:, np.argsort(np.concatenate(columns))]


class Prediction(Printable):
    """The predictive distribution at each point, in the user's units, from `Emulator.predict`.

    Each figure has a row per point, and a column per output if the outputs were given as a table.

    Attributes:
        marginals: For each block of outputs, the Student t distributions on the modelled scale.
        form: Puts an array of answers in the form of the user's data.

    Examples:
        >>> import numpy as np, emulate
        >>> x = np.linspace(0, 3, 10)
        >>> em = emulate.fit(x, np.sin(x), kernel="matern52")
        >>> prediction = em.predict([1.5, 9.0], quiet=True)
        >>> prediction.outside.tolist()
        [False, True]
        >>> low, high = prediction.interval(0.95)
        >>> bool(low[0] < np.sin(1.5) < high[0])
        True
    """

    def __init__(
        self, marginals: tuple[Marginals, ...], form: Form, ways_outside: Mask, find_near_failed: Callable[[], Mask]
    ) -> None:
        self.marginals, self.form = marginals, form
        self._ways_outside, self._find_near_failed = ways_outside, find_near_failed

    @cached_property
    def outside(self) -> Mask:
        """Marks the points beyond the range of the runs, or off a tie among their inputs."""
        return np.asarray(self._ways_outside.any(axis=1))

    @cached_property
    def near_failed(self) -> Mask:
        """Marks the points where a run would probably fail."""
        return self._find_near_failed()

    @property
    def mean(self) -> Any:
        """The expected value."""
        return self.form(self._moments[0].copy())

    @property
    def sd(self) -> Any:
        """The standard deviation."""
        return self.form(self._moments[1].copy())

    def quantile(self, probability: float) -> Any:
        """The value that the output stays below with some probability.

        Args:
            probability: A number strictly between 0 and 1, or a list of them.

        Returns:
            The quantiles in the form of `mean`, or a list of those.
        """
        if np.ndim(probability):
            return [self.quantile(each) for each in np.asarray(probability)]
        return self.form(self._quantile(_checked(probability)))

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The central interval at each point.

        Args:
            level: The probability that an interval holds the output.

        Returns:
            The ends (low, high), each in the form of `mean`.
        """
        return self.quantile((1 - _checked(level)) / 2), self.quantile((1 + level) / 2)

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """All the figures in one table.

        Args:
            level: The probability that an interval holds the output.

        Returns:
            A row for each point, and the columns NAME_mean, NAME_sd, NAME_low and NAME_high for each output.
        """
        figures = [*self._moments, self._quantile((1 - _checked(level)) / 2), self._quantile((1 + level) / 2)]
        names = [f"{name}_{figure}" for name in self.form.runs.y.columns for figure in ("mean", "sd", "low", "high")]
        return pd.DataFrame(np.stack(figures, axis=2).reshape(-1, len(names)), self.form.rows, names)

    def plot(self) -> Figure:
        """The means and their 95% intervals.

        Returns:
            A Matplotlib figure, with a panel for each output or curve. A curve is drawn for the first six points.
        """
        from emulate.emulator.model.plots import plot_predictions

        figures = self._moments[0], self._quantile(0.025), self._quantile(0.975)
        mean, low, high = (pd.DataFrame(values, self.form.rows, self.form.runs.y.columns) for values in figures)
        return plot_predictions((mean, low, high), self.form.output_index, self.form.units or {}, self.form.runs.axes)

    def sections(self) -> list[Section]:
        return ["Predictions, with 95% intervals from low to high.", self.to_frame().iloc[:, :12]]

    @cached_property
    @working("Predicting")
    def _moments(self) -> tuple[Array, Array]:
        moments = [(part.columns, part.moments()) for part in self.marginals]
        return side_by_side([(at, m) for at, (m, _) in moments]), side_by_side([(at, sd) for at, (_, sd) in moments])

    def _quantile(self, probability: float) -> Array:
        return side_by_side((part.columns, part.quantile(probability)) for part in self.marginals)


def _checked(probability: float) -> float:
    if not 0 < probability < 1:
        raise InputError(f"A probability must lie strictly between 0 and 1, as 0.95 does, but is {probability}.")
    return probability
