"""Limits on outputs, in the one form that every analysis takes: {"name": (low, high)}, with None for an open end."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, TypeAlias

from emulate.emulator.fitting.settings import read_bounds
from emulate_support.errors import InputError

Limits: TypeAlias = dict[Hashable, tuple[float, float]]
"""Each limited output's lowest and highest acceptable value. An open end is infinite."""


def read_limits(limits: Any, outputs: Collection[Hashable]) -> Limits:
    """Check the user's limits. None stands for no limits."""
    if limits is not None and not isinstance(limits, Mapping):
        raise InputError("Give the limits by output, such as {'stress': (None, 250)}.")
    return read_bounds(limits, outputs)
