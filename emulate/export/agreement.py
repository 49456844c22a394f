"""The check, before anything is written, that a description predicts what its model does.

It catches what no table of formulas can: a known class that has come to compute something else.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from emulate.emulator.classify import Classifier
from emulate.emulator.data.domain import Domain
from emulate.emulator.emulator import Emulator
from emulate.export.description import Description
from emulate.export.formulas.processes import BAND
from emulate.export.graph.program import evaluate
from emulate.gp.arrays import Array
from emulate_support.errors import InputError

SHARE_OF_SD = 0.01
ROUNDING = 1e-9
"""As a share of an output's size. It is all that is allowed at a run, where the sd is zero."""
CHANCE_TOLERANCE = 1e-6
_BETWEEN = 5  # points between the runs, beside one at a run and one beyond them

Expected: TypeAlias = dict[str, tuple[Any, Array | float]]
"""The value of each result, and its tolerance."""


def check_emulator(
    description: Description, emulator: Emulator, columns: Sequence[int], noise: bool, only: str | None
) -> None:
    values = trial_points(emulator.domain)
    x = emulator.encoding.labelled(values)
    prediction = emulator.predict(x, noise=noise, quiet=True)
    low, high = prediction.interval(BAND)
    mean = prediction.quantile(0.5) if only == "median" else prediction.mean
    figures = {"mean": mean, "sd": prediction.sd, "low": low, "high": high}
    figures = {name: np.asarray(each).reshape(len(x), -1)[:, columns] for name, each in figures.items()}
    sizes = np.array([max(abs(output.low), abs(output.high)) or 1.0 for output in description.outputs])
    tolerance = SHARE_OF_SD * figures["sd"] + ROUNDING * np.maximum(sizes, np.abs(figures["mean"]))
    expected: Expected = {name: (each, tolerance) for name, each in figures.items()}
    expected["outside"] = prediction.outside, 0.0
    names = prediction.form.runs.y.columns[list(columns)].tolist()
    if "failure_probability" in description.results:
        expected["failure_probability"] = np.asarray(emulator.failure_probability(x, names)), CHANCE_TOLERANCE
    if "output_failure_probability" in description.results:
        chances = np.transpose([emulator.failure_probability(x, [name]) for name in names])
        expected["output_failure_probability"] = chances, CHANCE_TOLERANCE
    _compare(description, values, expected)


def check_classifier(description: Description, classifier: Classifier) -> None:
    values = trial_points(classifier.domain)
    x = classifier.encoding.labelled(values)
    chances = np.transpose([classifier.probability(x, label, quiet=True) for label in classifier.classes])
    _compare(description, values, {"mean": (chances, CHANCE_TOLERANCE)})


def trial_points(domain: Domain, count: int = _BETWEEN) -> Array:
    """Inputs as `Encoding.values` gives them: a run, a point beyond the runs, and `count` between pairs of them."""
    rng, runs, encoding = np.random.default_rng(0), domain.values, domain.encoding
    first, second = runs[rng.integers(len(runs), size=(2, count + 2))]
    shares = rng.uniform(0.2, 0.8, first.shape)
    shares[0], shares[1] = 0.0, 1.5
    has_levels = np.array([name in encoding.levels for name in encoding.names])
    return first + np.where(has_levels, 0.0, shares) * (second - first)


def _compare(description: Description, values: Array, expected: Expected) -> None:
    for name, found in evaluate(description.keeping(*expected).results, values).items():
        truth, tolerance = expected[name]
        if not ((np.abs(found - truth) <= tolerance) | (np.isnan(found) & np.isnan(truth))).all():
            raise InputError(
                f"This model cannot be exported, as the export's {name!r} would differ from the model's own. That is a "
                "fault in emulate, so please report it. Meanwhile, call `emulate predict` from your program."
            )
