"""What the analyses' plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from emulate.analysis.scope import Scope
from emulate.gp.arrays import Array
from emulate.plotting import curve_axis


def along_outputs(ax: Axes, scope: Scope, along: str | None) -> tuple[Array, Any]:
    """Label the axis, and give each output's place on it and the order in which to join them."""
    if scope.curve and scope.index is not None:
        curve_axis(ax, scope.index, scope.curve.name, along or scope.emulator.runs.axes.get(scope.curve.name))
        return scope.index, np.argsort(scope.index)
    ticks = np.unique(np.linspace(0, len(scope.outputs) - 1, 6).round().astype(int))
    ax.set_xticks(ticks, [str(name) for name in scope.outputs[ticks]])
    return np.arange(float(len(scope.outputs))), slice(None)
