"""The sections on a classifier, and on where a simulator fails."""

from collections.abc import Mapping

import numpy as np

from emulate.emulator.classify import Classifier
from emulate.emulator.data.gaps import by_pattern
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Mask
from emulate.notices import counted, listing
from emulate.plotting import Units
from emulate.report.parts import Facts, Part, Picture, ReportSection, Table, printed
from emulate.report.trust import findings_of
from emulate.validation.classes import ClassValidation
from emulate.validation.validating import validate
from emulate.validation.verdict.findings import percent

_LEAST_FAILURES, _LEAST_AUC = 3, 0.75  # With less than these, the report claims no pattern in the failures.
_MOST_SECTIONS = 4


def failure_sections(emulator: Emulator, units: Units) -> list[ReportSection]:
    """A section on where the simulator fails, and one for each set of outputs that runs lack by themselves.

    If there are many such sets, as when curves end at different places, they share a section.
    """
    runs, sections = emulator.runs, []
    sets = [runs.y.columns[each].tolist() for each in by_pattern(runs.y.to_numpy()[runs.used])]
    lacked = [outputs for outputs in sets if (runs.partial & runs.lacking_any(outputs)).any()]
    if runs.failed.any():
        # A run that lacks an output which all the used runs have is one that failed altogether.
        classifier = emulator.failure_model_of(sets[0]) if len(lacked) < len(sets) else None
        fate = "They took no part in fitting the emulator, or in the decision."
        parts = _findings(runs, runs.failed, classifier, fate, units)
        sections.append(ReportSection("Where the simulator fails", parts))
    for outputs in lacked if len(lacked) <= _MOST_SECTIONS else [[name for each in lacked for name in each]]:
        named, is_one = runs.outputs_named(runs.y.columns.isin(outputs)), len(outputs) == 1
        fate = f"They lack {'' if is_one else 'some or all of '}{named}. Any other outputs that they gave were used."
        parts = _findings(runs, runs.lacking_any(outputs), emulator.failure_model_of(outputs), fate, units)
        sections.append(ReportSection(f"Where {named} {'is' if is_one else 'are'} missing", parts))
    return sections


def _findings(runs: Runs, rows: Mask, classifier: Classifier | None, fate: str, units: Units) -> list[Part]:
    """What can be said of the failures at these `rows`. Without a classifier, they are only listed."""
    rows = rows & np.logical_not(runs.repeated)
    failed, tried = int(rows.sum()), int((runs.used | runs.failed).sum())
    share = f"{failed:,} of {counted(tried, 'run')} ({percent(failed / tried)})"
    facts = Facts({"Missing in" if (rows & runs.used).any() else "Failed": f"{share}: {runs.named(rows)}. {fate}"})
    if classifier is None:
        return [facts]
    check = validate(classifier, folds="loo")
    has_pattern = failed >= _LEAST_FAILURES and check.auc >= _LEAST_AUC and check.bits > 0
    if not has_pattern:
        facts["Pattern"] = "Too few runs failed to show one." if failed < _LEAST_FAILURES else "The inputs show none."
        facts["What to do"] = "Look at those runs' logs, and try them again: the cause may lie outside the simulator."
        return [facts]
    influence = classifier.influence
    places = [_where(classifier, name) for name in influence.index[influence >= influence.max() / 3][:4]]
    foreseen, false_alarms = check.confusion.to_numpy()[::-1, 1]
    facts["Pattern"] = f"Failure is likelier {listing(places)}."
    facts["How sure"] = (
        f"From the other runs alone, {foreseen:,} of the {counted(failed, 'failure')} would have been expected, with "
        f"{counted(false_alarms, 'false alarm')} (AUC {check.auc:.2f}; approximate, and a little optimistic)."
    )
    facts["What to do"] = "Do not rely on predictions where failure is likely: the emulator has no results there."
    return [facts, _picture(classifier, units)]


def classifier_sections(
    classifier: Classifier, validation: ClassValidation, units: Units, sources: Mapping[str, str]
) -> list[ReportSection]:
    reliability = Picture(
        validation.plot(),
        "Left: runs grouped by their predicted chance. Shading shows where a sound classifier puts 95% of the marks. "
        "Right: the nearer the curve comes to the top left, the better the classes are told apart.",
    )
    findings = Facts(findings_of(validation.verdict))
    return [
        ReportSection("Decision", [validation.decision, findings, Table(validation.confusion), reliability]),
        ReportSection("What was fitted", [Facts(sources), *printed(classifier), _picture(classifier, units)]),
    ]


def _picture(classifier: Classifier, units: Units) -> Picture:
    caption = "The runs and the chances along the inputs that matter most, averaged over the other inputs."
    return Picture(classifier.plot(units=units), caption)


def _where(classifier: Classifier, name: str) -> str:
    """Say in words at which values of this input failure is likeliest."""
    chances = classifier.chances.effects[name][1]
    if name in classifier.encoding.levels:
        return f"when {name} is {chances.idxmax()}"
    third = int(3 * np.argmax(chances) / len(chances))
    return f"at {('low', 'middling', 'high')[third]} {name}"
