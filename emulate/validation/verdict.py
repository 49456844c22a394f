"""Whether the error bars hold, with the reasons in plain words."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from scipy.special import ndtri

from emulate.display import number
from emulate.notices import counted, listing
from emulate.validation.causes import Cause, cause_of_uneven_bars, cause_of_wide_bars, causes_of_narrow_bars
from emulate.validation.diagnostics import Diagnostics
from emulate.validation.evidence import FEW_RUNS
from emulate.validation.field_figures import FieldFigures

SUSPECT_BELOW, INVALID_BELOW = 0.05, 0.001
_MANY_RUNS = 30  # from here on, coverage says enough to outweigh the joint test
_USABLE_COVERAGE = 0.9
_ABOUT_RIGHT, _LEAST_USABLE_STRETCH = (0.8, 1.15), 0.5


class Verdict(str):
    """Equal to "valid", "suspect" or "invalid". It judges the error bars, not whether the errors are small enough.

    `headline` says in a sentence what the emulator is good for, and `findings` gives the reasons under their headings.
    """

    headline: str
    findings: dict[str, str]

    @classmethod
    def of(cls, label: str, headline: str, findings: dict[str, str]) -> Verdict:
        verdict = cls(label)
        verdict.headline, verdict.findings = headline, {heading: text for heading, text in findings.items() if text}
        return verdict

    @property
    def reasons(self) -> list[str]:
        return [f"{heading}: {text}" for heading, text in self.findings.items()]

    def paragraphs(self) -> list[str]:
        return [f"{self.upper()}. {self.headline}", *self.reasons]

    def to_dict(self) -> dict[str, Any]:
        return {"verdict": str(self), "headline": self.headline, "reasons": self.reasons}

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(paragraph, 100, subsequent_indent="  ") for paragraph in self.paragraphs())


class Standing(Enum):
    """What the error bars are good for, from best to worst: the verdict's label, a few words, and a sentence."""

    EXACT = "valid", "exact", "The emulator reproduces these runs exactly."
    SOUND = "valid", "hold", "The error bars hold: the errors are as large as the emulator says."
    POINTWISE = "suspect", "hold point by point", "Intervals hold point by point; joint statements need care."
    WIDE = "suspect", "may be too wide", "The error bars may be wider than they need be, which errs on the safe side."
    UNEVEN = "suspect", "uneven", "The noise varies, so the error bars are too narrow in places and too wide in others."
    NARROW = "suspect", "may be too narrow", "The error bars may be too narrow. Use them with care."
    FAR_TOO_WIDE = "invalid", "too wide", "The error bars are too wide: safe, but they overstate the uncertainty."
    FAR_TOO_NARROW = (
        "invalid",
        "too narrow",
        "Do not use this emulator's error bars: its errors are larger than it says.",
    )
    CONTRADICTED = "invalid", "contradicted", "Do not use this emulator: runs with the same inputs disagree."

    def __init__(self, label: str, words: str, headline: str) -> None:
        self.label, self.words, self.headline = label, words, headline

    @property
    def severity(self) -> int:
        return list(Standing).index(self)


def standing(d: Diagnostics, among: int = 1) -> Standing:
    """Judge one output, allowing for chance `among` so many (by Bonferroni's rule, so however they are related)."""
    found = _standing_on_average(d, among)
    could_be_uneven = found in (Standing.SOUND, Standing.POINTWISE, Standing.WIDE)
    return Standing.UNEVEN if could_be_uneven and d.noise_varies_with(among) else found


def _standing_on_average(d: Diagnostics, among: int) -> Standing:
    p_value = d.p_value * among
    if d.contradicted:
        return Standing.CONTRADICTED
    if d.is_exact:
        return Standing.EXACT
    # Coverage may fall short of what is usable by one standard error, or by as much as the least of `among` would.
    slack = -ndtri(0.16 / among) * np.sqrt(_USABLE_COVERAGE * (1 - _USABLE_COVERAGE) / len(d.errors))
    covers = d.coverage >= _USABLE_COVERAGE - slack
    if p_value >= SUSPECT_BELOW:
        return Standing.NARROW if d.is_coverage_too_low and not covers else Standing.SOUND
    if covers and len(d.errors) >= _MANY_RUNS and d.mahalanobis.expected:  # enough runs expose any real emulator
        if d.is_overconfident or d.stretch >= _ABOUT_RIGHT[0]:
            return Standing.POINTWISE
        if d.stretch >= _LEAST_USABLE_STRETCH:
            return Standing.WIDE
    if d.is_overconfident or (not covers and d.stretch > 1):
        return Standing.FAR_TOO_NARROW if p_value < INVALID_BELOW else Standing.NARROW
    return Standing.FAR_TOO_WIDE if p_value < INVALID_BELOW else Standing.WIDE


def judge(d: Diagnostics) -> Verdict:
    found = standing(d)
    causes = _causes(d, found)
    findings = {
        "Evidence": " ".join([str(d.evidence), *d.evidence.notes]),
        "Size of the errors": _size(d),
        "Tolerance": _tolerance(d),
        "Error bars": "" if found is Standing.EXACT else _error_bars(d, found),
        "Likely cause": " ".join(cause.finding for cause in causes),
        "What to do": _advice([d], found, causes),
    }
    return Verdict.of(found.label, _headline([d], [found], found), findings)


def judge_together(outputs: Sequence[Diagnostics]) -> Verdict:
    """The worst output's standing, once the number of outputs is allowed for."""
    allowed = [standing(d, len(outputs)) for d in outputs]
    found, alone = max(allowed, key=lambda each: each.severity), [standing(d) for d in outputs]
    culprits = [d for d, each in zip(outputs, allowed, strict=True) if each is found]
    worst = min(culprits, key=lambda d: d.coverage)
    causes = _causes(worst, found)
    findings = {
        "Evidence": " ".join([str(worst.evidence), *worst.evidence.notes]),
        "Size of the errors": _sizes(outputs),
        "Tolerance": _tolerances(outputs),
        "Error bars": _tally(outputs, alone, found),
        "Likely cause": _about([worst], " ".join(cause.finding for cause in causes)) if causes else "",
        "What to do": _advice(outputs, found, causes),
    }
    return Verdict.of(found.label, _headline(outputs, allowed, found), findings)


def judge_field(field: FieldFigures) -> Verdict:
    """The standing of all the outputs pooled, unless the intervals fail in a part of them."""
    pooled, outputs = field.pooled, field.outputs
    found = standing(pooled)
    is_local = field.has_poor_part and found not in (Standing.FAR_TOO_NARROW, Standing.CONTRADICTED)
    if is_local:
        found = Standing.FAR_TOO_NARROW if field.broken.any() else Standing.NARROW
    least_covered = outputs[field.least_covered]
    is_general = found in (Standing.WIDE, Standing.FAR_TOO_WIDE, Standing.UNEVEN)
    causes = _causes(pooled if is_general or pooled.contradicted else least_covered, found)
    findings = {
        "Evidence": " ".join([str(pooled.evidence), *pooled.evidence.notes]),
        "Size of the errors": "" if found is Standing.EXACT else _field_size(field),
        "Tolerance": _tolerances(outputs),
        "Error bars": "" if found is Standing.EXACT else _field_error_bars(field),
        "Likely cause": " ".join(cause.finding for cause in causes),
        "What to do": _advice(outputs, found, causes),
    }
    headline = [
        _about_poor(field, found.headline) if is_local else _lead(pooled, found),
        _tolerance_headline(outputs),
        "The predictions miss most of the variation." * (field.typical_error**2 > 0.5),
    ]
    return Verdict.of(found.label, " ".join(filter(None, headline)), findings)


def percent(share: float) -> str:
    """Two figures, or as many more as it takes not to round up to 100%."""
    if np.isnan(share):
        return "-"
    if 0.995 <= share < 1:
        return f"{np.floor(1e4 * share) / 100:g}%"
    return f"{100 * share:.0f}%" if abs(share) >= 0.1 else f"{100 * share:.2g}%"


def size(value: float) -> str:
    """Three significant figures."""
    return number(float(f"{value:.3g}"))


def chance(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value >= 1e-4 else "p < 0.0001"


def _headline(outputs: Sequence[Diagnostics], standings: Sequence[Standing], found: Standing) -> str:
    """The standing in a sentence, and whatever else must not be missed by someone who reads no further."""

    def about(concerned: Sequence[Diagnostics], sentence: str) -> str:
        return "" if not concerned else sentence if len(concerned) == len(outputs) else _about(concerned, sentence)

    def those(wanted: Standing) -> list[Diagnostics]:
        return [d for d, each in zip(outputs, standings, strict=True) if each is wanted]

    first = _lead(outputs[0], found)
    sentences = [
        first if found.label == "valid" else about(those(found), first),
        about(those(Standing.NARROW) * (found is Standing.FAR_TOO_WIDE), Standing.NARROW.headline),
        _tolerance_headline(outputs),
        about([d for d in outputs if d.q2 < 0.5], "The predictions miss most of the variation."),
    ]
    return " ".join(filter(None, sentences))


def _lead(d: Diagnostics, found: Standing) -> str:
    is_thin = found is Standing.SOUND and len(d.errors) < FEW_RUNS
    return "These few runs show no fault in the error bars." if is_thin else found.headline


def _tolerance_headline(outputs: Sequence[Diagnostics]) -> str:
    missed, sentence = [d for d in outputs if d.within_tolerance is False], "The errors exceed the tolerance."
    if missed:
        return sentence if len(missed) == len(outputs) else _about(missed, sentence)
    return "The errors are within the tolerance." * any(d.tolerance is not None for d in outputs)


def _about(outputs: Sequence[Diagnostics], sentence: str) -> str:
    return _for(listing((d.output for d in outputs), 3), sentence)


def _for(subject: str, sentence: str) -> str:
    return f"For {subject}: {sentence[0].lower()}{sentence[1:]}"


def _about_poor(field: FieldFigures, sentence: str) -> str:
    poor = [field.outputs[column] for column in np.flatnonzero(field.poor).tolist()]
    if field.index is None or len(poor) <= 3:
        return _about(poor, sentence)
    return _for(f"{len(poor):,} outputs from {poor[0].output} to {poor[-1].output}", sentence)


def _size(d: Diagnostics) -> str:
    worst = int(np.abs(d.errors).argmax())
    is_estimate = d.gap_factor < 1 and not d.is_exact
    text = f"The typical error (RMSE) {'at new points should be about' if is_estimate else 'is'} {size(d.rmse)}"
    text += f", which is {percent(d.relative_rmse)} of the output's range." if d.span else "."
    if is_estimate:
        text += f" It was {size(d.held_out_rmse)} at the held-out runs, each of which leaves a gap behind it."
    if not d.is_exact:
        text += f" The largest is {size(abs(d.errors[worst]))}, in {d.evidence.named(np.array([worst]))}."
    if d.q2 > 0:
        text += f" The emulator explains {'only ' * (d.q2 < 0.7)}{percent(d.q2)} of the variation between these runs."
    elif d.q2 <= 0:
        text += " The emulator predicts these runs no better than their average would."
    return text


def _sizes(outputs: Sequence[Diagnostics]) -> str:
    ranked = sorted((d for d in outputs if d.span), key=lambda d: d.relative_rmse)
    if not ranked:
        return ""
    least, most = (f"{percent(d.relative_rmse)} for {d.output}" for d in (ranked[0], ranked[-1]))
    poor = [d.output for d in outputs if d.q2 < 0.7]
    text = f"As a share of each output's range, the typical error (RMSE) goes from {least} to {most}."
    return text + (f" The emulator explains under 70% of the variation in {listing(poor, 3)}." if poor else "")


def _field_size(field: FieldFigures) -> str:
    worst = int(field.relative.argmax())
    return (
        f"Over the {len(field.outputs):,} outputs, the typical error (RMSE) is {percent(field.typical_error)} of the "
        f"spread between runs (their standard deviation). At worst it is {percent(field.relative[worst])}, for "
        f"{field.outputs[worst].output}, where the RMSE is {size(field.rmse[worst])}."
    )


def _field_error_bars(field: FieldFigures) -> str:
    pooled, test = field.pooled, field.pooled.mahalanobis
    low, high = map(percent, pooled.coverage_range)
    text = (
        f"The 95% intervals hold {percent(pooled.coverage)} of all the values. Related outputs err together, so they "
        f"count as {counted(len(pooled.errors), 'run')} of one output, for which {low} to {high} is expected."
    )
    if test.expected:
        text += (
            f" The median output has a Mahalanobis distance of {number(test.distance)}, where {size(test.low)} to "
            f"{number(test.high)} is expected ({chance(test.p_value)})."
        )
    if field.poor.any():
        least = field.least_covered
        text += (
            f" They hold too few runs for {counted(int(field.poor.sum()), 'output')}, down to "
            f"{percent(field.coverage[least])} for {field.outputs[least].output}."
        )
    return text


def _tolerance(d: Diagnostics) -> str:
    if d.tolerance is None:
        return ""
    finding = "Met: the RMSE is within" if d.within_tolerance else "Missed: the RMSE is above"
    share = percent(float(np.mean(np.abs(d.errors) <= d.tolerance)))
    return f"{finding} the tolerance of {d.tolerance:.4g}. Of the single errors, {share} are within it."


def _tolerances(outputs: Sequence[Diagnostics]) -> str:
    given = [d for d in outputs if d.tolerance is not None]
    if missed := [d.output for d in given if not d.within_tolerance]:
        return f"Missed by {len(missed)} of {counted(len(given), 'output')}: {listing(missed, 5)}."
    return f"Met: the RMSE is within it for {listing((d.output for d in given), 3)}." if given else ""


def _error_bars(d: Diagnostics, found: Standing) -> str:
    (low, high), test, count = d.coverage_range, d.mahalanobis, len(d.errors)
    text = (
        f"The 95% intervals hold {d.covered().sum():,} of {counted(count, 'run')} ({percent(d.coverage)}), "
        f"where a sound emulator would hold {percent(low)} to {percent(high)}."
    )
    if found.label != "valid" and count >= _MANY_RUNS and not _ABOUT_RIGHT[0] < d.stretch < _ABOUT_RIGHT[1]:
        text += f" To hold just 95% they would have to be {d.stretch:.2g} times as wide."
    if test.expected:
        subject = "All the errors" if test.expected == count else f"The errors of {test.expected:,.0f} runs"
        text += (
            f" {subject} together give a Mahalanobis distance of {number(test.distance)}, where {size(test.low)} to "
            f"{number(test.high)} is expected ({chance(test.p_value)})."
        )
    if censored := int(d.forecasts.censored.sum()):
        text += f" Runs at a declared bound ({censored:,}) are left out of that joint test."
    return text


def _tally(outputs: Sequence[Diagnostics], alone: Sequence[Standing], found: Standing) -> str:
    counts = [f"{each.words} for {alone.count(each):,}" for each in Standing if each in alone]
    coverages = [d.coverage for d in outputs]
    text = (
        f"Taking the {len(outputs):,} outputs one at a time: {'; '.join(counts)}. The 95% intervals hold "
        f"{percent(float(np.mean(coverages)))} of the runs on average, and {percent(min(coverages))} at the least."
    )
    is_chance = found.label == "valid" and any(each.label != "valid" for each in alone)
    return text + " Among so many outputs, the doubtful ones are no worse than chance would make them." * is_chance


def _causes(d: Diagnostics, found: Standing) -> list[Cause]:
    if found.label == "valid":
        return []
    if found is Standing.CONTRADICTED:
        finding = (
            f"An earlier run has the same inputs as {d.contradicted}, but another result. The simulator is random or "
            "has changed, or depends on an input that the emulator lacks."
        )
        return [Cause(finding, "Find out which. If it is random, fit again with estimated noise.")]
    uneven = [cause_of_uneven_bars(subject)] if (subject := d.noise_varies_with()) else []
    if found is Standing.UNEVEN:
        return uneven
    is_narrow = d.is_overconfident or found in (Standing.NARROW, Standing.FAR_TOO_NARROW)
    return uneven + (causes_of_narrow_bars(d) if is_narrow else [cause_of_wide_bars(d)])


def _advice(outputs: Sequence[Diagnostics], found: Standing, causes: list[Cause]) -> str:
    evidence = outputs[0].evidence
    inputs, is_fresh = evidence.points.shape[1], evidence.method == "validation runs"
    missed = any(d.within_tolerance is False for d in outputs)
    more = "these runs added" if is_fresh else "more runs"
    advice = [cause.remedy for cause in causes if cause.remedy and found is not Standing.POINTWISE]
    if found is Standing.POINTWISE:
        advice.append(
            "Use single predictions and their intervals. Allow a margin on the uncertainty of anything that combines "
            "many points, such as an average or a difference, and on far tails."
        )
    elif found in (Standing.WIDE, Standing.FAR_TOO_WIDE):
        advice.append(f"The predictions can be used. For sharper error bars, fit again with {more}.")
    elif found in (Standing.NARROW, Standing.FAR_TOO_NARROW):
        advice.append(f"Fit again with {more}, and validate on new ones.")
    elif found.label == "valid" and not missed:
        advice.append("If errors of this size are acceptable, use the emulator within the range of its runs.")
    if missed:
        advice.append("To meet the tolerance, add runs or narrow the inputs' ranges.")
    if any(cause.may_be_jump for cause in causes) and (missed or found is not Standing.POINTWISE):
        advice.append(
            "If the output jumps between regimes, more runs will not cure it: label each run with its regime, fit "
            "emulate.classify to the labels, and fit an emulator to each regime."
        )
    if evidence.training_runs < 10 * inputs and (missed or found.severity > Standing.POINTWISE.severity):
        advice.append(f"About ten training runs per input, {10 * inputs} here, is a good start.")
    if is_fresh and len(evidence.x) < 3 * inputs:
        advice.append(f"A firm verdict needs at least three validation runs per input, {3 * inputs} here.")
    return " ".join(advice)
