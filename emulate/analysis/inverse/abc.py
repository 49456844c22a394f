"""`emulate.abc`: approximate Bayesian computation with an emulator in the simulator's place, after GpABC.jl."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from designs import cube
from designs.space import Seed, Space, generator
from emulate.analysis.inputs.region import is_new
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.intervals import checked_level, percent
from emulate.analysis.inverse.error_correlations import error_correlation_factor
from emulate.analysis.inverse.measurements import Measurements
from emulate.analysis.inverse.posterior import InputPosterior, thinned
from emulate.analysis.selection import Selection, modelled
from emulate.analysis.simulating import SimulatorFunction, simulate
from emulate.analysis.smc.particles import Particles, Score
from emulate.display import Section, number, with_error
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.settings import check_choice
from emulate.emulator.model.draws.joint import student_scales
from emulate.emulator.record import standing
from emulate.gp.arrays import Array
from emulate.notices import counted, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import track, working

MOST_DRAWS, MOST_TRIALS = 100_000, 10_000_000
_BLOCK = 20_000


@working("Finding the posterior")
def abc(
    emulator: Emulator,
    observed: Any = None,
    *,
    threshold: float | Sequence[float],
    method: str = "smc",
    accept: str = "draw",
    distance: Callable[[pd.DataFrame, pd.Series], Any] | None = None,
    space: Space | None = None,
    fixed: Mapping[str, Any] | None = None,
    simulator: SimulatorFunction | None = None,
    runs: int | None = None,
    draws: int = 2000,
    level: float = 0.95,
    seed: Seed = 0,
) -> AbcPosterior:
    """Draw the inputs at which the simulator comes within `threshold` of what was observed.

    This is approximate Bayesian computation, with the emulator in the simulator's place as in GpABC.jl. The density
    of the draws is proportional to

        prior(x) P(distance(summaries(x), observed) <= threshold)

    Args:
        emulator: Of the summary statistics, or of the distance itself. Fit a random simulator with noise.
        observed: The observed summaries, by name. Leave it out if the emulator's one output is the distance.
        threshold: The greatest distance accepted, or a falling list of them, one for each round.
        method: "smc" approaches the threshold in steps, and "rejection" draws from the prior until enough pass.
        accept: "draw" tests a draw from the emulator, with its error and the simulator's noise. "mean" tests its mean.
        distance: Takes a table of summaries and the observed ones, and gives a number for each row. By default,
            the Euclidean distance.
        space: The prior. By default the emulator's space, or else the region that its runs span.
        fixed: Values of the inputs that are known.
        simulator: A table of inputs in, the outputs out. Between rounds it is run at accepted points, and the
            emulator is fitted again. With a single threshold there are then three rounds.
        runs: Between one round and the next. By default twenty for each input.
        draws: How many points to accept.
        level: The probability that each interval holds.
        seed: For the sampler.

    Returns:
        An `InputPosterior` that also has the last `threshold`, the number of `new_runs`, and the `share` of the prior's
        draws that would be accepted.

    Examples:
        >>> import emulate, numpy as np, pandas as pd
        >>> x = pd.DataFrame({"a": np.linspace(0, 1, 12)})
        >>> em = emulate.fit(x, (x["a"] ** 2).rename("y"), kernel="matern52")
        >>> posterior = emulate.abc(em, {"y": 0.25}, threshold=0.05, draws=200)
        >>> print(f"{posterior.draws['a'].mean():.1f}")
        0.5
    """
    whole, rng = searched_space(emulator, space, fixed), generator(seed)
    checked_level(level)
    check_choice("method", method, ("smc", "rejection"))
    check_choice("way to accept", accept, ("draw", "mean"))
    thresholds = pd.to_numeric(np.ravel(threshold), errors="coerce").astype(float)
    are_positive = len(thresholds) and np.isfinite(thresholds).all() and thresholds.min() > 0
    if not are_positive or (np.diff(thresholds) > 0).any():
        raise InputError(f"The threshold must be a positive number, or a falling list of them, not {threshold!r}.")
    if not 100 <= whole_number(draws, "draws") <= MOST_DRAWS:
        raise InputError(f"The number of draws must lie between 100 and {MOST_DRAWS:,}, not {draws:,}.")
    if simulator is None and runs is not None:
        raise InputError("New runs need a simulator. Give one, or leave `runs` out.")
    summaries, before = _summaries(emulator, observed, distance), len(emulator.runs.x)
    outputs = tuple(emulator.outputs if summaries is None else summaries.index)

    def accepted(emulator: Emulator, within: float) -> AbcPosterior:
        unknowns = Unknowns(emulator, whole)
        with blas_threads_for(len(emulator.runs.x)):
            score = _distances(unknowns, summaries, distance, accept, rng)
            sample = _by_smc if method == "smc" else _by_rejection
            unit, share, error = sample(unknowns.space, score, within, draws, rng)
        added = len(emulator.runs.x) - before
        return AbcPosterior(unknowns, unit, level, float(within), share, error, added, outputs)

    if simulator is not None:
        count = 20 * len(whole) if runs is None else cube.run_count(runs, draws)
        for within in track(list(thresholds[:-1] if len(thresholds) > 1 else np.repeat(thresholds, 2)), "Rounds"):
            if len(design := _runs_at(accepted(emulator, within), count)):
                emulator = emulator.update(*simulate(emulator, simulator, design))
    result = accepted(emulator, thresholds[-1])
    for note in result.notes:
        warn(note)
    return result


@dataclass(frozen=True, eq=False, repr=False)
class AbcPosterior(InputPosterior):
    """Equally weighted draws. `share` is the chance that a draw from the prior comes within the `threshold`.

    `share_error` is its Monte Carlo standard error.
    """

    threshold: float
    share: float
    share_error: float
    new_runs: int
    observed_outputs: tuple[Any, ...]

    @property
    def _outputs(self) -> list[Any]:
        return list(self.observed_outputs)

    def _cautions(self) -> list[str]:
        distinct = len(np.unique(self.unit, axis=0))
        repeats = f"Only {distinct:,} of the draws differ, as a run seldom comes this close. Raise the threshold."
        return super()._cautions() + [repeats] * (distinct < len(self.unit) / 4)

    def sections(self) -> list[Section]:
        runs = int(self.emulator.runs.used.sum())
        needed = with_error(1 / self.share, self.share_error / self.share**2)
        opening = (
            f"{counted(len(self.unit), 'draw')} within a distance of {number(self.threshold)}, with "
            f"{percent(self.level)} intervals from low to high. The emulator has {counted(runs, 'run')}, and the "
            f"simulator alone would have needed {needed} for each draw."
        )
        return [opening, *self.notes, *self._input_sections(), standing(self.emulator.validation)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "share": self.share,
            "share_error": self.share_error,
            "new_runs": self.new_runs,
            **super().to_dict(),
        }


def _runs_at(accepted: AbcPosterior, count: int) -> pd.DataFrame:
    """Up to `count` of the draws as new runs. A point is run twice only if the simulator is noisy."""
    emulator, table = accepted.emulator, accepted.unknowns.complete(accepted.draws)
    table = table[is_new(emulator, table)]
    return table.iloc[thinned(len(table), min(count, len(table)))]


def _summaries(emulator: Emulator, observed: Any, distance: Any) -> pd.Series | None:
    if observed is None:
        if len(emulator.outputs) > 1 or distance is not None:
            raise InputError("Give the observed summaries, or else an emulator whose one output is the distance.")
        return None
    measured = Measurements.read(emulator, observed, observation=(0, None), discrepancy=(None, None), fixed=None)
    if len(measured.settings.columns) or len(set(measured.columns)) < len(measured):
        raise InputError("Give one observed value for each summary, and any known inputs as `fixed`.")
    for note in measured.far_outside():
        warn(note)
    return pd.Series(measured.values, [emulator.outputs[column] for column in measured.columns])


def _distances(
    unknowns: Unknowns, summaries: pd.Series | None, distance: Any, accept: str, rng: np.random.Generator
) -> Score:
    """The score: a new random distance at each point. A particle keeps it until it moves (Marjoram et al. 2003)."""
    emulator = unknowns.emulator
    outputs = np.zeros(1, dtype=int) if summaries is None else pd.Index(emulator.outputs).get_indexer(summaries.index)
    selection, factor = Selection(emulator, outputs), error_correlation_factor(emulator)[outputs]
    own = np.sqrt(1 - (factor**2).sum(axis=1))

    def drawn(points: Array) -> Array:
        values = np.empty((len(points), len(outputs)))
        errors = rng.standard_normal((len(points), factor.shape[1])) @ factor.T
        errors += own * rng.standard_normal(values.shape)
        for block, positions in selection.blocks:
            mean, sd = modelled(block, points, True)
            spread = sd * student_scales(block.dof, len(points), rng)[:, None]
            values[:, positions] = block.transform.inverse(mean + spread * errors[:, positions])
        return values

    def score(unit: Array) -> Array:
        points = unknowns.points(unit)
        simulated = selection.moments(points, True)[0] if accept == "mean" else drawn(points)
        if summaries is None:
            return simulated[:, 0]
        if distance is None:
            return np.linalg.norm(simulated - summaries.to_numpy(), axis=1)
        found = np.asarray(distance(pd.DataFrame(simulated, columns=summaries.index), summaries), dtype=float)
        if found.shape != (len(unit),):
            raise InputError(
                f"The distance must give a number for each of the {len(unit):,} rows, not shape {found.shape}."
            )
        return np.where(np.isnan(found), np.inf, found)

    return score


def _by_smc(
    space: Space, score: Score, threshold: float, draws: int, rng: np.random.Generator
) -> tuple[Array, float, float]:
    particles = Particles(space, score, rng.permutation(cube.feasible_sobol(space, 4 * draws, rng)), rng)
    if not particles.narrow(threshold, draws):
        raise InputError(_too_strict(threshold, particles.scores.min()))
    particles.redraw_below(threshold)
    return particles.unit, float(particles.share), float(particles.share * np.sqrt(particles.share_variance))


def _by_rejection(
    space: Space, score: Score, threshold: float, draws: int, rng: np.random.Generator
) -> tuple[Array, float, float]:
    kept, least = np.empty((0, len(space))), np.inf
    for tried in track(range(_BLOCK, MOST_TRIALS + 1, _BLOCK), "Drawing"):
        unit = space.first_feasible(_BLOCK, lambda count: rng.random((count, len(space))))
        distances = score(unit)
        kept, least = np.vstack([kept, unit[distances <= threshold]]), min(least, distances.min())
        if len(kept) >= draws:
            return kept[:draws], len(kept) / tried, float(np.sqrt(len(kept) * (1 - len(kept) / tried)) / tried)
        if (len(kept) + 3 * np.sqrt(len(kept)) + 3) / tried < draws / MOST_TRIALS:
            break
    raise InputError(f'{_too_strict(threshold, least)} Or use method="smc", which reaches rarer points.')


def _too_strict(threshold: float, least: float) -> str:
    return (
        f"Too few points come within the threshold of {number(threshold)}: the least distance found is "
        f"{number(least)}. Raise the threshold, or widen the prior."
    )
