"""What the cheaper runs did for an emulator, in plain words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.special import betainc

from emulate.display import number
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.block import Block
from emulate.emulator.model.structure import Structure
from emulate.emulator.summary.details import Details
from emulate.emulator.summary.effects import effects
from emulate.notices import counted, listing

_CLEAR_GAIN = 0.8  # Stated errors are themselves uncertain by more than a fifth.
_MOST_SPANNED, _RARE = 2 / 3, 0.05  # a share of the cheap runs, and the chance that random dear runs get the note


def describe_fidelities(runs: Runs, structures: Sequence[Structure]) -> list[str]:
    """A paragraph on how far the cheaper runs helped each output, if there are any."""
    if not (fidelity := runs.fidelity) or not fidelity.level:
        return []
    counts = [counted(int(runs.at_level(level).used.sum()), "run") for level in range(fidelity.level)]
    cheaper = listing(f"{count} at {fidelity.named(level)}" for level, count in enumerate(counts))
    sentences = [f"It predicts {fidelity.named()}, and also learns from {cheaper}."]
    gains, groups = [], dict[str, list[int]]()
    for structure in (each for each in structures if each.level == fidelity.level):
        ratio = structure.coupling.error_ratio if structure.coupling else np.inf
        if ratio is not None and ratio < _CLEAR_GAIN:
            gains.append(f"{ratio:.2g} for {runs.outputs_named(list(structure.columns))}")
        else:
            groups.setdefault("untried" if ratio is None else "idle", []).extend(structure.columns)
    if gains:
        sentences.append(
            f"Those cut the typical error bar to this share of what the dear runs give alone: {listing(gains, 12)}."
        )
    if "idle" in groups:
        sentences.append(f"They do little or nothing for {runs.outputs_named(sorted(groups['idle']))}.")
    if "untried" in groups:
        names = runs.outputs_named(sorted(groups["untried"]))
        sentences.append(f"The dear runs alone would be too few for an emulator of {names}.")
    return [" ".join(sentences)]


def coupled_details(cheap: Details, block: Block, position: int, encoding: Encoding) -> Details:
    """For an output that mostly builds on the cheaper fidelity. Its parameters are those of the `cheap` model."""
    name, own = cheap.output, block.only(np.array([position]))
    description = (
        f"{name} is modelled as a multiple of its value at the cheaper fidelity, plus a difference that may depend on "
        f"the inputs and on that value. At the cheaper fidelity, {cheap.description}"
    )
    noise = float(np.sqrt(own.noise(block.points).mean()) * own.transform.spread[0])
    found: dict[str, Any] = {"effects": effects(own, encoding), "noise": noise, "dof": block.dof, "is_classical": False}
    return replace(cheap, description=description, **found)


def cheaper_notes(runs: Runs, own: Sequence[str], cheaper: Sequence[str]) -> list[str]:
    """The cheaper emulator's notes that are not among the `own` ones, and any doubts about the levels' runs."""
    assert runs.fidelity
    fidelity, level = runs.fidelity, runs.fidelity.level
    lead = f"At {fidelity.name} = "
    notes = [
        note if note.startswith(lead) else f"At {fidelity.named(level - 1)}: {note}"
        for note in cheaper
        if note not in own
    ]
    cheap, dear = (int((fidelity.of_runs == each).sum()) for each in (level - 1, level))
    if dear > cheap:
        notes.append(
            f"{fidelity.named()} is taken to be dearer than {fidelity.named(level - 1)}, though it has more runs "
            f"({dear:,} against {cheap:,}). If it is the cheaper one, as a larger cell size is, give the levels' order."
        )
    if stretches := _bunched(runs.used_x, runs.at_level(level - 1).used_x):
        notes.append(
            f"The runs at {fidelity.named()} cover only part of the region of the cheaper ones: {listing(stretches)}. "
            "Nothing shows how the two differ elsewhere, so add dear runs there before you rely on it."
        )
    return notes


def _bunched(dear: pd.DataFrame, cheap: pd.DataFrame) -> list[str]:
    """The inputs in which the dear runs leave out a category, or span too few of the cheap runs for chance."""
    found = []
    for name, column in dear.items():
        if not is_numeric_dtype(column):
            if absent := [repr(value) for value in cheap[name].unique() if value not in set(column)]:
                found.append(f"{name!r} is never {listing(absent)}")
            continue
        low, high = column.min(), column.max()
        share = cheap[name].between(low, high).mean()
        # The range of n uniform draws has the distribution Beta(n - 1, 2).
        if share < _MOST_SPANNED and betainc(len(dear) - 1, 2, share) < _RARE / dear.shape[1]:
            found.append(f"{name!r} is {number(low)}" + f" to {number(high)}" * bool(high > low))
    return found
