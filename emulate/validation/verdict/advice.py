"""What to do about a verdict."""

from collections.abc import Sequence

from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.verdict.causes import Cause
from emulate.validation.verdict.standing import Risk, Standing


def advice(outputs: Sequence[Diagnostics], found: Standing, causes: list[Cause]) -> str:
    evidence = outputs[0].evidence
    inputs, is_fresh = evidence.points.shape[1], evidence.method == "validation runs"
    missed = any(d.within_tolerance is False for d in outputs)
    is_usable = found.risk <= Risk.CAUTIOUS or found is Standing.POINTWISE
    steps = [cause.remedy for cause in causes if found is not Standing.POINTWISE]
    if missed:
        steps.append("To meet the tolerance, add runs or narrow the inputs' ranges.")
    elif is_usable:
        has_tolerances = all(d.tolerance is not None for d in outputs)
        use = "Use" if has_tolerances else "If errors of this size are acceptable, use"
        steps.append(f"{use} the emulator within the range of its runs.")
    if found is Standing.POINTWISE:
        steps.append(
            "Allow a margin on the uncertainty of anything that combines many points, such as an average or a "
            "difference, and on far tails."
        )
    if found.risk is Risk.CAUTIOUS:
        steps.append(
            f"“{found.label.capitalize()}” here is about the width of the error bars alone, and is no fault in the "
            "predictions. Read the intervals as generous: analyses will be less sure than they could be."
        )
    if found.is_narrow:
        fit = "If so, fit" if any(cause.doubts_the_runs for cause in causes) else "Fit"
        steps.append(f"{fit} again with {'these runs added' if is_fresh else 'more runs'}, and validate on new ones.")
        if evidence.is_classical:
            steps.append("The default fit, with no kernel named, usually has better error bars.")
    if missed or not is_usable:
        if any(cause.may_be_jump for cause in causes):
            steps.append(
                "If the output jumps between regimes, more runs will not cure it: label each run with its regime, fit "
                "emulate.classify to the labels, and fit an emulator to each regime."
            )
        if evidence.training_runs < 10 * inputs:
            steps.append(f"About ten training runs per input, {10 * inputs} here, is a good start.")
    if is_fresh and len(evidence.x) < 3 * inputs:
        steps.append(f"A firm verdict needs at least three validation runs per input, {3 * inputs} here.")
    return " ".join(filter(None, steps))
