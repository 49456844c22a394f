"""The runs that a validation rests on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from designs.nearby import firm_size
from emulate.emulator.data.columns import rows_named
from emulate.emulator.data.gaps import padded, spans
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Indices, Mask
from emulate.gp.linalg.sites import Sites
from emulate.notices import counted, listing
from emulate.validation.held_out.levels import input_name, stepped_inputs
from emulate.validation.held_out.new_points import close_run_weights
from emulate_support.errors import InputError

Method = Literal["validation runs", "cross-validation", "leave-one-out"]

FEW_RUNS = 10
NONE_HAS_IT = "too few runs have a value of it"
_SAME_PLACE = 1e-6  # Runs closer than this share of the inputs' ranges are one run, written with fewer digits.


@dataclass(frozen=True, eq=False)
class HeldOutRuns:
    """The runs that were predicted without being seen, and how they were held out.

    Attributes:
        method: How they were held out.
        x: Their inputs, as the user gave them.
        rows: Their positions among all the runs given, some of which may have failed or be repeats.
        points: The inputs that vary, encoded as the emulator sees them.
        outside: Marks those beyond the range of the training runs.
        training_runs: How many runs the emulator was fitted to.
        is_classical: Whether the emulator is one named model, not the automatic default.
        folds: For cross-validation, the positions in `x` of each fold's runs.
        left_out: The runs that each fold's fit lacks, if those are more than it predicts.
        notes: Sentences for the user, such as which runs were not counted.
        contradictions: By output column, the names of runs that repeat an earlier run's inputs with another result.
        uneven_weights: Each run's weight in the RMSE, if the runs are not a fair sample of new points.
        blind_spot: A clause that says why these runs cannot test the emulator, if they cannot.
        weakness: A clause that says why they test it only in part, if that is so.
        among: If these are only the runs that have some output, all the held-out runs.
    """

    method: Method
    x: pd.DataFrame
    rows: Indices
    points: pd.DataFrame
    outside: Mask
    training_runs: int
    is_classical: bool
    folds: tuple[Indices, ...] = ()
    left_out: tuple[Indices, ...] = ()
    notes: tuple[str, ...] = ()
    contradictions: dict[int, str] = field(default_factory=dict)
    uneven_weights: Array | None = None
    blind_spot: str = ""
    weakness: str = ""
    among: HeldOutRuns | None = None

    @classmethod
    def of(cls, emulator: Emulator, method: Method, runs: Runs, rows: Indices) -> HeldOutRuns:
        """The runs at these `rows` of `runs`."""
        x, outside, training_runs = runs.x.iloc[rows], np.zeros(len(rows), dtype=bool), int(emulator.runs.used.sum())
        points = pd.DataFrame(emulator.encode(x), columns=[emulator.inputs[at] for at in emulator.encoding.active])
        return cls(method, x, rows, points, outside, training_runs, not emulator.settings.is_automatic)

    def only(self, kept: Mask, training_runs: int) -> HeldOutRuns:
        """The marked runs, which are those that test an output that `training_runs` of the training runs have."""
        if kept.all() and training_runs == self.training_runs:
            return self
        places, weights = np.cumsum(kept) - 1, self.uneven_weights
        own: dict[str, Any] = {name: getattr(self, name)[kept] for name in ("x", "rows", "points", "outside")}
        own["folds"] = tuple(places[fold[kept[fold]]] for fold in self.folds)
        own["uneven_weights"] = weights if weights is None else weights[kept] / weights[kept].sum()
        own["blind_spot"] = self.blind_spot or NONE_HAS_IT * (not kept.any())
        return replace(self, left_out=(), training_runs=training_runs, among=self, **own)

    @property
    def whole(self) -> HeldOutRuns:
        return self.among or self

    def padded(self, values: Array) -> Array:
        """A value for each of these runs, as one for each of all the held-out runs. The others get NaN."""
        return padded(values, np.isin(self.whole.rows, self.rows))

    @cached_property
    def weights(self) -> Array:
        """Each run's weight in the RMSE. They add up to 1."""
        return np.full(len(self.x), 1 / max(len(self.x), 1)) if self.uneven_weights is None else self.uneven_weights

    @cached_property
    def caveat(self) -> str:
        """A clause that says why passing this test is not enough, if it is not."""
        return self.weakness or f"{counted(len(self.x), 'run')} can reveal only gross faults" * (len(self.x) < FEW_RUNS)

    @property
    def firm_size(self) -> int:
        return firm_size(self.points.shape[1])

    def named(self, rows: Mask | Indices) -> str:
        return rows_named(self.x.index, rows)

    def __str__(self) -> str:
        runs = counted(len(self.x), "run")
        account = {
            "validation runs": f"{runs} that the emulator had not seen; it was fitted to {self.training_runs:,}.",
            "cross-validation": f"Cross-validation of the emulator's own {runs}: each of {len(self.folds)} groups was "
            "predicted by an emulator fitted afresh to the rest. New runs would be a sharper test.",
            "leave-one-out": f"Each of the emulator's own {runs} was predicted from the others without fitting again. "
            "That is optimistic, since its parameters were chosen with all the runs in view.",
        }[self.method]
        few = ["So few runs can reveal only gross faults."] * (len(self.x) < FEW_RUNS)
        return " ".join([account, *few, *self.notes])


def own_runs(emulator: Emulator, method: Method) -> HeldOutRuns:
    """The emulator's training runs, each of which is to be held out in its turn."""
    return HeldOutRuns.of(emulator, method, emulator.runs, np.flatnonzero(emulator.runs.used))


def new_runs(emulator: Emulator, runs: Runs, probes: pd.DataFrame) -> HeldOutRuns:
    """The validation runs that can test the emulator: neither failed, nor repeats of training runs or each other.

    The `probes` are a sample of new points, for which the runs are to stand.
    """
    training = emulator.runs
    known_points, known_y = emulator.encode(training.used_x), training.y.to_numpy()[training.used]
    rows = np.flatnonzero(runs.used)
    points, y = emulator.encode(runs.x.iloc[rows]), runs.y.to_numpy()[rows]
    if emulator.settings.noise is None:
        nearest = KDTree(known_points).query(points, distance_upper_bound=_SAME_PLACE)[1]
        first = np.where(nearest < len(known_y), nearest, len(known_y) + Sites(points).find(points))
    else:
        known, new = np.nan_to_num(np.hstack([known_points, known_y])), np.nan_to_num(np.hstack([points, y]))
        first = _first_copies(known, new, points.shape[1])
    is_known, is_new = first < len(known_y), first == len(known_y) + np.arange(len(rows))
    differs = np.abs(y - np.vstack([known_y, y])[first]) > 1e-4 * spans(known_y) + 1e-9 * np.abs(y)
    kinds = {"repeating a training run": is_known, "repeating another validation run": ~is_known & ~is_new}
    notes = runs.set_aside() + [f"Not counted, as {k}: {runs.named(rows[m])}." for k, m in kinds.items() if m.any()]
    if runs.fidelity and runs.elsewhere.any():
        notes.append(f"Not counted, as only runs at {runs.fidelity.named()} can test it: {runs.named(runs.elsewhere)}.")
    if not is_new.any():
        way_out = "Give runs at new inputs, or give none, to cross-validate."
        raise InputError(" ".join(["There is no validation run that could test the emulator.", *notes, way_out]))
    held_out = HeldOutRuns.of(emulator, "validation runs", runs, rows[is_new])
    outside = emulator.predict(held_out.x, quiet=True).outside
    if outside.any():
        where = _furthest_input(held_out.x, training.used_x)
        notes.append(f"Counted, though outside the range of the training runs{where}: {held_out.named(outside)}.")
    if training.sds is not None and runs.sds is None:
        notes.append(
            "Their own noise was not given, so each is taken to be as noisy as the nearest training run. "
            "If it is not, the verdict is wrong: give it as noise= or --noise."
        )
    contradictions = {int(c): runs.named(rows[differs[:, c]]) for c in np.flatnonzero(differs.any(axis=0))}
    weights, weakness = close_run_weights(emulator, points[is_new], probes), _only_at_levels(emulator, points[is_new])
    if weights is not None and np.ptp(weights):
        close = held_out.named(weights == weights.min())
        notes.append(f"Given less weight in the RMSE, as closer to training runs than most points are: {close}.")
    elif weights is not None:
        weakness = weakness or "every validation run lies close to a training run, where errors are small"
    found: dict[str, Any] = {"contradictions": contradictions, "uneven_weights": weights, "weakness": weakness}
    return replace(held_out, outside=outside, notes=tuple(notes), **found)


def _only_at_levels(emulator: Emulator, points: Array) -> str:
    """A clause that names the stepped inputs in which these `points` never leave the training runs' levels, if any."""
    known = emulator.encode(emulator.runs.used_x)
    names = [
        input_name(emulator, column)
        for column in stepped_inputs(emulator)
        if KDTree(known[:, [column]]).query(points[:, [column]])[0].max() < _SAME_PLACE
    ]
    return f"no validation run lies between the levels of {listing(names, 3)}" if names else ""


def _furthest_input(x: pd.DataFrame, known: pd.DataFrame) -> str:
    """A clause that names the input in which `x` goes furthest beyond the `known` runs, if there is one."""
    x, known = x.select_dtypes("number").align(known.select_dtypes("number"), "inner", axis=1)
    excess = (x - x.clip(known.min(), known.max(), axis=1)).abs().max() / (known.max() - known.min())
    return f", most of all in {excess.idxmax()}" if excess.max() > 0 else ""


def _first_copies(known: Array, new: Array, inputs: int) -> Indices:
    """Where each new run of a noisy simulator first occurs, among the known runs followed by the new ones.

    A replicate is a new run. One with the very same outputs is a copy, unless outputs also tie by chance, as counts do.
    """
    if len(np.unique(known[:, inputs:], axis=0)) < len(known):
        return len(known) + np.arange(len(new))
    return Sites(np.vstack([known, new])).find(new)
