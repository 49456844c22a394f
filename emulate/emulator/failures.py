"""An emulator's model of where its simulator fails."""

from collections.abc import Hashable, Sequence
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

Outputs = Sequence[Hashable] | None


class Failures:
    """Classifiers of the runs that lack some outputs, each fitted when first needed.

    Methods take inputs as `Encoding.values` gives them. A run counts as failed if it lacks any of the `outputs`, which
    by default are all. A classifier has its own encoding, since failed runs may lie where no good one does.
    """

    def __init__(self, runs: Runs, settings: Settings, saved: ClassModel | None) -> None:
        self._runs, self._settings, self._saved = runs, settings, saved
        self._lacking_any, self._classifiers = runs.lacking_any(), dict[bytes, Classifier | None]()

    def classifier(self, outputs: Outputs = None) -> Classifier | None:
        """This is None if no run failed, or if all did."""
        failed = self._failed(outputs)
        if (key := failed.tobytes()) not in self._classifiers:
            self._classifiers[key] = self._fitted(failed)
        return self._classifiers[key]

    @property
    def model(self) -> ClassModel | None:
        """The part that a model file keeps. The classifiers of single outputs are fitted again when needed."""
        return classifier.model if (classifier := self.classifier()) else None

    def probability(self, values: Array, outputs: Outputs = None) -> Array:
        if (classifier := self.classifier(outputs)) is None:
            return np.full(len(values), float(self._failed(outputs).any()))
        return classifier.chances.at(classifier.encoding.points(values))[:, 1]

    def likely(self, values: Array, outputs: Outputs = None) -> Mask:
        """Whether a run is more likely to fail than not."""
        if (classifier := self.classifier(outputs)) is None:
            return np.full(len(values), self._failed(outputs).any())
        return classifier.chances.favours_second(classifier.encoding.points(values))

    def warn_of(self, values: Array, outputs: Outputs = None) -> None:
        """Warn if the simulator would probably fail at any of these points."""
        if not self._can_fail or not (count := int(self.likely(values, outputs).sum())):
            return
        runs, what = self._runs, "fail"
        if (partial := runs.partial & self._failed(outputs)).any():
            gaps = runs.lacking[partial].any(axis=0) & (outputs is None or runs.y.columns.isin(outputs))
            what = f"fail to give {'all of ' * int(gaps.sum() > 1)}{runs.outputs_named(gaps)}"
        warn(
            f"The simulator would probably {what} at {count:,} of {len(values):,} points, to judge by its failed "
            "runs. The emulator has little to go by there."
        )

    @cached_property
    def _can_fail(self) -> bool:
        return bool(self._lacking_any.any())

    def _failed(self, outputs: Outputs) -> Mask:
        return self._lacking_any if outputs is None else self._runs.lacking_any(outputs)

    def _fitted(self, failed: Mask) -> Classifier | None:
        runs, settings = self._runs, self._settings
        if not failed.any() or failed[~runs.excluded].all():
            return None
        outcomes = pd.DataFrame({"outcome": failed.astype(float)}, runs.y.index)
        runs = replace(runs, y=outcomes, failure_values=(), named_outputs=True, flat_output=True)
        saved = self._saved if np.array_equal(failed, self._lacking_any) else None
        model = saved or ClassModel.fitted(runs, settings.space, settings.seed, settings.noise is None)
        return Classifier(runs, ("completed", "failed"), model)
