"""The one description of a prediction that every writer reads: names, ranges, remarks, and the results' graph."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import floor, log10
from typing import NamedTuple

import numpy as np

from designs.space import Space
from emulate.emulator.classify import Classifier
from emulate.emulator.curves import curves_of
from emulate.emulator.data.domain import Domain
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import ValidationRecord, standing, standing_as_data
from emulate.export.formulas.inputs import encoded, has_known_levels, is_outside, is_sound
from emulate.export.formulas.processes import Figures, block_figures, class_chances
from emulate.export.graph.expression import Expression, Value
from emulate.export.graph.program import merged
from emulate.gp.arrays import Array
from emulate.notices import counted
from emulate.version import __version__
from emulate_support.progress import track

MARK = "Exported by emulate"
"""Every exported text says this, so that it can be told from a file of the user's own."""
DISCLOSURE = "The runs can be recovered from this export. Share it only with those who may see them."
_MOST_FAILURE_MODELS = 20  # outputs. Each may need a classifier of its own, as the points of a curve that ends early do


class Input(NamedTuple):
    """The runs span `low` to `high`. With `levels`, the value is a position among them, counted from 0."""

    name: str
    unit: str
    low: float
    high: float
    start: float
    levels: tuple[str, ...]
    is_logarithmic: bool
    is_whole: bool

    @property
    def allowed(self) -> str:
        if self.levels:
            return ", ".join(f"{position} = {level}" for position, level in enumerate(self.levels))
        span = f"{self.low:.6g} to {self.high:.6g}" if self.low < self.high else f"always {self.low:.15g}"
        return f"{span} {self.unit}".rstrip()


class Output(NamedTuple):
    """The runs span `low` to `high`."""

    name: str
    unit: str
    low: float
    high: float


class Curve(NamedTuple):
    """The outputs at the positions `columns` lie at these `places` `along` an axis, if that has a name.

    A field has no places.
    """

    name: str
    columns: list[int]
    places: list[float] | None
    along: str | None


@dataclass(frozen=True, eq=False)
class Description:
    """What a writer needs.

    Attributes:
        summary: A sentence that says what was exported.
        remarks: Sentences on how to read the results.
        standing: A paragraph on the last `validation`, or on the lack of one.
        results: The `mean`, `sd`, `median`, `low` and `high` of each output, whether the point is `outside` the runs,
            the `failure_probability` if any run failed, and each `output_failure_probability` if some runs lack only
            some outputs. All are functions of one vector of inputs.
    """

    summary: str
    remarks: tuple[str, ...]
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    curves: tuple[Curve, ...]
    validation: ValidationRecord | None
    standing: str
    results: Mapping[str, Expression]

    def keeping(self, *names: str) -> Description:
        """With no results but these, of which it need not have all."""
        return replace(self, results={name: self.results[name] for name in names if name in self.results})

    def alone(self, figure: str) -> Description:
        """With the "mean" or the "median" in the place of the mean, and no other figure."""
        remark = f"It gives each output's {figure} alone{', in the place of the mean' * (figure != 'mean')}."
        results = {"mean": self.results[figure], "outside": self.results["outside"]}
        return replace(self, results=results, remarks=(*self.remarks, f"{remark} It says nothing of its errors."))

    @property
    def signature(self) -> str:
        return f"{MARK} {__version__}."

    def opening(self) -> list[str]:
        """What was exported, how far to trust it, and what it discloses."""
        return [f"{self.signature} {self.summary}", self.standing, *self.remarks, DISCLOSURE]

    def paragraphs(self) -> list[str]:
        """All that a reader of the export should know, as plain text. The lines of a list are indented."""
        inputs = [f"  {at}  {each.name}: {each.allowed}" for at, each in enumerate(self.inputs)]
        outputs = [f"  {at}  {each.name}{f' ({each.unit})' * bool(each.unit)}" for at, each in enumerate(self.outputs)]
        return [*self.opening(), "Inputs, with the range of the runs:", *inputs, "Outputs:", *outputs]

    def metadata(self) -> dict[str, str]:
        """The same for programs, as JSON."""
        keys = "name", "unit", "low", "high", "levels"
        inputs = [{key: getattr(each, key) for key in keys} for each in self.inputs]
        entries = {"inputs": inputs, "outputs": [each._asdict() for each in self.outputs]}
        return {key: json.dumps(value) for key, value in (entries | standing_as_data(self.validation)).items()}


def describe_emulator(emulator: Emulator, columns: Sequence[int], noise: bool, with_failures: bool) -> Description:
    """Of the outputs at these positions. The failure probabilities may need classifiers to be fitted first."""
    sound, values = _checked_inputs(emulator.domain)
    x = encoded(emulator.encoding, values)
    blocks = [block for block in emulator.blocks if not set(block.columns).isdisjoint(columns)]
    places = {column: at for at, column in enumerate(column for block in blocks for column in block.columns)}
    by_figure = zip(*(block_figures(block, x, noise) for block in track(blocks, "Describing")), strict=True)
    order, is_answered = [places[column] for column in columns], sound * has_known_levels(emulator.domain, values)
    results = {
        name: np.where(is_answered, np.concatenate(parts)[order], np.nan)
        for name, parts in zip(Figures._fields, by_figure, strict=True)
    }
    results["outside"] = np.where(sound, is_outside(emulator.domain, values), 1.0)
    runs, units = emulator.runs, emulator.units
    y = runs.y[runs.used].iloc[:, list(columns)]
    if with_failures:
        results |= {name: np.where(sound, each, np.nan) for name, each in _failures(emulator, list(y), values).items()}
    outputs = [Output(str(name), units.get(name, ""), *ends) for name, *ends in zip(y, y.min(), y.max(), strict=True)]
    return Description(
        f"An emulator of {counted(len(outputs), 'output')}, fitted to {_size(emulator.domain)}.",
        tuple(_remarks(emulator, noise)),
        _inputs(emulator.domain, emulator.space, units),
        tuple(outputs),
        _curves(emulator, columns),
        emulator.validation,
        standing(emulator.validation),
        merged(results),
    )


def describe_classifier(classifier: Classifier) -> Description:
    """Each class is an output that is 1 if a run has that class and otherwise 0, so its mean is the class's chance."""
    domain = classifier.domain
    sound, values = _checked_inputs(domain)
    chances = np.where(sound, class_chances(classifier.chances, encoded(classifier.encoding, values)), np.nan)
    results = {"mean": chances, "sd": np.sqrt(chances * (1 - chances))}
    return Description(
        f"A classifier of {classifier.output}, fitted to {_size(domain)}.",
        ("The mean of each output is the chance p of that class, and its sd is sqrt(p (1 - p)).",),
        _inputs(domain, classifier.space, {}),
        tuple(Output(f"p_{label}", "", 0.0, 1.0) for label in classifier.classes),
        (),
        None,
        "A classifier carries no record of a validation.",
        merged(results | {"outside": np.where(sound, is_outside(domain, values), 1.0)}),
    )


def _remarks(emulator: Emulator, noise: bool) -> Iterator[str]:
    if emulator.settings.noise is not None:
        meaning = "a new run, with its noise" if noise else "the mean of many runs, without their noise"
        yield f"The simulator is noisy, and the prediction describes {meaning}."
    if emulator.fidelity:
        yield f"It predicts the simulator at {emulator.fidelity.named()}. Its runs include any cheaper ones."


def _failures(emulator: Emulator, names: list[Hashable], values: Value) -> dict[str, Value]:
    """The chance that a run lacks any of these outputs, and that it lacks each, if runs differ in what they lack."""
    anywhere = emulator.encoding.table(emulator.domain.points[:1])

    def chance(outputs: list[Hashable]) -> Value:
        if classifier := emulator.failure_model_of(outputs):
            return class_chances(classifier.chances, encoded(classifier.encoding, values))[1]
        return np.array(emulator.failure_probability(anywhere, outputs).iloc[0])  # no run lacks them, or all do

    of_any = chance(names)
    results = {"failure_probability": of_any} if isinstance(of_any, Expression) or of_any else {}
    if results and emulator.runs.partial.any() and 1 < len(names) <= _MOST_FAILURE_MODELS:
        results["output_failure_probability"] = np.stack([chance([name]) for name in names])
    return results


def _checked_inputs(domain: Domain) -> tuple[Value, Value]:
    """Whether the inputs are sound, and the inputs. An export cannot raise an error, so it answers bad ones with NaN.

    A run's inputs stand in for bad ones meanwhile, so that no formula has to allow for those.
    """
    given = Expression("input", (), domain.values.shape[1:])
    sound = is_sound(domain.encoding, given)
    return sound, np.where(sound, given, domain.values[0])


def _size(domain: Domain) -> str:
    runs, inputs = domain.values.shape
    return f"{counted(runs, 'run')} of {counted(inputs, 'input')}"


def _inputs(domain: Domain, space: Space | None, units: Mapping[Hashable, str]) -> tuple[Input, ...]:
    encoding, values, start = domain.encoding, domain.values, _typical_point(domain)
    return tuple(
        Input(
            str(name),
            units.get(name, ""),
            float(values[:, column].min()),
            float(values[:, column].max()),
            float(start[column]),
            tuple(map(str, encoding.levels.get(name, ()))),
            bool(encoding.stretch[column] and values[:, column].min() > 0),
            space is not None and str(name) in space and space[str(name)].kind == "integer",
        )
        for column, name in enumerate(encoding.names)
    )


def _typical_point(domain: Domain) -> Array:
    """Each input's middle value, rounded. If that point breaks a tie, it is the run nearest the middle."""
    low, middle, high = np.quantile(domain.values, [0.0, 0.5, 1.0], axis=0, method="lower")
    for column in np.flatnonzero((low < middle) & (middle < high)):
        room = min(middle[column] - low[column], high[column] - middle[column])
        middle[column] = round(middle[column], 2 - floor(log10(room)))
    if not domain.outside(middle[None]).any():
        return middle
    return domain.values[np.square(domain.points - domain.points.mean(axis=0)).sum(axis=1).argmin()]


def _curves(emulator: Emulator, columns: Sequence[int]) -> tuple[Curve, ...]:
    """Those of which more than one output is exported."""
    places, curves = {column: at for at, column in enumerate(columns)}, []
    for curve in curves_of(emulator):
        kept = np.isin(curve.columns, columns)
        if kept.sum() > 1:
            index = None if curve.index is None else curve.index[kept].tolist()
            positions = [places[column] for column in curve.columns[kept]]
            curves.append(Curve(curve.name, positions, index, emulator.runs.axes.get(curve.name)))
    return tuple(curves)
