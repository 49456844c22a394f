"""Whether to use the emulator: the decision, which joins its accuracy and its error bars, and the sentence for it."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from emulate.display import number
from emulate.emulator.record import FAILING
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.verdict.causes import likely_causes
from emulate.validation.verdict.error_bars import ABOUT_RIGHT, ErrorBars, Risk
from emulate.validation.verdict.findings import percent, size
from emulate.validation.verdict.rulings import WELL_EXPLAINED, Ground, Ruling, Rulings

_ON_BARS = {
    ErrorBars.EXACT: "its errors are mere rounding",
    ErrorBars.POINTWISE: "the error bars hold point by point",
}


class Decision(str):
    """A string equal to "use", "use with care", "do not use" or "untested", with its reason.

    Attributes:
        reason: One sentence of why, and what to do.

    Examples:
        >>> import numpy as np
        >>> import emulate
        >>> x, check = np.linspace(0, 1, 12), np.linspace(0.02, 0.98, 20)
        >>> em = emulate.fit(x, np.sin(6 * x), kernel="matern52")
        >>> decision = emulate.validate(em, check, np.sin(6 * check), tolerance=1e-9).decision
        >>> decision == "do not use", "above the tolerance" in decision.reason
        (True, True)
    """

    reason: str

    @classmethod
    def of(cls, label: str, reason: str) -> Decision:
        """Make a decision from its parts.

        Args:
            label: "use", "use with care", "do not use" or "untested".
            reason: Why, and what to do.

        Returns:
            The decision.
        """
        decision = cls(label)
        decision.reason = reason
        return decision

    @property
    def failed(self) -> bool:
        """Whether it is "do not use" or "untested"."""
        return self in FAILING

    @property
    def headline(self) -> str:
        """The label in capitals, and the reason."""
        return f"{self.upper()}. {self.reason}"

    def to_dict(self) -> dict[str, Any]:
        """Give the decision as plain data.

        Returns:
            The entries "decision", "reason" and "failed".
        """
        return {"decision": str(self), "reason": self.reason, "failed": self.failed}

    def __repr__(self) -> str:
        return textwrap.fill(self.headline, 100, subsequent_indent="  ")


class SummaryRow(NamedTuple):
    """One output or one curve, as it is listed among others."""

    decision: Decision
    relative_rmse: float
    coverage: float
    coverage_range: tuple[float, float]


def decide(outputs: Sequence[Diagnostics], rulings: Rulings) -> Decision:
    """The worst of the outputs' decisions. The reason has the figures of the worst output."""
    grounds = [rulings[d].ground for d in outputs]
    ground = max(grounds, key=lambda each: each.severity)
    those = [d for d, each in zip(outputs, grounds, strict=True) if each is ground]
    worst = max(those, key=lambda d: _badness(d, rulings[d], ground))
    is_own = ground in (Ground.TOLERANCE_MISSED, Ground.TOLERANCE_UNSURE) or rulings[worst].tested is worst
    at_worst = (
        f" at worst ({worst.output})"
        if len(those) > 1 and (is_own or len({rulings[d].explained for d in those}) > 1)
        else ""
    )
    if ground is Ground.SOUND:
        reason = _why_sound(outputs, rulings, worst)
    else:
        reason = _why_not(worst, rulings[worst], ground, at_worst)
    others = [d for d, each in zip(outputs, grounds, strict=True) if each.label == ground.label and each is not ground]
    also = f" The decision is the same for {rulings.named(others)}, on other grounds." if others else ""
    return Decision.of(ground.label, rulings.about(those, outputs, reason) + also)


def _badness(d: Diagnostics, ruling: Ruling, ground: Ground) -> tuple[float, float]:
    if ground in (Ground.NARROW_BARS, Ground.BARS_MAY_BE_NARROW):
        return _narrowness(ruling.tested), 0.0
    return (d.rmse / d.tolerance if d.tolerance else 0.0), -ruling.explained


def _narrowness(d: Diagnostics) -> float:
    """The factor by which the error bars are too narrow: point by point, or failing that taken together."""
    test = d.mahalanobis
    return d.stretch if d.stretch > ABOUT_RIGHT[1] or not test.expected else np.sqrt(test.distance / test.expected)


def _why_sound(outputs: Sequence[Diagnostics], rulings: Rulings, worst: Diagnostics) -> str:
    bars = max((rulings[d].bars for d in outputs), key=lambda each: (each.risk, each.severity))
    on_bars = _ON_BARS.get(bars, "the error bars " + ("err on the safe side" if bars.risk is Risk.CAUTIOUS else "hold"))
    shares = [rulings[d].explained for d in outputs if d.tolerance is None]
    on_accuracy = []
    if worst.tolerance is not None and len(outputs) == 1:
        on_accuracy.append(f"{_rmse(worst)} is within the tolerance of {number(worst.tolerance)}")
    elif worst.tolerance is not None:
        on_accuracy.append("every tolerance is met")
    if shares:
        least = "at least " * (len(set(shares) - {1.0}) > 1)
        on_accuracy.append(
            f"the emulator explains {least}{_share(worst, min(shares))}{' elsewhere' * len(on_accuracy)}"
        )
    why = ", ".join(on_accuracy)
    condition = " if errors of this size will do" * bool(shares and bars is not ErrorBars.EXACT)
    if gappy := [d for d in outputs if d.held_out.training_runs < d.held_out.whole.training_runs]:
        condition += f". For {rulings.named(gappy)}, that means the runs that have a value, which are fewer"
    return f"{why[0].upper()}{why[1:]} and {on_bars}, so use it within the range of its runs{condition}."


def _why_not(d: Diagnostics, ruling: Ruling, ground: Ground, at_worst: str) -> str:
    held_out = d.held_out
    is_fresh, firm = held_out.method == "validation runs", held_out.firm_size
    new_runs = f"{firm} new runs from v.design() or `emulate validate --design`"
    # Cross-validation takes runs away, and so tends to overstate the error.
    improve = "add runs or narrow the inputs' ranges" + ("" if is_fresh else f", or first check on {firm} new runs")
    repair = "repair it with v.repaired() or `emulate validate --save`"
    if ruling.bars.is_narrow:
        factor = f"by a factor of about {size(_narrowness(ruling.tested), 2)}"
        factor += " between nearby points" * bool(_narrowness(ruling.tested) != ruling.tested.stretch)
        if any(cause.doubts_the_runs for cause in likely_causes(d, ruling.bars)):
            improve = repair = "check first that these runs have the same units and settings as the others"
        # A fault of accuracy comes first, but must not hide that the error bars mislead too.
        also = f", and the error bars {'may be' if ruling.bars is ErrorBars.NARROW else 'are'} too narrow {factor}"
    else:
        factor = also = ""
    match ground:
        case Ground.CONTRADICTED:
            return "Runs with the same inputs disagree, so find out whether the simulator is random or has changed."
        case Ground.PART_UNTESTED:
            return "Too few runs got this far to test this part of the curve, so rely only on the rest."
        case Ground.UNTESTABLE if not len(d.errors):
            return "Too few runs have a value of it to test it: validate on new runs that do."
        case Ground.UNTESTABLE:
            return f"Its own runs cannot test it, as {held_out.blind_spot}: validate on {new_runs}."
        case Ground.TOLERANCE_MISSED:
            if d.accuracy.noise >= (d.tolerance or 0) ** 2:
                improve = "allow more: the noise of a single run is above it already"
            return f"{_rmse(d, 'The')} is above the tolerance of {_tolerance(d)}{at_worst}{also}, so {improve}."
        case Ground.TOLERANCE_UNSURE:
            return (
                f"{_rmse(d, 'The')} is within the tolerance of {_tolerance(d)}{at_worst} but not surely{also}, so "
                f"allow a margin, or validate on {'more' if is_fresh else 'new'} runs."
            )
        case Ground.UNEXPLAINED:
            found = "none of the variation" if ruling.explained <= 0 else f"only {_share(d, ruling.explained)}"
            return f"The emulator explains {found}{at_worst}{also}, so {improve}."
        case Ground.PARTLY_EXPLAINED:
            doubt = f"short of {WELL_EXPLAINED:.0%}"
            if ruling.explained >= WELL_EXPLAINED:
                doubt = f"but these runs cannot rule out less than {WELL_EXPLAINED:.0%}"
            return (
                f"The emulator explains about {_share(d, max(ruling.explained, 0.0))}{at_worst}, {doubt}{also}, so "
                "rely on it only for trends, add runs, or give a tolerance that says what will do."
            )
        case Ground.NARROW_BARS:
            return f"The error bars are too narrow {factor}{at_worst}, so {repair}."
        case Ground.BARS_MAY_BE_NARROW:
            return f"The error bars may be too narrow {factor}{at_worst}, so allow that margin, or {repair}."
        case Ground.UNEVEN_NOISE:
            return 'The noise varies but the error bars do not, so fit again with noise="varying".'
        case _:
            return f"No fault was found, but {held_out.caveat}: validate on {new_runs}."


def _rmse(d: Diagnostics, article: str = "the") -> str:
    return f"{article} RMSE of {size(d.rmse)} ({size(d.rmse_interval[0])} to {size(d.rmse_interval[1])})"


def _tolerance(d: Diagnostics) -> str:
    return number(d.tolerance or 0.0)


def _share(d: Diagnostics, share: float) -> str:
    return f"{percent(share)} of the variation{' beyond the noise' * bool(d.accuracy.noise)}"
