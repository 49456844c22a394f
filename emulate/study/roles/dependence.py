"""Telling chosen values from computed ones: a design spreads its inputs evenly and keeps them independent."""

import numpy as np
import pandas as pd
from scipy import special

_DEGREE = 5
_MOST_TERMS = 20
_MOST_PAIRED = 25
_SIGNIFICANCE = 1e-4  # the probability that independent columns are taken to be related


def ranks(columns: np.ndarray) -> np.ndarray:
    """Each column's ranks on (-1, 1), so that no scale, skew or outlier matters."""
    return (2 * pd.DataFrame(columns).rank().to_numpy() - 1) / len(columns) - 1


def r_squared(target: np.ndarray, others: np.ndarray) -> float:
    """The share of the target's variance that a sparse polynomial in the others explains; 0 if chance could do it.

    Both hold ranks. Terms are chosen greedily, and a fit counts only if its F test survives a Bonferroni correction
    for every choice of as many terms.
    """
    count, width = others.shape
    if width == 0 or count - np.unique(target, return_counts=True)[1].max() < 5:
        return 0.0
    legendre = np.polynomial.legendre.legvander(others, _DEGREE)[:, :, 1:]
    paired = legendre[:, :_MOST_PAIRED]
    i, j = np.triu_indices(paired.shape[1], 1)
    products = [paired[:, i, a] * paired[:, j, b] for a, b in ((0, 0), (0, 1), (1, 0))]
    terms = np.column_stack([others, legendre[:, :, 1:].reshape(count, -1), *products])
    return max(_greedy_fit(target, terms, forced) for forced in (0, width) if forced < count - 3)


def has_effect(column: np.ndarray, result: np.ndarray, others: np.ndarray) -> bool:
    """Whether a quadratic in the column adds to a regression of the result on the others (an F test at 0.2%)."""
    base = np.column_stack([np.ones(len(result)), others[:, : len(result) // 3], others[:, : len(result) // 8] ** 2])
    full = np.column_stack([base, column, column**2])
    before, after = (np.sum((result - terms @ np.linalg.lstsq(terms, result)[0]) ** 2) for terms in (base, full))
    return bool(before > 1e-9 and special.betainc((len(full) - full.shape[1]) / 2, 1, after / before) < 0.002)


def _greedy_fit(target: np.ndarray, terms: np.ndarray, forced: int) -> float:
    """The best significant adjusted R² along a forward selection that starts with the first `forced` terms."""
    count, choices = terms.shape
    terms, residual = terms - terms.mean(axis=0), target - target.mean()
    total, best = residual @ residual, 0.0
    for size in range(1, min(forced + _MOST_TERMS, count - 3) + 1):
        lengths = np.einsum("ij,ij->j", terms, terms)
        gains = np.where(lengths > 1e-9, (residual @ terms) ** 2 / (lengths + 1e-300), 0)
        pick = size - 1 if size <= forced else int(gains.argmax())
        if lengths[pick] > 1e-9:
            direction = terms[:, pick] / np.sqrt(lengths[pick])
            residual = residual - direction * (direction @ residual)
            terms = terms - np.outer(direction, direction @ terms)
        left, freedom = min(residual @ residual / total, 1), count - size - 1
        if special.betainc(freedom / 2, size / 2, left) * special.binom(choices, max(size - forced, 0)) < _SIGNIFICANCE:
            best = max(best, 1 - left * (count - 1) / freedom)
    return best
