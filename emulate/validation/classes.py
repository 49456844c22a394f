"""How well a classifier predicted runs that it had not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulate.display import Printable, Section
from emulate.emulator.classifier.model import Chances, ClassModel
from emulate.emulator.classify import Classifier
from emulate.emulator.data.columns import rows_named, select
from emulate.emulator.data.labels import coded_labels, require_labels
from emulate.gp.arrays import Array, Indices
from emulate.gp.linalg.sites import Sites
from emulate.notices import counted
from emulate.validation.held_out.folds import FOLDS, site_numbers
from emulate.validation.verdict.findings import chance, percent
from emulate.validation.verdict.standing import INVALID_BELOW, SUSPECT_BELOW, Risk
from emulate.validation.verdict.verdict import Verdict
from emulate_support.errors import InputError
from emulate_support.progress import track

if TYPE_CHECKING:
    from emulate.plotting import Figure

_DRAWS, _MOST_SIMULATED = 4000, 2000
_FEW_IN_CLASS = 5
_FIGURES = ("errors", "error_rate", "log_loss", "bits", "auc", "p_value")


@dataclass(frozen=True, eq=False, repr=False)
class ClassValidation(Printable):
    """`chances` has a row per run and a column per class, and `codes` gives the column of each run's true class.

    `shares` are the classes' among the training runs: what one would predict without looking at the inputs.
    """

    chances: pd.DataFrame
    codes: Indices
    shares: Array
    evidence: str
    seed: int

    @property
    def errors(self) -> int:
        """How many runs were not of the class that was thought likeliest."""
        return int((self.chances.to_numpy().argmax(axis=1) != self.codes).sum())

    @property
    def error_rate(self) -> float:
        return self.errors / len(self.codes)

    @property
    def log_loss(self) -> float:
        """The mean of -log(the chance given to the true class). Lower is better."""
        return float(-np.log(self.chances.to_numpy()[np.arange(len(self.codes)), self.codes]).mean())

    @property
    def bits(self) -> float:
        """The information gained per run over knowing only the classes' shares (Rasmussen & Williams 2006, 3.7.3)."""
        return self._most_bits - self.log_loss / float(np.log(2))

    @property
    def auc(self) -> float:
        """The chance that a run of a class gets a higher probability of it than a run of another; classes averaged."""
        areas = []
        for code, ranks in enumerate(self.chances.rank().to_numpy().T):
            own = self.codes == code
            if own.any() and not own.all():
                areas.append((ranks[own].mean() - (own.sum() + 1) / 2) / (~own).sum())
        return float(np.mean(areas)) if areas else np.nan

    @property
    def confusion(self) -> pd.DataFrame:
        """The number of runs by true class (rows) and likeliest class (columns)."""
        labels = self.chances.columns
        counts = np.zeros((len(labels), len(labels)), dtype=int)
        np.add.at(counts, (self.codes, self.chances.to_numpy().argmax(axis=1)), 1)
        return pd.DataFrame(counts, [f"was {label}" for label in labels], [f"predicted {label}" for label in labels])

    @property
    def p_value(self) -> float:
        """The two-sided chance of a log loss so far from that of labels drawn with these very probabilities."""
        return min(1.0, 2 * min(self._tails))

    @cached_property
    def verdict(self) -> Verdict:
        """On the probabilities. Ones that are too cautious are safe, and never worse than suspect."""
        label, risk, headline = (
            "valid",
            Risk.SOUND,
            "The probabilities hold. The classifier is as sure as it should be.",
        )
        advice = "If errors this frequent are acceptable, use the classifier within the range of its runs."
        if self.p_value < SUSPECT_BELOW:
            label, risk = "suspect", Risk.CAUTIOUS
            headline = "The probabilities are more cautious than they need be, which is safe."
            advice = "The labels can be used. For sharper probabilities, add runs where two classes are both likely."
            if self._tails[1] < self._tails[0]:
                label, risk = ("invalid", Risk.UNSAFE) if self.p_value < INVALID_BELOW else ("suspect", Risk.DOUBTFUL)
                headline = "The classifier is surer than it should be. Do not rely on its small probabilities."
                advice = f"Check the runs that surprised it most ({self._surprises}), and add runs near them."
        if self.bits < 0.1 * self._most_bits:
            headline += " It tells the classes apart little better than their shares alone would."
        findings = {
            "Evidence": self._evidence(),
            "Errors": self._errors(),
            "Probabilities": f"The log loss is {self.log_loss:.3g}, where {self._expected_loss:.3g} is expected of "
            f"these probabilities ({chance(self.p_value)}).",
            "What to do": advice,
        }
        return Verdict.of(label, risk, [headline], findings)

    @property
    def failed(self) -> bool:
        return self.verdict == "invalid"

    def to_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _FIGURES}
        return self.verdict.to_dict() | {"runs": len(self.codes)} | figures | {"confusion": self.confusion}

    def sections(self) -> list[Section]:
        return [*self.verdict.paragraphs(), self.confusion]

    def plot(self) -> Figure:
        """The reliability plot, and the curve that the AUC is the area under."""
        from emulate.validation.plots.classes import reliability_panels

        return reliability_panels(self.chances, self.codes)

    @property
    def _most_bits(self) -> float:
        return float(-np.log2(self.shares[self.codes]).mean())

    @property
    def _expected_loss(self) -> float:
        return float(-(self.chances * np.log(self.chances)).to_numpy().sum(axis=1).mean())

    @property
    def _surprises(self) -> str:
        given = self.chances.to_numpy()[np.arange(len(self.codes)), self.codes]
        return rows_named(self.chances.index, np.argsort(given)[:3])

    @cached_property
    def _tails(self) -> tuple[float, float]:
        """The chances of a log loss this small, and this large. With very many runs it is normal."""
        chances, rng = self.chances.to_numpy(), np.random.default_rng(self.seed)
        losses = -np.log(chances)
        if len(chances) > _MOST_SIMULATED:
            variance = ((chances * losses**2).sum(axis=1) - (chances * losses).sum(axis=1) ** 2).sum()
            score = (self.log_loss - self._expected_loss) * len(chances) / np.sqrt(variance)
            return float(ndtr(score)), float(ndtr(-score))
        draws = sum(rng.choice(loss, _DRAWS, p=row) for loss, row in zip(losses, chances, strict=True)) / len(chances)
        below, above = (np.sum(sign * (draws - self.log_loss) <= 1e-12) for sign in (1, -1))
        return float(below + 1) / (_DRAWS + 1), float(above + 1) / (_DRAWS + 1)

    def _evidence(self) -> str:
        counts = np.bincount(self.codes, minlength=len(self.shares))
        rarest = f"With {counted(counts.min(), 'run')} labelled {self.chances.columns[counts.argmin()]}"
        return self.evidence + f" {rarest}, this says little about that class." * bool(counts.min() < _FEW_IN_CLASS)

    def _errors(self) -> str:
        blind = int((self.codes != self.shares.argmax()).sum())
        text = (
            f"The likeliest class is wrong in {self.errors:,} of {counted(len(self.codes), 'run')} "
            f"({percent(self.error_rate)}); always naming the commonest would be wrong in {blind:,}. "
            f"It gains {self.bits:.2f} bits a run, of the {self._most_bits:.2f} that there are to gain."
        )
        return text + f" The AUC is {self.auc:.3f}, where 0.5 is chance and 1 is perfect." * bool(self.auc >= 0)


def on_new_runs(classifier: Classifier, x: Any, labels: Any, seed: int) -> ClassValidation:
    """Runs that repeat a training run, label and all, are not counted."""
    labels = select(x, [classifier.output], "validation runs") if labels is None else labels
    codes = coded_labels(labels, classifier.classes)[0]
    training, known = classifier.runs, classifier.chances
    runs = replace(training, named_outputs=False).like(x, codes)
    require_labels(runs)
    points, codes = classifier.encoding.points(classifier.encoding.values(runs.x)[0]), runs.y.to_numpy()[:, 0]
    is_new = Sites(np.column_stack([known.points, known.codes])).find(np.column_stack([points, codes])) < 0
    is_new |= len(np.unique(known.points, axis=0)) < len(known.points)  # a design with replicates may well have more
    if not is_new.any():
        raise InputError("There is no run that the classifier has not seen. Give new ones, or none to cross-validate.")
    evidence = f"{counted(int(is_new.sum()), 'run')} that the classifier had not seen; it was fitted to "
    evidence += f"{len(known.codes):,}."
    if not is_new.all():
        evidence += f" Not counted, as repeating a training run: {runs.named(~is_new)}."
    return _result(classifier, known.at(points[is_new]), runs.x.index[is_new], codes[is_new], evidence, seed)


def on_own_runs(classifier: Classifier, folds: int | str | None, seed: int) -> ClassValidation:
    """Each class is dealt evenly among the folds. One that lies in a single fold always stays in, untested."""
    runs, known, model = classifier.runs, classifier.chances, classifier.model
    used = np.flatnonzero(runs.used)
    if isinstance(folds, str):
        evidence = (
            f"Each of {counted(len(known.rows), 'run')} was predicted from the others, approximately and without "
            "fitting again, which flatters the classifier."
        )
        index = runs.x.index[used[known.rows]]
        return _result(classifier, known.held_out(), index, known.codes[known.rows], evidence, seed)
    sites = site_numbers(known.points, np.random.default_rng(seed))
    first = np.unique(sites, return_index=True)[1]
    count = min(folds or FOLDS, len(first))
    fold_of = np.argsort(np.argsort(known.codes[first], kind="stable"))[sites] % count
    is_testable = pd.Series(fold_of).groupby(known.codes).transform("nunique").to_numpy() > 1
    if not is_testable.any():
        raise InputError("There are too few runs of each class to cross-validate. Add runs, or validate on new ones.")
    chances = np.empty((len(used), len(classifier.classes)))
    for fold in track(np.unique(fold_of[is_testable]).tolist(), "Cross-validating"):
        held = is_testable & (fold_of == fold)
        rest = runs.without(used[held], model.encoding.levels)
        refitted = ClassModel.fitted(rest, model.space, model.seed, model.repeatable)
        points = refitted.encoding.points(refitted.encoding.values(runs.x.iloc[used[held]])[0])
        chances[held] = Chances(refitted, rest).at(points)
    evidence = (
        f"Cross-validation of the classifier's own {counted(int(is_testable.sum()), 'run')}: each of {count} groups "
        "was predicted by a classifier fitted afresh to the rest."
    )
    index = runs.x.index[used[is_testable]]
    return _result(classifier, chances[is_testable], index, known.codes[is_testable], evidence, seed)


def _result(
    classifier: Classifier, chances: Array, index: pd.Index, codes: Any, evidence: str, seed: int
) -> ClassValidation:
    table, counts = pd.DataFrame(chances, index, list(classifier.classes)), classifier.counts.to_numpy()
    return ClassValidation(table, codes.astype(int), counts / counts.sum(), evidence, seed)
