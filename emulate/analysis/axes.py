"""What the analyses' plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from emulate.analysis.subject import Subject
from emulate.gp.arrays import Array


def along_outputs(ax: Axes, subject: Subject) -> tuple[Array, Any]:
    """Label the axis, and give each output's place on it and the order in which to join them."""
    if subject.index is not None:
        ax.set_xlabel(f"{subject.outputs[0]} to {subject.outputs[-1]}")
        return subject.index, np.argsort(subject.index)
    ticks = np.unique(np.linspace(0, len(subject.outputs) - 1, 6).round().astype(int))
    ax.set_xticks(ticks, [str(name) for name in subject.outputs[ticks]])
    return np.arange(float(len(subject.outputs))), slice(None)
