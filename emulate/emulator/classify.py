"""`emulate.classify`: which of several outcomes a run will have."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designs.space import Space
from emulate.display import Printable, Section
from emulate.emulator.classifier.model import MOST_RUNS, Chances, ClassModel
from emulate.emulator.data.domain import Domain
from emulate.emulator.data.labels import coded_labels, require_labels
from emulate.emulator.data.runs import Runs
from emulate.emulator.storage import archive
from emulate.emulator.storage.probes import CHANCE_TOLERANCE, Probes, probe_points
from emulate.gp.arrays import Array
from emulate.notices import counted, listing, suggestion, warn
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure

_INPUTS_IN_SUMMARY = 8


@working("Fitting")
def classify(
    x: Any, labels: Any, *, space: Space | None = None, exclude: Iterable[Hashable] = (), seed: int = 0
) -> Classifier:
    """Fit a Gaussian-process classifier to runs whose result is one of a few classes.

    The chance of a class is Phi(f(x)), where Phi is the normal distribution function and f is a Gaussian process. The
    posterior of f is approximated by expectation propagation (Rasmussen and Williams 2006, section 3.6).

    Args:
        x: The inputs, as for `emulate.fit`.
        labels: Each run's class: words, whole numbers, or True and False.
        space: Declares which inputs are logarithmic, categories or ordinal.
        exclude: The labels of runs to leave out.
        seed: The same seed gives the same classifier.

    Returns:
        The fitted `Classifier`. Its `notes` on the runs are also given as warnings.

    Examples:
        >>> import numpy as np, emulate
        >>> x = np.linspace(0, 1, 12)
        >>> classifier = emulate.classify(x, np.where(x < 0.5, "stable", "unstable"))
        >>> classifier.predict([0.1, 0.9]).tolist()
        ['stable', 'unstable']
    """
    if space is not None and not isinstance(space, Space):
        space = Space(space)
    codes, classes = coded_labels(labels)
    runs = Runs.of(x, codes, space, (), exclude)
    require_labels(runs)
    present, renumbered = np.unique(runs.y.to_numpy()[runs.used], return_inverse=True)
    classes = tuple(classes[int(code)] for code in present)
    if len(classes) < 2:
        found = f"Every run has the label {classes[0]!r}" if classes else "There are no runs"
        raise InputError(f"{found}, so there is nothing to tell apart. Give runs of at least two classes.")
    if runs.used.sum() > MOST_RUNS:
        raise InputError(f"A classifier takes at most {MOST_RUNS:,} runs, not {runs.used.sum():,}. Give it a sample.")
    runs.y.loc[runs.used] = renumbered.reshape(-1, 1).astype(float)
    classifier = Classifier(runs, classes, ClassModel.fitted(runs, space, whole_number(seed, "seed", 0)))
    for note in classifier.notes:
        warn(note)
    return classifier


class Classifier(Printable):
    """The chance of each of its `classes` at any inputs, made by `emulate.classify` or `emulate.load`.

    Methods take points `x` as an array, or as a table whose columns are matched by name. An array gives arrays back,
    and a table gives tables.

    Attributes:
        classes: The labels, sorted or in the order of a pandas category.
        space: The space that it was fitted with, if any.
        encoding: How inputs are scaled for the model.
        model: The fitted hyperparameters.
        chances: That model, conditioned on the runs.

    Examples:
        >>> import numpy as np, emulate
        >>> x = np.linspace(0, 1, 12)
        >>> classifier = emulate.classify(x, np.where(x < 0.5, "stable", "unstable"))
        >>> (classifier.probability([0.1, 0.9], "unstable") > 0.5).tolist()
        [False, True]
    """

    def __init__(self, runs: Runs, classes: tuple[Any, ...], model: ClassModel) -> None:
        self._runs, self.classes, self.model = runs, classes, model
        self.encoding, self.space = model.encoding, model.space
        self.chances = Chances(model, runs)

    @property
    def inputs(self) -> list[Hashable]:
        """The inputs' names, in the order that arrays of points have."""
        return list(self.encoding.names)

    @property
    def output(self) -> Hashable:
        """The name of the column of labels."""
        return self._runs.y.columns[0] if self._runs.named_outputs else "label"

    @property
    def runs(self) -> Runs:
        """A copy of the runs. Their `y` holds each label's position in `classes`."""
        return self._runs.copy()

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about the runs: which were left out, and what was guessed about their columns."""
        return (*self._runs.remarks, *self._runs.set_aside(), *self.domain.notes)

    @property
    def counts(self) -> pd.Series:
        """The number of runs in each class."""
        return pd.Series(np.bincount(self.chances.codes), list(self.classes), name="runs")

    def probability(self, x: Any, label: Any = None, *, quiet: bool = False) -> Any:
        """The chance of a class at each point.

        Args:
            x: The points, as an array or a table.
            label: The class. Of two classes, the default is the second: 1, True, or the later word.
            quiet: Whether to leave out the warning of points beyond the runs.

        Returns:
            A chance for each point. With no label and more than two classes, a column for each class.
        """
        if label is not None and label not in self.classes:
            raise InputError(f"There is no class {label!r}. {suggestion(label, self.classes)}")
        chances, index = self._answer(x, quiet)
        if label is None and len(self.classes) > 2:
            return chances if index is None else pd.DataFrame(chances, index, list(self.classes))
        column = 1 if label is None else self.classes.index(label)
        chance = chances[:, column]
        return chance if index is None else pd.Series(chance, index, name=f"p_{self.classes[column]}")

    def predict(self, x: Any, *, quiet: bool = False) -> Any:
        """The likeliest label at each point.

        Args:
            x: The points, as an array or a table.
            quiet: Whether to leave out the warning of points beyond the runs.

        Returns:
            One of `classes` for each point.
        """
        chances, index = self._answer(x, quiet)
        labels = pd.Series(self.classes, name=self.output).take(chances.argmax(axis=1))
        return labels.to_numpy() if index is None else labels.set_axis(index)

    def to_frame(self, x: Any) -> pd.DataFrame:
        """The likeliest label and all the chances, in one table.

        Args:
            x: The points, as an array or a table.

        Returns:
            A row for each point, with the columns OUTPUT_predicted and p_LABEL for each class.
        """
        chances, index = self._answer(x, quiet=False)
        table = pd.DataFrame(chances, index, [f"p_{label}" for label in self.classes])
        table.insert(0, f"{self.output}_predicted", [self.classes[code] for code in chances.argmax(axis=1)])
        return table

    @property
    @working("Weighing the inputs")
    def influence(self) -> pd.Series:
        """For the inputs that matter most, how far each alone moves a class's chance, averaged over the others."""
        sizes = {name: np.ptp(effect.to_numpy(), axis=0).max() for name, effect in self.chances.effects.items()}
        return pd.Series(sizes, name="moves a chance by").sort_values(ascending=False)

    @working("Saving")
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `emulate.load`.

        Args:
            path: The file's name. An existing file is replaced only once the new one is complete.
        """
        points = probe_points(self.chances.points, self.encoding.numeric_count)
        probes = Probes(points, self.chances.at(points), CHANCE_TOLERANCE)
        contents = {"runs": self._runs, "classes": self.classes, "model": self.model, "probes": probes}
        archive.write(path, contents, restored_classifier)

    def export(self, path: str | os.PathLike[str], *, fmi: int = 2) -> None:
        """Write the classifier for use without Python, as `Emulator.export` does. Each class's chance is an output.

        Args:
            path: Its ending gives the format: .c for C and its header, .onnx, .fmu, or .html for an explorer.
            fmi: For an FMU, the version of the standard: 2 or 3.
        """
        from emulate.export.exporting import export

        export(self, path, fmi=fmi)

    def sections(self) -> list[Section]:
        counts = listing(f"{count:,} labelled {label}" for label, count in self.counts.items())
        fitted_to = f"{counted(len(self.chances.codes), 'run')} of {counted(len(self.inputs), 'input')}"
        return [
            f"Classifier of {self.output}, fitted to {fitted_to}: {counts}.",
            *self.notes,
            "The inputs that matter most:",
            self.influence.head(_INPUTS_IN_SUMMARY).round(2).to_frame(),
        ]

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain data.

        Returns:
            The `inputs`, the number of runs in each of the `classes`, and the inputs' `influence`.
        """
        return {"inputs": self.inputs, "classes": self.counts.to_dict(), "influence": self.influence.to_dict()}

    def plot(self, *, units: Mapping[Any, str] | None = None) -> Figure:
        """The runs and the chances along the inputs that matter most.

        Args:
            units: The unit of each input by name, for the axes' labels.

        Returns:
            A Matplotlib figure.
        """
        from emulate.emulator.classifier.plots import chance_panels

        return chance_panels(self.chances, self._runs.used_x[self.influence.index], self.counts, units or {})

    @cached_property
    def domain(self) -> Domain:
        """Where it has runs to go by: their box, and any ties among their inputs."""
        return Domain(self._runs, self.encoding)

    def _answer(self, x: Any, quiet: bool) -> tuple[Array, pd.Index | None]:
        values, index = self.encoding.values(x)
        points = self.encoding.points(values)
        if not quiet and (outside := self.domain.outside(values)).any():
            warn(self.domain.caution(outside))
        return self.chances.at(points), index


def restored_classifier(contents: archive.Contents) -> Classifier:
    """The classifier that a model file holds, checked against the file's probes if it has any."""
    classifier = Classifier(contents["runs"], contents["classes"], contents["model"])
    if probes := contents.get("probes"):
        probes.check(classifier.chances.at(probes.points))
    return classifier
