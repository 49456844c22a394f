"""From what the user says about the inputs to their distribution, and the words that state it."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from designs.inputs import Fixed, Input, Range, listed_values
from designs.space import Constraint, Space
from emulate.analysis.inputs.distributions import (
    CorrelatedInputs,
    DeclaredInputs,
    InputDistribution,
    SampledInputs,
    TiedInputs,
)
from emulate.analysis.inputs.region import box_of, kept_ties, kept_to
from emulate.analysis.inputs.tied_space import TiedSpace
from emulate.analysis.required import require_same_constants
from emulate.display import number
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array
from emulate.notices import listing, suggestion, warn
from emulate_support.errors import InputError

FEWEST_ROWS = 64
_WORTH_A_NOTE, _WORTH_A_WARNING = 0.002, 0.05  # shares of the distribution


def read_inputs(
    emulator: Emulator, space: Any, correlation: Any, sample: Any, rng: np.random.Generator, outputs: Any = None
) -> tuple[InputDistribution, list[str], float]:
    """The distribution, notes on what was assumed or is doubtful, and the chance that a run drawn from it fails.

    A run fails if it lacks any of the `outputs`, which by default are all.
    """
    inputs, notes = stated_inputs(emulator, space, correlation, sample, rng)
    doubts, failing = doubts_about(emulator, inputs, rng, outputs)
    return inputs, notes + doubts, failing


def stated_inputs(
    emulator: Emulator, space: Any, correlation: Any, sample: Any, rng: np.random.Generator
) -> tuple[InputDistribution, list[str]]:
    """The distribution, and notes on what was assumed."""
    if sample is None and isinstance(space, pd.DataFrame | np.ndarray):
        space, sample = None, space
    if sample is None:
        inputs, notes = _declared(emulator, space, correlation)
    elif space is not None or correlation is not None:
        raise InputError("A sample is the whole distribution of the inputs. Give it without a space or a correlation.")
    else:
        values = emulator.encoding.values(sample)[0]
        if (rows := len(values)) < FEWEST_ROWS:
            raise InputError(f"The sample has {rows} rows. Give at least {FEWEST_ROWS}, and thousands if you can.")
        inputs = SampledInputs(emulator.encoding, values, rng)
        notes = [f"The inputs vary as in the sample of {rows:,} rows, whose own error is in the intervals."]
    return inputs, notes


def doubts_about(
    emulator: Emulator, inputs: InputDistribution, rng: np.random.Generator, outputs: Any
) -> tuple[list[str], float]:
    """Notes on the parts of the distribution that the runs do not support, and the chance that a run fails."""
    values = inputs.values(inputs.draw(4096, rng))
    failing = float(emulator.failure_probability(emulator.encoding.labelled(values), outputs).mean())
    return _cautions(emulator, values, failing), failing


def _declared(emulator: Emulator, space: Any, correlation: Any) -> tuple[InputDistribution, list[str]]:
    given = space if space is None or isinstance(space, Space) else Space(space)
    sources = [source for source in (given, emulator.space) if source is not None]
    named = [_by_input(emulator, source) for source in sources]
    known = {name: item for items in reversed(named) for name, item in items.items()}
    spanned = _by_input(emulator, box_of(emulator))
    assumed = {name: item for name, item in spanned.items() if name not in known}
    items = {name: (known | assumed)[name] for name in emulator.inputs}
    for name, item in items.items():
        _check(emulator, name, item)
    if all(item.kind == "fixed" for item in items.values()):
        raise InputError("Every input is fixed, so there is nothing to analyse. Give at least one a range.")

    kept = [name for name in known if given is None or name not in named[0]]
    # A space that replaces only some of the fitted one's entries keeps its constraint.
    constraints = (_constraint(emulator, source) for source in sources[: 2 if kept else 1])
    constraint = next(filter(None, constraints), None)
    ties = kept_ties(emulator) if correlation is None else []
    declared = [str(name) for name in known if name not in kept]
    whole = TiedSpace(
        {str(name): item for name, item in items.items()}, constraint, emulator.encoding, ties, None, declared
    )

    require_same_constants(emulator, whole)
    determined, notes = [follower.name for follower in whole.followers if follower.tie.is_exact], []
    for opening, names in {
        "As given": [name for name in known if name not in kept],
        "As in the space that the emulator was fitted with": kept,
        "No distribution was given, so these are assumed from the runs": assumed,
    }.items():
        if listed := [name for name in names if str(name) not in determined]:
            notes.append(f"{opening}: {_described(items, listed)}.")
    if correlation is not None:
        if constraint:
            raise InputError("A correlation cannot be combined with a constraint. Give a sample of inputs instead.")
        order = list(named[0]) if named else emulator.inputs
        matrix = _correlation_matrix(correlation, emulator.inputs, order)
        return CorrelatedInputs(emulator.encoding, whole, matrix), [*notes, _correlations(matrix, emulator.inputs)]
    notes += kept_to(whole) + ["The inputs meet the space's constraint."] * bool(constraint)
    if whole.checked or (whole.ties and constraint) or len(whole.repeats) < len(whole.ties):
        return TiedInputs(emulator.encoding, whole), notes
    untied = [name for name in assumed if str(name) not in determined]
    return DeclaredInputs(emulator.encoding, whole), notes + (
        [] if constraint else _dependence_in_runs(emulator, untied, bool(determined))
    )


def _by_input(emulator: Emulator, space: Space) -> dict[Hashable, Input]:
    """The space's entries under the emulator's names. Runs that were given as an array are matched by position."""
    names = {str(name): name for name in emulator.inputs}
    if _goes_by_position(emulator, space):
        return dict(zip(emulator.inputs, space.inputs, strict=True))
    for name in space:
        if name not in names and space[name].kind != "fixed":
            raise InputError(f"The space has {name!r}, which is no input of the emulator. {suggestion(name, names)}")
    return {names[name]: space[name] for name in space if name in names}


def _constraint(emulator: Emulator, space: Space) -> Constraint | None:
    """The space's constraint, for tables that have the emulator's names."""
    if space.constraint is None:
        return None
    if _goes_by_position(emulator, space):
        return lambda table: space.feasible(table.set_axis(space.names, axis=1))
    return space.feasible


def _goes_by_position(emulator: Emulator, space: Space) -> bool:
    names = set(map(str, emulator.inputs))
    return not emulator.encoding.by_name and len(space) == len(names) and set(space) != names


def _check(emulator: Emulator, name: Hashable, item: Input) -> None:
    levels = emulator.encoding.levels.get(name)
    wanted = (item.value,) if isinstance(item, Fixed) else item.levels
    if levels is None and any(isinstance(level, str) for level in wanted):
        raise InputError(f"{name!r} is a number in the runs, but text in the space. Give it a range or a distribution.")
    if levels is not None and (not wanted or not set(wanted) <= set(levels)):
        raise InputError(
            f"The runs have {name!r} only at {listing(map(repr, levels))}. List some of these in the space."
        )
    if item.kind != "fixed" and len(wanted) != 1 and not emulator.encoding.varies[emulator.inputs.index(name)]:
        raise InputError(
            f"{name!r} is the same in every run, so its effect is unknown. Fix it in the space, or vary it."
        )


def _described(items: Mapping[Hashable, Input], names: Any) -> str:
    def words(item: Input) -> str:
        if isinstance(item, Range):
            kind = "whole numbers" if item.kind == "integer" else "log-uniform" if item.log else "uniform"
            return f"{kind} from {number(item.low)} to {number(item.high)}"
        if item.kind == "fixed":
            return f"fixed at {listed_values(item)[-1]}"
        return f"equally often {listing(item.levels)}" if item.levels else repr(item)

    alike: dict[str, list[Hashable]] = {}
    for name in names:
        alike.setdefault(words(items[name]), []).append(name)
    return "; ".join(f"{listing(group, 100)} {description}" for description, group in alike.items())


def space_in_words(opening: str, space: Space) -> str:
    """A sentence that gives each input's range or distribution."""
    items: dict[Hashable, Input] = dict(zip(space.names, space.inputs, strict=True))
    return f"{opening}: {_described(items, items)}{', within the constraint' * bool(space.constraint)}."


def _correlations(matrix: Array, names: list[Hashable]) -> str:
    pairs = (f"{names[i]} with {names[j]} {matrix[i, j]:.3g}" for i, j in np.argwhere(np.triu(matrix, 1)))
    return f"The inputs are correlated as given: {listing(pairs, 50) or 'not at all'}."


def _dependence_in_runs(emulator: Emulator, assumed: list[Hashable], is_any_tied: bool) -> list[str]:
    """Runs that were drawn from dependent inputs are a sign that taking them as independent is wrong."""
    runs, note = emulator.runs, f"The {'other ' * is_any_tied}inputs are taken as independent."
    values = pd.DataFrame(emulator.encoding.values(runs.used_x)[0], columns=emulator.inputs)[assumed]
    strength = np.triu(np.nan_to_num(values.corr("spearman").abs().to_numpy()), 1)
    if strength.max(initial=0.0) > max(0.4, 4 / np.sqrt(len(values))):
        first, second = (assumed[at] for at in np.unravel_index(strength.argmax(), strength.shape))
        note += f" Yet {first!r} and {second!r} move together in the runs: if they do in use, give a sample of inputs."
        warn(note)
    return [note]


def _correlation_matrix(correlation: Any, inputs: list[Hashable], order: list[Hashable]) -> Array:
    """From {(a, b): value}, a table labelled by inputs, or a square array in the `order` of the space."""
    try:
        if not isinstance(correlation, Mapping | pd.DataFrame):
            correlation = pd.DataFrame(np.asarray(correlation, dtype=float), order, order)
        stacked = correlation.stack(future_stack=True) if isinstance(correlation, pd.DataFrame) else correlation
        entries = [(first, second, float(value)) for (first, second), value in stacked.items()]
    except (TypeError, ValueError):
        raise InputError(
            f"Give the correlation as {{('a', 'b'): 0.5}}, or as a {len(order)} by {len(order)} matrix of numbers."
        ) from None
    position = {str(name): at for at, name in enumerate(inputs)}
    matrix = np.where(np.eye(len(inputs)), 1.0, np.nan)
    for first, second, value in entries:
        for name in {str(first), str(second)} - position.keys():
            raise InputError(f"The correlation names {name!r}, which is no input. {suggestion(name, inputs)}")
        row, column = position[str(first)], position[str(second)]
        if not abs(value) <= 1 + 1e-9 or abs(matrix[row, column] - value) > 1e-6:
            raise InputError(
                f"The correlation of {first!r} and {second!r} is {value:g}. Correlations lie from -1 to 1, match "
                "both ways round, and are 1 for an input with itself."
            )
        matrix[row, column] = matrix[column, row] = value
    matrix = np.nan_to_num(matrix)
    if np.linalg.eigvalsh(matrix)[0] < 1e-9:
        raise InputError("These correlations contradict each other or tie inputs exactly. Move them nearer to 0.")
    return matrix


def _cautions(emulator: Emulator, values: Array, failing: float) -> list[str]:
    outside = emulator.domain.outside(values)
    shares = {
        f"{emulator.domain.where(outside)}. The emulator extrapolates there": outside.any(axis=1).mean(),
        "where the simulator would fail, to judge by its failed runs. The figures take it to work there too": failing,
    }
    notes = []
    for where, share in shares.items():
        if share > _WORTH_A_NOTE:
            notes.append(f"{share:.1%} of the inputs' distribution lies {where}.")
        if share > _WORTH_A_WARNING:
            warn(notes[-1])
    return notes
