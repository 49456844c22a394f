"""The one ruling on each output, from which every headline, table, mark and exit status follows."""

from collections.abc import Hashable, Sequence
from enum import Enum
from typing import NamedTuple

from emulate.notices import listing
from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.verdict.error_bars import ErrorBars, Risk, assess_error_bars

LABELS = "use", "use with care", "untested", "do not use"  # from best to worst
WELL_EXPLAINED, BARELY_EXPLAINED = 0.9, 0.5  # The errors are then about a third of the output's spread, and 0.7 of it.


class Ground(Enum):
    """What a decision rests on, from the least serious to the most. `label` is the decision that follows."""

    SOUND = "use", "no fault"
    THIN_EVIDENCE = "use with care", "little evidence"
    PART_UNTESTED = "use with care", "partly untested"
    UNEVEN_NOISE = "use with care", "uneven noise"
    BARS_MAY_BE_NARROW = "use with care", "error bars may be too narrow"
    PARTLY_EXPLAINED = "use with care", "partly explained"
    TOLERANCE_UNSURE = "use with care", "tolerance in doubt"
    UNTESTABLE = "untested", "the runs cannot test it"
    NARROW_BARS = "do not use", "error bars too narrow"
    UNEXPLAINED = "do not use", "explains too little"
    TOLERANCE_MISSED = "do not use", "tolerance missed"
    CONTRADICTED = "do not use", "runs disagree"

    def __init__(self, label: str, words: str) -> None:
        self.label, self.words = label, words

    @property
    def severity(self) -> int:
        return _SEVERITIES[self]


_SEVERITIES = {ground: place for place, ground in enumerate(Ground)}
_FROM_BARS = {
    ErrorBars.HETEROSCEDASTIC: Ground.UNEVEN_NOISE,
    ErrorBars.NARROW: Ground.BARS_MAY_BE_NARROW,
    ErrorBars.UNTESTED: Ground.UNTESTABLE,
    ErrorBars.FAR_TOO_NARROW: Ground.NARROW_BARS,
    ErrorBars.CONTRADICTED: Ground.CONTRADICTED,
}


class Ruling(NamedTuple):
    """What was found of one output.

    Attributes:
        bars: What its error bars are good for.
        tested: The diagnostics by which they were judged: its own, or those of its whole curve.
        accuracy: Whether its errors are small enough.
        explained: The share of the variation explained, by which that was judged if there is no tolerance.
    """

    bars: ErrorBars
    tested: Diagnostics
    accuracy: Ground
    explained: float

    @property
    def ground(self) -> Ground:
        """The most serious of the findings."""
        evidence = Ground.THIN_EVIDENCE if self.tested.held_out.caveat else Ground.SOUND
        return max(self.accuracy, _FROM_BARS.get(self.bars, evidence), key=_SEVERITIES.__getitem__)


class Rulings:
    """The rulings on all of an emulator's outputs. A part of a validation shares them with the whole.

    Each test of the error bars allows for the number of outputs, in which a curve counts as one.
    """

    def __init__(self, outputs: Sequence[Diagnostics], fields: Sequence[FieldDiagnostics]) -> None:
        self.fields = tuple(fields)
        self.field_of = {d.output: field for field in fields for d in field.outputs}
        self.among = len(outputs) - len(self.field_of) + len(fields)
        self._rulings: dict[Hashable, Ruling] = {}

    def __getitem__(self, d: Diagnostics) -> Ruling:
        if d.output not in self._rulings:
            if field := self.field_of.get(d.output):
                self._rulings |= _rule_on_field(field, self.among)
            else:
                accuracy = _accuracy(d, d.explained, d.accuracy.least_explained)
                self._rulings[d.output] = Ruling(assess_error_bars(d, self.among), d, accuracy, d.explained)
        return self._rulings[d.output]

    def about(self, some: Sequence[Diagnostics], outputs: Sequence[Diagnostics], sentence: str) -> str:
        """The sentence, with the names of the outputs that it concerns unless that is all of them."""
        field = self.field_of.get(outputs[0].output)
        is_whole_curve = field and len(field.outputs) == len(outputs) and len(some) >= max(field.inexact.sum(), 1)
        if len(some) == len(outputs) or is_whole_curve:
            return sentence
        return f"For {self.named(some)}: {sentence[0].lower()}{sentence[1:]}" if some else ""

    def named(self, outputs: Sequence[Diagnostics]) -> str:
        """The outputs' names, in which a curve or a stretch of one is named once."""
        groups: dict[Hashable, list[Hashable]] = {}
        for d in outputs:
            groups.setdefault(self.field_of.get(d.output, d.output), []).append(d.output)
        names: list[Hashable] = []
        for owner, members in groups.items():
            if not isinstance(owner, FieldDiagnostics) or len(members) <= 3:
                names += members
            elif len(members) >= owner.inexact.sum():
                names.append(owner.name)
            else:
                names.append(f"{len(members):,} outputs from {members[0]} to {members[-1]}")
        return listing(names, 3)


def _accuracy(d: Diagnostics, explained: float, least_explained: float) -> Ground:
    """Judge by the tolerance, or else by the share of the variation explained. Either must hold across its interval."""
    if d.held_out.blind_spot:
        return Ground.UNTESTABLE
    if d.tolerance is not None:
        if not d.within_tolerance:
            return Ground.TOLERANCE_MISSED
        return Ground.SOUND if d.rmse_interval[1] <= d.tolerance else Ground.TOLERANCE_UNSURE
    if explained < BARELY_EXPLAINED:
        return Ground.UNEXPLAINED
    return Ground.SOUND if least_explained >= WELL_EXPLAINED else Ground.PARTLY_EXPLAINED


def _rule_on_field(field: FieldDiagnostics, among: int) -> dict[Hashable, Ruling]:
    """Each output shares the findings on the whole, unless it has a tolerance or lies in a part that fails."""
    whole, rulings = assess_error_bars(field.pooled, among), {}
    local = ErrorBars.FAR_TOO_NARROW if field.badly_undercovered.any() else ErrorBars.NARROW
    has_local_fault = field.has_undercovered_part and whole.risk is not Risk.UNSAFE and whole is not ErrorBars.UNTESTED
    for column, d in enumerate(field.outputs):
        bars, tested, (explained, least) = whole, field.pooled, field.explained
        if not len(d.errors) and field.inexact.any():  # A curve's far end must not make the rest count as untested.
            rulings[d.output] = Ruling(bars, tested, Ground.PART_UNTESTED, explained)
            continue
        if not field.inexact[column]:
            bars = ErrorBars.EXACT if not d.held_out.blind_spot else whole if len(d.errors) else ErrorBars.UNTESTED
            tested, explained, least = d, 1.0, 1.0
        elif has_local_fault and field.undercovered[column]:
            bars, tested = local, d
        is_weak_part = field.matters[column] and d.explained < BARELY_EXPLAINED <= explained
        accuracy = _accuracy(d, explained, 0.0 if is_weak_part else least)
        rulings[d.output] = Ruling(bars, tested, accuracy, d.explained if is_weak_part else explained)
    return rulings
