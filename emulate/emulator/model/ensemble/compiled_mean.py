"""An ensemble's mean in compiled code, where its members allow it. Member by member, one point is 4 times slower."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from emulate.emulator.model.ensemble.members import Plain, Predictor, Transformed
from emulate.emulator.model.transforms import box_cox_inverse
from emulate.gp.arrays import Array, by_rows
from emulate.gp.inference.interpolant import means_together
from emulate_support.compiling import njit

_UNTRANSFORMED = np.zeros(9)
_COST = 128  # A member's mean at a point costs at least as much as this many entries of a plain array.


def compiled_mean(members: Sequence[Predictor], weights: Array) -> Callable[[Array], Array] | None:
    if len(members) == 1 or not all(type(member) in (Plain, Transformed) for member in members):
        return None
    means = means_together([member.posterior for member in members])
    return means and partial(_mean, means, np.array([_numbers(member) for member in members]), weights / weights.sum())


def _numbers(member: Predictor) -> Array:
    """A member's transform has a `box_cox`, and no bounds."""
    if not isinstance(member, Transformed):
        return _UNTRANSFORMED
    assert member.transform.box_cox
    return np.hstack([member.transform.spread, member.transform.centre, member.transform.box_cox.inverse_terms])


def _mean(means: Callable[[Array], Array], transforms: Array, weights: Array, points: Array) -> Array:
    latent = means(points)
    return by_rows(lambda rows: _averaged(latent[rows], transforms, weights), (len(points), 1), _COST)


@njit(nogil=True, error_model="numpy")
def _averaged(latent: Array, transforms: Array, weights: Array) -> Array:
    """It adds up differences from the first member, so that members which agree give their common value exactly."""
    mean, t = np.empty((len(latent), 1)), transforms
    for row in range(len(latent)):
        first = shift = 0.0
        for k in range(len(weights)):
            value = latent[row, k]
            if t[k, 0]:
                terms = t[k, 2], t[k, 3], t[k, 4], t[k, 5], t[k, 6], t[k, 7], t[k, 8]
                value = box_cox_inverse(t[k, 1] + t[k, 0] * value, terms)
            first = first if k else value
            shift += weights[k] * (value - first)
        mean[row, 0] = first + shift
    return mean
