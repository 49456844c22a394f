"""Where an emulator has runs to go by."""

from functools import cached_property
from itertools import compress

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.data.ties.search import find_ties
from emulate.emulator.data.ties.tie import Tie, described
from emulate.gp.arrays import Array, Mask
from emulate.notices import listing
from emulate_support.errors import InputError


class Domain:
    """The box around the used runs, those of cheaper fidelities too, and the ties among their inputs."""

    def __init__(self, runs: Runs, encoding: Encoding) -> None:
        self.encoding, runs = encoding, runs.pooled()
        self.values = values = encoding.values(runs.used_x)[0]
        self.points = encoding.points(values)
        # A design stops about 1 / n short of the edges of its region, and predicting up to them is no extrapolation.
        margin = np.clip(4 / len(values), 0.01, 0.1) * ~encoding.categorical[encoding.active]
        corners = encoding.values_at(np.array([self.points.min(axis=0) - margin, self.points.max(axis=0) + margin]))
        self.constant = np.flatnonzero(~encoding.varies)
        self._repeats = np.setdiff1d(np.flatnonzero(encoding.varies), encoding.active)
        corners[:, self._repeats] = [[-np.inf], [np.inf]]  # their ties hold them
        corners[:, self.constant] += [[-1e-12], [1e-12]] * np.abs(corners[:, self.constant])
        self.low, self.high = corners
        self.levels = {column: np.unique(values[:, column]) for column in np.flatnonzero(encoding.categorical)}
        if runs.failed.any():  # so that bad inputs are reported now, and not when failures are first modelled
            encoding.values(runs.x[runs.failed])

    @cached_property
    def ties(self) -> tuple[Tie, ...]:
        names, levels = self.encoding.names, self.encoding.levels
        return find_ties(self.values, {names.index(name): len(known) for name, known in levels.items()})

    @property
    def notes(self) -> list[str]:
        names = self.encoding.names
        constant, repeats = (listing(repr(names[at]) for at in each) for each in (self.constant, self._repeats))
        advice = "Other combinations count as outside the runs, and analyses avoid them unless given a space."
        notes = {
            f"The same in every run, and so ignored: {constant}.": constant,
            f"In the runs, {described(self.ties, names)}. {advice}": self.ties,
            f"Left out of the model, as only repeating another input: {repeats}.": repeats,
        }
        return [note for note, applies in notes.items() if applies]

    def outside(self, values: Array) -> Mask:
        """For each point, whether it lies beyond the runs in each input, and then whether it is off each tie."""
        outside = (values < self.low) | (values > self.high)
        for column, levels in self.levels.items():
            outside[:, column] = ~np.isin(values[:, column], levels)
        return np.column_stack([outside, *(tie.broken(values) for tie in self.ties)]) if self.ties else outside

    def require_known_levels(self, values: Array, outside: Mask) -> None:
        """Refuse a level whose runs were all set aside. The encoding knows it, but the model has not seen it."""
        for column in [*self.levels, *self.constant]:
            name = self.encoding.names[column]
            if name in self.encoding.levels and outside[:, column].any():
                level = self.encoding.levels[name][int(values[outside[:, column], column][0])]
                raise InputError(f"Every run with {name!r} = {level!r} failed or was left out. Add runs at that level.")

    def require_same_inputs(self, values: Array) -> None:
        """Refuse new runs that vary an input which was constant or a repeat, since the encoding has dropped it."""
        for column in self.constant[self.outside(values)[:, self.constant].any(axis=0)]:
            raise InputError(f"{self.encoding.names[column]!r} never varied before. Update with refit=True.")
        for tie in self.ties:
            if np.isin(tie.columns, self._repeats).any() and tie.broken(values).any():
                raise InputError(
                    f"It no longer holds that {tie.describe(self.encoding.names)}. Update with refit=True."
                )

    def where(self, outside: Mask) -> str:
        """A phrase for the ways in which any of these points lie `outside`."""
        names = self.encoding.names
        beyond, broken = np.split(outside.any(axis=0), [len(names)])
        ways = {
            f"outside the range of the runs in {listing(map(repr, compress(names, beyond)))}": beyond.any(),
            f"away from the runs, in which {described(list(compress(self.ties, broken)), names)}": broken.any(),
        }
        return ", or ".join(way for way, applies in ways.items() if applies)

    def caution(self, outside: Mask) -> str:
        where = self.where(outside)
        return (
            f"{where[0].upper()}{where[1:]}: {outside.any(axis=1).sum():,} of {len(outside):,} points. "
            "Predictions there are extrapolations, and their error bars are untested."
        )
