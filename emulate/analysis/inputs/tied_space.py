"""A space whose points keep to the ties among an emulator's runs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from designs.inputs import Input
from designs.space import Constraint, Space
from emulate.emulator.data.columns import codes
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.ties.tie import Curve, Tie, described
from emulate.gp.arrays import Array, Mask
from emulate_support.errors import InputError

_TRIALS, _FEWEST_KEPT = 20_000, 4  # with a smaller share of the points kept, rejection would take many minutes
_SLACK = 1e-9  # of a follower's range, by which rounding may take it past an end


class Follower(NamedTuple):
    """An input that is worked out from the others in its tie. `term` is its own part of that tie."""

    name: str
    tie: Tie
    term: Curve


class TiedSpace(Space):
    """A space in which one input of each tie follows from the others. Without ties it is an ordinary space.

    The unit cube keeps a coordinate for each follower, which is its place across the tie's band, within its own range
    (a Rosenblatt transform). For an exact tie that coordinate changes nothing. So points need to be rejected only where
    a follower has no room in its range, however many ties there are. `constraint` is the user's alone.

    Args:
        inputs: As for `Space`. They may be only some of the emulator's.
        constraint: As for `Space`.
        encoding: The emulator's.
        ties: Those to keep to. One with no input that is free to follow is left out.
        known: The values of the ties' inputs that are not among `inputs`: one each, or one for each point.
        declared: If the space is a distribution rather than a region to search, the inputs that the user gave one.
            Those never follow.
    """

    def __init__(
        self,
        inputs: Mapping[str, Any],
        constraint: Constraint | None,
        encoding: Encoding,
        ties: Sequence[Tie] = (),
        known: Mapping[str, Any] | None = None,
        declared: Collection[str] | None = None,
    ) -> None:
        super().__init__(inputs, constraint)
        self.encoding, self._known, self._declared = encoding, dict(known or {}), declared
        self._names = [str(name) for name in encoding.names]
        self._free = {name for name in self if self[name].kind != "fixed" and name not in (declared or ())}
        self.ties = tuple(tie for tie in ties if self._free.intersection(self.members(tie)))
        self.followers = self._in_order_of_working_out()
        unchecked = [follower.tie for follower in self.followers if self._goes_unchecked(follower)]
        self.checked = [tie for tie in self.ties if tie not in unchecked]

    def members(self, tie: Tie) -> list[str]:
        return [self._names[column] for column in tie.columns]

    def with_inputs(self, inputs: Mapping[str, Any]) -> TiedSpace:
        """The space with these inputs added, or put in place of those of the same names."""
        every = dict(zip(self.names, self.inputs, strict=True)) | dict(inputs)
        return TiedSpace(every, self.constraint, self.encoding, self.ties, self._known, self._declared)

    def from_unit(self, unit: Any) -> pd.DataFrame:
        table = super().from_unit(unit)
        if self.followers:
            values = self.followed(self._values(table), np.asarray(unit))
            for name, _, term in self.followers:
                table[name] = values[:, term.column].astype(table[name].dtype)
        return table

    def to_unit(self, table: Any) -> Array:
        unit = super().to_unit(table)
        values = self._values(self.select(table)) if self.followers else np.empty(0)
        for follower in self.followers:
            low, high = self._room(follower, values)
            place = np.divide(
                values[:, follower.term.column] - low, high - low, out=np.full(len(low), 0.5), where=high > low
            )
            unit[:, self.names.index(follower.name)] = np.clip(place, 0, 1)
        return unit

    def marginal_unit(self, unit: Array) -> Array:
        """The same points for plots and tables, with each follower's coordinate as its place in its own range."""
        if not self.followers:
            return unit
        return np.where([name in self._following for name in self], super().to_unit(self.from_unit(unit)), unit)

    def feasible(self, table: Any) -> Mask:
        table = self.select(table)
        return super().feasible(table) & self._keeps_to_ties(table)

    def feasible_unit(self, unit: Array) -> Mask:
        return self.feasible(self.from_unit(unit)) if self.ties else super().feasible_unit(unit)

    def first_feasible(self, n: int, draw: Callable[[int], Array]) -> Array:
        if self.checked and not self._has_room:
            raise InputError(
                f"In the runs, {described(self.checked, self.encoding.names)}. Almost no point within the inputs' "
                "ranges keeps to that. Change any values that are held fixed, or give a space or a sample of inputs."
            )
        return super().first_feasible(n, draw)

    def followed(self, values: Array, unit: Array) -> Array:
        """Work out the followers' columns of `values`, which has the form of `Encoding.values`, in place."""
        for follower in self.followers:
            item, (low, high) = self[follower.name], self._room(follower, values)
            found = low + (high - low) * unit[:, self.names.index(follower.name)]
            held = np.clip(found, item.low, item.high)
            found = np.where(np.abs(found - held) <= _SLACK * np.abs(held) + _SLACK * _span(follower.term), held, found)
            values[:, follower.term.column] = np.rint(found) if item.kind == "integer" else found
        return values

    @property
    def repeats(self) -> dict[str, str]:
        """For each follower that is an exact function of one other input, the free input that it comes from."""
        sources: dict[str, str] = {}
        for follower in self.followers:
            if follower.tie.is_exact and len(others := set(self.members(follower.tie)) - {follower.name}) == 1:
                sources[follower.name] = sources.get(source := others.pop(), source)
        return sources

    @cached_property
    def _has_room(self) -> bool:
        trials = self.from_unit(np.random.default_rng(0).random((_TRIALS, len(self))))
        return bool(self._keeps_to_ties(trials).sum() >= _FEWEST_KEPT)

    @property
    def _following(self) -> list[str]:
        return [follower.name for follower in self.followers]

    def _goes_unchecked(self, follower: Follower) -> bool:
        """Whether to let the follower leave its range. Rejecting those points would cut a distribution short."""
        is_only_free = self._free.intersection(self.members(follower.tie)) == {follower.name}
        return self._declared is not None and (is_only_free or follower.name in self.repeats)

    def _keeps_to_ties(self, table: pd.DataFrame) -> Mask:
        kept = np.ones(len(table), dtype=bool)
        if not self.checked:
            return kept
        values = self._values(table)
        for name, tie, term in self.followers:
            if tie in self.checked:
                kept &= (self[name].low <= values[:, term.column]) & (values[:, term.column] <= self[name].high)
        for tie in self.checked:
            kept &= ~tie.broken(values)
        return kept

    def _room(self, follower: Follower, values: Array) -> tuple[Array, Array]:
        """The least and the greatest value that the tie leaves the follower: within its range, if that can be."""
        _, tie, term = follower
        others = np.sum([each(values[:, each.column]) for each in tie.terms if each is not term], axis=0)
        low, high = np.sort([term.inverse(end - others) for end in ((0.0, 0.0) if tie.is_exact else tie.band)], axis=0)
        item = self[follower.name]
        return np.clip(item.low, low, high), np.clip(item.high, low, high)

    def _values(self, table: pd.DataFrame) -> Array:
        """The ties' inputs in the form of `Encoding.values`, whose other columns are left at zero."""
        values = np.zeros((len(table), len(self._names)))
        for column in {column for tie in self.ties for column in tie.columns}:
            name, levels = self._names[column], self.encoding.levels.get(self.encoding.names[column])
            given = (
                table[name] if name in table else pd.Series(np.broadcast_to(self._known[name], len(table)), name=name)
            )
            values[:, column] = codes(given.to_frame(), {name: levels})[:, 0] if levels else given
        return values

    def _in_order_of_working_out(self) -> list[Follower]:
        """An input that is in only one tie can be worked out last. Without that tie, the same goes for the rest.

        A tie that is left over, such as one that can be met only by a choice of level, is kept to by rejection.
        """
        left, followers = list(self.ties), list[Follower]()
        while True:
            counts = pd.Series([name for tie in left for name in self.members(tie)], dtype=object).value_counts()
            able = [
                Follower(name, tie, term)
                for tie in left
                for name, term in zip(self.members(tie), tie.terms, strict=True)
                if name in self._free and counts[name] == 1 and isinstance(term, Curve) and term.is_invertible
                if not self[name].levels
            ]
            if not able:
                return followers
            last = able[-1].tie
            followers.insert(0, max((each for each in able if each.tie is last), key=self._fitness))
            left.remove(last)

    def _fitness(self, follower: Follower) -> tuple[float, ...]:
        """The finer an input's steps, and the larger its term, the more often it can make up for the others."""
        item, tie = self[follower.name], follower.tie
        is_first = follower.term is tie.terms[0]
        if not tie.is_exact:
            return (is_first,)
        size = tie.sizes[tie.terms.index(follower.term)] if len(tie.terms) > 2 else 0.0
        return _steps(item), size, is_first


def _steps(item: Input) -> float:
    return item.high - item.low if item.kind == "integer" else np.inf


def _span(term: Curve) -> float:
    return 0.0 if term.log else float(np.ptp(term.polynomial.domain))
