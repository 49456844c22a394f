"""Whether the error bars hold: the verdict on one output, on several, or on a field, and its headline."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from emulate.notices import listing
from emulate.validation.diagnostics.field import FieldFigures
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.runs import FEW_RUNS
from emulate.validation.verdict import findings
from emulate.validation.verdict.advice import advice
from emulate.validation.verdict.causes import likely_causes
from emulate.validation.verdict.standing import Risk, Standing, standing

_HEADLINES = {
    Standing.EXACT: "The emulator reproduces these runs exactly.",
    Standing.SOUND: "The error bars hold. The errors are as large as the emulator says.",
    Standing.WIDE: "The error bars may be too wide, which is safe. The errors are smaller than the emulator says.",
    Standing.POINTWISE: "The 95% intervals hold point by point. Allow a margin on averages, differences and extremes.",
    Standing.UNEVEN: "The noise varies, so the error bars are too narrow in places and too wide in others.",
    Standing.NARROW: "The error bars may be too narrow. Use them with care.",
    Standing.FAR_TOO_WIDE: "The error bars are too wide, which is safe. The errors are much smaller than the emulator "
    "says.",
    Standing.FAR_TOO_NARROW: "Do not use the error bars. The errors are larger than the emulator says.",
    Standing.CONTRADICTED: "Do not use this emulator. Runs with the same inputs disagree.",
}
_UNEXPLAINED = "The predictions miss most of the variation."


class Verdict(str):
    """Equal to "valid", "suspect" or "invalid". It judges the error bars, not whether the errors are small enough.

    `headline` says in a sentence what the emulator is good for, and `findings` gives the reasons under their headings.
    `risk` tells error bars that are too wide (`CAUTIOUS`) from those that mislead (`DOUBTFUL` or `UNSAFE`).
    """

    risk: Risk
    headline: str
    findings: dict[str, str]

    @classmethod
    def of(cls, label: str, risk: Risk, headline: Sequence[str], findings: dict[str, str]) -> Verdict:
        """Empty sentences and findings are dropped."""
        verdict = cls(label)
        verdict.risk, verdict.headline = risk, " ".join(filter(None, headline))
        verdict.findings = {heading: text for heading, text in findings.items() if text}
        return verdict

    @property
    def reasons(self) -> list[str]:
        return [f"{heading}: {text}" for heading, text in self.findings.items()]

    def paragraphs(self) -> list[str]:
        return [f"{self.upper()}. {self.headline}", *self.reasons]

    def to_dict(self) -> dict[str, Any]:
        risk = self.risk.name.lower()
        return {"verdict": str(self), "risk": risk, "headline": self.headline, "reasons": self.reasons}

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(paragraph, 100, subsequent_indent="  ") for paragraph in self.paragraphs())


def judge(d: Diagnostics) -> Verdict:
    found = standing(d)
    causes = likely_causes(d, found)
    reasons = {
        "Evidence": str(d.evidence),
        "Size of the errors": findings.error_size(d),
        "Tolerance": findings.tolerance(d),
        "Error bars": "" if found is Standing.EXACT else findings.error_bars(d, found),
        "Likely cause": " ".join(cause.finding for cause in causes),
        "What to do": advice([d], found, causes),
    }
    return Verdict.of(found.label, found.risk, _headline([d], [found], found), reasons)


def judge_together(outputs: Sequence[Diagnostics]) -> Verdict:
    """The worst label once the number of outputs is allowed for. The cause and the advice are the riskiest output's."""
    allowed = [standing(d, len(outputs)) for d in outputs]
    found = max(allowed, key=lambda each: each.severity)
    riskiest = max(allowed, key=lambda each: (each.risk, each.severity))
    worst = min((d for d, each in zip(outputs, allowed, strict=True) if each is riskiest), key=lambda d: d.coverage)
    causes = likely_causes(worst, riskiest)
    reasons = {
        "Evidence": str(worst.evidence),
        "Size of the errors": findings.error_sizes(outputs),
        "Tolerance": findings.tolerances(outputs),
        "Error bars": findings.tally(outputs, [standing(d) for d in outputs], found),
        "Likely cause": _about([worst], outputs, " ".join(cause.finding for cause in causes)) if causes else "",
        "What to do": advice(outputs, riskiest, causes),
    }
    return Verdict.of(found.label, riskiest.risk, _headline(outputs, allowed, found, riskiest), reasons)


def judge_field(field: FieldFigures) -> Verdict:
    """The standing of all the outputs pooled, unless the intervals fail in a part of them."""
    pooled, outputs = field.pooled, field.outputs
    found = standing(pooled)
    is_local = field.has_poor_part and found.risk is not Risk.UNSAFE
    if is_local:
        found = Standing.FAR_TOO_NARROW if field.broken.any() else Standing.NARROW
    is_general = found.risk is Risk.CAUTIOUS or found in (Standing.UNEVEN, Standing.CONTRADICTED)
    causes = likely_causes(pooled if is_general else outputs[field.least_covered], found)
    reasons = {
        "Evidence": str(pooled.evidence),
        "Size of the errors": "" if found is Standing.EXACT else findings.field_error_size(field),
        "Tolerance": findings.tolerances(outputs),
        "Error bars": "" if found is Standing.EXACT else findings.field_error_bars(field),
        "Likely cause": " ".join(cause.finding for cause in causes),
        "What to do": advice(outputs, found, causes),
    }
    lead = _about_poor(field, _HEADLINES[found]) if is_local else _lead(pooled, found)
    headline = [lead, _about_tolerance(outputs), _UNEXPLAINED * (field.typical_error**2 > 0.5)]
    return Verdict.of(found.label, found.risk, headline, reasons)


def _headline(outputs: Sequence[Diagnostics], standings: Sequence[Standing], *named: Standing) -> list[str]:
    """The `named` standings in a sentence each, and whatever else someone who reads no further must not miss."""
    leads = []
    for found in dict.fromkeys(named):
        those = [d for d, each in zip(outputs, standings, strict=True) if each is found or found.label == "valid"]
        leads.append(_about(those, outputs, _lead(outputs[0], found)))
    return [*leads, _about_tolerance(outputs), _about([d for d in outputs if d.q2 < 0.5], outputs, _UNEXPLAINED)]


def _lead(d: Diagnostics, found: Standing) -> str:
    is_thin = found is Standing.SOUND and len(d.errors) < FEW_RUNS
    return "These few runs show no fault in the error bars." if is_thin else _HEADLINES[found]


def _about_tolerance(outputs: Sequence[Diagnostics]) -> str:
    if missed := [d for d in outputs if d.within_tolerance is False]:
        return _about(missed, outputs, "The tolerance is missed.")
    return "The tolerance is met." * any(d.tolerance is not None for d in outputs)


def _about(some: Sequence[Diagnostics], outputs: Sequence[Diagnostics], sentence: str) -> str:
    """The sentence, with the names of the outputs that it concerns unless that is all of them."""
    if len(some) == len(outputs):
        return sentence
    return _for(listing((d.output for d in some), 3), sentence) if some else ""


def _about_poor(field: FieldFigures, sentence: str) -> str:
    poor = [field.outputs[column] for column in np.flatnonzero(field.poor).tolist()]
    if field.index is None or len(poor) <= 3:
        return _about(poor, field.outputs, sentence)
    return _for(f"{len(poor):,} outputs from {poor[0].output} to {poor[-1].output}", sentence)


def _for(subject: str, sentence: str) -> str:
    return f"For {subject}: {sentence[0].lower()}{sentence[1:]}"
