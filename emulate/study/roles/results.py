"""Spotting results among the columns that would otherwise be taken for inputs."""

import re

import numpy as np
import pandas as pd

from emulate.emulator.data.columns import plain
from emulate.emulator.data.ties.evenness import unevenness
from emulate.study.roles.dependence import r_squared, ranks

_MOST_ROWS = 400
_MOST_COLUMNS = 100
# A column whose `unevenness` is below the first limit was surely designed, and above the second is not uniform.
_DESIGNED, _UNEVEN = 0.4, 1.5
# A column is a result if the inputs explain this share of it. Inputs may be correlated with each other, so the share
# must be large unless there is another sign: the column follows the outputs, or it is spread unevenly.
_ALONE, _IF_TRAILING, _IF_UNEVEN = 0.9, 0.75, 0.5
_RESULT_NAME = re.compile(
    r"(result|output|response|objective|outcome|residual|converged|status|success|failed|crashed|exit ?code|elapsed"
    r"|(cpu|wall|run|solve|elapsed) ?(time|seconds|hours))( ?\d+| s)?"
)


def find_results(table: pd.DataFrame, candidates: list[str], outputs: list[str]) -> dict[str, str]:
    """The candidates that look like results, in the table's order, each with the reason."""
    failed = table[outputs].isna().any(axis=1).to_numpy()
    families = {_family(name): name for name in outputs}
    if all(_family(name) in families for name in candidates):  # names like x1 to x9 say nothing about roles
        families = {}
    output_names = {plain(name): name for name in outputs}
    named = {name: _reason_in_name(name, families, output_names) for name in candidates}
    last_unsuspected = max((place for place, name in enumerate(candidates) if not named[name]), default=np.inf)
    reasons, values = {}, {}
    for place, name in enumerate(candidates):
        column = table[name]
        absent = column.isna().to_numpy()
        if absent.any() and failed[absent].all():
            reasons[name] = "it is missing only where an output is"
        elif named[name] and (place > last_unsuspected or unevenness(as_numbers(column)) > _DESIGNED):
            reasons[name] = named[name]
        elif column.nunique() > 1:
            values[name] = as_numbers(column)
    if len(values) > 1:
        reasons |= _dependent(table, values, outputs)
    return {name: reasons[name] for name in candidates if name in reasons}


def _family(name: str) -> str:
    return re.sub(r"\d+", "0", plain(name))


def _reason_in_name(name: str, families: dict[str, str], outputs: dict[str, str]) -> str:
    if sibling := families.get(_family(name)):
        return f"it is named like the output {sibling}"
    derived = re.fullmatch(r"d ?(.+?) d ?.+|(.+) (?:sd|std|se|var|err|error)", plain(name))
    if derived and (source := outputs.get(derived[1] or derived[2])):
        return f"it is named after the output {source}"
    return "it is named like a result" if _RESULT_NAME.fullmatch(plain(name)) else ""


def as_numbers(column: pd.Series) -> np.ndarray:
    """Finite numbers in place of any column: codes for text, and the median for a gap."""
    if not pd.api.types.is_numeric_dtype(column):
        return pd.factorize(column)[0].astype(float)
    values = column.to_numpy(dtype=float, na_value=np.nan)
    finite = np.isfinite(values)
    return np.where(finite, values, np.median(values[finite]) if finite.any() else 0)


def _dependent(table: pd.DataFrame, values: dict[str, np.ndarray], outputs: list[str]) -> dict[str, str]:
    """Accept columns as inputs, the likeliest first, unless those already accepted determine them."""
    # Repeated inputs, as in a nested design, are no further evidence that one column follows from the others.
    distinct = ~pd.DataFrame(values).duplicated().to_numpy()
    names, values = list(values), {name: column[distinct] for name, column in values.items()}
    uneven = np.array([unevenness(column) for column in values.values()])
    rows = np.random.default_rng(0).permutation(distinct.sum())[:_MOST_ROWS]
    sample = np.column_stack([column[rows] for column in values.values()])
    ranked = ranks(sample)
    places = table.columns.get_indexer(names)
    first_output = table.columns.get_indexer(outputs).min()
    trailing = (places > first_output) & (places.min() < first_output)  # tables mostly run: inputs, then results

    # A result is correlated with all its inputs, and an input only with the results.
    scaled = ranked / np.maximum(np.linalg.norm(ranked, axis=0), 1e-12)
    centrality = np.einsum("ij,ij->j", scaled, (scaled @ scaled.T) @ scaled)
    centrality = (centrality - 1) / max(centrality.max() - 1, 1)
    suspicion = centrality + np.minimum(uneven, 3) / 2 + trailing / 2 + places / places.max() / 10

    inputs: list[int] = []
    reasons = {}

    def judge(j: int) -> None:
        others = [i for i in inputs if i != j][:_MOST_COLUMNS]
        if uneven[j] < _DESIGNED or not others or _completes_mixture(sample[:, j], sample[:, others]):
            return
        stands_out = uneven[j] > _UNEVEN and np.median(uneven[others]) < 1
        share = r_squared(ranked[:, j], ranked[:, others])
        if share > (_IF_UNEVEN if stands_out else _IF_TRAILING if trailing[j] else _ALONE):
            reasons[names[j]] = f"the other columns explain {share:.0%} of it"
        elif stands_out and trailing[j] and 2 * len(np.unique(sample[:, j])) > len(rows):
            reasons[names[j]] = "it follows the outputs, and is not spread evenly as the inputs are"

    for j in np.argsort(suspicion):
        if len(inputs) < _MOST_COLUMNS:
            judge(j)
        if names[j] not in reasons:
            inputs.append(j)
    for j in inputs[:_MOST_COLUMNS][-2::-1]:  # again, now against the inputs that were accepted after them
        judge(j)
        if names[j] in reasons:
            inputs.remove(j)
    return reasons


def _completes_mixture(column: np.ndarray, others: np.ndarray) -> bool:
    """Whether the column and some of the others are shares of a fixed total."""
    weights, *_ = np.linalg.lstsq(others - others.mean(axis=0), column.mean() - column)
    shares = np.abs(weights - 1) < 0.02
    return bool(np.std(column + others[:, shares].sum(axis=1)) < 0.02 * np.std(column))
