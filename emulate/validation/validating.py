"""`emulate.validate`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from designs.errors import InputError, whole_number
from emulate.emulator.columns import is_labelled
from emulate.emulator.emulator import Emulator
from emulate.notices import suggestion
from emulate.validation.diagnostics import Diagnostics
from emulate.validation.evidence import new_runs
from emulate.validation.folds import cross_validate, gap_factors
from emulate.validation.forecasts import forecast
from emulate.validation.result import Validation


def validate(
    emulator: Emulator,
    x: Any = None,
    y: Any = None,
    *,
    tolerance: Any = None,
    folds: int | str | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> Validation:
    """Test an emulator on runs that it has not seen, or without any by cross-validation.

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        x: The validation runs' inputs. Failed runs and repeats are set aside.
        y: Their outputs. It can be left out if `x` is a table that holds them too.
        tolerance: The largest RMSE that will do: a number in the output's units, a share of its
            range such as "2%", or a dict of those by output.
        folds: For cross-validation, where each fold repeats the whole fit. The default is ten, or more for very few
            runs. "loo" is the classical leave-one-out at fixed parameters, which is quick but optimistic.
        seed: For the folds and the simulated reference ranges.
        workers: Processes for the folds. By default all cores are used if the work is long.
    """
    if not isinstance(emulator, Emulator):
        raise InputError(f"The first argument must be an emulator from emulate.fit, not a {type(emulator).__name__}.")
    training, seed = emulator.runs, whole_number(seed, "seed", 0)
    spans = training.y[training.used].max() - training.y[training.used].min()
    tolerances = _tolerances(tolerance, spans)
    if x is None and y is None:
        evidence, forecasts = cross_validate(emulator, folds, seed, workers)
    elif x is None or (y is None and not is_labelled(x)):
        raise InputError("Give both the validation runs' inputs and their outputs, or neither to cross-validate.")
    elif folds is not None:
        raise InputError("Folds are for cross-validation. Give either folds or validation runs.")
    else:
        runs = training.like(x, x if y is None else y)
        evidence = new_runs(emulator, runs)
        forecasts = forecast(emulator, evidence.x, runs.y.to_numpy()[evidence.rows], seed, simulate=True)
    factors = gap_factors(emulator, evidence, seed)
    diagnostics = tuple(
        Diagnostics(
            name, each, evidence, span, factors[column], tolerances.get(name), evidence.contradictions.get(column)
        )
        for column, ((name, span), each) in enumerate(zip(spans.items(), forecasts, strict=True))
    )
    labelled = training.named_inputs or training.named_outputs if x is None else is_labelled(x) or is_labelled(y)
    return Validation(diagnostics, labelled)


def _tolerances(tolerance: Any, spans: pd.Series) -> dict[Hashable, float]:
    if tolerance is None:
        return {}
    sizes = {}
    for name, given in (
        dict(tolerance) if hasattr(tolerance, "keys") else dict.fromkeys(spans.index, tolerance)
    ).items():
        if name not in spans.index:
            raise InputError(f"A tolerance is given for {name!r}, which is no output. {suggestion(name, spans.index)}")
        text = str(given).strip()
        size = pd.to_numeric(text.removesuffix("%"), errors="coerce")
        if not 0 < size < np.inf:
            raise InputError(f"The tolerance of {name!r} must be a positive number or such as '2%', not {given!r}.")
        sizes[name] = float(size * spans[name] / 100 if text.endswith("%") else size)
    return sizes
