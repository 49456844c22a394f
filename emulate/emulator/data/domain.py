"""Where an emulator has runs to go by."""

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.gp.arrays import Array, Mask
from emulate.notices import listing
from emulate_support.errors import InputError


class Domain:
    """The box around the used runs."""

    def __init__(self, runs: Runs, encoding: Encoding) -> None:
        self._encoding = encoding
        values = encoding.values(runs.used_x)[0]
        self.points = encoding.points(values)
        # A design stops about 1 / n short of the edges of its region, and predicting up to them is no extrapolation.
        margin = np.clip(4 / len(values), 0.01, 0.1) * ~encoding.categorical[encoding.active]
        corners = encoding.values_at(np.array([self.points.min(axis=0) - margin, self.points.max(axis=0) + margin]))
        self._constant = np.delete(np.arange(len(encoding.names)), encoding.active)
        corners[:, self._constant] += [[-1e-12], [1e-12]] * np.abs(corners[:, self._constant])
        self._low, self._high = corners
        self._levels = {column: np.unique(values[:, column]) for column in np.flatnonzero(encoding.categorical)}
        if runs.failed.any():  # so that bad inputs are reported now, and not when failures are first modelled
            encoding.values(runs.x[runs.failed])

    def outside(self, values: Array) -> Mask:
        """For each point and each input, whether it lies beyond the runs."""
        outside = (values < self._low) | (values > self._high)
        for column, levels in self._levels.items():
            outside[:, column] = ~np.isin(values[:, column], levels)
        return outside

    def require_known_levels(self, values: Array, outside: Mask) -> None:
        """Refuse a level whose runs were all set aside. The encoding knows it, but the model has not seen it."""
        for column in [*self._levels, *self._constant]:
            name = self._encoding.names[column]
            if name in self._encoding.levels and outside[:, column].any():
                level = self._encoding.levels[name][int(values[outside[:, column], column][0])]
                raise InputError(f"Every run with {name!r} = {level!r} failed or was left out. Add runs at that level.")

    def require_same_inputs(self, values: Array) -> None:
        """Refuse new runs that vary an input which was constant, since the encoding has dropped it."""
        for column in self._constant[self.outside(values)[:, self._constant].any(axis=0)]:
            raise InputError(f"{self._encoding.names[column]!r} never varied before. Update with refit=True.")

    def caution(self, outside: Mask) -> str:
        names = listing(repr(self._encoding.names[column]) for column in np.flatnonzero(outside.any(axis=0)))
        return (
            f"Outside the range of the runs in {names}: {outside.any(axis=1).sum():,} of {len(outside):,} points. "
            "Predictions there are extrapolations, and their error bars are untested."
        )
