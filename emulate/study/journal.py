"""The batches that a study has begun. Each is written down before any of its runs starts, and never changes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from emulate.files import atomic_write
from emulate.study.execution.store import Store
from emulate.study.simulators.simulator import Inputs
from emulate_support.errors import InputError

Purpose = Literal["earlier", "design", "improve", "check"]


@dataclass(frozen=True)
class Batch:
    """Runs chosen together, in a `space` given as text, and what was known of each output's RMSE when they were.

    `expected` is the emulator's own estimate. `measured` is what the batch before this one found, if that was a check.
    """

    purpose: Purpose
    rows: list[Inputs]
    space: str
    expected: dict[str, float] = field(default_factory=dict)
    measured: dict[str, float] = field(default_factory=dict)


def with_errors_found(batches: list[Batch], latest: dict[str, float]) -> list[tuple[Batch, dict[str, float]]]:
    """Each batch with the RMSEs found on its runs. The following batch holds those, and `latest` has the last one's."""
    return list(zip(batches, [*(batch.measured for batch in batches[1:]), latest], strict=True))


@dataclass(frozen=True)
class Journal:
    store: Store

    @property
    def path(self) -> Path:
        return self.store.folder / "batches.json"

    def batches(self) -> list[Batch]:
        try:
            return _FORMAT.validate_json(self.path.read_bytes())
        except FileNotFoundError:
            return []
        except ValidationError:
            raise InputError(f"{self.path} is damaged. Delete it: the study will go on from the stored runs.") from None

    def add(self, batch: Batch, after: int) -> bool:
        """Write down the batch. False if another process has already chosen the one that follows the first `after`."""
        with self.store.changing_plan():
            if len(batches := self.batches()) != after:
                return False
            with atomic_write(self.path) as file:
                file.write(_FORMAT.dump_json([*batches, batch]))
        return True


_FORMAT = TypeAdapter(list[Batch])
