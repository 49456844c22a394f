"""An emulator that has learned from its validation: with the new runs added, and with error bars that hold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from emulate.emulator.data.columns import is_counting
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.emulator.model.structure import Structure
from emulate.emulator.record import ValidationRecord
from emulate.gp.arrays import Array, Indices
from emulate.notices import counted, listing
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.folds import cross_validate
from emulate.validation.held_out.forecasts import LEVEL
from emulate.validation.held_out.runs import HeldOutRuns
from emulate.validation.verdict.causes import likely_causes
from emulate.validation.verdict.decision import decide
from emulate.validation.verdict.findings import size
from emulate.validation.verdict.rulings import Ground, Rulings
from emulate_support.errors import InputError

_FOLDS = 5  # Each fold lacks only a fifth of the new runs, so its emulator is much like the repaired one.


def record_of(outputs: Sequence[Diagnostics], rulings: Rulings) -> ValidationRecord:
    """What an emulator is to remember of the validation of these outputs."""
    decision, held_out = decide(outputs, rulings), outputs[0].held_out.whole
    is_fresh = held_out.method == "validation runs"
    evidence = f"on {counted(len(held_out.x), 'new run')}" if is_fresh else f"by {held_out.method}"
    return ValidationRecord(str(decision), decision.reason, evidence)


def carrying(emulator: Emulator, record: ValidationRecord, inflations: Sequence[float] = ()) -> Emulator:
    """The emulator with this record. Each block's variance is multiplied by its entry in `inflations`, if given."""
    structures = tuple(block.structure for block in emulator.blocks)
    structures = tuple(map(Structure.inflated, structures, inflations)) or structures
    structures = (*emulator.cheaper.structures, *structures) if emulator.cheaper else structures
    return Emulator(
        emulator.runs, emulator.settings, emulator.encoding, structures, emulator.version, validation=record
    )


def repair(emulator: Emulator, checks: Runs | None, outputs: Sequence[Diagnostics], rulings: Rulings) -> Emulator:
    """Add the validation runs, if there are any, and widen the error bars that were found too narrow.

    The new runs may cure the fault by themselves. So the factor is found afresh, by cross-validating the new emulator
    on them. With n runs, the 95% intervals are made to hold 0.95 (n + 1) of them, as in split conformal prediction.
    """
    held_out, record, changes = outputs[0].held_out.whole, record_of(outputs, rulings), []
    if disputed := next((d.contradicted for d in outputs if d.contradicted), None):
        raise InputError(
            f"An earlier run has the same inputs as {disputed}, but another result, so the runs cannot be joined. "
            "Leave out the wrong ones, or fit them all with estimated noise."
        )
    is_narrow = np.array([rulings[d].bars.is_narrow for d in outputs])
    errors, x = np.transpose([d.held_out.padded(d.forecasts.standardized) for d in outputs]), held_out.x
    if checks is not None:
        emulator, rows = _with_runs(emulator, checks, held_out.rows)
        changes.append(f"it learned from {counted(len(rows), 'more run')}")
        if is_narrow.any():
            errors = _errors_when_held_out(emulator, rows)
    factors, widened = np.ones(len(emulator.blocks)), []
    for at, block in enumerate(emulator.blocks):
        if narrow := [outputs[column] for column in block.columns if is_narrow[column]]:
            sizes = np.abs(errors[:, [column for column in block.columns if is_narrow[column]]])
            factors[at] = max(1.0, _conformal_quantile(sizes) / narrow[0].critical_value())
            if factors[at] > 1:
                widened.append(f"{size(factors[at])} times" + f" for {rulings.named(narrow)}" * (len(outputs) > 1))
    if widened:
        changes.append(f"its error bars were widened {listing(widened, 4)}, to hold the runs that tested it")
    elif is_narrow.any():
        changes.append("its error bars were found to hold point by point")
    since = f"Afterwards, {listing(changes)}. No new runs have tested the result." if changes else ""
    is_mended = is_narrow.any() and all(rulings[d].accuracy.severity < Ground.UNTESTABLE.severity for d in outputs)
    # Runs that seem to be in other units, or from another version of the simulator, leave a doubt that no repair lifts.
    narrowest = min(outputs, key=lambda d: np.nan_to_num(d.coverage, nan=1.0))
    is_mended &= not any(cause.doubts_the_runs for cause in likely_causes(narrowest, rulings[narrowest].bars))
    record = replace(record, since=since, is_mended=bool(is_mended))
    return carrying(emulator, record, _inflations(emulator, record, x, factors) if widened else ())


def _conformal_quantile(sizes: Array) -> float:
    """The size of error that intervals must reach, from a row of sizes for each run. Gaps are NaN."""
    runs = int((~np.isnan(sizes)).any(axis=1).sum())
    return float(np.nanquantile(sizes, min(LEVEL * (1 + 1 / runs), 1.0), method="inverted_cdf")) if runs else 0.0


def _with_runs(emulator: Emulator, checks: Runs, counted_rows: Indices) -> tuple[Emulator, Indices]:
    """The emulator with the runs that counted and those that failed, and the positions of the first among its runs."""
    if emulator.runs.sds is not None and checks.sds is None:
        raise InputError("The emulator has known noise. To add the validation runs, validate with their noise too.")
    rows = np.union1d(counted_rows, np.flatnonzero(checks.failed))
    x, y = checks.x.iloc[rows], checks.y.iloc[rows]
    if is_counting(checks.x.index):  # Such runs are numbered on from the emulator's own.
        x, y = x.reset_index(drop=True), y.reset_index(drop=True)
    noise = None if checks.sds is None else pd.DataFrame(checks.sds[rows], y.index, y.columns)
    gradients = {name: entries[rows] for name, entries in checks.gradients.items()} or None
    return emulator.update(x, y, noise=noise, gradients=gradients), len(emulator.runs.x) + np.searchsorted(
        rows, counted_rows
    )


def _errors_when_held_out(emulator: Emulator, rows: Indices) -> Array:
    """The standardized errors at these of the emulator's runs, each from a fit that lacked it."""
    held_out = HeldOutRuns.of(emulator, "cross-validation", emulator.runs, rows)
    folds = tuple(np.arange(fold, len(rows), _FOLDS) for fold in range(min(_FOLDS, len(rows))))
    return cross_validate(emulator, replace(held_out, folds=folds), emulator.settings.seed, None).whole().standardized


def _inflations(emulator: Emulator, record: ValidationRecord, x: pd.DataFrame, factors: Array) -> list[float]:
    """For each block, the variance inflation that makes its error bars `factors` times as wide at typical points.

    Inflation leaves some parts of the variance alone, such as the noise. The variance is linear in it, so one trial
    shows the share that it acts on. The points lie between those of `x`, where the variance is not zero.
    """
    points, numeric = emulator.encode(x), emulator.encoding.numeric_count
    points[:, :numeric] = (points + np.roll(points, 1, axis=0))[:, :numeric] / 2
    doubled, inflations = carrying(emulator, record, [2.0] * len(factors)), []
    for block, trial, factor in zip(emulator.blocks, doubled.blocks, factors, strict=True):
        before, after = (each.predict(points, noise=True)[1] for each in (block, trial))
        shares = (after / np.where(before > 0, before, np.inf) - 1)[after > before]
        inflations.append(1 + (factor**2 - 1) / float(np.median(shares)) if len(shares) else factor**2)
    return inflations
