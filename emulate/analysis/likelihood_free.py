"""`emulate.abc`: approximate Bayesian computation with an emulator in the simulator's place, after GpABC.jl."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from designs import cube
from designs.errors import InputError, whole_number
from designs.space import Seed, Space, generator
from emulate.analysis.error_patterns import error_patterns
from emulate.analysis.measurements import Measurements
from emulate.analysis.posterior import Posterior
from emulate.analysis.simulating import Simulator, simulate
from emulate.analysis.unknowns import Unknowns, searched_space
from emulate.analysis.walkers import Score, Walkers
from emulate.display import Section, number
from emulate.emulator.emulator import Emulator
from emulate.emulator.joint import student_scales
from emulate.gp.arrays import Array
from emulate.notices import counted, suggestion, warn
from emulate.progress import track
from emulate.threads import blas_threads_for

MOST_DRAWS, MOST_TRIALS = 100_000, 10_000_000
_BLOCK = 20_000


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
    simulator: Simulator | None = None,
    runs: int | None = None,
    draws: int = 2000,
    seed: Seed = 0,
) -> Accepted:
    """Draw the inputs at which the simulator comes within `threshold` of what was observed.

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
        seed: For the sampler.
    """
    whole, rng = searched_space(emulator, space, fixed), generator(seed)
    for what, choice, choices in (
        ("method", method, ("smc", "rejection")),
        ("way to accept", accept, ("draw", "mean")),
    ):
        if choice not in choices:
            raise InputError(f"There is no {what} {choice!r}. {suggestion(choice, choices)}")
    thresholds = pd.to_numeric(np.ravel(threshold), errors="coerce").astype(float)
    if not (
        len(thresholds) and np.isfinite(thresholds).all() and thresholds.min() > 0 and (np.diff(thresholds) <= 0).all()
    ):
        raise InputError(f"The threshold must be a positive number, or a falling list of them, not {threshold!r}.")
    if not 100 <= whole_number(draws, "draws") <= MOST_DRAWS:
        raise InputError(f"The number of draws must lie between 100 and {MOST_DRAWS:,}, not {draws:,}.")
    if simulator is None and runs is not None:
        raise InputError("New runs need a simulator. Give one, or leave `runs` out.")
    summaries, before = _summaries(emulator, observed, distance), len(emulator.runs.x)

    def accepted(emulator: Emulator, level: float) -> Accepted:
        unknowns = Unknowns(emulator, whole)
        with blas_threads_for(len(emulator.runs.x)):
            score = _distances(unknowns, summaries, distance, accept, rng)
            unit, share = (_by_smc if method == "smc" else _by_rejection)(unknowns.space, score, level, draws, rng)
        return Accepted(unknowns, unit, float(level), float(share), len(emulator.runs.x) - before)

    if simulator is not None:
        count = 20 * len(whole) if runs is None else cube.run_count(runs, draws)
        for level in track(list(thresholds[:-1] if len(thresholds) > 1 else np.repeat(thresholds, 2)), "Rounds"):
            so_far = accepted(emulator, level)
            design = so_far.unknowns.complete(so_far.draws.iloc[so_far.thinned(count)])
            emulator = emulator.update(*simulate(emulator, simulator, design))
    result = accepted(emulator, thresholds[-1])
    for note in result.cautions():
        warn(note)
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Accepted(Posterior):
    """Equally weighted draws. `share` is the chance that a draw from the prior comes within the `threshold`."""

    threshold: float
    share: float
    new_runs: int

    def cautions(self) -> list[str]:
        distinct = len(np.unique(self.unit, axis=0))
        repeats = f"Only {distinct:,} of the draws differ, as a run seldom comes this close. Raise the threshold."
        return super().cautions() + [repeats] * (distinct < len(self.unit) / 4)

    def sections(self) -> list[Section]:
        opening = (
            f"{counted(len(self.unit), 'draw')} within a distance of {number(self.threshold)}, with 90% intervals from "
            f"low to high. The emulator has {counted(int(self.emulator.runs.used.sum()), 'run')}, and the simulator "
            f"alone would have needed about {number(1 / self.share)} for each draw."
        )
        return [opening, *self.cautions(), *[self.summary()] * (len(self.summary()) > 0), *self._level_sections()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "share": self.share,
            "new_runs": self.new_runs,
            "inputs": self.summary().to_dict("index"),
            "levels": self.level_probabilities,
            "notes": self.cautions(),
        }


def _summaries(emulator: Emulator, observed: Any, distance: Any) -> pd.Series | None:
    if observed is None:
        if len(emulator.outputs) > 1 or distance is not None:
            raise InputError("Give the observed summaries, or else an emulator whose one output is the distance.")
        return None
    measured = Measurements.read(emulator, observed)
    if len(measured.settings.columns) or len(set(measured.columns)) < len(measured):
        raise InputError("Give one observed value for each summary, and any known inputs as `fixed`.")
    for note in measured.far_outside(emulator):
        warn(note)
    return pd.Series(measured.values, [emulator.outputs[column] for column in measured.columns])


def _distances(
    unknowns: Unknowns, summaries: pd.Series | None, distance: Any, accept: str, rng: np.random.Generator
) -> Score:
    """A new random distance for each point. A walker keeps the one that it arrived with (Marjoram et al. 2003)."""
    emulator = unknowns.emulator
    patterns = error_patterns(emulator)
    own = np.sqrt(1 - (patterns**2).sum(axis=1))

    def score(unit: Array) -> Array:
        points, outputs = unknowns.points(unit), np.empty((len(unit), len(patterns)))
        errors = rng.standard_normal((len(unit), patterns.shape[1])) @ patterns.T + own * rng.standard_normal(
            outputs.shape
        )
        for block in emulator.blocks:
            columns, (mean, variance) = list(block.structure.columns), block.predict(points, True)
            if accept == "mean":
                outputs[:, columns] = block.transform.moments(mean, np.sqrt(variance), block.dof)[0]
            else:
                spread = np.sqrt(variance) * student_scales(block.dof, len(unit), rng)[:, None]
                outputs[:, columns] = block.transform.inverse(mean + spread * errors[:, columns])
        if summaries is None:
            return outputs[:, 0]
        simulated = outputs[:, [emulator.outputs.index(name) for name in summaries.index]]
        if distance is None:
            return np.linalg.norm(simulated - summaries.to_numpy(), axis=1)
        found = np.asarray(distance(pd.DataFrame(simulated, columns=summaries.index), summaries), dtype=float)
        if found.shape != (len(unit),):
            raise InputError(
                f"The distance must give a number for each of the {len(unit):,} rows, not shape {found.shape}."
            )
        return np.where(np.isnan(found), np.inf, found)

    return score


def _by_smc(space: Space, score: Score, threshold: float, draws: int, rng: np.random.Generator) -> tuple[Array, float]:
    walkers = Walkers(space, score, rng.permutation(cube.feasible_sobol(space, 4 * draws, rng)), rng)
    if not walkers.narrow(threshold, draws):
        raise InputError(_too_strict(threshold, walkers.scores.min()))
    return walkers.unit, walkers.share


def _by_rejection(
    space: Space, score: Score, threshold: float, draws: int, rng: np.random.Generator
) -> tuple[Array, float]:
    kept, least = np.empty((0, len(space))), np.inf
    for tried in track(range(_BLOCK, MOST_TRIALS + 1, _BLOCK), "Drawing"):
        unit = space.first_feasible(_BLOCK, lambda count: rng.random((count, len(space))))
        distances = score(unit)
        kept, least = np.vstack([kept, unit[distances <= threshold]]), min(least, distances.min())
        if len(kept) >= draws:
            return kept[:draws], len(kept) / tried
        if (len(kept) + 3 * np.sqrt(len(kept)) + 3) / tried < draws / MOST_TRIALS:
            break
    raise InputError(f'{_too_strict(threshold, least)} Or use method="smc", which reaches rarer points.')


def _too_strict(threshold: float, least: float) -> str:
    return (
        f"Too few points come within the threshold of {number(threshold)}: the least distance found is "
        f"{number(least)}. Raise the threshold, or widen the prior."
    )
