"""What an emulator remembers of its last validation, so that whoever uses it is told."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from emulate.gp.hyperparameters.parameters import Node

FAILING = "do not use", "untested"


class Standing(str):
    """A paragraph on how far an emulator was validated. A report has its own validation, and leaves it out."""


@dataclass(frozen=True, eq=False)
class ValidationRecord(Node):
    """The outcome of a validation, as `Emulator.validation` holds it and a model file stores it.

    Attributes:
        decision: "use", "use with care", "do not use" or "untested".
        reason: Why, and what to do.
        evidence: What it was tested on.
        since: What has been done to the emulator since then.
        is_mended: Whether the only fault was narrow error bars, which have since been made to hold.
    """

    decision: str
    reason: str
    evidence: str
    since: str = ""
    is_mended: bool = False

    @property
    def failed(self) -> bool:
        """Whether the validation failed, for a reason that still stands."""
        return self.decision in FAILING and not self.is_mended

    def after_refit(self) -> ValidationRecord:
        """The record of an emulator that was fitted again, which undoes any widening of its error bars."""
        return replace(self, since="It has been fitted again since, to other runs.", is_mended=False)

    def __str__(self) -> str:
        return f"Last validation, {self.evidence}: {self.decision.upper()}. {self.reason} {self.since}".rstrip()


def standing(record: ValidationRecord | None) -> Standing:
    """What an analysis says of the emulator that it rests on."""
    return Standing(
        record
        or "This emulator carries no validation. To attach one, use `emulate validate --save` or, in Python, "
        "emulate.validate(em).repaired()."
    )


def standing_as_data(record: ValidationRecord | None) -> dict[str, Any]:
    """The same as an entry for JSON."""
    return {"validation": record and {"decision": record.decision, "failed": record.failed, "statement": str(record)}}
