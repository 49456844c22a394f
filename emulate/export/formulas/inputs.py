"""The user's inputs: whether they make sense, how they are encoded, and whether they lie outside the runs."""

import numpy as np
from numpy.polynomial import Polynomial

from emulate.emulator.data.domain import Domain
from emulate.emulator.data.encoding import LOG_FLOOR, Encoding
from emulate.emulator.data.ties.tie import Curve, Lookup, Tie
from emulate.export.formulas.catalogue import Formulas
from emulate.export.graph.expression import Value, take
from emulate.export.graph.functions import polynomial
from emulate.gp.arrays import Array

tie_term = Formulas("kind of tie")
"""One term of a tie, from its input's value."""


def is_sound(encoding: Encoding, values: Value) -> Value:
    """Whether every value is finite, and each that stands for a level is the position of one."""
    sound = (np.abs(values) <= np.finfo(float).max).min(axis=0)
    for name, levels in encoding.levels.items():
        sound = sound * _is_among(values[encoding.names.index(name)], np.arange(len(levels), dtype=float))
    return sound


def has_known_levels(domain: Domain, values: Value) -> Value:
    """Whether `Domain.require_known_levels` passes."""
    encoding, known = domain.encoding, 1.0
    for column in [*domain.levels, *domain.constant]:
        if encoding.names[column] in encoding.levels:
            known = known * _is_among(values[column], domain.levels.get(column, encoding.low[[column]]))
    return known


def encoded(encoding: Encoding, values: Value) -> Value:
    """As `Encoding.points`."""
    active = encoding.active
    is_code, stretch = encoding.categorical[active], encoding.stretch[active]
    low, span = np.where(is_code, 0.0, encoding.low[active]), np.where(is_code, 1.0, encoding.span[active])
    scaled = (values[active] - low) / span
    if not stretch.any():
        return scaled
    ratio = 1 + stretch * scaled
    held = np.maximum(ratio, LOG_FLOOR)
    logarithm = (np.log(held) + (ratio - held) / LOG_FLOOR) / np.where(stretch > 0, np.log1p(stretch), 1.0)
    return np.where(stretch > 0, logarithm, scaled)


def is_outside(domain: Domain, values: Value) -> Value:
    """Whether `Domain.outside` finds any way in which the point lies outside."""
    ways = [np.maximum(values < domain.low, values > domain.high)]
    ways += [(1 - _is_among(values[column], levels))[None] for column, levels in domain.levels.items()]
    return np.concatenate([*ways, *(_is_broken(tie, values)[None] for tie in domain.ties)]).max(axis=0)


def _is_among(value: Value, allowed: Array) -> Value:
    return (value == allowed).max(axis=0)


def _is_broken(tie: Tie, values: Value) -> Value:
    return np.abs(sum(tie_term(term, values[term.column]) for term in tie.terms)) > tie.allowance


@tie_term.of(Curve)
def _curve(term: Curve, value: Value) -> Value:
    series = term.polynomial.convert(term.polynomial.domain, Polynomial)
    offset, scale = series.mapparms()
    return polynomial(series.coef, offset + scale * (np.log(np.maximum(value, 1e-300)) if term.log else value))


@tie_term.of(Lookup)
def _lookup(term: Lookup, code: Value) -> Value:
    return take(term.heights, code)
