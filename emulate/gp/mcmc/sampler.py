"""Hamiltonian Monte Carlo on any log density with a gradient. The trajectories and their tuning are Mici's."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit, log_expit, logit

from emulate.gp.arrays import Array
from emulate.gp.mcmc.chains import Chains
from emulate_support.errors import InputError
from emulate_support.progress import track

Density: TypeAlias = Callable[[Array], tuple[float, Array]]

_DRAWS_PER_DIMENSION = 5  # With fewer warm-up draws than this, the mass matrix is kept diagonal.


def run_chains(
    density: Density,
    start: Any,
    *,
    low: Any = -np.inf,
    high: Any = np.inf,
    names: Sequence[str] | None = None,
    chains: int = 4,
    draws: int = 1000,
    warmup: int = 400,
    steps: int | None = None,
    acceptance: float = 0.8,
    seed: Any = 0,
) -> Chains:
    """Draw from any density by Hamiltonian Monte Carlo, by default with NUTS (Hoffman & Gelman 2014).

    It does not warn, so read the result's `complaints` before using it. A density that is not finite, or a failed
    factorisation, counts as a divergence.

    Args:
        density: Takes a vector, best with entries of order one, and returns the log density and its gradient.
        start: A row for each chain, or one vector around which the chains are scattered.
        low: The lower bound, for all entries or for each.
        high: The upper bound, for all entries or for each.
        names: A name for each entry.
        chains: The number of chains. They run one after another.
        draws: The number of draws that each chain keeps.
        warmup: The number of earlier draws in each chain, which tune the step size and the mass matrix.
        steps: If given, plain HMC with about this many leapfrog steps replaces NUTS.
        acceptance: The acceptance rate to which the step size is tuned.
        seed: A seed or a NumPy generator.

    Returns:
        The draws and their diagnostics.

    Examples:
        >>> from emulate import gp
        >>> gp.run_chains(lambda v: (-0.5 * v @ v, -v), [0.0], chains=2, draws=20, warmup=20).draws.shape
        (2, 20, 1)
    """
    start, rng = np.array(start, dtype=float, ndmin=1), np.random.default_rng(seed)
    if min(chains, start.size, 1 if steps is None else steps) < 1 or draws < 8 or warmup < 20:
        raise InputError("Sampling needs at least 1 free parameter, 1 chain, 1 step, 8 draws and 20 of warm-up.")
    if not 0 < acceptance < 1:
        raise InputError(f"The acceptance must lie between 0 and 1, not {acceptance}.")
    size = start.shape[-1]
    names = tuple(names or (f"x[{entry}]" for entry in range(size)))
    if start.shape not in ((size,), (chains, size)) or len(names) != size:
        raise InputError(f"Give one start or {chains}, and a name for each entry. The start has shape {start.shape}.")
    transform = _BoundsTransform(np.broadcast_to(low, size), np.broadcast_to(high, size))
    impossible = np.zeros(size), np.inf

    def energy(position: Array) -> tuple[Array, float]:
        vector, jacobian, log_jacobian, by_jacobian = transform.inside(position)
        try:
            value, gradient = density(vector)
        except np.linalg.LinAlgError:
            return impossible
        gradient = gradient * jacobian + by_jacobian
        return (-gradient, -value - log_jacobian) if np.isfinite(value + gradient.sum()) else impossible

    with np.errstate(all="ignore"):  # Warm-up tries steps so long that they overflow.
        positions = _starts(energy, transform.outside(start), chains, rng)
        ticks = track(range(chains * (warmup + draws)), "Sampling")
        visited, divergent = _run(energy, positions, warmup, draws, steps, acceptance, rng, ticks)
        return Chains(names, np.array([[transform.inside(at)[0] for at in row] for row in visited]), divergent)


def _starts(energy: Callable[[Array], tuple[Array, float]], start: Array, chains: int, rng: Any) -> list[Array]:
    """A start for each chain. A scattered start is moved back towards the centre until its density is finite."""
    positions = []
    for centre in np.broadcast_to(start, (chains, start.shape[-1])):
        shift = rng.uniform(-1, 1, len(centre)) * (start.ndim == 1)
        tries = (centre + reach * shift for reach in (1.0, 0.3, 0.1, 0.01, 0.0))
        if (position := next((at for at in tries if np.isfinite(energy(at)[1])), None)) is None:
            raise InputError("The log density or its gradient cannot be computed at the start. Start elsewhere.")
        positions.append(position)
    return positions


def _run(
    energy: Callable[[Array], tuple[Array, float]],
    positions: list[Array],
    warmup: int,
    draws: int,
    steps: int | None,
    acceptance: float,
    rng: np.random.Generator,
    ticks: Iterator[int],
) -> tuple[Array, Any]:
    """Mici's own loop would log an interruption or a failed tuning, and return unfinished chains as if whole."""
    import mici
    from mici import adapters, transitions

    system = mici.systems.EuclideanMetricSystem(lambda at: energy(at)[1], grad_neg_log_dens=energy)
    integrator = mici.integrators.LeapfrogIntegrator(system)
    transition: Any
    if steps is None:
        transition = transitions.MultinomialDynamicIntegrationTransition(system, integrator)
    else:  # The length varies, because a fixed one could bring every trajectory back to where it began.
        lengths = ((steps + 1) // 2, 3 * steps // 2 + 1)
        transition = transitions.MetropolisRandomIntegrationTransition(system, integrator, lengths)
    states = [mici.states.ChainState(pos=position, mom=None, dir=1) for position in positions]

    def advance(count: int, adapting: list[Any]) -> tuple[Array, Any]:
        visited, divergent = np.empty((len(states), count, len(positions[0]))), np.zeros((len(states), count), bool)
        adapter_states = []
        for chain, state in enumerate(states):
            state.mom = system.sample_momentum(state, rng)
            adapter_states.append([adapter.initialize(state, transition) for adapter in adapting])
            for draw, _ in enumerate(islice(ticks, count)):
                state.mom = system.sample_momentum(state, rng)
                state, report = transition.sample(state, rng)
                for adapter, own in zip(adapting, adapter_states[-1], strict=True):
                    adapter.update(own, state, report, transition)
                visited[chain, draw] = state.pos
                divergent[chain, draw] = report.get("diverging", report["accept_stat"] == 0)
            states[chain] = state
        for adapter, of_chains in zip(adapting, zip(*adapter_states, strict=True), strict=True):
            adapter.finalize(list(of_chains), states, transition, [rng] * len(states))
        return visited, divergent

    step_size, variances = adapters.DualAveragingStepSizeAdapter(acceptance), adapters.OnlineVarianceMetricAdapter()
    for stage in mici.stagers.WindowedWarmUpStager().stages(warmup, 0, {"": [step_size, variances]}, []).values():
        adapting = (stage.adapters or {})[""]
        if variances in adapting and stage.n_iter * len(states) >= _DRAWS_PER_DIMENSION * len(positions[0]):
            adapting = [step_size, adapters.OnlineCovarianceMetricAdapter()]
        try:
            advance(stage.n_iter, list(adapting))
        except mici.errors.AdaptationError as error:
            raise InputError("No step size suits this density. Give flat directions a prior or bounds.") from error
    return advance(draws, [])


class _BoundsTransform:
    """A smooth map from unconstrained coordinates onto the inside of the bounds.

    It is logistic for an entry with two bounds, softplus for an entry with one, and otherwise the identity.
    """

    def __init__(self, low: Array, high: Array) -> None:
        if not (low < high).all():
            raise InputError(f"Entry {(low < high).argmin()} has no room between its bounds. Widen them, or fix it.")
        self._both = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
        self._low, self._width = low[self._both], (high - low)[self._both]
        self._rate = np.minimum(1.0, 4 / self._width)
        self._one = np.flatnonzero(np.isfinite(low) != np.isfinite(high))
        self._bound = np.where(np.isfinite(low), low, high)[self._one]
        self._side = np.where(np.isfinite(low), 1.0, -1.0)[self._one]

    def inside(self, position: Array) -> tuple[Array, Array, float, Array]:
        """The point, the map's derivatives, and its log Jacobian (less a constant) with that one's gradient."""
        vector, jacobian, by_jacobian = position.copy(), np.ones(len(position)), np.zeros(len(position))
        z = self._rate * position[self._both]
        share = expit(z)
        vector[self._both] = self._low + self._width * share
        jacobian[self._both] = self._width * self._rate * share * (1 - share)
        by_jacobian[self._both] = self._rate * (1 - 2 * share)
        gap = position[self._one]
        vector[self._one] = self._bound + self._side * np.logaddexp(0, gap)
        jacobian[self._one], by_jacobian[self._one] = self._side * expit(gap), expit(-gap)
        log_jacobian = (2 * log_expit(z) - z).sum() + log_expit(gap).sum()
        return vector, jacobian, log_jacobian, by_jacobian

    def outside(self, vectors: Array) -> Array:
        """The inverse. Points on or beyond a bound are first moved a little way in."""
        positions = vectors.copy()
        shares = np.clip((vectors[..., self._both] - self._low) / self._width, 1e-4, 1 - 1e-4)
        positions[..., self._both] = logit(shares) / self._rate
        gaps = np.maximum(self._side * (vectors[..., self._one] - self._bound), 1e-4)
        positions[..., self._one] = gaps + np.log(-np.expm1(-gaps))
        return positions
