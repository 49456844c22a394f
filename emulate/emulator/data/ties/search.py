"""Finding the ties among the inputs of a set of runs.

Each input is regressed on those before it: linearly, linearly in the logarithms (a power law), and as a polynomial
in any one of them. The extended Bayesian information criterion chooses among those regressions.
The choice is a tie if independent inputs would hardly ever lie in so narrow a band about it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import Legendre, legendre
from scipy.special import betainc

from emulate.emulator.data.ties.evenness import unevenness
from emulate.emulator.data.ties.rounding import rounding_steps
from emulate.emulator.data.ties.stepwise import criterion, log_subsets, stepwise
from emulate.emulator.data.ties.tie import WIDEST_EXACT, Curve, Lookup, Tie
from emulate.gp.arrays import Array

_FALSE_ALARMS = 1e-4  # the chance, for each input, of a tie that is only a coincidence
_MOST_INSIDE = 0.75  # a band that holds more of the combinations of the runs' values than this is no restriction
_NARROW = 0.25  # no ordinary design has a band that holds less than this
_DESIGNED, _CLEARLY = 0.7, 0.1  # an `unevenness` below that of most random samples, and a difference beyond rounding
_COARSER = 3  # one input must be rounded this many times more coarsely than another to have been derived from it
_SHOWS = 0.01  # of the rounding; with a narrower band, the round values were the very ones that were run
_MOST_UNEXPLAINED = 0.6  # a regression that leaves more of the variance than this cannot have so narrow a band
_SCREEN = 0.01  # the p-value of an input's regression on all earlier ones, below which subsets of them are searched
_MOST_DEGREE = 8  # enough to follow a smooth relation to within rounding
_VALUES_PER_DEGREE = 3  # of each of two inputs; a polynomial with fewer to go by could pass through anything
_MOST_SEARCHED = 2000  # runs; the chosen regression is then fitted to them all
_MINOR = 0.25  # a term with under this share of the largest one's range can hide in the band of the others


@dataclass(frozen=True)
class _Regression:
    """Of the `target` on the `predictors`, each a column and whether it is taken as a logarithm.

    `log_tries` is the logarithm of the number of regressions like it that could have been chosen.
    """

    cost: float
    target: tuple[int, bool]
    predictors: tuple[tuple[int, bool], ...]
    log_tries: float
    degree: int = 1


def find_ties(values: Array, level_counts: Mapping[int, int]) -> tuple[Tie, ...]:
    """The ties among the columns of `values`. Those in `level_counts` hold the codes of that many levels."""
    values = np.unique(values, axis=0)
    sample = np.random.default_rng(0).permutation(values)[:_MOST_SEARCHED]
    varying = np.flatnonzero(np.ptp(sample, axis=0) > 1e-12 * np.abs(sample[0])).tolist()
    numeric = [column for column in varying if column not in level_counts]
    if len(varying) < 2 or not numeric:
        return ()
    plain = [(column, False) for column in numeric]
    logarithmic = [(column, bool(values[:, column].min() > 0)) for column in numeric]
    axes = list(dict.fromkeys(plain + logarithmic))
    regressions = [
        *_on_several(sample, plain),
        *(_on_several(sample, logarithmic) if logarithmic != plain else ()),
        *_on_one(sample, axes, [(column, False) for column in varying if column in level_counts]),
    ]
    ties: dict[int, Tie] = {}
    for regression in sorted(regressions, key=lambda each: round(each.cost, 3)):
        # An input is given one tie at most, which is to levels or to inputs before it. So no tie repeats others.
        last = max(column for column, _ in (regression.target, *regression.predictors) if column in numeric)
        if last not in ties and (tie := _tested(regression, values, level_counts, len(varying))):
            ties[last] = tie
    found = [ties[last] for last in sorted(ties)]
    return tuple(tie for tie in found if not any(_completes(other, tie) for other in found))


def _on_several(values: Array, axes: list[tuple[int, bool]]) -> Iterator[_Regression]:
    """For each axis, the best linear regression on some of those before it."""
    runs, scaled = len(values), _standardized(values, axes)
    correlation = scaled.T @ scaled
    unexplained = np.linalg.qr(scaled).R.diagonal() ** 2
    for at in range(1, len(axes)):
        spare = runs - at - 1
        if spare > 2 and betainc(spare / 2, at / 2, min(unexplained[at], 1.0)) > _SCREEN:
            continue
        chosen, left = stepwise(correlation[: at + 1, : at + 1], runs, at if spare > 0 else runs // 3)
        if left < _MOST_UNEXPLAINED:
            tries = log_subsets(at, len(chosen))
            yield _Regression(
                criterion(left, runs, len(chosen), tries), axes[at], tuple(axes[i] for i in chosen), tries
            )


def _on_one(values: Array, axes: list[tuple[int, bool]], coded: list[tuple[int, bool]]) -> Iterator[_Regression]:
    """For each axis, its best polynomial in each other input, and its mean at each level of a `coded` input."""
    runs, scaled = len(values), _standardized(values, axes)
    tries = np.log(len(axes) + len(coded))
    degrees = np.clip([len(np.unique(column)) // _VALUES_PER_DEGREE for column in values.T], 1, _MOST_DEGREE)
    for axis in axes + coded:
        along = _along(values, axis)
        basis = _indicators(along)[:, 1:] if axis in coded else _polynomials(along, degrees[axis[0]])
        orthonormal = np.linalg.qr(basis - basis.mean(axis=0))[0]
        lefts = 1 - np.cumsum((orthonormal.T @ scaled) ** 2, axis=0)
        costs = criterion(lefts, runs, np.arange(1, len(lefts) + 1)[:, None], tries)
        for at in np.flatnonzero(lefts[-1] < _MOST_UNEXPLAINED):
            best = 0 if axis in coded else int(costs[: degrees[axes[at][0]], at].argmin())
            # A straight line is the same either way round, so only the later input is regressed on the earlier.
            if axes[at][0] > axis[0] or axis in coded or (best and axes[at][0] != axis[0]):
                yield _Regression(float(costs[-1 if axis in coded else best, at]), axes[at], (axis,), tries, best + 1)


def _tested(regression: _Regression, values: Array, level_counts: Mapping[int, int], inputs: int) -> Tie | None:
    """The regression as a tie, unless its band could be a coincidence.

    If the target were independent of the predictors, a run would lie in the band with the same chance as one run's
    target does when it is paired with another's predictors. This holds for grids, heavy tails and clusters alike.
    """
    tie, coefficients = _fitted(regression, values, level_counts)
    own, runs = tie.terms[0](values[:, tie.columns[0]]), len(values)
    predicted, ordered, reach = own - tie.residual(values), np.sort(own), tie.reach + 1e-9 * tie.sizes.max()
    pairs = np.searchsorted(ordered, predicted + reach, "right") - np.searchsorted(ordered, predicted - reach)
    # Each run pairs with itself. That overstates the chance if the band is far narrower than the gaps between values.
    gaps = np.diff(np.unique(own))
    inside = (max(pairs.mean() - 1, 0.0) + min((2 * reach + gaps.min()) / np.median(gaps), 1.0)) / runs
    is_significant = regression.log_tries + (runs - coefficients - 1) * np.log(inside) < np.log(_FALSE_ALARMS)
    # A small mixture design has too few levels to pass that test, but no other design has its sum.
    is_mixture = tie.total is not None and len(tie.terms) == inputs > 2 and runs >= 2 * inputs
    if not (is_mixture or is_significant):
        return None
    tie = replace(tie, rounding=_rounding(tie.terms, values))
    # Inputs that were spread evenly on purpose are meant to be independent, though a short Sobol' sequence has pairs
    # that fill only some squares of a chequerboard. A curve can be bent to fit such gaps too.
    is_designed = all(unevenness(values[:, column]) < _DESIGNED for column in tie.columns[:2])
    widest = _NARROW if (is_designed or regression.degree > 1) and not tie.is_exact else _MOST_INSIDE
    return _cause_last(tie, values) if is_mixture or inside <= widest else None


def _cause_last(tie: Tie, values: Array) -> Tie:
    """Of two inputs that repeat each other, one was rounded from the other, or else the more even one was chosen."""
    if not tie.is_repeat:
        return tie
    first, second = (unevenness(values[:, column], or_log=False) for column in tie.columns)
    is_by_rounding = np.ptp(tie.band) / _SHOWS > tie.rounding.max() > _COARSER * tie.rounding.min()
    if tie.rounding[1] > tie.rounding[0] if is_by_rounding else second > first + _CLEARLY:
        return replace(tie, terms=tie.terms[::-1], sizes=tie.sizes[::-1], rounding=tie.rounding[::-1])
    return tie


def _fitted(regression: _Regression, values: Array, level_counts: Mapping[int, int]) -> tuple[Tie, int]:
    """The regression by least squares, and its number of coefficients. Rounding is slow to find, and is left out."""
    target, (first, _) = _along(values, regression.target), regression.predictors[0]
    own = Curve(*regression.target, Legendre([0.0, np.ptp(target) / 2], [target.min(), target.max()]))
    heights, alongs = own(values[:, own.column]), [_along(values, axis) for axis in regression.predictors]
    if first in level_counts:
        basis = np.eye(level_counts[first])[alongs[0].astype(int)]
    else:
        basis = np.column_stack([np.ones(len(values)), *(_polynomials(along, regression.degree) for along in alongs)])
    inverse = np.linalg.pinv(basis)
    coefficients = -inverse @ heights
    terms: list[Curve | Lookup] = [own]
    if first in level_counts:
        terms.append(Lookup(first, coefficients))
    else:
        parts = zip(regression.predictors, alongs, coefficients[1:].reshape(len(alongs), -1), strict=True)
        constant = coefficients[0] / len(alongs)
        terms += [Curve(*axis, Legendre([constant, *part], [at.min(), at.max()])) for axis, at, part in parts]
    residuals = heights + basis @ coefficients
    left_out = residuals / np.maximum(1 - np.einsum("ij,ji->i", basis, inverse), 1e-3)
    sizes = np.array([np.ptp(term(values[:, term.column])) for term in terms])
    tie = Tie(tuple(terms), sizes, (residuals.min(), residuals.max()), np.abs(left_out).max(), np.zeros(len(terms)))
    shares = None if first in level_counts else _as_shares(tie, values)
    return (shares, 1) if shares else (tie, basis.shape[1])


def _as_shares(tie: Tie, values: Array) -> Tie | None:
    """The tie as a plain sum, if that holds about as well. A regression on rounded shares is only nearly their sum."""
    shares = values[:, tie.columns]
    sums, low, high = shares.sum(axis=1), shares.min(axis=0), shares.max(axis=0)
    if np.ptp(sums) / (high - low).max() > 2 * WIDEST_EXACT:  # clearly no sum, so the rest is spared
        return None
    total = float(np.median(sums))
    reach, middles = np.abs(sums - total).max(), (low + high) / 2 - total / len(low)
    lines = (Legendre([middle, (b - a) / 2], [a, b]) for middle, a, b in zip(middles, low, high, strict=True))
    terms = tuple(Curve(column, False, line) for column, line in zip(tie.columns, lines, strict=True))
    summed = Tie(terms, high - low, (sums.min() - total, sums.max() - total), reach, _rounding(terms, values), total)
    is_as_good = reach / summed.sizes.max() <= 2 * tie.reach / tie.sizes.max() + 1e-9
    return summed if is_as_good and summed.is_exact else None


def _rounding(terms: Sequence[Curve | Lookup], values: Array) -> Array:
    """For each term, the most by which half a step of its input's last digit moves it."""
    distinct, moves = len(np.unique(values[:, [term.column for term in terms]], axis=0)), []
    for term in terms:
        levels = np.unique(values[:, term.column])
        steps = rounding_steps(levels) * isinstance(term, Curve)
        # A few values that lie well apart, and that several runs share, were chosen and not rounded.
        is_chosen = len(levels) < distinct and (np.diff(levels) > 2 * steps[1:]).all()
        moves.append(0.0 if is_chosen else np.abs(term(levels + steps / 2) - term(levels)).max())
    return np.array(moves)


def _completes(tie: Tie, rough: Tie) -> bool:
    """Whether `rough` is only `tie` without its minor inputs, as flour and water nearly add up without the salt."""
    added = [size for column, size in zip(tie.columns, tie.sizes, strict=True) if column not in rough.columns]
    is_finer = tie.is_exact and np.ptp(tie.band) / tie.sizes.max() < rough.width / 2
    return is_finer and set(rough.columns) < set(tie.columns) and max(added) < _MINOR * tie.sizes.max()


def _along(values: Array, axis: tuple[int, bool]) -> Array:
    column, is_log = axis
    return np.log(values[:, column]) if is_log else values[:, column]


def _standardized(values: Array, axes: list[tuple[int, bool]]) -> Array:
    columns = np.column_stack([_along(values, axis) for axis in axes])
    columns = (columns - columns.mean(axis=0)) / np.ptp(columns, axis=0)
    return columns / np.linalg.norm(columns, axis=0)


def _polynomials(along: Array, degree: int) -> Array:
    """Legendre's, from degree 1, on the range of `along`."""
    return legendre.legvander(2 * (along - along.min()) / np.ptp(along) - 1, degree)[:, 1:]


def _indicators(codes: Array) -> Array:
    return np.equal.outer(codes, np.unique(codes)).astype(float)
