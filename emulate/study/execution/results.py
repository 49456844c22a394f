"""Judging the stored runs: which hold for the simulator as it is now, which are to be made again, and which clash."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from emulate.notices import counted, listing
from emulate.study.execution.store import RunRecord
from emulate.study.execution.worker import Worker
from emulate.study.simulators.versions import DEFINITION, changed_midway, differences, written_by_simulator
from emulate_support.errors import InputError


class SimulatorChanged(InputError):
    """Stored runs came from another version of the simulator. `Runner.keep_runs` accepts them."""


class Results:
    """One look at the store, on behalf of a worker's simulator and outputs."""

    def __init__(self, worker: Worker) -> None:
        self.worker, self.store, self.plan = worker, worker.store, worker.store.plan()

    def of(self, runs: Iterable[int]) -> dict[int, RunRecord]:
        """The results of those runs that have finished. Raises `SimulatorChanged` rather than mix two versions."""
        results, clashes = {}, {}
        for run, stored in self._stored(runs):
            stored = self._with_version(run, stored)
            result = self.worker.read_again(run, stored)
            if result is not stored and not result.failure:  # a stored value is never given up for a failure to read
                self.store.save(run, result)
            changes = self._changes(result)
            if stored.failure and result.failure and (changes or self._has_more_time(result)):
                continue
            if any(changed_midway(result.version or {}, name) for name in changes):
                continue  # it cannot be said which version made it
            results[run] = result
            if changes:
                clashes[run] = changes
        if clashes:
            raise SimulatorChanged(self._explain(clashes))
        return results

    def keep_all(self) -> None:
        """Accept the successful runs for this version too. Each still records the version that made it."""
        for run, result in self._stored(self._all_runs):
            has_succeeded = not (result.failure and self.worker.read_again(run, result).failure)
            if has_succeeded and self._changes(result):
                self.store.amend(run, result, self._kept(result))

    @property
    def _all_runs(self) -> range:
        return range(1, len(self.plan.runs) + 1)

    @cached_property
    def _products(self) -> set[str]:
        records = [record for _, record in self._stored(self._all_runs)]
        return written_by_simulator(
            succeeded=(record.version for record in records if record.version and not record.failure),
            failed=(record.version for record in records if record.version and record.failure),
        )

    def _stored(self, runs: Iterable[int]) -> Iterator[tuple[int, RunRecord]]:
        return ((run, record) for run in runs if (record := self.store.result(run, self.plan.runs[run - 1])))

    def _changes(self, result: RunRecord) -> list[str]:
        """The parts of the simulator that are not as they were for this run."""
        versions = filter(None, [result.version, *result.kept_for])
        each = (
            [name for name in differences(version, self.worker.version) if name not in self._products]
            for version in versions
        )
        return min(each, key=len, default=[f"a script, {DEFINITION}"])

    def _with_version(self, run: int, result: RunRecord) -> RunRecord:
        """Tie a run that was stored without a version to the present one, so that later changes are noticed."""
        fingerprint = self.worker.simulator.fingerprint
        accepted = [fingerprint, *([] if result.failure else self.plan.equivalent.get(fingerprint, []))]
        if result.version or result.kept_for or result.simulator not in accepted:
            return result
        with suppress(OSError, InputError):  # finished runs can be read from a full or read-only disk
            self.store.amend(run, result, self._kept(result))
        return self._kept(result)

    def _kept(self, result: RunRecord) -> RunRecord:
        return replace(result, kept_for=[*result.kept_for, self.worker.version])

    def _has_more_time(self, result: RunRecord) -> bool:
        return result.exceeded is not None and (self.worker.time_limit or float("inf")) > result.exceeded

    def _explain(self, clashes: dict[int, list[str]]) -> str:
        names = list(dict.fromkeys(name for changes in clashes.values() for name in changes))
        data = [name for name in names if self.worker.is_data(name)]
        return (
            f"The simulator has changed since {counted(len(clashes), 'run')} in {self.store.folder} finished "
            f"({listing(clashes)}). The change is in {listing(names)}. If that cannot affect the results, keep them "
            "with --keep-runs. Otherwise undo it; or move that folder away, or name another, to start afresh."
        ) + (f" If {data[0]} never affects them, list it as `unwatched` under [simulator]." if data else "")
