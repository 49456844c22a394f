"""Forecasts that are kept for a moment, since a draw needs the same ones for its mean, variance and covariance."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from emulate.gp.arrays import Array

Forecast: TypeAlias = tuple[Array, Array]
Memory: TypeAlias = dict[tuple[object, int], tuple[Array, Forecast]]

_memory: ContextVar[Memory | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(earlier: Memory | None = None) -> Iterator[Memory]:
    """Points are told apart by the identity of their array, so none may be changed within this context."""
    memory = {} if (outer := _memory.get()) is None else outer
    memory |= earlier or {}
    token = _memory.set(memory)
    try:
        yield memory
    finally:
        _memory.reset(token)


def remembered(owner: object, points: Array, forecast: Forecast) -> Forecast:
    if (memory := _memory.get()) is not None:
        memory[owner, id(points)] = points, forecast  # Holding the array keeps its identity from being reused.
    return forecast


def recalled(owner: object, points: Array) -> Forecast | None:
    return entry[1] if (memory := _memory.get()) and (entry := memory.get((owner, id(points)))) else None
