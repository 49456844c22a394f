"""`emulate.validate`."""

from collections.abc import Hashable
from typing import Any, overload

import numpy as np
import pandas as pd

from emulate.emulator.classify import Classifier
from emulate.emulator.curves import curves_of
from emulate.emulator.data import gaps
from emulate.emulator.data.columns import is_labelled
from emulate.emulator.data.gradients import read_gradients
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array
from emulate.notices import suggestion
from emulate.validation.classes import ClassValidation
from emulate.validation.diagnostics.accuracy import Accuracy
from emulate.validation.diagnostics.associations import rests_on_constant_noise
from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.classes import forecast_new_runs, forecast_own_runs
from emulate.validation.held_out.folds import cross_validate, split_into_folds
from emulate.validation.held_out.forecasts import ForecastTable, forecast, joint_columns
from emulate.validation.held_out.leave_one_out import leave_one_out
from emulate.validation.held_out.new_points import new_points
from emulate.validation.held_out.runs import HeldOutRuns, new_runs
from emulate.validation.result import Validation
from emulate.validation.verdict.rulings import Rulings
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import working


@overload
def validate(emulator: Emulator, x: Any = None, y: Any = None, **options: Any) -> Validation: ...
@overload
def validate(emulator: Classifier, x: Any = None, y: Any = None, **options: Any) -> ClassValidation: ...
@working("Validating")  # type: ignore[misc]
def validate(
    emulator: Emulator | Classifier,
    x: Any = None,
    y: Any = None,
    *,
    noise: Any = None,
    gradients: Any = None,
    tolerance: Any = None,
    folds: int | str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Validation | ClassValidation:
    """Test an emulator or a classifier on runs that it has not seen, or without any by cross-validation.

    An emulator's diagnostics are those of Bastos and O'Hagan (2009).

    Args:
        emulator: From `emulate.fit`, `emulate.classify` or `emulate.load`.
        x: The validation runs' inputs. Failed runs and repeats are set aside.
        y: Their outputs or labels. It can be left out if `x` is a table that holds them too.
        noise: For an emulator fitted with known noise, the validation runs' own standard deviations, in any form
            that `emulate.fit` takes. Without them each run is taken to be as noisy as the nearest training run.
        gradients: The validation runs' gradients, as in `emulate.fit`. They are not tested, but `repaired` adds them.
        tolerance: The largest RMSE that will do: a number in the output's units, a share of its
            range such as "2%", or a dict of those by output.
        folds: The number of folds, each of which is fitted afresh. The default is ten, or more for very few
            runs. "loo" is the classical leave-one-out at fixed hyperparameters, which is quick but optimistic.
        seed: The seed of the folds and of the simulated reference ranges.
        workers: The number of processes that fit an emulator's folds. By default all cores are used if the work is
            long. The results do not depend on it.

    Returns:
        A `Validation`, a `FieldValidation` for a curve or a field, or a `ClassValidation` for a classifier. Its
        `decision` says whether to use the model.

    Examples:
        >>> import numpy as np
        >>> import emulate
        >>> x, check = np.linspace(0, 1, 12), np.linspace(0.05, 0.95, 6)
        >>> em = emulate.fit(x, np.sin(6 * x), kernel="matern52")
        >>> emulate.validate(em, check, np.sin(6 * check), tolerance="2%").within_tolerance
        True
        >>> emulate.validate(em, folds="loo").q2 > 0.9
        True
    """
    if not isinstance(emulator, Emulator | Classifier):
        raise InputError(f"The first argument must be an emulator from emulate.fit, not a {type(emulator).__name__}.")
    seed = whole_number(seed, "seed", 0)
    workers = None if workers is None else whole_number(workers, "workers")
    if isinstance(folds, str) and folds != "loo":
        raise InputError(f'folds must be a whole number, or "loo" for leave-one-out, not {folds!r}.')
    folds = folds if folds in (None, "loo") else whole_number(folds, "folds", 2)
    if (x is None and y is not None) or (x is not None and y is None and not is_labelled(x)):
        raise InputError("Give both the validation runs' inputs and their outputs, or neither to cross-validate.")
    if x is not None and folds is not None:
        raise InputError("Folds are for cross-validation. Give either folds or validation runs.")
    if noise is not None and not (isinstance(emulator, Emulator) and emulator.settings.noise == "known"):
        raise InputError("The validation runs' noise is only for an emulator fitted with known noise. Leave it out.")
    if gradients is not None and (x is None or isinstance(emulator, Classifier)):
        raise InputError("Gradients are for an emulator's validation runs. Cross-validation takes its own.")
    if noise is not None and x is None:
        raise InputError("Cross-validation uses the noise that the emulator was fitted with. Leave the noise out.")
    if isinstance(emulator, Classifier):
        if tolerance:
            raise InputError("A tolerance is for an emulator's RMSE, and a classifier has none. Leave it out.")
        return _validate_classifier(emulator, x, y, folds, seed)
    training = emulator.runs
    known = training.y.to_numpy()[training.used]
    spans = pd.Series(gaps.spans(known), training.y.columns)
    tolerances = _tolerances(tolerance, spans)
    probes, runs = new_points(emulator, seed), None
    if x is not None:
        outputs = x if y is None else y
        runs = training.like(x, outputs) if noise is None else training.like(x, outputs).with_noise(noise, outputs)
        runs = read_gradients(runs, gradients, x)
        held_out = new_runs(emulator, runs, probes)
        table = forecast(emulator, runs, held_out.rows, joint_columns(emulator), seed, simulate=True)
    elif isinstance(folds, str):
        held_out, table = leave_one_out(emulator)
    else:
        held_out = split_into_folds(emulator, folds, seed)
        table = cross_validate(emulator, held_out, seed, workers)
    accuracy, disputes = Accuracy.of(emulator, held_out, table.whole(), probes), held_out.contradictions
    noisy = rests_on_constant_noise(emulator, accuracy.noise, table.whole().errors)
    tests = _runs_by_output(held_out, table, known)
    having = [table.column(at).without_gaps() for at in range(len(spans))]
    diagnostics = tuple(
        Diagnostics(name, having[at], tests[at], span, own, tolerances.get(name), disputes.get(at), noisy[at])
        for at, (name, span, own) in enumerate(zip(spans.index, spans, map(Accuracy, *accuracy), strict=True))
    )
    curves = [
        FieldDiagnostics(
            curve,
            [diagnostics[column] for column in curve.columns.tolist()],
            table.only(curve.columns),
            accuracy.only(curve.columns),
            np.nanstd(known[:, curve.columns], axis=0),
        )
        for curve in curves_of(emulator)
    ]
    labelled = training.named_inputs or training.named_outputs if x is None else is_labelled(x) or is_labelled(y)
    whole = Validation(diagnostics, labelled, Rulings(diagnostics, curves), emulator, runs)
    return whole.of_field(curves[0]) if curves and len(curves[0].outputs) == len(diagnostics) else whole


def _runs_by_output(held_out: HeldOutRuns, table: ForecastTable, known: Array) -> dict[int, HeldOutRuns]:
    """For each output column, the held-out runs that test it. `known` has the outputs of the training runs."""
    counts, found = table.whole().counts, dict[int, HeldOutRuns]()
    for columns in gaps.by_pattern(np.vstack([known, table.whole().standardized])):
        own = held_out.only(counts[:, columns[0]], int(gaps.whole_rows(known[:, columns]).sum()))
        found |= dict.fromkeys(columns.tolist(), own)
    return found


def _validate_classifier(classifier: Classifier, x: Any, y: Any, folds: int | str | None, seed: int) -> ClassValidation:
    found = forecast_own_runs(classifier, folds, seed) if x is None else forecast_new_runs(classifier, x, y)
    chances, counts = pd.DataFrame(found.chances, found.names, list(classifier.classes)), classifier.counts.to_numpy()
    shares = counts / counts.sum()
    return ClassValidation(chances, found.codes.astype(int), shares, found.description, seed, folds == "loo")


def _tolerances(tolerance: Any, spans: pd.Series) -> dict[Hashable, float]:
    """Each output's tolerance in its own units. A percentage is a share of the output's range in `spans`."""
    if tolerance is None:
        return {}
    by_output = dict(tolerance) if hasattr(tolerance, "keys") else dict.fromkeys(spans.index, tolerance)
    sizes = {}
    for name, given in by_output.items():
        if name not in spans.index:
            raise InputError(f"A tolerance is given for {name!r}, which is no output. {suggestion(name, spans.index)}")
        text = str(given).strip()
        size = pd.to_numeric(text.removesuffix("%"), errors="coerce")
        if not 0 < size < np.inf:
            raise InputError(f"The tolerance of {name!r} must be a positive number, such as 0.5 or 2%, not {given!r}.")
        sizes[name] = float(size * spans[name] / 100 if text.endswith("%") else size)
    return sizes
