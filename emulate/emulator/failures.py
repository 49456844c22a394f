"""An emulator's model of where its simulator fails."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from emulate.emulator.classifier.model import ClassModel
from emulate.emulator.classify import Classifier
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.settings import Settings
from emulate.gp.arrays import Array, Mask
from emulate.notices import warn


class Failures:
    """The classifier of failed runs, fitted when first needed. Methods take inputs as `Encoding.values` gives them.

    The classifier has its own encoding, since failed runs may lie where no good one does.
    """

    def __init__(self, runs: Runs, settings: Settings, saved: ClassModel | None) -> None:
        self._runs, self._settings, self._saved = runs, settings, saved

    @cached_property
    def classifier(self) -> Classifier | None:
        runs, settings = self._runs, self._settings
        if not runs.failed.any():
            return None
        outcomes = pd.DataFrame({"outcome": runs.failed.astype(float)}, runs.y.index)
        runs = replace(runs, y=outcomes, failure_values=(), named_outputs=True, flat_output=True)
        model = self._saved or ClassModel.fitted(runs, settings.space, settings.seed, settings.noise is None)
        return Classifier(runs, ("completed", "failed"), model)

    @property
    def model(self) -> ClassModel | None:
        """The part of the classifier that a model file keeps."""
        return self.classifier.model if self.classifier else None

    def probability(self, values: Array) -> Array:
        if self.classifier is None:
            return np.zeros(len(values))
        return self.classifier.chances.at(self.classifier.encoding.points(values))[:, 1]

    def likely(self, values: Array) -> Mask:
        """Whether a run is more likely to fail than not."""
        if self.classifier is None:
            return np.zeros(len(values), dtype=bool)
        return self.classifier.chances.favours_second(self.classifier.encoding.points(values))

    def warn_of(self, values: Array) -> None:
        """Warn if the simulator would probably fail at any of these points."""
        if self.classifier is not None and (count := int(self.likely(values).sum())):
            warn(
                f"The simulator would probably fail at {count:,} of {len(values):,} points, to judge by its failed "
                "runs. The emulator has little to go by there."
            )
