"""Answering at the fidelities that the points ask for."""

from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from emulate.emulator.model.prediction import Prediction
from emulate.gp.arrays import Array, Indices
from emulate_support.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])

_BY_POINT = "predict", "mean", "failure_probability"


def at_asked_level(method: Method) -> Method:
    """Pass points that have the column of fidelities on to the emulator of their level."""

    @wraps(method)
    def asked(emulator: Any, x: Any, *arguments: Any, **options: Any) -> Any:
        if emulator.fidelity is None:
            return method(emulator, x, *arguments, **options)
        x, levels = emulator.fidelity.taken_from(x, len(emulator.inputs))
        if levels is None or not len(levels):
            return method(emulator, x, *arguments, **options)
        if np.ptp(levels) and method.__name__ not in _BY_POINT:
            raise InputError(f"`{method.__name__}` takes points of one fidelity. Ask for each level by itself.")
        rows = [np.flatnonzero(levels == level) for level in np.unique(levels)]
        answers = [method(_at(emulator, levels[own[0]]), x.take(own, axis=0), *arguments, **options) for own in rows]
        return answers[0] if len(answers) == 1 else _joined(answers, np.argsort(np.concatenate(rows)))

    return cast(Method, asked)


def _at(emulator: Any, level: int) -> Any:
    if level > emulator.fidelity.level:
        raise InputError(f"This is the emulator of {emulator.fidelity.named()}, and knows no dearer fidelity.")
    return emulator if level == emulator.fidelity.level else _at(emulator.cheaper, level)


def _joined(answers: Sequence[Any], order: Indices) -> Any:
    if isinstance(answers[0], Prediction):
        return Stacked(answers, order)
    return (np.concatenate if isinstance(answers[0], np.ndarray) else pd.concat)(answers).take(order, axis=0)


class Stacked(Prediction):
    """Predictions at several fidelities, which have no modelled scale in common, as one. `order` sorts their rows."""

    def __init__(self, parts: Sequence[Prediction], order: Indices) -> None:
        self._parts, self._order, form = parts, order, parts[0].form
        if form.rows is not None:
            form = form._replace(rows=form.rows.append([part.form.rows for part in parts[1:]]).take(order))
        outside = _joined([part.outside[:, None] for part in parts], order)
        super().__init__((), form, outside, lambda: _joined([part.near_failed for part in parts], order))

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        means, sds = zip(*(part._moments for part in self._parts), strict=True)
        return _joined(means, self._order), _joined(sds, self._order)

    def _quantile(self, probability: float) -> Array:
        return cast(Array, _joined([part._quantile(probability) for part in self._parts], self._order))
