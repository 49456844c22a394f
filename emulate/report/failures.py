"""The sections on a classifier, and on where a simulator fails."""

from collections.abc import Mapping

import numpy as np

from emulate.emulator.classify import Classifier
from emulate.emulator.emulator import Emulator
from emulate.notices import counted, listing
from emulate.plotting import Units
from emulate.report.parts import Facts, Picture, ReportSection, Table, printed
from emulate.report.trust import findings_of
from emulate.validation.classes import ClassValidation
from emulate.validation.validating import validate
from emulate.validation.verdict.findings import percent

_LEAST_FAILURES, _LEAST_AUC = 3, 0.75  # With less than these, the report claims no pattern in the failures.


def failure_sections(emulator: Emulator, units: Units) -> list[ReportSection]:
    """The section on where the simulator fails, or none if no run failed."""
    if (classifier := emulator.failure_model) is None:
        return []
    runs, (good, failed) = emulator.runs, classifier.counts
    check = validate(classifier, folds="loo")
    facts = Facts(
        Failed=f"{failed:,} of {counted(good + failed, 'run')} ({percent(failed / (good + failed))}): "
        f"{runs.named(runs.failed)}. They took no part in fitting the emulator, or in the decision."
    )
    has_pattern = failed >= _LEAST_FAILURES and check.auc >= _LEAST_AUC and check.bits > 0
    if not has_pattern:
        facts["Pattern"] = "Too few runs failed to show one." if failed < _LEAST_FAILURES else "The inputs show none."
        facts["What to do"] = "Look at those runs' logs, and try them again: the cause may lie outside the simulator."
        return [ReportSection("Where the simulator fails", [facts])]
    influence = classifier.influence
    places = [_where(classifier, name) for name in influence.index[influence >= influence.max() / 3][:4]]
    foreseen, false_alarms = check.confusion.to_numpy()[::-1, 1]
    facts["Pattern"] = f"Failure is likelier {listing(places)}."
    facts["How sure"] = (
        f"From the other runs alone, {foreseen:,} of the {counted(failed, 'failure')} would have been expected, with "
        f"{counted(false_alarms, 'false alarm')} (AUC {check.auc:.2f}; approximate, and a little optimistic)."
    )
    facts["What to do"] = "Do not rely on predictions where failure is likely: the emulator has no runs there."
    return [ReportSection("Where the simulator fails", [facts, _picture(classifier, units)])]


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
