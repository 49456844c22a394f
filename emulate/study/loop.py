"""`emulate.run_study`: design, run, fit, add runs where they help, check, and report.

Every step follows from the journal of batches and the stored runs, so starting again is resuming.
"""

import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from designs.cube import feasible_sobol
from designs.inputs import listed_values
from designs.nearby import firm_size
from emulate import ledger
from emulate.analysis.adaptive.next_runs import MOST_RUNS, next_runs
from emulate.analysis.inputs.region import likely_outputs
from emulate.emulator.data.fixed import other_fixed_value
from emulate.emulator.emulator import Emulator
from emulate.emulator.fit import fit
from emulate.emulator.fitting.constants import FEWEST_AT_A_LEVEL
from emulate.notices import EmulatorWarning, listing, warn
from emulate.report.document import write_report
from emulate.study.execution.executors import open_executor
from emulate.study.journal import Batch, Journal, Purpose, with_errors_found
from emulate.study.outcome import Outcome, errors_in_words
from emulate.study.provenance import axis_labels, provenance
from emulate.study.runner import FAILURE, Runner
from emulate.study.spending import LEAST_AT_A_LEVEL, costs_of, first_design, for_scarce_levels, in_words, spent
from emulate.study.study_file import Study, read_study
from emulate.study.tables.reading import FilePath, read_table
from emulate.study.tables.writing import write_table
from emulate.validation.result import Validation
from emulate.validation.validating import validate
from emulate_support.errors import InputError
from emulate_support.progress import working

LEAST_BUDGET = 15
_LEAST_TO_FIT, _LEAST_TO_CHECK = 5, 3
_MOST_TABLES = 20  # runs.csv, runs-2.csv and so on


@working("Running the study")
def run_study(
    study: Study | FilePath,
    *,
    seed: int | None = None,
    folder: FilePath | None = None,
    runner: Runner | None = None,
    executor: Executor | None = None,
    model: FilePath | None = None,
    report: FilePath | None = None,
    retry_failed: bool = False,
    tell: Callable[[str], object] = lambda _: None,
) -> Outcome:
    """Run a study until its accuracy or its budget is reached, or go on with one that was interrupted.

    Args:
        study: A study file, or what `read_study` made of it.
        seed: The seed for the designs and the fits, in place of the file's.
        folder: Where to keep the runs, in place of the file's. An independent repeat needs its own.
        runner: A runner in place of `study.runner()`, to use other workers or a Python function as the simulator.
        executor: The executor for the runs and the fits. By default, the runner's workers or scheduler.
        model: Where to save the emulator. By default `model.emu` in the study's folder, beside the table `runs.csv`.
        report: Where to write the report. By default `report.html` in that folder.
        retry_failed: Make the failed runs again.
        tell: A function, such as `print`, that is given a line of text at each step.

    Returns:
        The `Outcome`, which holds the emulator, its validation and the runs.

    Examples:
        With the study file that `emulate init` writes, edited for your simulator:

        >>> import emulate
        >>> outcome = emulate.run_study("study.toml", tell=print)  # doctest: +SKIP
        >>> outcome.reached  # doctest: +SKIP
        True
    """
    if runner and folder is not None:
        raise InputError("A runner has its own folder. Give `runner` or `folder`, not both.")
    study = (study if isinstance(study, Study) else read_study(study)).with_settings(seed=seed, folder=folder)
    if (study.settings.budget or 0) < LEAST_BUDGET:
        raise InputError(
            f"{study.path}: a study needs a budget of {LEAST_BUDGET} runs or more under [study], such as "
            f"budget = {max(50, 15 * len(study.space))}."
        )
    if study.space.fidelity and study.gradients:
        raise InputError(f"{study.path}: gradients cannot go with several fidelities. Leave out the one or the other.")
    runner = runner or study.runner()
    with (
        open_executor(runner.workers, runner.scheduler, executor) as pool,
        warnings.catch_warnings(action="ignore", category=EmulatorWarning),  # every fit would repeat them
    ):
        loop = _Loop(study, runner, pool, tell)
        validation, measured = loop.run(retry_failed)
        emulator = validation.repaired()
    for note in emulator.notes:
        warn(note)
    home = runner.store.folder
    files = Path(model or home / "model.emu"), Path(report or home / "report.html"), home / "runs.csv"
    outcome = Outcome(
        emulator, validation, loop.runs, loop.batches, loop.budget, study.accuracy, measured, *files, study.space
    )
    emulator.save(outcome.model)
    outcome = replace(outcome, table=_write_runs(outcome.runs, outcome.table))
    sources = provenance(study, runner, emulator) | {"Saved model": ledger.with_checksum(outcome.model)}
    analyses, along = {"How the study went": outcome}, axis_labels(study, emulator)
    write_report(outcome.report, validation.emulator, validation, analyses, along=along, sources=sources)
    return outcome


def _write_runs(runs: pd.DataFrame, wanted: Path) -> Path:
    """Write the table, under another name if the usual file has been edited or is open in a spreadsheet."""
    for path in [wanted, *(wanted.with_stem(f"{wanted.stem}-{number}") for number in range(2, _MOST_TABLES))]:
        with suppress(PermissionError):
            if not _is_edited(path, runs):
                write_table(runs, path)
                ledger.note_written(path, "study")
                if path != wanted:
                    warn(f"{wanted} has been edited or is open in another program, so the runs are in {path.name}.")
                return path
    raise InputError(f"Cannot write {wanted}, or a table beside it. Close or move them, and run the study again.")


def _is_edited(table: Path, runs: pd.DataFrame) -> bool:
    """A table of which the ledger knows nothing is judged by whether it has columns of its own."""
    if not table.is_file() or ledger.writers(table):
        return False
    try:
        return ledger.is_edited(table) or not set(read_table(table)) <= {runs.index.name, *runs}
    except InputError:
        return True


class _Loop:
    """The sequential design: fit, add runs, and check on fresh runs.

    Enough of the budget for one check is always held in reserve. The runs of a check that fails become training runs.
    """

    def __init__(self, study: Study, runner: Runner, executor: Executor, tell: Callable[[str], object]) -> None:
        self.study, self.space, self.runner, self.executor, self.tell = study, study.space, runner, executor, tell
        self.journal, self.budget = Journal(runner.store), study.settings.budget or 0
        self.dimension = sum(item.kind != "fixed" for item in self.space.inputs)
        # A check's runs are added to the emulator afterwards, so even a check of half the budget wastes none.
        self.check_size = min(self.budget // 2, max(firm_size(self.dimension), min(self.budget // 8, 50)))
        self.batches: list[Batch] = []
        self.runs = pd.DataFrame()

    def run(self, retry_failed: bool) -> tuple[Validation, dict[str, float]]:
        """The last emulator's validation, and the RMSEs if those were measured on fresh runs."""
        while True:
            self._complete_batches(retry_failed)
            retry_failed, measured = False, {}
            left = self.budget - spent(self.runs, self.space)
            # A small rise in a small budget pays for another check as long as that is no smaller than the last.
            least = min(
                [self.check_size, *(len(batch.rows) for batch in self.batches[-1:] if batch.purpose == "check")]
            )
            if not self.batches or self.batches[-1].purpose == "earlier":
                self._begin("design", self._unused(self._first_design()))
                continue
            spare = max(left - self.check_size, min(left, LEAST_AT_A_LEVEL))  # Without a fit there is nothing to check.
            scarce = for_scarce_levels(self.space, self.runs, self.study.usable(self.runs), spare, self._seed())
            if len(scarce := self._unused(scarce)):
                self._begin("design", scarce)
                continue
            if self.batches[-1].purpose == "check" and self.batches[-1].space == repr(self.space):
                checks = self.runs.iloc[len(self.runs) - len(self.batches[-1].rows) :]
                emulator = self._fit(self.runs.iloc[: len(self.runs) - len(checks)])
                if (usable := self.study.usable(checks).sum()) >= _LEAST_TO_CHECK:
                    validation = self._validate(emulator, checks)
                    measured = self._worst({d.output: d.rmse for d in validation.diagnostics})
                    self.tell(f"  RMSE on these runs: {errors_in_words(measured, self.study.accuracy)}")
                    if (validation.within_tolerance and 2 * usable >= self.check_size) or left < least:
                        return validation, measured
            emulator = self._fit(self.runs)
            if left < least or not self._begin_next(emulator, max(left - self.check_size, 0), measured):
                return self._validate(emulator, None), {}  # no fresh runs are to be had

    def _complete_batches(self, retry_failed: bool) -> None:
        """Make whichever runs of the journal are missing, and adopt those that were made outside the study."""
        stored = self.runner.collect()  # first, so that it holds no run of a batch that another process adds meanwhile
        self.batches = self.journal.batches()
        design = self._design()
        if other := other_fixed_value(design, self.space) or other_fixed_value(stored, self.space):
            raise InputError(
                f"The study has runs with {other}. Put the value back, or make it a range that holds both; or name "
                "another folder to start afresh."
            )
        for name in self.space:
            levels = listed_values(self.space[name]) if name == self.space.fidelity else self.space[name].levels
            if levels and (gone := set(design[name]) - set(levels)):
                raise InputError(
                    f"The study has runs with {name} = {listing(gone)}, which its inputs no longer list. Put that "
                    "back, and rule it out with a constraint; or name another folder to start afresh."
                )
        # A constraint that was added since stops the pending runs that break it, and keeps the finished ones.
        if len(design):
            self.runner(design[self.space.feasible(design)], executor=self.executor, retry_failed=retry_failed)
        self.runs = self.runner.collect(design)
        if len(others := stored.drop(self.runs.index, errors="ignore")):
            self._begin("earlier", others[self.space.names])
            self._complete_batches(False)

    def _design(self) -> pd.DataFrame:
        return pd.DataFrame([row for batch in self.batches for row in batch.rows], columns=self.space.names)

    def _first_design(self) -> pd.DataFrame:
        """Ten runs for each input, but leaving about half of the budget to go where it turns out to be needed."""
        levels = max(len(item.levels) for item in self.space.inputs)
        size = min(max(10 * self.dimension, 2 * levels, 15), max(self.budget // 2, 2 * self.dimension, 10))
        return first_design(self.space, min(size, self.budget - self.check_size), self.runs, self._seed())

    def _begin_next(self, emulator: Emulator, spare: int, measured: dict[str, float]) -> bool:
        """Begin the next batch, and return False if no point is left to run.

        It is a check if the emulator expects to pass one or no runs are `spare`. Otherwise it improves the emulator.
        """
        # The sample ignores the emulator's errors, so a check on its first points finds errors typical of new points.
        sample = self.space.from_unit(feasible_sobol(self.space, 1024, self._seed()))
        likely = likely_outputs(emulator, sample)
        sample, likely = sample[likely.any(axis=1)], likely[likely.any(axis=1)]
        variances = (emulator.predict(sample, quiet=True).sd ** 2).where(likely | ~likely.any(axis=0))
        expected = self._worst(np.sqrt(variances.mean()).to_dict())
        self.tell(f"  RMSE that the emulator expects: {errors_in_words(expected, self.study.accuracy)}")
        optimism = self._optimism(measured)
        passes = [expected[name] * optimism.get(name, 1.0) <= wanted for name, wanted in self.study.accuracy.items()]
        if spare and not (passes and all(passes) and not measured):
            return self._begin("improve", self._improving(emulator, spare), expected, measured)
        size = min(self.check_size, self.budget - spent(self.runs, self.space))
        return self._begin("check", self._unused(sample).iloc[:size], expected, measured)

    def _improving(self, emulator: Emulator, spare: int) -> pd.DataFrame:
        """A batch that costs at most `spare`. Cheap runs take little of that, so they may add half to the count."""
        size = min(spare, self.study.settings.batch or max(4, spent(self.runs, self.space) // 5), MOST_RUNS)
        count = min(size + len(self.runs) // 2, MOST_RUNS) if emulator.cheaper else size
        tolerance = self._tolerance(emulator)
        chosen = next_runs(emulator, count, outputs=list(tolerance) or None, tolerance=tolerance, seed=self._seed())
        chosen = self.space.select(chosen)
        return chosen[costs_of(chosen, self.space).cumsum() <= size + 1e-9]

    def _optimism(self, measured: dict[str, float]) -> dict[str, float]:
        """By how much the last check exceeded the RMSE that was expected of it, for the outputs where it did."""
        ratios = {
            name: error / batch.expected[name]
            for batch, found in with_errors_found(self.batches, measured)
            for name, error in found.items()
            if batch.expected.get(name)
        }
        return {name: max(1.0, ratio) for name, ratio in ratios.items()}

    def _begin(self, purpose: Purpose, design: pd.DataFrame, *findings: dict[str, float]) -> bool:
        if not len(design) and purpose != "design":
            return False
        batch = Batch(purpose, design.to_dict("records"), repr(self.space), *findings)
        what = {
            "earlier": "made earlier, outside the study",
            "design": "to fill the space",
            "improve": "where the emulator is least accurate",
            "check": "at fresh points, to check the accuracy",
        }[purpose]
        if self.journal.add(batch, len(self.batches)) and len(design):
            total = spent(pd.concat([self._design(), design]) if len(self.runs) else design, self.space)
            self.tell(f"{in_words(design, self.space)} {what} ({total} of {self.budget})")
        return True

    def _unused(self, design: pd.DataFrame) -> pd.DataFrame:
        """The rows that are not planned already. A discrete space offers some twice, which helps only with noise."""
        design = self.runner.as_written(design)
        if self.study.settings.noise:
            return design
        known = self.runner.as_written(self._design())
        return design[~pd.concat([known, design]).duplicated().to_numpy()[len(known) :]]

    def _fit(self, runs: pd.DataFrame) -> Emulator:
        self._require_results(runs)
        x, y, settings = runs[self.space.names], runs.drop(columns=[*self.space, FAILURE]), self.study.settings
        y = y.drop(columns=self.study.derivative_columns(list(y)))
        declared: dict[str, Any] = {"bounds": self.study.bounds_of(list(y)), "units": self.study.units_of([*x, *y])}
        declared |= {"partial": settings.partial, "gradients": self.study.gradients_in(runs, list(y)) or None}
        return fit(x, y, space=self.space, noise=settings.noise, executor=self.executor, seed=settings.seed, **declared)

    def _require_results(self, runs: pd.DataFrame) -> None:
        """The fit would refuse these runs too, but could not say why they failed."""
        needs = [("", runs, _LEAST_TO_FIT)]
        if name := self.space.fidelity:
            for at, level in enumerate(listed_values(self.space[name])):
                if (own := runs[runs[name] == level])[FAILURE].notna().any():
                    needs.append((f" at {name} = {level}", own, FEWEST_AT_A_LEVEL if at else LEAST_AT_A_LEVEL))
        for where, own, least in needs:
            if self.study.fewest_runs(own) < least:
                raise InputError(
                    f"Too few runs{where} gave a result to fit an emulator. {self.runner.failures(own)} "
                    "Mend the simulator or the study file, and run the study again."
                )

    def _validate(self, emulator: Emulator, checks: pd.DataFrame | None) -> Validation:
        gradients = None if checks is None else self.study.gradients_in(checks, emulator.outputs) or None
        tolerance, seed = self._tolerance(emulator), self.study.settings.seed
        return validate(emulator, checks, gradients=gradients, tolerance=tolerance, seed=seed)

    def _tolerance(self, emulator: Emulator) -> dict[str, float]:
        return self.study.tolerance(list(map(str, emulator.outputs)))

    def _worst(self, errors: dict[Any, float]) -> dict[str, float]:
        """Each output's error, which for a curve is that of its worst point."""
        columns = self.study.output_columns(list(errors))
        return {name: float(np.fmax.reduce([errors[at] for at in each])) for name, each in columns.items() if each}

    def _seed(self) -> np.random.Generator:
        return np.random.default_rng([self.study.settings.seed, len(self.batches)])
