"""The mean and variance of a mixture of distributions."""

from collections.abc import Iterable
from typing import Any

from emulate.gp.arrays import Array


def mixture_moments(components: Iterable[tuple[Any, Array, Any]]) -> tuple[Array, Any]:
    """m = sum(w_k m_k) and v = sum(w_k (v_k + (m_k - m)^2)), from each component's (w_k, m_k, v_k).

    The weights are normalised here. The sums are running ones, so only one component is held at a time, and components
    that agree, as all do at a noise-free run, give their common value exactly.
    """
    rest = iter(components)
    total, mean, variance = next(rest)
    for weight, own_mean, own_variance in rest:
        total += weight
        share, gap = weight / total, own_mean - mean
        mean, variance = mean + share * gap, variance + share * (own_variance - variance + (1 - share) * gap * gap)
    return mean, variance
