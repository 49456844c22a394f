"""What all plots share: the house style, and figures that need no pyplot. Import it inside `plot` methods.

    with panels(len(names)) as (figure, axes):
        for name, ax in zip(names, axes):
            ax.plot(x[name], y, color=BLUE)
            ax.set_xlabel(name)
    return figure

Text is never read as mathematics, so users' names need no escaping.
"""

import io
import warnings
from collections.abc import Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from textwrap import shorten
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from emulate.gp.arrays import Array
from emulate_support.progress import working

Units = Mapping[Any, str]

FEW_MARKS = 200  # beyond this, marks are small, have no error bars, and are stored as pixels

# Told apart with any kind of colour blindness. RED is kept for what is wrong, BAND for what is expected.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#1f66a8", "#e08a00", "#12876f", "#c8372d", "#9467bd", "#56b4e9"
INK, GREY, BAND = "#222b35", "#7b8794", "#dde7f1"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, GREY, INK)

# Matplotlib's own font has Latin, Greek and Cyrillic letters. These add other scripts, where they are installed.
_WIDER_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI"),
)


class Figure(matplotlib.figure.Figure):
    """Shows itself in a notebook, and is saved with `savefig`. In a script, `pyplot.figure(figure)` adopts it."""

    def draw(self, renderer: Any) -> None:
        with _house_style():  # ticks are made only now
            super().draw(renderer)

    @working("Plotting")
    def savefig(self, *arguments: Any, **options: Any) -> None:
        super().savefig(*arguments, **options)

    def svg(self) -> str:
        """The figure with its text kept as text, for a browser to set in whichever font has the letters."""
        file = io.StringIO()
        with _house_style({"svg.fonttype": "none", "svg.hashsalt": "emulate"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.savefig(file, format="svg", dpi=140, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """An empty figure, in inches, to draw on inside the block."""
    with _house_style(), working("Plotting"):
        figure = Figure((width, height), layout="constrained")
        yield figure
        for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis) if axis.get_scale().endswith("log")):
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))  # the usual labels are written as mathematics
            axis.set_minor_formatter(NullFormatter())


@contextmanager
def panels(
    count: int = 1, columns: int = 3, size: tuple[float, float] = (3.0, 2.6), **sharing: Any
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure with `count` axes in rows of `columns`, each of `size` inches. `sharing` is sharex or sharey."""
    columns = min(columns, count)
    rows = -(-count // columns)
    with canvas(columns * size[0], rows * size[1]) as figure:
        axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
        for spare in axes[count:]:
            spare.remove()
        yield figure, axes[:count]


def with_unit(name: Hashable, units: Units) -> str:
    return f"{short(name)} ({units[name]})" if units.get(name) else short(name)


def with_curve_unit(name: str, first_output: Hashable, units: Units) -> str:
    """A curve's unit may be given under its own name, or under that of its first output."""
    return with_unit(name, {name: units.get(name) or units.get(first_output, "")})


def positions(axis: Any, values: pd.Series, jitter: float = 0.15) -> Array:
    """Where an input's values go along an axis, which gets their names as ticks if they are categories."""
    if values.dtype.kind in "fiu":
        spans_decades = values.min() > 0 and values.max() > 100 * values.min() and values.median() < 0.15 * values.max()
        if spans_decades:
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})
        axis.set_major_locator(LogLocator(numticks=4) if spans_decades else MaxNLocator(4, steps=[1, 2, 5, 10]))
        return values.to_numpy(dtype=float)
    codes, levels = pd.factorize(values.astype(str), sort=True)
    axis.set_ticks(range(len(levels)), [short(level, 10) for level in levels])
    return codes + np.random.default_rng(0).uniform(-jitter, jitter, len(codes))


def curve_axis(ax: Axes, index: Array, name: str, along: str | None = None) -> None:
    """Set up the axis that the curve `name` runs along. It is logarithmic if the `index` is spread by decades."""
    positions(ax.xaxis, pd.Series(index))
    if ax.get_xscale() == "linear":
        ax.locator_params("x", nbins=5)
    ax.set_xlabel(along or f"position along {short(name)}")


def mark_style(count: int) -> dict[str, Any]:
    is_crowded = count > FEW_MARKS
    style = {"markeredgewidth": 0, "rasterized": is_crowded}
    return style | ({"markersize": 2.6, "alpha": 0.6} if is_crowded else {"markersize": 4.2, "alpha": 0.85})


def short(name: object, most: int = 30) -> str:
    text = shorten(str(name), 1000)  # joins lines
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def _house_style(more: dict[str, Any] | None = None) -> AbstractContextManager[None]:
    return matplotlib.style.context([_style() | (more or {})])


@cache
def _style() -> dict[str, Any]:
    installed = set(fontManager.get_font_names())
    return {
        "text.parse_math": False,
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
        "font.family": ["DejaVu Sans", *(name for name in _WIDER_FONTS if name in installed), "sans-serif"],
        "font.size": 9,
        "figure.dpi": 110,
        "figure.constrained_layout.hspace": 0.06,
        "figure.constrained_layout.wspace": 0.04,
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.titlesize": 10,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "lines.linewidth": 1.4,
        "lines.markersize": 4,
        "legend.frameon": False,
        **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
        **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
        **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 8),
    }
