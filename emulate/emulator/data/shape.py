"""Refusing a table of inputs that is too wide, as one is that has its runs in columns."""

import pandas as pd

from emulate.notices import counted
from emulate_support.errors import InputError

TRANSPOSED = "Is the table transposed? It needs a row for each run and a column for each input."

MOST_INPUTS = 1000  # The work of a fit grows with the square of their number, or faster.
# Beyond the width that the manual vouches for, there must be runs enough to pick out the few inputs that matter.
_ALWAYS_TAKEN, _INPUTS_PER_RUN = 100, 10


def require_few_inputs(inputs: pd.DataFrame, has_gradients: bool = False, advice: str = "") -> None:
    """Only inputs that vary count. With gradients, a few runs do speak for many inputs."""
    most = MOST_INPUTS if has_gradients else min(max(_INPUTS_PER_RUN * len(inputs), _ALWAYS_TAKEN), MOST_INPUTS)
    if inputs.shape[1] > most and (count := int((inputs.nunique() > 1).sum())) > most:
        limit = f"{most:,}" + (" with so few runs" if most < MOST_INPUTS else "")
        raise InputError(
            f"There are {count:,} inputs in {counted(len(inputs), 'run')}, and the limit is {limit}. {TRANSPOSED} "
            + (advice or "If it has those, keep the inputs that matter, or describe a curve of them by a few numbers.")
        )
