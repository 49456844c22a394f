"""Sentences on the options that a fit could not use, or could use only in part."""

from collections.abc import Sequence

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.fitting.settings import TREND_DEGREES, Settings
from emulate.emulator.fitting.trend import UserTerms
from emulate.emulator.model.block import Block
from emulate.notices import counted, listing


def unused_options(settings: Settings, encoding: Encoding, blocks: Sequence[Block]) -> list[str]:
    notes, with_length = [], encoding.axes().index
    fixed = {} if isinstance(settings.lengths, str) else settings.lengths
    if settings.prior != "robust" and isinstance(settings.kernel, gp.Kernel):
        notes.append("`prior` has no effect on a kernel of your own. Give the priors to its parameters.")
    elif settings.prior != "robust" and fixed and set(fixed) >= set(with_length):
        notes.append("`prior` has no effect, since every length is held fixed.")
    if idle := [repr(name) for name in fixed if name not in with_length]:
        notes.append(f"`lengths` has no effect on {listing(idle)}: a category or a constant has no length.")
    return notes + _dropped_terms(settings, encoding, blocks[0].structure.ensemble.members[0].model.mean)


def _dropped_terms(settings: Settings, encoding: Encoding, mean: gp.Mean) -> list[str]:
    if isinstance(mean, UserTerms):
        dropped = listing(repr(name) for at, name in enumerate(mean.names) if at not in mean.kept and _varies(mean, at))
    elif isinstance(mean, gp.Polynomial) and isinstance(settings.trend, str):
        asked = gp.Polynomial.of_degree(TREND_DEGREES[settings.trend], range(encoding.numeric_count)).terms
        dropped = counted(len(asked) - len(mean.terms), "term") if len(mean.terms) < len(asked) else ""
    else:
        dropped = ""
    return [f"Left out of the trend, as these runs cannot tell them from its other terms: {dropped}."] * bool(dropped)


def _varies(terms: UserTerms, position: int) -> bool:
    """A constant term is not lost, since the trend always has one."""
    return bool(terms.spread[position] < float("inf"))
