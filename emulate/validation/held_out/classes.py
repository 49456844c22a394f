"""A classifier's forecasts of runs that it has not seen."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from emulate.emulator.classifier.model import Chances, ClassModel
from emulate.emulator.classify import Classifier
from emulate.emulator.data.columns import select
from emulate.emulator.data.labels import coded_labels, require_labels
from emulate.gp.arrays import Array
from emulate.gp.linalg.sites import Sites
from emulate.notices import counted
from emulate.validation.held_out.folds import FOLDS, site_numbers
from emulate_support.errors import InputError
from emulate_support.progress import track


class ClassForecasts(NamedTuple):
    """The classes' probabilities at the held-out runs, the runs' names and true classes, and how they were held out."""

    chances: Array
    names: pd.Index
    codes: Any
    description: str


def forecast_new_runs(classifier: Classifier, x: Any, labels: Any) -> ClassForecasts:
    """Forecast the validation runs. Those that repeat a training run, with the same label, are not counted."""
    labels = select(x, [classifier.output], "validation runs") if labels is None else labels
    codes = coded_labels(labels, classifier.classes)[0]
    training, known = classifier.runs, classifier.chances
    runs = replace(training, named_outputs=False).like(x, codes)
    require_labels(runs)
    points, codes = classifier.encoding.points(classifier.encoding.values(runs.x)[0]), runs.y.to_numpy()[:, 0]
    is_new = Sites(np.column_stack([known.points, known.codes])).find(np.column_stack([points, codes])) < 0
    is_new |= len(np.unique(known.points, axis=0)) < len(known.points)  # With replicates, a repeat is a new run.
    if not is_new.any():
        raise InputError("There is no run that the classifier has not seen. Give new ones, or none to cross-validate.")
    description = f"{counted(int(is_new.sum()), 'run')} that the classifier had not seen; it was fitted to "
    description += f"{len(known.codes):,}."
    if not is_new.all():
        description += f" Not counted, as repeating a training run: {runs.named(~is_new)}."
    return ClassForecasts(known.at(points[is_new]), runs.x.index[is_new], codes[is_new], description)


def forecast_own_runs(classifier: Classifier, folds: int | str | None, seed: int) -> ClassForecasts:
    """Forecast the training runs, by approximate leave-one-out or by stratified cross-validation.

    Each class is dealt evenly among the folds. A class that lies in a single fold is never held out, so is not tested.
    """
    runs, known, model = classifier.runs, classifier.chances, classifier.model
    used, names = np.flatnonzero(runs.used), runs.x.index[runs.used]
    if isinstance(folds, str):
        description = (
            f"Each of {counted(len(known.rows), 'run')} was predicted from the others, approximately and without "
            "fitting again, which is optimistic."
        )
        return ClassForecasts(known.held_out(), names[known.rows], known.codes[known.rows], description)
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
    description = (
        f"Cross-validation of the classifier's own {counted(int(is_testable.sum()), 'run')}: each of {count} groups "
        "was predicted by a classifier fitted afresh to the rest."
    )
    return ClassForecasts(chances[is_testable], names[is_testable], known.codes[is_testable], description)
