"""Deciding which columns of a table are the run id, the inputs and the outputs."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd
from pandas.api.types import is_numeric_dtype

from designs.space import Space
from emulate.emulator.data.columns import RUN_NAME, plain
from emulate.emulator.data.grids.tables import places_in
from emulate.emulator.data.shape import TRANSPOSED, require_few_inputs
from emulate.notices import listing
from emulate.study.roles.dependence import has_effect, r_squared, ranks
from emulate.study.roles.results import as_numbers, find_results
from emulate.study.tables.ids import id_columns, index_by, is_whole, labels, named_labels, with_batch
from emulate.study.tables.names import Patterns, called, matching
from emulate_support.errors import InputError
from emulate_support.progress import working

_MOST_LISTED = 12  # columns of one curve
_REMARK_NAME = re.compile(r"(note|comment|remark|description|status|failure|message|date|timestamp|host)s?")
_SEED_NAME = re.compile(r"(random |rng )?seed|rep|replicate|replication")
_QUANTITY = re.compile(r"[$€£<>~(]\s*-?\d[\d.,]*\)?|[-+]?\d[\d.,]*(\s*%|\s+[^\d\s]\S*)|[-+]?\d*[.,]\d+\D+")


class DoubtfulRoles(InputError):
    """A column may not be the input that it would be taken for.

    `options` holds the corrected options, such as `{"--inputs": "a,b"}`, which replace any of the same names.
    """

    def __init__(self, message: str, options: dict[str, str]) -> None:
        super().__init__(message)
        self.options = options


@dataclass(frozen=True)
class Roles:
    """A table taken apart for `emulate.fit(roles.x, roles.y)`. It prints as a list of the columns' roles.

    Attributes:
        x: The inputs, with the run ids as the index.
        y: The outputs, with the same index.
        id: The names of the columns that make up the run id. It is empty if the table has none.
        unused: The names of the columns that have no role.
    """

    x: pd.DataFrame
    y: pd.DataFrame
    id: list[str]
    unused: list[str]

    def space(self, log: Patterns = (), exclude: Collection[str] = ()) -> Space | None:
        """The region that the runs span, leaving out the runs whose ids are in `exclude`.

        A fit needs one for inputs on a `log` scale, and for an input whose name, such as `ID` or `case`, would
        otherwise make it a run id. Otherwise this returns None.
        """
        if not log and not named_labels(self.x, list(self.x)):
            return None
        return Space.spanning(self.x[~self.x.index.astype(str).isin(exclude)], log=matching(log, list(self.x)))

    def __str__(self) -> str:
        inputs = [
            name if is_numeric_dtype(column) else f"{name} (categories: {listing(column.dropna().unique(), 5)})"
            for name, column in self.x.items()
        ]
        lines = {
            "Run id": listing(self.id) or "none; runs are labelled by their row in the file",
            "Inputs": listing(inputs, 40),
            "Outputs": listing(_by_curve(list(self.y)), 15),
            "Not used": listing(_by_curve(self.unused), 15),
        }
        return "\n".join(f"{role + ':':<10}{names}" for role, names in lines.items() if names)


@working("Checking the columns")
def assign_roles(
    table: pd.DataFrame,
    *,
    outputs: Patterns,
    inputs: Patterns | None = None,
    id: Patterns | None = None,
    categories: Patterns = (),
    has_gradients: bool = False,
) -> Roles:
    """Split a table of runs into its run id, inputs and outputs, working out the roles that are not given.

    Columns are given by name or by a pattern such as `"mass_*"`, in a list or with commas between them.

    Args:
        table: A table, as `read_table` returns it.
        outputs: The columns to emulate.
        inputs: The inputs. By default they are the other columns, except remarks, seeds and empty columns.
        id: The columns that label the runs. By default they are recognised by their names and values.
        categories: The columns that are known to hold categories. Their levels are then not questioned.
        has_gradients: Whether the fit will have gradients, with which few runs may have many inputs.

    Returns:
        The `Roles`, whose tables `x` and `y` go to `emulate.fit`.

    Raises:
        DoubtfulRoles: If `inputs` is not given, and a column that would be an input looks like a result or an id.

    Examples:
        >>> import pandas as pd
        >>> from emulate.study.roles import assign_roles
        >>> table = pd.DataFrame({"run": [1, 2, 3], "radius": [0.1, 0.3, 0.2], "flow": [7.0, 63.0, 28.0]})
        >>> print(assign_roles(table, outputs="flow"))
        Run id:   run
        Inputs:   radius
        Outputs:  flow
    """
    columns = list(table.columns)
    ids = matching(id, columns) if id else []
    with _asking_if_transposed(table, outputs):
        output_names = _without(matching(outputs, columns, curves=True), ids)
    input_names = _without(matching(inputs, columns), ids) if inputs else []
    if not output_names:
        raise InputError(f"Name at least one output, from: {listing(_without(columns, ids), 25)}.")
    if both := set(input_names) & set(output_names):
        raise InputError(f"Named as both an input and an output: {listing(sorted(both))}. Choose one role for each.")
    known_categories = matching(categories, columns)
    free = _without(columns, ids + input_names + output_names + known_categories)
    ids = ids or _find_id(table, free)
    if len(ids) == 1 and not table[ids[0]].is_unique:
        ids = with_batch(table, ids[0], free)
    require_few_inputs(
        table[input_names or _without(columns, ids + output_names)],
        has_gradients,
        "If it has those, and many of its columns are results, name the inputs with --inputs.",
    )

    if not inputs:
        for name in _without(free, ids):
            _check_is_not_quantity(table[name])
        labelling = named_labels(table, free) + [name for name in free if _is_bookkeeping(table[name])]
        input_names = _without(columns, ids + output_names + labelling)
        if not ids and len(input_names) > 1 and _is_counter(table, input_names, output_names):
            ids = [input_names.pop(0)]
    if not input_names:
        raise InputError(f"No column is left to be an input, of: {listing(columns, 25)}. Name them with --inputs.")
    if not inputs:
        _check_no_results(table, input_names, output_names)
    for name in _without(input_names, known_categories):
        _check_categories(table[name])

    runs = index_by(table, ids)
    # Text that spells a number, such as 01, is taken for that number unless the column is marked as categories.
    x = runs[input_names].astype({name: "category" for name in input_names if not is_numeric_dtype(runs[name])})
    return Roles(x, runs[output_names], ids, _without(columns, ids + input_names + output_names))


def select_columns(table: pd.DataFrame, names: Sequence[str], *, id: Patterns | None = None) -> pd.DataFrame:
    """The columns that a model or a study needs, under its spelling of their names, and labelled by any run id."""
    columns = list(table.columns)
    wanted, found = set(names), []
    others = [column for column in columns if column not in wanted]
    for name in names:
        hits = [name] if name in table.columns else called(name, others)
        if len(hits) != 1:
            with _asking_if_transposed(table, [name]):
                raise InputError(f"There is no column {name!r}. The table has {listing(columns, 25)}.")
        found += hits
    ids = id_columns(table, id) if id else _find_id(table, _without(columns, found))
    return table[found].set_axis(list(names), axis=1).set_axis(index_by(table, ids).index)


def likely_axis(table: pd.DataFrame, roles: Roles) -> str | None:
    """If the table repeats its run ids, the one input that changes within a run, as time does in long format."""
    for name in (name for name in roles.unused if RUN_NAME.fullmatch(plain(name)) and not roles.id):
        changing = (table.groupby(name)[list(roles.x)].nunique() > 1).any()
        if changing.sum() == 1 < len(changing) and is_numeric_dtype(table[changing.idxmax()]):
            return str(changing.idxmax())
    return None


@contextmanager
def _asking_if_transposed(table: pd.DataFrame, wanted: Patterns) -> Iterator[None]:
    """Around a search for columns: if it fails, see whether their names head rows instead."""
    try:
        yield
    except InputError:
        if found := matching(wanted, [cell for cell in table.iloc[:, 0] if isinstance(cell, str)], required=False):
            raise InputError(f"{found[0]!r} names a row, not a column. {TRANSPOSED}") from None
        raise


def _without(names: list[str], taken: list[str]) -> list[str]:
    excluded = set(taken)
    return [name for name in names if name not in excluded]


def _by_curve(names: list[str]) -> list[str]:
    """The names, with those of each curve as one entry."""
    entries = {name: name for name in names}
    for own in (list(places) for places in places_in(names).values() if len(places) > _MOST_LISTED):
        entries |= dict.fromkeys(own, f"{own[0]} to {own[-1]} ({len(own):,} columns)")
    return list(dict.fromkeys(entries.values()))


def _find_id(table: pd.DataFrame, free: list[str]) -> list[str]:
    """The first column that is named as an id or holds text, and that tells every run apart."""
    texts = [name for name in table[free].select_dtypes(exclude="number") if not _is_quantity(table[name])]
    for ids in [with_batch(table, name, free) for name in named_labels(table, free)] + [[name] for name in texts]:
        if table[ids].notna().all(axis=None) and labels(table, ids).is_unique:
            return ids
    return []


def _is_bookkeeping(column: pd.Series) -> bool:
    """Whether the column is empty, a seed, or text that is a remark rather than a category."""
    name = plain(str(column.name))
    if is_numeric_dtype(column):
        return column.count() == 0 or (bool(_SEED_NAME.fullmatch(name)) and is_whole(column))
    return bool(_REMARK_NAME.fullmatch(name)) or column.nunique() == column.count() or _has_many_levels(column)


def _has_many_levels(column: pd.Series) -> bool:
    return column.nunique() > max(column.count() / 2, 8)


def _is_counter(table: pd.DataFrame, inputs: list[str], outputs: list[str]) -> bool:
    """Whether the table's first column counts the runs, though its name does not say so."""
    name, column = inputs[0], table[inputs[0]]
    if name != table.columns[0] or len(column) < 8 or not (is_whole(column) and column.nunique() == len(column)):
        return False
    dense, increasing = column.max() - column.min() < 1.5 * len(column), column.is_monotonic_increasing
    if not (dense or increasing) or (not increasing and any(set(table[other]) == set(column) for other in inputs[1:])):
        return False  # columns that share their whole numbers belong to a Latin hypercube
    ranked = ranks(pd.DataFrame({n: as_numbers(table[n])[:400] for n in [*inputs[:30], *outputs[:3]]}).to_numpy())
    count, others, results = ranked[:, :1], ranked[:, 1 : len(inputs[:30])], ranked[:, len(inputs[:30]) :]
    if dense and increasing and r_squared(count[:, 0], others) > 0.9:
        return True  # it numbers the points of a grid or a sweep
    if any(has_effect(count[:, 0], result, others) for result in results.T):
        return False
    if dense and increasing:
        return True
    raise DoubtfulRoles(
        f"Column {name!r} looks like a run id: each run has its own whole number, with no clear effect on the outputs. "
        "If it is an input, name all the inputs with --inputs.",
        {"--id": name},
    )


def _check_no_results(table: pd.DataFrame, inputs: list[str], outputs: list[str]) -> None:
    if results := find_results(table, inputs, outputs):
        reasons = [f"\n  {name}: {reason}" for name, reason in results.items()]
        more = f"\n  and {len(reasons) - 6} more" if len(reasons) > 6 else ""
        raise DoubtfulRoles(
            f"Some columns look like results, not inputs:{''.join(reasons[:6])}{more}\n"
            "A result taken for an input makes an emulator look better than it is. Check which columns were chosen "
            "before the runs, and name those with --inputs.",
            {"--inputs": ",".join(map(_as_pattern, _without(inputs, list(results)) or inputs))},
        )


def _as_pattern(name: str) -> str:
    """A comma would split the name in an option, so there it is matched by a wildcard."""
    return glob.escape(name).replace(",", "?") if "," in name else name


def _is_quantity(column: pd.Series) -> bool:
    return not is_numeric_dtype(column) and column.dropna().astype(str).str.fullmatch(_QUANTITY.pattern).mean() > 0.5


def _check_is_not_quantity(column: pd.Series) -> None:
    if _is_quantity(column):
        raise InputError(
            f"Column {column.name!r} holds numbers with text attached, such as {column.dropna().iloc[0]!r} in row "
            f"{column.first_valid_index()}. Leave only the numbers, or name the column with --categories."
        )


def _check_categories(column: pd.Series) -> None:
    """Refuse text that would make false categories."""
    if is_numeric_dtype(column):
        return
    _check_is_not_quantity(column)
    if _has_many_levels(column):
        raise InputError(
            f"Column {column.name!r} holds {column.nunique()} different texts in {len(column)} runs, too many for "
            "categories. Leave it out of the inputs, or name it with --categories."
        )
    seen: dict[str, str] = {}
    for row, level in column.dropna().astype(str).drop_duplicates().items():
        key = plain(level) + "".join(re.findall(r"[+*<>=]|^-|-$", level))  # Na+ and Na differ; Steel. and steel do not
        if (first := seen.setdefault(key, level)) != level:
            raise InputError(
                f"Column {column.name!r} has both {first!r} and, in row {row}, {level!r}. Spell them alike, or name "
                "the column with --categories if they differ."
            )
