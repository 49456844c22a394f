"""The inputs that an analysis searches over, as a unit cube in which their distributions are uniform."""

from collections.abc import Hashable, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from designs import cube
from designs.inputs import Fixed, listed_values
from designs.space import Space
from emulate.analysis.inputs.region import likely_to_run, space_of, warn_of_whole_numbers
from emulate.analysis.inputs.tied_space import TiedSpace
from emulate.analysis.required import require_same_constants, require_usable
from emulate.emulator.data.ties.tie import described
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Mask
from emulate.notices import listing, suggestion
from emulate_support.errors import InputError

_STEP = 1e-6
_WORTH_A_NOTE = 0.1  # of the points


def searched_space(emulator: Emulator, space: Space | None, fixed: Mapping[str, Any] | None) -> TiedSpace:
    """The space of an analysis, with the `fixed` inputs held at their values."""
    require_usable(emulator)
    whole = space_of(emulator, space)
    inputs = dict(zip(whole.names, whole.inputs, strict=True))
    for name, value in dict({} if fixed is None else fixed).items():
        if name not in inputs:
            raise InputError(f"There is no input {name!r} to hold fixed. {suggestion(name, inputs)}")
        declared = listed_values(inputs[name]) if name == whole.fidelity else inputs[name].levels
        if levels := declared or emulator.encoding.levels.get(name):
            same = [level for level in levels if str(level) == str(value) or level == _number(value)]
            if not same:
                raise InputError(f"Input {name!r} has no level {value!r}. {suggestion(value, levels)}")
            inputs[name] = Fixed(same[0])
        elif np.isfinite(held := _number(value)):
            inputs[name] = Fixed(int(held) if inputs[name].kind == "integer" and held.is_integer() else held)
        else:
            raise InputError(f"Input {name!r} must be held at a number, not at {value!r}.")
    searched = whole.with_inputs(inputs)
    require_same_constants(emulator, searched)
    if space is None:
        warn_of_whole_numbers(emulator, searched)
    return searched


class Unknowns:
    """The inputs of the space `whole` that are to be found: those that are neither fixed nor among the `settings`.

    A point is evaluated at every row of the settings. `space` has the unknown inputs alone, and a point of its unit
    cube is feasible if it is so at every setting. An input that is exactly tied to known ones is known too, and joins
    the settings.
    """

    def __init__(self, emulator: Emulator, whole: TiedSpace, settings: pd.DataFrame | None = None) -> None:
        self.emulator, self.whole = emulator, whole
        self.settings = _with_followers(whole, pd.DataFrame(index=range(1)) if settings is None else settings)
        free = {name: whole[name] for name in whole if whole[name].kind != "fixed" and name not in self.settings}
        if not free:
            raise InputError(
                "Every input is fixed or is a setting of the measurements. Leave at least one to be found."
            )
        first = whole.select(self.settings.iloc[:1].assign(**dict.fromkeys(free))).iloc[0]
        # A tie to a setting that varies would ask for another value of an unknown at each measurement.
        varying = self.settings.columns[self.settings.nunique() > 1]
        ties = [tie for tie in whole.ties if not varying.isin(whole.members(tie)).any()]
        self.space = TiedSpace(free, whole.constraint and self._feasible, emulator.encoding, ties, first.to_dict())
        self._columns = [emulator.inputs.index(name) for name in free]
        self._known = emulator.encoding.values(self.complete(self.space.from_unit(np.full((1, len(free)), 0.5))))[0]
        self._codes = {name: self._level_codes(name) for name in free if name in emulator.encoding.levels}

    def __len__(self) -> int:
        return len(self.space)

    def complete(self, x: pd.DataFrame) -> pd.DataFrame:
        """Rows of all the inputs: each row of the unknowns `x` at each setting."""
        return self.whole.select(x[self.space.names].merge(self.settings, how="cross"))

    def points(self, unit: Array) -> Array:
        """The encoded points of `complete` for points of the unit cube, made without the cost of tables."""
        values = np.tile(self._known, (len(unit), 1, 1))
        for name, column, shares in zip(self.space, self._columns, unit.T, strict=True):
            drawn = self.space[name].from_unit(shares)
            if name in self._codes:
                drawn = self._codes[name].get_indexer(pd.Index(drawn, dtype=object))
            values[:, :, column] = drawn[:, None]
        if followers := [follower.term.column for follower in self.space.followers]:
            values[:, :, followers] = self.space.followed(values[:, 0], unit)[:, None, followers]
        return self.emulator.encoding.points(values.reshape(-1, values.shape[2]))

    def pull_back(self, unit: Array, gradient: Array) -> Array:
        """The chain rule: turn a gradient with respect to `points`, at one setting, into one in the unit cube."""
        smooth = cube.columns_of(self.space, "continuous")
        ahead, behind = (np.clip(unit + way * smooth, 0, 1) for way in (_STEP, -_STEP))
        if self.space.followers:  # one coordinate then moves several inputs, so each needs a step of its own
            moves = np.eye(len(self), dtype=bool)[:, None]
            ends = [self.points(np.concatenate(np.where(moves, end, unit))) for end in (ahead, behind)]
            changes = (ends[0] - ends[1]).reshape(len(self), *gradient.shape)
            return np.einsum("jpi,pi->pj", changes, gradient) / np.maximum(ahead - behind, _STEP)
        rises = np.zeros((len(unit), len(self.emulator.inputs)))
        rises[:, self.emulator.encoding.active] = gradient * (self.points(ahead) - self.points(behind))
        return rises[:, self._columns] / np.maximum(ahead - behind, _STEP)

    def followers_ends(self) -> list[tuple[int, float, float]]:
        """Each end of each follower's range: the column of `points`, the value there, and -1 if low or 1 if high."""
        encoding, ends = self.emulator.encoding, []
        for name, _, term in self.space.followers:
            for end, side in ((self.space[name].low, -1.0), (self.space[name].high, 1.0)):
                values = np.where(np.arange(len(encoding.names)) == term.column, end, self._known[:1])
                for column in np.flatnonzero((encoding.active == term.column) & np.isfinite(end)):
                    ends.append((int(column), float(encoding.points(values)[0, column]), side))
        return ends

    def cautions(self, unit: Array, what: str, outputs: Any = None) -> list[str]:
        """A sentence for each way in which these points, described as `what`, lie where the emulator may mislead.

        Only failures to give the `outputs` count, which by default are all.
        """
        x, cautions = self.complete(self.space.from_unit(unit)), []
        outside = self.emulator.domain.outside(self.emulator.encoding.values(x)[0])
        beyond, broken = np.split(outside, [len(self.emulator.inputs)], axis=1)
        ties = described(list(compress(self.emulator.domain.ties, broken.sum(axis=0))), self.emulator.inputs)
        if (share := beyond.any(axis=1).mean()) > _WORTH_A_NOTE:
            names = listing(compress(self.emulator.inputs, beyond.sum(axis=0)))
            cautions.append(f"{share:.0%} of {what} lies beyond the runs in {names}, where the emulator is untested.")
        if (share := broken.any(axis=1).mean()) > _WORTH_A_NOTE:
            cautions.append(f"{share:.0%} of {what} is untested, as it lies away from the runs, in which {ties}.")
        if (share := 1 - likely_to_run(self.emulator, x, outputs).mean()) > _WORTH_A_NOTE:
            cautions.append(f"{share:.0%} of {what} lies where the simulator is likely to fail.")
        return cautions

    def _feasible(self, x: pd.DataFrame) -> Mask:
        feasible = Space.feasible(self.whole, self.complete(x))  # the ties are `space`'s to check
        return np.asarray(feasible.reshape(len(x), len(self.settings)).all(axis=1))

    def _level_codes(self, name: Hashable) -> pd.Index:
        known, wanted = self.emulator.encoding.levels[name], self.whole[str(name)].levels
        if not wanted or not set(wanted) <= set(known):
            raise InputError(
                f"The emulator has runs only with {name!r} at {listing(map(repr, known))}. "
                "List no other levels in the space, or add runs that have them."
            )
        return pd.Index(known, dtype=object)


def _with_followers(whole: TiedSpace, settings: pd.DataFrame) -> pd.DataFrame:
    """The settings, with a column for each input that they and the fixed inputs determine."""
    for tie in whole.ties:
        unknown = [name for name in whole.members(tie) if whole[name].kind != "fixed" and name not in settings]
        if tie.is_exact and len(unknown) == 1:
            known = {name: whole[name] for name in whole.members(tie) if whole[name].kind == "fixed"}
            rows = settings.assign(**{name: item.from_unit(np.zeros(len(settings))) for name, item in known.items()})
            one = TiedSpace({unknown[0]: whole[unknown[0]]}, None, whole.encoding, [tie], rows.to_dict("series"))
            if one.followers:
                found = one.from_unit(np.zeros((len(settings), 1))).set_axis(settings.index)
                return _with_followers(whole, settings.join(found))
    return settings


def _number(value: Any) -> float:
    return float(pd.to_numeric(str(value), errors="coerce"))
