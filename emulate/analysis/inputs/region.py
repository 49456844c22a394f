"""The region in which an emulator is analysed, and the parts of it that the runs do not support."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from designs.inputs import Categories, Ordinal
from designs.space import Space
from emulate.analysis.inputs.tied_space import TiedSpace
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.gaps import by_pattern
from emulate.emulator.data.pairing import id_columns
from emulate.emulator.data.ties.tie import Tie, described
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Mask
from emulate.gp.linalg.sites import Sites
from emulate.notices import listing, warn
from emulate_support.errors import InputError

_MOST_FAILURE_MODELS = 24


def likely_to_run(emulator: Emulator, x: Any, outputs: Iterable[Hashable] | None = None) -> Mask:
    """Whether the simulator is expected to give these outputs at each point, or by default all of them."""
    return np.asarray(emulator.failure_probability(x, None if outputs is None else list(outputs))) <= 0.5


def likely_outputs(emulator: Emulator, x: Any) -> Mask:
    """For each point and output, whether the simulator is expected to give it.

    A curve may end at many places. Then only some get a model of failure, and each other one takes the next such.
    """
    runs, likely = emulator.runs, np.empty((len(x), len(emulator.outputs)), dtype=bool)
    sets = by_pattern(np.where(runs.lacking, np.nan, 0.0))
    for some in np.array_split(np.arange(len(sets)), min(len(sets), _MOST_FAILURE_MODELS)):
        rarest = runs.y.columns[sets[some[-1]][0]]
        likely[:, np.concatenate([sets[at] for at in some])] = likely_to_run(emulator, x, [rarest])[:, None]
    return likely


def is_new(emulator: Emulator, table: pd.DataFrame, *begun: pd.DataFrame) -> Mask:
    """Whether each row differs from the runs and from earlier rows. With noise all count as new, as repeats help."""
    if emulator.settings.noise is not None:
        return np.ones(len(table), dtype=bool)
    runs = emulator.runs.alone()
    values = np.vstack([emulator.encoding.values(x)[0] for x in (runs.x[~runs.excluded], *begun, table)])
    return (Sites(values).find(values) == np.arange(len(values)))[-len(table) :]


def space_of(emulator: Emulator, space: Space | None) -> TiedSpace:
    """The space given. Or else the emulator's own or the box that its runs span, kept to the ties among the runs."""
    if space is None:
        own = box_of(emulator)
        return TiedSpace({name: own[name] for name in own}, own.constraint, emulator.encoding, kept_ties(emulator))
    space = space if isinstance(space, Space) else Space(space)
    if not {name for name in space if space[name].kind != "fixed"} <= set(emulator.inputs) <= set(space):
        raise InputError(
            f"The space has the inputs {listing(space, 25)}, but the emulator has {listing(emulator.inputs, 25)}. "
            "Give both the same ones."
        )
    ties = list(space.ties) if isinstance(space, TiedSpace) else []  # as from an earlier wave of history matching
    if isinstance(space, TiedSpace) and ties and _coding(space.encoding) != _coding(emulator.encoding):
        ties = kept_ties(emulator)
    return TiedSpace({name: space[name] for name in space}, space.constraint, emulator.encoding, ties)


def box_of(emulator: Emulator) -> Space:
    """The emulator's own space, or else the box that its runs span."""
    return emulator.space or _spanned(emulator)


def kept_ties(emulator: Emulator) -> list[Tie]:
    """The ties that analyses keep to by default.

    A space that the emulator was fitted with declares its inputs independent, which overrules a mere correlation. It
    has no way to state an exact tie, so that stands.
    """
    return [tie for tie in emulator.domain.ties if tie.is_exact or not _has_own_space(emulator)]


def warn_of_whole_numbers(emulator: Emulator, space: Space) -> None:
    """Say which inputs of a default space stay whole only because the runs' values are."""
    x = emulator.runs.x
    whole = [name for name in space if space[name].kind == "integer" and name in x]
    # Two neighbouring values that were given as integers are a switch, which needs no warning that it stays whole.
    counts = [name for name in whole if space[name].high - space[name].low > 1 or x[name].dtype.kind == "f"]
    if counts and not _has_own_space(emulator):
        warn(f"Only whole numbers are tried for {listing(counts)}, as in the runs. For other values, give a space.")


def _coding(encoding: Encoding) -> tuple[Any, ...]:
    """What a tie's columns and codes refer to."""
    return encoding.names, encoding.levels


def _has_own_space(emulator: Emulator) -> bool:
    """Whether it was fitted with a space that does more than mark inputs of the runs' box as logarithmic or no ids."""
    if (space := emulator.space) is None:
        return False
    runs = emulator.runs
    x = runs.x[~runs.excluded]
    ranges = [(space[name], x[name]) for name in space if not space[name].levels and space[name].kind != "fixed"]
    are_spanned = all((item.low, item.high) == (column.min(), column.max()) for item, column in ranges)
    return not (are_spanned and (any(item.log for item, _ in ranges) or id_columns(x)))


def kept_to(space: TiedSpace) -> list[str]:
    """A sentence on the ties that a space keeps to, if it has any."""
    clauses = described(space.ties, space.encoding.names)
    return [f"As in the runs, {clauses}. For other combinations, give a space."] if clauses else []


def _spanned(emulator: Emulator) -> Space:
    """The space that the runs span, with the levels and the logarithmic scales that the emulator found."""
    runs, encoding = emulator.runs, emulator.encoding
    x = runs.x[~runs.excluded]
    stretched = [name for name, stretch in zip(x, encoding.stretch, strict=True) if stretch]
    spanned = Space.spanning(x, log=[name for name in stretched if x[name].min() > 0 and (x[name] % 1).any()])
    inputs = dict(zip(spanned.names, spanned.inputs, strict=True))
    for name, is_categorical in zip(spanned, encoding.categorical, strict=True):
        if name in encoding.levels and inputs[name].kind != "fixed":
            inputs[name] = (Categories if is_categorical else Ordinal)(encoding.levels[name])
    return Space(inputs)
