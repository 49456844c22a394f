"""Design table in, runs table out: making the runs that are missing, and never one that is stored."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import Timeout

from designs.inputs import listed_values
from designs.space import Space
from emulate.emulator.data.columns import rows_named
from emulate.emulator.data.fixed import other_fixed_value
from emulate.notices import counted, listing, warn
from emulate.study.execution.dispatch import Pending, make_all, make_here
from emulate.study.execution.executors import open_executor
from emulate.study.execution.results import Results, SimulatorChanged
from emulate.study.execution.store import RunRecord, Store
from emulate.study.execution.table import output_table
from emulate.study.execution.worker import Worker
from emulate.study.simulators.outputs import Output
from emulate.study.simulators.placeholders import BUILT_IN, check_placeholders, refuse_varying
from emulate.study.simulators.processes import STDOUT, Interrupted
from emulate.study.simulators.rounding import Rounding
from emulate.study.simulators.simulator import Simulator, function
from emulate.study.simulators.templates import refuse_copied_results
from emulate.study.tables.names import ROW
from emulate_support.errors import InputError
from emulate_support.progress import working

FAILURE = "failure"  # the column that says why a run lacks some or all of its outputs

# SLURM refuses a job array with an index above this, unless its administrator has raised MaxArraySize.
MOST_TASKS = 1000

__all__ = ["FAILURE", "Runner", "SimulatorChanged", "Unfinished", "failures_in_words"]


class Unfinished(RuntimeError):
    """Some runs are still `pending`, for the reasons given by run number. `table` holds those that have finished."""

    def __init__(self, pending: dict[int, str], table: pd.DataFrame) -> None:
        why = listing(sorted(set(pending.values())))
        super().__init__(
            f"{counted(len(pending), 'run')} did not finish ({listing(pending)}): {why}. "
            "Finished runs are stored; run again to make the rest."
        )
        self.pending, self.table = pending, table


class Runner:
    """A simulator with a folder in which its runs are kept. Call it with a design.

    Args:
        simulator: A Python function that takes the inputs by name, or what `emulate.study.simulators.program` returns.
        space: The inputs.
        outputs: The outputs' names, or a dict from each name to an `emulate.study.simulators.Output`, which says
            where it is found.
        folder: Where runs work and are stored. Every worker must see it under the same path.
        time_limit: Seconds after which a run is ended and counts as failed.
        workers: How many runs at a time on this machine; by default one for each core.
        scheduler: The address of a Dask scheduler, to run there instead.

    Examples:
        >>> import pandas as pd
        >>> from designs import Space
        >>> from emulate.study.runner import Runner
        >>> runner = Runner(lambda side: side**2, Space({"side": (0.0, 5.0)}), "area", "squares.runs", workers=1)
        >>> runner(pd.DataFrame({"side": [3.0]}))["area"].tolist()
        [9.0]
    """

    def __init__(
        self,
        simulator: Simulator | Callable[..., Any],
        space: Space,
        outputs: str | Sequence[str] | Mapping[str, Output],
        folder: str | Path,
        *,
        time_limit: float | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        simulator = simulator if isinstance(simulator, Simulator) else function(simulator)
        if not isinstance(outputs, Mapping):
            outputs = dict.fromkeys([outputs] if isinstance(outputs, str) else outputs, Output())
        for name in [*space, *outputs]:
            if name in (*BUILT_IN, FAILURE) or (name in outputs and name in space.names):
                raise InputError(f"The name {name!r} is already in use. Give that input or output another.")
        unused = check_placeholders(simulator.braced, space.names)
        self._never_given = [name for name in unused if space[name].kind != "fixed" or name == space.fidelity]
        outputs = {name: replace(output, file=output.file or simulator.output_file) for name, output in outputs.items()}
        refuse_copied_results(simulator.templates, {name: each.source for name, each in outputs.items()}, space.names)
        self._rounded = Rounding(space, simulator.braced)
        self.simulator, self.space, self.workers, self.scheduler = simulator, space, workers, scheduler
        self.store = Store(Path(folder).resolve())
        self._worker = Worker(self.store, simulator, outputs, time_limit)
        self._onto: Sequence[Hashable] = ()

    @working("Running the simulator")
    def __call__(self, design: Any, *, executor: Executor | None = None, retry_failed: bool = False) -> pd.DataFrame:
        """Make those runs of a design that are not stored yet.

        Args:
            design: A table with a row for each run and a column for each input.
            executor: A `concurrent.futures` executor to use in place of the runner's workers or scheduler.
            retry_failed: Whether to make the failed runs again.

        Returns:
            A row for each row of the design: its inputs, its outputs and, if it failed, the reason in `failure`.
            The index is the design's if that has a name, and otherwise the runs' numbers in the store.

        Raises:
            Unfinished: After all the other runs are made, if any was killed from outside.
            SimulatorChanged: If the stored runs came from another version of the simulator.
        """
        runs, labels = self._register(design)
        reasons: dict[int, str] = {}
        if pending := self._pending(runs, retry_failed):
            with open_executor(self.workers, self.scheduler, executor) as pool:
                reasons = make_all(self._worker, pending, pool)
            self._worker = self._worker.up_to_date()
        table, unfinished = self._table(runs, labels)
        if unfinished:
            raise Unfinished({run: reasons.get(run) or self._why_pending(run) for run in unfinished}, table)
        return table

    @working("Preparing the runs")
    def prepare(self, design: Any, *, retry_failed: bool = False) -> list[int]:
        """Write the folders of a design's pending runs, as the first step of a job array.

        Args:
            design: A table with a row for each run and a column for each input.
            retry_failed: Whether to make the failed runs pending again.

        Returns:
            The numbers of the pending runs, for `run_one`.
        """
        pending = self._pending(self._register(design)[0], retry_failed)
        for run, (inputs, stored) in pending.items():
            with suppress(Timeout), self.store.lock(run).acquire(blocking=False):
                if retry_failed and stored and stored.failure and stored == self.store.result(run, inputs):
                    self.store.set_aside(run)
                if not (self.store.run_folder(run) / STDOUT).exists():
                    self._worker.prepare(run, inputs)
        return list(pending)

    def tasks(self, design: Any, *, retry_failed: bool = False) -> dict[int, list[int]]:
        """Share a design's pending runs among the tasks of a job array, whose indexes SLURM limits to 1,000.

        Task 7 has row 7 of the design, and rows 1,007, 2,007 and so on if there are that many.

        Args:
            design: A table with a row for each run and a column for each input.
            retry_failed: Whether failed runs count as pending.

        Returns:
            For each task that has work to do, the numbers of its runs, for `run_one`.
        """
        runs = self._register(design)[0]
        pending, tasks = self._pending(runs, retry_failed), defaultdict(list)
        for row, run in enumerate(runs):
            if run in pending:
                tasks[row % MOST_TASKS + 1].append(run)
        return dict(tasks)

    @working("Running the simulator")
    def run_one(self, run: int, *, retry_failed: bool = False) -> str | None:
        """Make one prepared run in this process, unless it is stored. Each task of a job array calls this.

        Args:
            run: One of the numbers that `prepare` returned.
            retry_failed: Whether to make the run again if it is stored as failed.

        Returns:
            The reason why the run failed, or None if it gave its outputs.
        """
        plan = self.store.plan()
        if not 1 <= run <= len(plan.runs):
            raise InputError(
                f"There is no run {run}: {self.store.folder} has {len(plan.runs)}. Prepare a design first."
            )
        self._worker = self._worker.up_to_date()
        try:
            if pending := self._pending([run], retry_failed):
                make_here(self._worker, run, *pending[run])
        except Interrupted as stop:
            raise Unfinished({run: str(stop)}, pd.DataFrame()) from None
        if (result := self._results([run]).get(run)) is None:
            raise Unfinished({run: self._why_pending(run)}, pd.DataFrame())
        return result.failure

    @working("Collecting the runs")
    def collect(self, design: Any = None) -> pd.DataFrame:
        """Gather finished runs without making any, and warn of those that are still pending.

        Args:
            design: The runs that are wanted. By default, all those in the folder.

        Returns:
            The finished runs, in a table like the one that calling the runner returns.
        """
        self._worker = self._worker.up_to_date()
        runs, labels = self._register(design, to_run=False) if design is not None else (self._all_runs(), None)
        table, unfinished = self._table(runs, labels)
        if unfinished:
            warn(f"Left out {counted(len(unfinished), 'run')} still pending: {listing(unfinished)}.")
        return table

    def as_written(self, design: pd.DataFrame) -> pd.DataFrame:
        """The points that the simulator would really be given, if its placeholders have formats such as `{a:8.5f}`.

        Args:
            design: A table with a row for each run and a column for each input.

        Returns:
            The same table, rounded to the digits that are written.
        """
        return self._rounded(design)

    def onto(self, outputs: Sequence[Hashable]) -> "Runner":
        """A runner whose tables have each curve on an emulator's grid, in place of one chosen for the runs at hand.

        Args:
            outputs: The emulator's `outputs`.

        Returns:
            A runner of the same simulator and folder.
        """
        runner = copy(self)
        runner._onto = outputs
        return runner

    def keep_runs(self) -> None:
        """Declare that the simulator, though changed, would give the same results as the stored runs."""
        Results(self._worker.up_to_date()).keep_all()

    def failures(self, runs: pd.DataFrame) -> str:
        """Describe the runs that failed.

        Args:
            runs: A table that this runner returned.

        Returns:
            Sentences that give the commonest reasons, and the folder of the first failed run. Empty if none failed.
        """
        failed = runs[runs[FAILURE].notna()]
        if not len(failed):
            return ""
        numbers = np.array(self.store.register(_checked(runs, self.space).to_dict("records")))[runs[FAILURE].notna()]
        first, folder = rows_named(failed.index, 0), self.store.run_folder(numbers[0])
        return f"{failures_in_words(runs, self.space)} The logs of {first} are in {folder}."

    def _all_runs(self) -> list[int]:
        return list(range(1, len(self.store.plan().runs) + 1))

    def _register(self, design: Any, to_run: bool = True) -> tuple[list[int], pd.Index | None]:
        """Check the design and add it to the store. Return each row's run number, and the design's own ids if any."""
        if to_run:
            self._worker = self._worker.up_to_date()
        # This raises if the simulator has changed, before any run is added to those of the old one.
        self._results(self._all_runs())
        points = self._rounded(_checked(design, self.space))
        if to_run and (other := other_fixed_value(points, self.space)):
            raise InputError(f"The design has {other}. Delete that column, or make the design again.")
        if to_run and self._never_given:
            refuse_varying(self._never_given, [*self.store.plan().runs, *points.to_dict("records")])
        if to_run and not (feasible := self.space.feasible(points)).all():
            row = points.index[~feasible][0]
            raise InputError(f"Row {row} of the design breaks the constraint. Correct or delete it.")
        labels = None if points.index.name in (None, ROW) else points.index
        return self.store.register(points.to_dict("records")), labels

    def _pending(self, runs: list[int], retry_failed: bool = False) -> Pending:
        plan = self.store.plan()
        # Read first, so that a result which arrives meanwhile is never the one replaced.
        stored = {run: (plan.runs[run - 1], self.store.result(run, plan.runs[run - 1])) for run in runs}
        results = self._results(runs)
        return {run: stored[run] for run in runs if run not in results or (retry_failed and results[run].failure)}

    def _why_pending(self, run: int) -> str:
        is_stored = self.store.result(run, self.store.plan().runs[run - 1])
        return "the simulator was changed while it ran" if is_stored else "its result was removed"

    def _results(self, runs: Iterable[int]) -> dict[int, RunRecord]:
        """The results of those runs that have finished, as the present simulator and outputs describe them."""
        results = Results(self._worker)
        plan = results.plan
        if plan.runs and set(self.space) ^ set(plan.runs[0]) == {name := self.space.fidelity}:
            raise InputError(
                f"The runs in {self.store.folder} were made before {name!r} was an input, so their level is unknown. "
                f"Name another folder for the study. To use them too, give their table a column {name}, add its rows "
                "to the new runs, and use `emulate fit`."
            )
        if plan.runs and set(plan.runs[0]) != set(self.space):
            raise InputError(
                f"The runs in {self.store.folder} have the inputs {listing(plan.runs[0])}, but the study now has "
                f"{listing(self.space)}. Move that folder away, or name another, to start afresh."
            )
        return results.of(runs)

    def _table(self, runs: list[int], labels: pd.Index | None) -> tuple[pd.DataFrame, list[int]]:
        """The table of the runs that have finished, and the numbers of the others."""
        finished = self._results(runs)
        results = list(finished.values())
        inputs = pd.DataFrame([result.inputs for result in results], columns=self.space.names)
        values = {run: result.outputs for run, result in finished.items()}
        outputs, faults = output_table(values, self._worker.outputs, self._onto)
        failures = pd.Series([r.failure or faults.get(run) for run, r in finished.items()], name=FAILURE, dtype=object)
        table = pd.concat([inputs, outputs.reset_index(drop=True), failures], axis=1)
        table.attrs, index = outputs.attrs, pd.Index(runs, name="run") if labels is None else labels
        return table.set_axis(index[[run in finished for run in runs]]), [run for run in runs if run not in finished]


def failures_in_words(runs: pd.DataFrame, inputs: Iterable[str]) -> str:
    """How many of a table's runs failed, and the commonest reasons. Empty if none did."""
    failures = runs[FAILURE].dropna()
    if not len(failures):
        return ""
    reasons = [
        f"{reason.rstrip('.')} ({rows_named(failures.index, (failures == reason).to_numpy())})"
        for reason in failures.value_counts().index[:3]
    ]
    some = int((runs.drop(columns=[*inputs, FAILURE]).notna().any(axis=1) & runs[FAILURE].notna()).sum())
    what = "failed" if not some else "gave only some outputs" if some == len(failures) else "failed, wholly or in part"
    kept = " The outputs that they gave are kept." * bool(some)
    return f"{len(failures):,} of {counted(len(runs), 'run')} {what}: {'; '.join(reasons)}.{kept}"


def _as_level(value: Any, levels: Sequence[Any]) -> Any:
    """The level that a value from a file stands for: a spreadsheet turns True into the text TRUE."""
    spelt = (level for level in levels if str(level).casefold() == str(value).casefold())
    return levels[levels.index(value)] if value in levels else next(spelt, value)


def _checked(design: Any, space: Space) -> pd.DataFrame:
    """The design's values with the types that the space gives them, which a file does not keep."""
    points = space.select(design).copy()
    for name, item in zip(space.names, space.inputs, strict=True):
        if levels := listed_values(item):
            points[name] = pd.Series([_as_level(value, levels) for value in points[name]], points.index, dtype=object)
        if (absent := points[name].isna()).any():
            raise InputError(
                f"Row {points.index[absent][0]} of the design has no {name!r}. Fill it in, or delete the row."
            )
    space.to_unit(points)  # refuses text for a number, and an unknown level
    for name in space:
        if space[name].kind == "integer" and (fractional := points[name] % 1 != 0).any():
            raise InputError(f"Row {points.index[fractional][0]} of the design needs a whole number for {name!r}.")
        if kind := {"integer": int, "continuous": float}.get(space[name].kind):
            points[name] = points[name].astype(kind)
    return points
