"""`study.toml`: the inputs, the outputs, the simulator and the budget of a study."""

import glob
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
import pydantic
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from designs.inputs import (
    Categories,
    Distribution,
    Fidelities,
    Input,
    Integer,
    LogRange,
    Ordinal,
    Range,
    as_input,
    listed_values,
)
from designs.space import Space
from emulate.notices import listing, suggestion
from emulate.study.gradients import column_name, gradients_in
from emulate.study.roles.assignment import select_columns
from emulate.study.runner import FAILURE, Runner
from emulate.study.simulators import simulator as simulators
from emulate.study.simulators.outputs import Output, Take
from emulate.study.tables.names import called
from emulate.study.tables.reading import FilePath, about_file, read_table
from emulate.study.text import decode
from emulate_support.errors import InputError, whole_number

_BOUNDED: dict[str, Callable[..., Input]] = {"range": Range, "log": LogRange, "integer": Integer}
_LISTED: dict[str, Callable[..., Input]] = {"categories": Categories, "ordinal": Ordinal}
_CONDITION_HINT = "Write a condition on the inputs, as in 'a^2 + b^2 < 1 and n == 2'."
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Text = Annotated[str, Field(min_length=1)]


def _input(entry: Any) -> Input:
    if isinstance(entry, dict) and "unit" in entry:
        if not isinstance(entry["unit"], str):
            raise InputError('a unit is text, as in unit = "mm".')
        entry = {key: value for key, value in entry.items() if key != "unit"}
    if isinstance(entry, list) and len(entry) == 2 and not all(isinstance(item, str | bool) for item in entry):
        return as_input(tuple(entry))
    if isinstance(entry, list) and not all(isinstance(item, str | bool) for item in entry):
        raise InputError(
            f"a range has two numbers, [low, high]. For a choice of levels write {{categories = {entry}}}."
        )
    if isinstance(entry, str) and re.search(r"\d\s*(,|-|to|\.\.)\s*-?\d", entry):
        raise InputError(f"{entry!r} is text. Write a range without quotation marks, as [low, high].")
    if not isinstance(entry, dict):
        return as_input(entry)
    if "distribution" in entry:
        parameters = {key: value for key, value in entry.items() if key != "distribution"}
        return Distribution.named(str(entry["distribution"]), **parameters)
    if "fidelity" in entry:
        _refuse_unknown(entry, ["fidelity", "costs"])
        if "costs" not in entry:
            raise InputError(
                'give what a run costs at each level, as in {fidelity = ["coarse", "fine"], costs = [1, 20]}.'
            )
        return Fidelities(entry["fidelity"], entry["costs"])
    kinds = [*_BOUNDED, *_LISTED, "distribution", "fidelity"]
    _refuse_unknown(entry, [*kinds, "unit"])
    if len(entry) != 1:
        raise InputError(f"give exactly one of {', '.join(kinds)}, as in {{log = [0.001, 10]}}.")
    [(kind, values)] = entry.items()
    if kind in _LISTED:
        return _LISTED[kind](values)
    if not isinstance(values, list) or len(values) != 2:
        raise InputError(f"{kind} needs two numbers, as in {{{kind} = [1, 10]}}.")
    return _BOUNDED[kind](*values)


def _refuse_unknown(table: dict[str, Any], known: list[str]) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"there is no key {key!r}. {suggestion(key, known)}")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _bounds(ends: Any) -> tuple[float, float]:
    is_pair = isinstance(ends, list) and len(ends) == 2 and all(type(end) in (int, float) for end in ends)
    if not is_pair or not ends[0] < ends[1]:
        raise InputError("give two numbers, the lower one first, as in [0, 1]; or [0, inf] if there is no upper bound.")
    return float(ends[0]), float(ends[1])


class _Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, frozen=True, arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise InputError(f"it must be a table, with keys from: {', '.join(cls.model_fields)}.")
        _refuse_unknown(table, list(cls.model_fields))
        return table


class _OutputSection(_Section):
    accuracy: _Positive | None = None
    file: _Text | None = None
    pattern: _Text | None = None
    key: _Text | None = None
    along: _Text | None = None
    take: Take | None = None
    encoding: _Text | None = None
    gradients: _Text | None = None
    unit: str | None = None
    bounds: Annotated[tuple[float, float] | None, BeforeValidator(_bounds)] = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        self.output()
        return self

    def output(self) -> Output:
        return Output(self.file, self.pattern, self.key, self.along, self.take, self.encoding)


class _SimulatorSection(_Section):
    command: str | list[str] | None = None
    function: _Text | None = None
    template: Annotated[list[_Text], BeforeValidator(_as_list)] = []
    output_file: _Text | None = None
    time_limit: _Positive | None = None
    watch: Annotated[list[_Text], BeforeValidator(_as_list)] = []
    unwatched: Annotated[list[_Text], BeforeValidator(_as_list)] = []

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.command is None) == (self.function is None):
            raise InputError("give either a command or a function.")
        if self.function and (self.template or self.output_file):
            raise InputError("template and output_file go with a command, not with a function.")
        return self


class _StudySection(_Section):
    budget: PositiveInt | None = None
    batch: PositiveInt | None = None
    noise: Literal["estimate"] | None = None
    partial: bool = True
    seed: pydantic.NonNegativeInt = 0
    constraint: _Text | None = None
    folder: _Text | None = None
    workers: PositiveInt | None = None
    scheduler: _Text | None = None


class _File(_Section):
    inputs: dict[str, Annotated[Input, BeforeValidator(_input)]] = Field(min_length=1)
    outputs: dict[str, _OutputSection] = {}
    simulator: _SimulatorSection | None = None
    study: _StudySection = _StudySection()


@dataclass(frozen=True)
class Study:
    """A study file that has been read and checked.

    Attributes:
        path: The file.
        space: The inputs, with any constraint.
        outputs: Where each output is found.
        accuracy: The root-mean-square error wanted, for the outputs that give one.
        bounds: The lowest and highest possible value, for the outputs that give them.
        units: The unit, for the inputs and outputs that give one.
        settings: The keys of the section `[study]`, as attributes.
        gradients: For each output that has them, the column of its derivative in each input.
    """

    path: Path
    space: Space
    outputs: dict[str, Output]
    accuracy: dict[str, float]
    bounds: dict[str, tuple[float, float]]
    units: dict[str, str]
    settings: _StudySection
    _simulator: _SimulatorSection | None
    gradients: dict[str, dict[str, str]] = field(default_factory=dict)

    def with_settings(self, *, seed: int | None = None, folder: FilePath | None = None) -> Self:
        """The same study with these in place of the file's, where they are given."""
        changes: dict[str, Any] = {} if seed is None else {"seed": whole_number(seed, "the seed", least=0)}
        changes |= {} if folder is None else {"folder": str(Path(folder).resolve())}
        return replace(self, settings=self.settings.model_copy(update=changes))

    def runner(self, *, workers: int | None = None, scheduler: str | None = None) -> Runner:
        """The study's simulator, ready to be called with a design. The arguments override the file's."""
        section, home = self._simulator, self.path.parent
        with about_file(self.path):
            if section is None or not self.outputs:
                raise InputError("running needs the sections [simulator] and [outputs]. `emulate init` shows them.")
            folder = home / (self.settings.folder or f"{self.path.stem}.runs")
            simulator = (
                simulators.function(section.function, home=home)
                if section.function
                else simulators.program(
                    section.command or [], templates=section.template, output_file=section.output_file, home=home
                )
            )
            for name in section.template:
                if folder.resolve().is_relative_to((home / name.removesuffix("*")).resolve()):
                    raise InputError(f"the runs would be kept inside the template {name!r}. Name another folder.")
            return Runner(
                simulator.watching(section.watch, [glob.escape(self.path.name), *section.unwatched]),
                self.space,
                self.outputs,
                folder,
                time_limit=section.time_limit,
                workers=workers or self.settings.workers,
                scheduler=scheduler or (None if workers else self.settings.scheduler),
            )

    def output_columns(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """Which of these columns hold each output. A curve has many, such as `mass_1840`."""
        found: dict[str, list[str]] = {name: [] for name in self.outputs}
        for column in columns:
            if owners := [name for name in found if column == name or column.startswith(f"{name}_")]:
                found[max(owners, key=len)].append(column)
        derivatives = {column for by_input in self.gradients.values() for column in by_input.values()}
        found = {name: each for name, each in found.items() if derivatives.isdisjoint([name, f"{name}_0", *each])}
        return {name: [name] if name in each else each for name, each in found.items()}

    def derivative_columns(self, columns: Sequence[str]) -> list[str]:
        """Which of these columns hold gradients, and so are not to be emulated."""
        emulated = self.output_columns(columns)
        readers = [name for name in self.outputs if name not in emulated]
        taken = {*self.space, *(column for each in emulated.values() for column in each)}
        owned = (name for name in columns if any(name == each or name.startswith(f"{each}_") for each in readers))
        return [name for name in owned if name not in taken]

    def gradients_in(self, runs: pd.DataFrame, outputs: Sequence[Any]) -> dict[Any, pd.DataFrame]:
        """The gradients of these outputs in a table of runs, as `emulate.fit` takes them."""
        for name, by_input in self.gradients.items():
            stem = next(iter(by_input.values()), "").removesuffix("_0")
            listed = [column for column in runs if re.fullmatch(rf"{re.escape(stem)}_\d+", str(column))]
            if stem in self.outputs and listed and len(listed) != len(by_input):
                raise InputError(
                    f"The gradients of {name} have {len(listed)} entries, but need one for each continuous input, in "
                    f"this order: {listing(by_input, 25)}."
                )
        return gradients_in(runs, {name: self.gradients[name] for name in outputs if name in self.gradients})

    def fewest_runs(self, runs: pd.DataFrame) -> int:
        """Of a table of runs, how many count for the output that the fewest of them gave."""
        columns = self.output_columns([name for name in runs if name not in self.space]).values()
        return min(int((runs[each].notna().any(axis=1) & self.usable(runs)).sum()) for each in columns)

    def usable(self, runs: pd.DataFrame) -> pd.Series:
        """Marks the runs of a table that count for some output."""
        if not self.settings.partial:
            return runs[FAILURE].isna()
        return runs.drop(columns=[*self.space, *self.derivative_columns(list(runs)), FAILURE]).notna().any(axis=1)

    def tolerance(self, columns: Sequence[str]) -> dict[str, float]:
        """The accuracy wanted for each of these columns, which is that of the output that the column belongs to."""
        return self._by_column(self.accuracy, columns)

    def bounds_of(self, columns: Sequence[str]) -> dict[str, tuple[float, float]]:
        """The bounds of those of these columns whose output has any."""
        return self._by_column(self.bounds, columns)

    def units_of(self, columns: Sequence[str]) -> dict[str, str]:
        """The unit of those of these columns, of inputs or of outputs, that have one."""
        of_inputs = {name: self.units[name] for name in columns if name in self.space and name in self.units}
        return of_inputs | self._by_column(self.units, [name for name in columns if name not in self.space])

    def _by_column(self, by_output: Mapping[str, Any], columns: Sequence[str]) -> dict[str, Any]:
        found = self.output_columns(columns)
        return {column: value for name, value in by_output.items() for column in found.get(name, ())}

    @property
    def text_inputs(self) -> list[str]:
        """The inputs whose cells must be read as text, even where they look like numbers."""
        return [name for name in self.space if str in map(type, listed_values(self.space[name]))]

    def input_columns(self, table: pd.DataFrame) -> list[str]:
        """The inputs to take from a table, which may leave out the fixed ones."""
        return [name for name in self.space if called(name, list(table)) or self.space[name].kind != "fixed"]

    def read_design(self, path: FilePath, *, encoding: str | None = None) -> pd.DataFrame:
        """A design from a file, labelled by its run ids if it has any."""
        table = read_table(path, categories=self.text_inputs, encoding=encoding)
        with about_file(path):
            return select_columns(table, self.input_columns(table))


def read_study(path: FilePath) -> Study:
    r"""Read and check a study file. Nothing that it names is run.

    Args:
        path: A TOML file, such as `emulate init` writes.

    Returns:
        The `Study`. Its `space` holds the inputs, and its `runner()` runs the simulator.

    Examples:
        >>> from pathlib import Path
        >>> import emulate
        >>> _ = Path("study.toml").write_text("inputs.radius = [0.05, 0.15]\noutputs.flow = { accuracy = 0.5 }")
        >>> study = emulate.read_study("study.toml")
        >>> list(study.space), study.accuracy
        (['radius'], {'flow': 0.5})
    """
    path = Path(path)
    with about_file(path):
        try:
            document = tomllib.loads(decode(path.read_bytes()))
            content = _File.model_validate(document)
        except tomllib.TOMLDecodeError as error:
            hint = "" if path.suffix.lower() == ".toml" else " A study file is wanted here, as `emulate init` writes."
            raise InputError(f"it is not valid TOML: {error}.{hint}") from None
        except pydantic.ValidationError as error:
            raise InputError("\n".join(map(_explain, error.errors()))) from None
        constraint = content.study.constraint
        space = Space(content.inputs, _Condition(constraint) if constraint else None)
        space.feasible(space.from_unit([[0.5] * len(space)]))  # so that a mistake in the constraint is found at once
        outputs, gradients = _with_derivatives(content.outputs, space)
    accuracy = {name: section.accuracy for name, section in content.outputs.items() if section.accuracy}
    bounds = {name: section.bounds for name, section in content.outputs.items() if section.bounds}
    entries = [*document["inputs"].items(), *document.get("outputs", {}).items()]
    units = {name: entry["unit"] for name, entry in entries if isinstance(entry, dict) and entry.get("unit")}
    return Study(path, space, outputs, accuracy, bounds, units, content.study, content.simulator, gradients)


def _with_derivatives(
    sections: Mapping[str, _OutputSection], space: Space
) -> tuple[dict[str, Output], dict[str, dict[str, str]]]:
    """All that is read from a run, and the columns of each output's gradients.

    A derivative is read by its name from its output's file, unless it has an entry of its own.
    """
    outputs: dict[str, Output] = {}
    gradients: dict[str, dict[str, str]] = {}
    continuous = [name for name in space if space[name].kind == "continuous"]
    for name, section in sections.items():
        outputs[name] = section.output()
        if not (pattern := section.gradients):
            continue
        if outputs[name].is_curve:
            raise InputError(
                f"outputs.{name}: a curve cannot have gradients. Take one number from it, or leave them out."
            )
        if "{input}" in pattern:
            gradients[name] = {each: column_name(pattern, name, each) for each in continuous}
            readers = list(gradients[name].values())
        else:  # It names a list, with an entry for each continuous input.
            gradients[name], readers = {each: f"{pattern}_{at}" for at, each in enumerate(continuous)}, [pattern]
        for reader in readers:
            is_taken = reader in outputs and reader not in sections
            if is_taken or reader in (*space, name) or (reader in sections and sections[reader].accuracy):
                raise InputError(f"outputs.{name}: its gradients need the name {reader!r}, which has another use.")
            alike = Output(section.file, encoding=section.encoding)
            outputs[reader] = sections[reader].output() if reader in sections else alike
    return outputs, gradients


class _Condition:
    """A constraint written as a pandas expression, such as `inner < outer`. Both `^` and `**` raise to a power."""

    def __init__(self, expression: str) -> None:
        self.__name__ = expression

    def __call__(self, points: pd.DataFrame) -> Any:
        expression = re.sub(r"""('.*?'|".*?"|`.*?`)|\^""", lambda found: found[1] or "**", self.__name__)
        try:
            answer = points.eval(expression, local_dict={}, global_dict={})
        except (SyntaxError, NameError, NotImplementedError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"study.constraint: {error}. {_CONDITION_HINT}") from None
        if not isinstance(answer, pd.Series) or answer.dtype != bool:
            raise InputError(f"study.constraint: {self.__name__!r} compares no inputs. {_CONDITION_HINT}")
        return answer


def _explain(error: Any) -> str:
    place = ".".join(str(part) for part in error["loc"] if not re.fullmatch(r"str|list\[str\]", str(part)))
    if error["type"] == "missing":
        return f"the section [{place}] is missing."
    reason = (
        str(error["ctx"]["error"]) if error["type"] == "value_error" else f"{error['msg']}, not {error['input']!r}."
    )
    return f"{place}: {reason}" if place else reason
