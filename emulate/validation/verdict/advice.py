"""What to do about a verdict."""

from collections.abc import Sequence

from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.verdict.causes import Cause
from emulate.validation.verdict.error_bars import ErrorBars, Risk
from emulate.validation.verdict.rulings import Ground


def advice(outputs: Sequence[Diagnostics], bars: ErrorBars, causes: list[Cause], accuracy: Ground) -> str:
    """The steps to take, in sentences, given what the error bars were found to be and why, and the worst `accuracy`."""
    held_out = outputs[0].held_out
    if not len(held_out.x):
        return f"Make runs that give {outputs[0].output}, and validate on those."
    inputs, is_fresh = held_out.points.shape[1], held_out.method == "validation runs"
    if bars is ErrorBars.UNTESTED:
        return (
            f"Make {held_out.firm_size} runs that are spread between the others, and validate on those. v.design() and "
            "`emulate validate --design FILE` choose them. If an input can take no values but those of the runs, "
            "declare it as a category and fit again. If only points like the runs matter, keep some of those back to "
            "validate on."
        )
    missed = accuracy.label == "do not use"
    is_usable = bars.risk <= Risk.CAUTIOUS or bars is ErrorBars.POINTWISE
    steps = [cause.remedy for cause in causes if bars is not ErrorBars.POINTWISE]
    if any(d.tolerance and d.accuracy.noise >= d.tolerance**2 for d in outputs):
        steps.append("The RMSE includes the noise of a single run, which no emulator can bring within this tolerance.")
    elif missed and not any(cause.doubts_the_runs for cause in causes):
        aim = "meet the tolerance" if accuracy is Ground.TOLERANCE_MISSED else "explain more"
        steps.append(f"To {aim}, add runs or narrow the inputs' ranges.")
    if is_usable and not missed:
        has_tolerances = all(d.tolerance is not None for d in outputs)
        use = "Use" if has_tolerances and accuracy is Ground.SOUND else "If errors of this size are acceptable, use"
        steps.append(f"{use} the emulator within the range of its runs.")
    if bars is ErrorBars.POINTWISE:
        steps.append(
            "Allow a margin on the uncertainty of anything that combines many points, such as an average or a "
            "difference, and on far tails."
        )
    if bars.risk is Risk.CAUTIOUS:
        steps.append(
            f"“{bars.label.capitalize()}” here is about the width of the error bars alone, and is no fault in the "
            "predictions. Read the intervals as generous: analyses will be less sure than they could be."
        )
    if bars.is_narrow:
        fit = "If so, fit" if any(cause.doubts_the_runs for cause in causes) else "Fit"
        steps.append(
            f"{fit} again with {'these runs added' if is_fresh else 'more runs'}, and validate on new ones. "
            f"v.repaired() and `emulate validate --save` {'add them, and ' * is_fresh}widen the bars until they hold."
        )
        if held_out.is_classical:
            steps.append("The default fit, with no kernel named, usually has better error bars.")
    if missed or not is_usable:
        if any(cause.may_be_jump for cause in causes):
            steps.append(
                "If the output jumps between regimes, more runs will not cure it: label each run with its regime, fit "
                "emulate.classify to the labels, and fit an emulator to each regime."
            )
        if held_out.training_runs < 10 * inputs:
            steps.append(f"About ten training runs per input, {10 * inputs} here, is a good start.")
    if is_fresh and len(held_out.x) < held_out.firm_size:
        steps.append(f"A firm verdict needs {held_out.firm_size} validation runs.")
    return " ".join(filter(None, steps))
