"""Whether the error bars hold: the verdict on one output, on several, or on a field, and its headline."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from emulate.notices import listing
from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.runs import FEW_RUNS
from emulate.validation.verdict import findings
from emulate.validation.verdict.advice import advice
from emulate.validation.verdict.causes import likely_causes
from emulate.validation.verdict.error_bars import ErrorBars, Risk, assess_error_bars

_HEADLINES = {
    ErrorBars.EXACT: "The emulator reproduces these runs exactly.",
    ErrorBars.SOUND: "The error bars hold. The errors are as large as the emulator says.",
    ErrorBars.WIDE: "The error bars may be too wide, which is safe. The errors are smaller than the emulator says.",
    ErrorBars.POINTWISE: "The 95% intervals hold point by point. Allow a margin on averages, differences and extremes.",
    ErrorBars.HETEROSCEDASTIC: "The noise varies, so the error bars are too narrow in places and too wide in others.",
    ErrorBars.NARROW: "The error bars may be too narrow. Use them with care.",
    ErrorBars.FAR_TOO_WIDE: "The error bars are too wide, which is safe. The errors are much smaller than the emulator "
    "says.",
    ErrorBars.FAR_TOO_NARROW: "Do not use the error bars. The errors are larger than the emulator says.",
    ErrorBars.CONTRADICTED: "Do not use this emulator. Runs with the same inputs disagree.",
}
_UNEXPLAINED = "The predictions miss most of the variation."


class Verdict(str):
    """A string equal to "valid", "suspect" or "invalid", with its reasons.

    It judges the error bars, not whether the errors are small enough.

    Attributes:
        risk: Tells error bars that hold (`SOUND`) or are too wide (`CAUTIOUS`) from those that mislead (`DOUBTFUL` or
            `UNSAFE`).
        headline: A sentence or two on what the emulator is good for.
        findings: The reasons, by heading.

    Examples:
        >>> import numpy as np
        >>> import emulate
        >>> x, check = np.linspace(0, 1, 12), np.linspace(0.05, 0.95, 6)
        >>> em = emulate.fit(x, np.sin(6 * x), kernel="matern52")
        >>> verdict = emulate.validate(em, check, np.sin(6 * check) + 1).verdict  # The simulator has changed.
        >>> verdict == "invalid", verdict.risk.name
        (True, 'UNSAFE')
    """

    risk: Risk
    headline: str
    findings: dict[str, str]

    @classmethod
    def of(cls, label: str, risk: Risk, headline: Sequence[str], findings: dict[str, str]) -> Verdict:
        """Make a verdict from its parts.

        Args:
            label: "valid", "suspect" or "invalid".
            risk: The risk in trusting the error bars.
            headline: The headline's sentences. Empty ones are dropped.
            findings: The reasons, by heading. Empty ones are dropped.

        Returns:
            The verdict.
        """
        verdict = cls(label)
        verdict.risk, verdict.headline = risk, " ".join(filter(None, headline))
        verdict.findings = {heading: text for heading, text in findings.items() if text}
        return verdict

    @property
    def reasons(self) -> list[str]:
        """The findings as a list, each after its heading."""
        return [f"{heading}: {text}" for heading, text in self.findings.items()]

    def paragraphs(self) -> list[str]:
        """Write the verdict out.

        Returns:
            The label with the headline, and then each reason.
        """
        return [f"{self.upper()}. {self.headline}", *self.reasons]

    def to_dict(self) -> dict[str, Any]:
        """Give the verdict as plain data.

        Returns:
            The entries "verdict", "risk", "headline" and "reasons".
        """
        risk = self.risk.name.lower()
        return {"verdict": str(self), "risk": risk, "headline": self.headline, "reasons": self.reasons}

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(paragraph, 100, subsequent_indent="  ") for paragraph in self.paragraphs())


def judge(d: Diagnostics) -> Verdict:
    """The verdict on one output."""
    bars = assess_error_bars(d)
    on_bars = "" if bars is ErrorBars.EXACT else findings.error_bars(d, bars)
    reasons = _reasons([d], d, bars, findings.error_size(d), findings.tolerance(d), on_bars)
    return Verdict.of(bars.label, bars.risk, _headline([d], [bars], bars), reasons)


def judge_together(outputs: Sequence[Diagnostics]) -> Verdict:
    """The worst label once the number of outputs is allowed for. The cause and the advice are the riskiest output's."""
    allowed = [assess_error_bars(d, len(outputs)) for d in outputs]
    bars = max(allowed, key=lambda each: each.severity)
    riskiest = max(allowed, key=lambda each: (each.risk, each.severity))
    worst = min((d for d, each in zip(outputs, allowed, strict=True) if each is riskiest), key=lambda d: d.coverage)
    on_bars = findings.tally(outputs, [assess_error_bars(d) for d in outputs], bars)
    reasons = _reasons(outputs, worst, riskiest, findings.error_sizes(outputs), findings.tolerances(outputs), on_bars)
    if cause := reasons["Likely cause"]:
        reasons["Likely cause"] = _about([worst], outputs, cause)
    return Verdict.of(bars.label, riskiest.risk, _headline(outputs, allowed, bars, riskiest), reasons)


def judge_field(field: FieldDiagnostics) -> Verdict:
    """The verdict on all the outputs pooled, unless the intervals fail in a part of them."""
    pooled, outputs = field.pooled, field.outputs
    bars = assess_error_bars(pooled)
    is_local = field.has_undercovered_part and bars.risk is not Risk.UNSAFE
    if is_local:
        bars = ErrorBars.FAR_TOO_NARROW if field.badly_undercovered.any() else ErrorBars.NARROW
    is_general = bars.risk is Risk.CAUTIOUS or bars in (ErrorBars.HETEROSCEDASTIC, ErrorBars.CONTRADICTED)
    worst, is_exact = pooled if is_general else outputs[field.least_covered], bars is ErrorBars.EXACT
    on_size, on_bars = ("", "") if is_exact else (findings.field_error_size(field), findings.field_error_bars(field))
    reasons = _reasons(outputs, worst, bars, on_size, findings.tolerances(outputs), on_bars)
    lead = _about_undercovered(field, _HEADLINES[bars]) if is_local else _lead(pooled, bars)
    headline = [lead, _about_tolerance(outputs), _UNEXPLAINED * (field.typical_error**2 > 0.5)]
    return Verdict.of(bars.label, bars.risk, headline, reasons)


def _reasons(
    outputs: Sequence[Diagnostics], worst: Diagnostics, bars: ErrorBars, on_size: str, on_tolerance: str, on_bars: str
) -> dict[str, str]:
    """The findings under their headings. The likely cause is sought in the errors of the `worst` output."""
    causes = likely_causes(worst, bars)
    return {
        "Evidence": str(worst.held_out),
        "Size of the errors": on_size,
        "Tolerance": on_tolerance,
        "Error bars": on_bars,
        "Likely cause": " ".join(cause.finding for cause in causes),
        "What to do": advice(outputs, bars, causes),
    }


def _headline(outputs: Sequence[Diagnostics], assessments: Sequence[ErrorBars], *named: ErrorBars) -> list[str]:
    """A sentence for each of the `named` assessments, and then what a reader who stops here must not miss."""
    leads = []
    for bars in dict.fromkeys(named):
        those = [d for d, each in zip(outputs, assessments, strict=True) if each is bars or bars.label == "valid"]
        leads.append(_about(those, outputs, _lead(outputs[0], bars)))
    return [*leads, _about_tolerance(outputs), _about([d for d in outputs if d.q2 < 0.5], outputs, _UNEXPLAINED)]


def _lead(d: Diagnostics, bars: ErrorBars) -> str:
    is_thin = bars is ErrorBars.SOUND and len(d.errors) < FEW_RUNS
    return "These few runs show no fault in the error bars." if is_thin else _HEADLINES[bars]


def _about_tolerance(outputs: Sequence[Diagnostics]) -> str:
    if missed := [d for d in outputs if d.within_tolerance is False]:
        return _about(missed, outputs, "The tolerance is missed.")
    return "The tolerance is met." * any(d.tolerance is not None for d in outputs)


def _about(some: Sequence[Diagnostics], outputs: Sequence[Diagnostics], sentence: str) -> str:
    """The sentence, with the names of the outputs that it concerns unless that is all of them."""
    if len(some) == len(outputs):
        return sentence
    return _for(listing((d.output for d in some), 3), sentence) if some else ""


def _about_undercovered(field: FieldDiagnostics, sentence: str) -> str:
    failing = [field.outputs[column] for column in np.flatnonzero(field.undercovered).tolist()]
    if field.index is None or len(failing) <= 3:
        return _about(failing, field.outputs, sentence)
    return _for(f"{len(failing):,} outputs from {failing[0].output} to {failing[-1].output}", sentence)


def _for(subject: str, sentence: str) -> str:
    return f"For {subject}: {sentence[0].lower()}{sentence[1:]}"
