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

_DRAWS_PER_DIMENSION = 5  # with fewer, a full covariance is too noisy an estimate, and variances are used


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
    """Draw from exp(`density`) between `low` and `high`. Look at the result's `complaints` before using it.

    `density` takes a vector, best with entries of order one, and returns a log density and its gradient. `start` has
    a row per chain, or is one vector that the chains are scattered around. By default trajectories end when they turn
    back (NUTS); with `steps` they have about that many (plain HMC). Warm-up tunes the mass matrix, and the step size
    to the given `acceptance`. A value that is not finite, or a failed factorisation, counts as a divergence.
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
    box = _Box(np.broadcast_to(low, size), np.broadcast_to(high, size))

    def energy(position: Array) -> tuple[Array, float]:
        vector, stretch, log_volume, by_volume = box.inside(position)
        try:
            value, gradient = density(vector)
        except np.linalg.LinAlgError:
            return np.zeros(size), np.inf
        gradient = gradient * stretch + by_volume
        return (-gradient, -value - log_volume) if np.isfinite(value + gradient.sum()) else (np.zeros(size), np.inf)

    with np.errstate(all="ignore"):  # warm-up tries wild steps
        positions = _starts(energy, box.outside(start), chains, rng)
        ticks = track(range(chains * (warmup + draws)), "Sampling")
        visited, divergent = _run(energy, positions, warmup, draws, steps, acceptance, rng, ticks)
        return Chains(names, np.array([[box.inside(position)[0] for position in row] for row in visited]), divergent)


def _starts(energy: Callable[[Array], tuple[Array, float]], start: Array, chains: int, rng: Any) -> list[Array]:
    """Scattered starts are drawn in until they have a density."""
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
    else:  # a fixed length could bring every trajectory back to where it began
        lengths = ((steps + 1) // 2, 3 * steps // 2 + 1)
        transition = transitions.MetropolisRandomIntegrationTransition(system, integrator, lengths)
    states = [mici.states.ChainState(pos=position, mom=None, dir=1) for position in positions]

    def advance(count: int, tuners: list[Any]) -> tuple[Array, Any]:
        visited, divergent = np.empty((len(states), count, len(positions[0]))), np.zeros((len(states), count), bool)
        memories = []
        for chain, state in enumerate(states):
            state.mom = system.sample_momentum(state, rng)
            memories.append([tuner.initialize(state, transition) for tuner in tuners])
            for draw, _ in enumerate(islice(ticks, count)):
                state.mom = system.sample_momentum(state, rng)
                state, report = transition.sample(state, rng)
                for tuner, memory in zip(tuners, memories[-1], strict=True):
                    tuner.update(memory, state, report, transition)
                visited[chain, draw] = state.pos
                divergent[chain, draw] = report.get("diverging", report["accept_stat"] == 0)
            states[chain] = state
        for tuner, of_chains in zip(tuners, zip(*memories, strict=True), strict=True):
            tuner.finalize(list(of_chains), states, transition, [rng] * len(states))
        return visited, divergent

    step_size, variances = adapters.DualAveragingStepSizeAdapter(acceptance), adapters.OnlineVarianceMetricAdapter()
    for stage in mici.stagers.WindowedWarmUpStager().stages(warmup, 0, {"": [step_size, variances]}, []).values():
        tuners = (stage.adapters or {})[""]
        if variances in tuners and stage.n_iter * len(states) >= _DRAWS_PER_DIMENSION * len(positions[0]):
            tuners = [step_size, adapters.OnlineCovarianceMetricAdapter()]
        try:
            advance(stage.n_iter, list(tuners))
        except mici.errors.AdaptationError as error:
            raise InputError("No step size suits this density. Give flat directions a prior or bounds.") from error
    return advance(draws, [])


class _Box:
    """A smooth map from the whole space onto the inside of the bounds. Far from them it stretches little."""

    def __init__(self, low: Array, high: Array) -> None:
        if not (low < high).all():
            raise InputError(f"Entry {(low < high).argmin()} has no room between its bounds. Widen them, or fix it.")
        self._both = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
        self._low, self._width = low[self._both], (high - low)[self._both]
        self._rate = np.minimum(1.0, 4 / self._width)
        self._one = np.flatnonzero(np.isfinite(low) != np.isfinite(high))
        self._wall = np.where(np.isfinite(low), low, high)[self._one]
        self._side = np.where(np.isfinite(low), 1.0, -1.0)[self._one]

    def inside(self, position: Array) -> tuple[Array, Array, float, Array]:
        """The point, the map's derivatives, and its log Jacobian (less a constant) with that one's gradient."""
        vector, stretch, by_volume = position.copy(), np.ones(len(position)), np.zeros(len(position))
        z = self._rate * position[self._both]
        share = expit(z)
        vector[self._both] = self._low + self._width * share
        stretch[self._both] = self._width * self._rate * share * (1 - share)
        by_volume[self._both] = self._rate * (1 - 2 * share)
        gap = position[self._one]
        vector[self._one] = self._wall + self._side * np.logaddexp(0, gap)
        stretch[self._one], by_volume[self._one] = self._side * expit(gap), expit(-gap)
        log_volume = (2 * log_expit(z) - z).sum() + log_expit(gap).sum()
        return vector, stretch, log_volume, by_volume

    def outside(self, vectors: Array) -> Array:
        """The inverse. Points on or beyond a bound are first moved a little way in."""
        positions = vectors.copy()
        shares = np.clip((vectors[..., self._both] - self._low) / self._width, 1e-4, 1 - 1e-4)
        positions[..., self._both] = logit(shares) / self._rate
        gaps = np.maximum(self._side * (vectors[..., self._one] - self._wall), 1e-4)
        positions[..., self._one] = gaps + np.log(-np.expm1(-gaps))
        return positions
