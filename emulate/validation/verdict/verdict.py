"""Whether the error bars hold: the verdict on one output, on several, or on a field, and its headline."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.runs import FEW_RUNS
from emulate.validation.verdict import findings
from emulate.validation.verdict.advice import advice
from emulate.validation.verdict.causes import likely_causes
from emulate.validation.verdict.error_bars import ErrorBars, Risk
from emulate.validation.verdict.rulings import Ground, Rulings

_HEADLINES = {
    ErrorBars.EXACT: "The emulator reproduces these runs exactly.",
    ErrorBars.SOUND: "The error bars hold. The errors are as large as the emulator says.",
    ErrorBars.WIDE: "The error bars may be too wide, which is safe. The errors are smaller than the emulator says.",
    ErrorBars.POINTWISE: "The 95% intervals hold point by point. Allow a margin on averages, differences and extremes.",
    ErrorBars.HETEROSCEDASTIC: "The noise varies, so the error bars are too narrow in places and too wide in others.",
    ErrorBars.NARROW: "The error bars may be too narrow. Use them with care.",
    ErrorBars.UNTESTED: "These runs cannot test the error bars.",
    ErrorBars.FAR_TOO_WIDE: "The error bars are too wide, which is safe. The errors are much smaller than the emulator "
    "says.",
    ErrorBars.FAR_TOO_NARROW: "Do not use the error bars. The errors are larger than the emulator says.",
    ErrorBars.CONTRADICTED: "Do not use this emulator. Runs with the same inputs disagree.",
}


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
        return [f"Verdict: {self}. {self.headline}", *self.reasons]

    def to_dict(self) -> dict[str, Any]:
        """Give the verdict as plain data.

        Returns:
            The entries "verdict", "risk", "headline" and "reasons".
        """
        risk = self.risk.name.lower()
        return {"verdict": str(self), "risk": risk, "headline": self.headline, "reasons": self.reasons}

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(paragraph, 100, subsequent_indent="  ") for paragraph in self.paragraphs())


def judge(outputs: Sequence[Diagnostics], rulings: Rulings, field: FieldDiagnostics | None = None) -> Verdict:
    """The verdict on one output, on several, or on the `field` that they make up.

    It is the worst of their labels. The risk, the likely cause and the advice are those of the riskiest output.
    """
    found = [rulings[d].bars for d in outputs]
    bars = max(found, key=lambda each: each.severity)
    riskiest = max(found, key=lambda each: (each.risk, each.severity))
    coverages = field.coverage if field else np.nan_to_num([d.coverage for d in outputs], nan=1.0)
    worst = outputs[min((at for at, each in enumerate(found) if each is riskiest), key=coverages.__getitem__)]
    is_general = riskiest.risk is Risk.CAUTIOUS or riskiest in (ErrorBars.HETEROSCEDASTIC, ErrorBars.CONTRADICTED)
    causes = likely_causes(rulings[worst].tested if is_general else worst, riskiest)
    cause, is_silent = " ".join(each.finding for each in causes), bars in (ErrorBars.EXACT, ErrorBars.UNTESTED)
    if field:
        on_size, on_bars = findings.field_error_size(field) * (not is_silent), findings.field_error_bars(field)
    elif len(outputs) > 1:
        on_size, on_bars = findings.error_sizes(outputs), findings.tally(outputs, found)
        cause = cause and rulings.about([worst], outputs, cause)
    else:
        on_size, on_bars = findings.error_size(worst), findings.error_bars(worst, bars)
        if rulings[worst].tested is not worst:
            on_bars += " The verdict is that on its whole curve."
        elif rulings.among > 1:
            on_bars += f" The verdict allows for its being one of {rulings.among:,} outputs."
    accuracy = max((rulings[d].accuracy for d in outputs), key=lambda each: each.severity)
    reasons = {
        "Evidence": str(worst.held_out if len(outputs) == 1 and len(worst.errors) else worst.held_out.whole),
        "Size of the errors": on_size,
        "Tolerance": findings.tolerances(outputs) if len(outputs) > 1 else findings.tolerance(worst),
        "Error bars": "" if is_silent else on_bars,
        "Likely cause": cause,
        "What to do": advice([worst, *outputs], riskiest, causes, accuracy),
    }
    headline = []
    for named in dict.fromkeys([bars, riskiest]):
        those = [d for d, each in zip(outputs, found, strict=True) if each is named or named.label == "valid"]
        headline.append(rulings.about(those, outputs, _lead(worst, named)))
    return Verdict.of(bars.label, riskiest.risk, [*headline, *_on_accuracy(outputs, rulings)], reasons)


def _lead(d: Diagnostics, bars: ErrorBars) -> str:
    is_thin = bars is ErrorBars.SOUND and len(d.errors) < FEW_RUNS
    return "These few runs show no fault in the error bars." if is_thin else _HEADLINES[bars]


def _on_accuracy(outputs: Sequence[Diagnostics], rulings: Rulings) -> list[str]:
    """What a reader of the verdict alone must not miss."""
    faults = {
        Ground.TOLERANCE_MISSED: "The tolerance is missed.",
        Ground.UNEXPLAINED: "The predictions miss most of the variation.",
    }
    return [
        rulings.about([d for d in outputs if rulings[d].accuracy is ground], outputs, sentence)
        for ground, sentence in faults.items()
    ]
