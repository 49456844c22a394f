"""How well a classifier predicted runs that it had not seen."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulate.display import Printable, Section
from emulate.emulator.data.columns import rows_named
from emulate.gp.arrays import Array, Indices
from emulate.notices import counted
from emulate.validation.verdict.decision import Decision
from emulate.validation.verdict.error_bars import INVALID_BELOW, SUSPECT_BELOW, Risk
from emulate.validation.verdict.findings import chance, percent
from emulate.validation.verdict.verdict import Verdict

if TYPE_CHECKING:
    from emulate.plotting import Figure

_DRAWS, _MOST_SIMULATED = 4000, 2000
_FEW_IN_CLASS = 5
_LEAST_GAIN, _GOOD_GAIN = 0.1, 0.5  # These are shares of the information that the labels hold.
_FIGURES = ("errors", "error_rate", "log_loss", "bits", "auc", "p_value")


@dataclass(frozen=True, eq=False, repr=False)
class ClassValidation(Printable):
    """How well a classifier predicted runs that it had not seen. `emulate.validate` makes it.

    Attributes:
        chances: The predicted probabilities, with a row per run and a column per class.
        codes: For each run, the column of its true class.
        shares: Each class's share of the training runs, which is what one would predict without the inputs.
        evidence: A few sentences on which runs were held out, and how.
        seed: The seed of the simulation behind `p_value`.
        is_leave_one_out: Whether the runs were held out without fitting again, which is optimistic.

    Examples:
        >>> import numpy as np
        >>> import emulate
        >>> x = np.linspace(0, 1, 12)
        >>> classifier = emulate.classify(x, x > 0.5)
        >>> v = emulate.validate(classifier, [0.05, 0.15, 0.85, 0.95], [False, False, True, True])
        >>> v.errors, v.auc
        (0, 1.0)
    """

    chances: pd.DataFrame
    codes: Indices
    shares: Array
    evidence: str
    seed: int
    is_leave_one_out: bool = False

    @property
    def errors(self) -> int:
        """How many runs were not of the class that was thought likeliest."""
        return int((self.chances.to_numpy().argmax(axis=1) != self.codes).sum())

    @property
    def error_rate(self) -> float:
        """The share of the runs that were misclassified."""
        return self.errors / len(self.codes)

    @property
    def log_loss(self) -> float:
        """The mean over the runs of -log p, where p is the probability given to the true class. Lower is better."""
        return float(-np.log(self._chances_of_truth).mean())

    @property
    def bits(self) -> float:
        """The information gained per run over knowing only the classes' shares (Rasmussen & Williams 2006, 3.7.3)."""
        return self._most_bits - self.log_loss / float(np.log(2))

    @property
    def auc(self) -> float:
        """The area under the ROC curve, averaged over the classes. 0.5 is no better than chance, and 1 is perfect.

        For one class, it is the chance that a run of that class gets a higher probability of it than another run does.
        """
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
        """The two-sided p-value of the log loss, if the labels were drawn with the predicted probabilities."""
        return min(1.0, 2 * min(self._tails))

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict on the probabilities. Ones that are too cautious are safe, and never worse than suspect."""
        if self.p_value >= SUSPECT_BELOW:
            label, risk = "valid", Risk.SOUND
            headline = "The probabilities hold. The classifier is as sure as it should be."
            advice = "If errors this frequent are acceptable, use the classifier within the range of its runs."
        elif self._tails[0] <= self._tails[1]:
            label, risk = "suspect", Risk.CAUTIOUS
            headline = "The probabilities are more cautious than they need be, which is safe."
            advice = "The labels can be used. For sharper probabilities, add runs where two classes are both likely."
        else:
            label, risk = ("invalid", Risk.UNSAFE) if self.p_value < INVALID_BELOW else ("suspect", Risk.DOUBTFUL)
            headline = "The classifier is surer than it should be. Do not rely on its small probabilities."
            surprises = rows_named(self.chances.index, np.argsort(self._chances_of_truth)[:3])
            advice = f"Check the runs that surprised it most ({surprises}), and add runs near them."
        if self.bits < _LEAST_GAIN * self._most_bits:
            headline += " It tells the classes apart little better than their shares alone would."
        findings = {
            "Evidence": self._evidence(),
            "Errors": self._errors(),
            "Probabilities": f"The log loss is {self.log_loss:.3g}, where {self._expected_loss:.3g} is expected of "
            f"these probabilities ({chance(self.p_value)}).",
            "What to do": advice,
        }
        return Verdict.of(label, risk, [headline], findings)

    @cached_property
    def decision(self) -> Decision:
        """Whether to use the classifier. It joins how well the classes are told apart, and the verdict."""
        share, risk = self.bits / self._most_bits, self.verdict.risk
        gain = f"The classifier gains {percent(max(share, 0.0))} of the information that there is to gain"
        if risk is Risk.UNSAFE:
            return Decision.of("do not use", "The classifier is surer than it should be, so add runs where it erred.")
        if share < _LEAST_GAIN:
            return Decision.of("do not use", f"{gain}, so add runs, or look for an input that is missing.")
        if risk is Risk.DOUBTFUL:
            return Decision.of("use with care", "It may be surer than it should be, so distrust its small chances.")
        if share < _GOOD_GAIN:
            return Decision.of("use with care", f"{gain}, so use its probabilities and not its labels, or add runs.")
        if np.bincount(self.codes, minlength=len(self.shares)).min() < _FEW_IN_CLASS:
            return Decision.of("use with care", "No fault was found, but one class has few runs, so validate on more.")
        if self.is_leave_one_out:
            return Decision.of("use with care", "No fault was found, but leave-one-out is optimistic, so use folds.")
        return Decision.of("use", f"{gain} and is no surer than it should be, so use it within the range of its runs.")

    @property
    def failed(self) -> bool:
        """Whether the decision is "do not use"."""
        return self.decision.failed

    def to_dict(self) -> dict[str, Any]:
        """Gather the decision, the verdict and the figures.

        Returns:
            The entries of `Decision.to_dict` and `Verdict.to_dict`, the number of runs, the figures and the confusion.
        """
        figures = {name: getattr(self, name) for name in _FIGURES}
        findings = self.decision.to_dict() | self.verdict.to_dict()
        return findings | {"runs": len(self.codes)} | figures | {"confusion": self.confusion}

    def sections(self) -> list[Section]:
        return [self.decision.headline, *self.verdict.paragraphs(), self.confusion]

    def plot(self) -> Figure:
        """Draw the reliability diagram and the ROC curve.

        Returns:
            A matplotlib figure.
        """
        from emulate.validation.plots.classes import reliability_panels

        return reliability_panels(self.chances, self.codes)

    @property
    def _most_bits(self) -> float:
        return float(-np.log2(self.shares[self.codes]).mean())

    @property
    def _expected_loss(self) -> float:
        return float(-(self.chances * np.log(self.chances)).to_numpy().sum(axis=1).mean())

    @property
    def _chances_of_truth(self) -> Array:
        return self.chances.to_numpy()[np.arange(len(self.codes)), self.codes]

    @cached_property
    def _tails(self) -> tuple[float, float]:
        """The chances of a log loss this small, and of one this large, if the probabilities were right.

        They are simulated, or with very many runs taken from a normal approximation.
        """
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
