"""What became of the runs' gradients, in plain words."""

from collections.abc import Hashable, Sequence

import numpy as np

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.constants import UNTRUSTED_ERROR
from emulate.emulator.fitting.gradients.proposals import is_near_one
from emulate.emulator.model.block import Block
from emulate.emulator.model.conditioning.gradients import GradientFault, encoded_gradients, without_faults
from emulate.gp.arrays import Array
from emulate.notices import counted, listing

_EXACT = 1e-3  # Smaller errors cannot be told from the emulator's own.
_ADVICE = (
    "Check that they belong to this output and these rows, with each column under its own input and in its units. "
    "If they do, the output varies on a finer scale than the runs show."
)


def gradient_error(block: Block) -> float | None:
    """The gradients' error as a share of their size, averaged over the members that use them. It is None if none do."""
    if not (users := _users(block)):
        return None
    return float(np.average([posterior.relative_error() for _, posterior in users], weights=[w for w, _ in users]))


def describe_gradients(block: Block) -> list[str]:
    """Sentences for the description of a block's output, if gradients enter it."""
    if (error := gradient_error(block)) is None:
        return []
    users = _users(block)
    tangents, share = users[0][1].tangents, sum(weight for weight, _ in users)
    size = f"off by about {100 * error:.2g}%" if _EXACT < error < 1 else "exact" if error < 1 else "mostly error"
    sentences = [f"It rests on gradients at {counted(len(np.unique(tangents.sites)), 'run')}, which seem to be {size}."]
    if (np.count_nonzero(tangents.directions, axis=1) > 1).any():
        directions = counted(int(np.diff(tangents.starts).max()), "direction")
        sentences.append(f"Each is used along the {directions} in which the output changes most.")
    if share < 0.995:
        sentences.append(f"Models that ignore the gradients have {1 - share:.0%} of the weight.")
    return sentences


def gradient_notes(runs: Runs, encoding: Encoding, blocks: Sequence[Block]) -> list[str]:
    """A sentence for each fault of the gradients, and for those that were of no use."""
    notes = []
    for block in blocks:
        if (output := runs.y.columns[block.columns[0]]) not in runs.gradients:
            continue
        faults, names = block.structure.ensemble.gradient_faults, encoding.axes().index
        given = encoded_gradients(runs, block.rows, block.columns[0], encoding, block.transform)
        if given is None:
            notes.append(f"The gradients of {output!r} are unused, as none is for a continuous input that varies.")
            continue
        known = np.isfinite(given).any(axis=0)
        notes += [_fault(output, fault, names, set(np.flatnonzero(known)) <= set(fault.columns)) for fault in faults]
        if absent := [repr(name) for name in names[~known] if name not in encoding.levels]:
            notes.append(f"The gradients of {output!r} have no derivatives in {listing(absent)}.")
        if (rest := without_faults(given, faults)) is not None and _error_of(block, rest) > UNTRUSTED_ERROR:
            notes.append(f"The gradients of {output!r} do not match its values, and count for little. {_ADVICE}")
    return notes


def _users(block: Block) -> list[tuple[float, gp.GradientPosterior]]:
    """The weight and posterior of each member that uses gradients."""
    pairs = zip(block.processes[0].ensemble.members, block.processes[0].posteriors, strict=True)
    return [(member.weight, posterior) for member, posterior in pairs if isinstance(posterior, gp.GradientPosterior)]


def _error_of(block: Block, gradients: Array) -> float:
    """If no member uses the gradients, it is how far they lie from those of the prediction."""
    if (error := gradient_error(block)) is not None:
        return error
    misses = gradients - block.mean_gradient(block.points, 0)[:, : gradients.shape[1]]
    return float(np.sqrt(np.nansum(misses**2) / (np.nansum(gradients**2) + 1e-300)))


def _fault(output: Hashable, fault: GradientFault, names: Sequence[Hashable], is_all: bool) -> str:
    inputs = listing(repr(names[column]) for column in fault.columns)
    subject = f"The gradients of {output!r}" if is_all else f"The derivatives of {output!r} in {inputs}"
    if fault.factor is None:
        subject, cause = f"The derivatives of {output!r} in {inputs}", "they seem to be swapped"
    elif np.isnan(fault.factor) and is_all:
        return f"{subject} do not match its values, and were left out. {_ADVICE}"
    elif np.isnan(fault.factor):
        cause = "they seem to belong to something else, or to stand for unknown ones, which must be NaN"
    elif is_near_one(-fault.factor):
        cause = "they seem to have the wrong sign"
    else:
        also = " and have the wrong sign" * (fault.factor < 0)
        rounded = float(f"{fault.factor:.2g}")
        cause = f"they seem to be in other units{also}, as they would agree if multiplied by about {rounded:g}"
    return f"{subject} contradict its values: {cause}. They were left out. Correct them, and fit again."
