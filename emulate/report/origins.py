"""The sections on where the emulator came from: the design, and what was fitted to which data."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from emulate.display import number
from emulate.emulator.emulator import Emulator
from emulate.emulator.summary.description import describe_fields
from emulate.emulator.summary.fidelities import describe_fidelities
from emulate.notices import counted, listing
from emulate.plotting import BLUE, GREY, ORANGE, RED, Figure, Units, mark_style, panels, positions, with_unit
from emulate.report.parts import Facts, Picture, ReportSection, Table, printed
from emulate.validation.result import Validation
from emulate.version import __version__

_MOST_PAIRS, _MOST_DRAWN = 12, 1000


def design_section(emulator: Emulator, validation: Validation, units: Units) -> ReportSection:
    runs = emulator.runs
    groups = {"training runs": runs.used_x, "failed runs": runs.x[runs.failed]}
    groups["cheaper runs"] = runs.x[runs.pooled().used & runs.elsewhere]
    if validation.evidence.method == "validation runs":
        groups["validation runs"] = validation.evidence.x
    groups = {name: x for name, x in groups.items() if len(x)}
    ranges = pd.DataFrame({name.capitalize(): x.apply(_extent) for name, x in groups.items() if name != "failed runs"})
    ranges.index = pd.Index([f"{name} ({units[name]})" if units.get(name) else name for name in runs.x], name="Input")
    drawn = {name: x.sample(min(len(x), _MOST_DRAWN), random_state=0) for name, x in groups.items()}
    caption = "Where the simulator was run. The emulator can be trusted only where there are runs."
    if max(map(len, groups.values())) > _MOST_DRAWN:
        caption += f" At most {_MOST_DRAWN:,} of each kind are drawn, chosen at random."
    picture = Picture(_pairs(drawn, list(validation.evidence.points.columns), units), caption)
    return ReportSection("The design", [picture, Table(ranges)])


def model_section(
    emulator: Emulator, outputs: Sequence[Hashable], units: Units, sources: Mapping[str, str]
) -> ReportSection:
    runs, settings = emulator.runs, emulator.settings
    choices = {name: getattr(settings, name) for name in ("kernel", "trend", "transform", "noise", "prior", "seed")}
    choices |= {"lengths": settings.lengths} if settings.lengths else {}
    facts = {
        **sources,
        "Fitted to": f"{counted(int(runs.used.sum()), 'run')} of {counted(len(emulator.inputs), 'input')} and "
        f"{counted(len(emulator.outputs), 'output')}. {' '.join(emulator.notes)}",
        "Fingerprint": f"{_fingerprint(emulator)} (the same training data always give the same one)",
        "Settings": ", ".join(f"{name} {_choice(value)}" for name, value in choices.items()),
        "Software": f"Fitted with emulate {emulator.version}, and validated with emulate {__version__}.",
    }
    if fidelities := describe_fidelities(runs, emulator.structures):
        facts["Fidelities"] = " ".join(fidelities)
    if limits := _limits(emulator, units):
        facts["Bounds"] = f"The emulator is told that the outputs cannot pass these: {limits}."
    if fields := describe_fields(emulator.blocks, emulator.outputs):
        facts["Model"] = " ".join(fields)
    if len(emulator.outputs) == 1:
        return ReportSection("What was fitted", [Facts(facts), *printed(emulator.details())])
    details = [ReportSection(str(name), printed(emulator.details(name))) for name in outputs]
    return ReportSection("What was fitted", [Facts(facts), *details])


def _limits(emulator: Emulator, units: Units) -> str:
    """The declared bounds, with the outputs that share them named together."""
    alike: dict[str, list[Hashable]] = {}
    for name, ends in (emulator.settings.bounds or {}).items():
        words = [
            f"{side} {number(end)}" for side, end in zip(("at least", "at most"), ends, strict=True) if np.isfinite(end)
        ]
        alike.setdefault(f"{listing(words)} {units.get(name, '')}".strip(), []).append(name)
    return "; ".join(f"{listing(names, 4)} {words}" for words, names in alike.items() if words)


def _choice(value: object) -> str:
    if isinstance(value, dict):
        return listing((f"{name}: {setting}" for name, setting in value.items()), 4)
    is_plain = isinstance(value, str | int | None)
    return str(value).lower() if is_plain else getattr(value, "__name__", type(value).__name__)


def _fingerprint(emulator: Emulator) -> str:
    runs = emulator.runs.pooled()
    table = np.hstack([emulator.encoding.values(runs.used_x)[0], runs.y.to_numpy()[runs.used]])
    return hashlib.sha256(table.astype("<f8").tobytes()).hexdigest()[:16]


def _extent(values: pd.Series) -> str:
    if values.dtype.kind not in "fiu":
        return listing(sorted(values.astype(str).unique()))
    return " to ".join(dict.fromkeys(number(float(end)) for end in (values.min(), values.max())))


def _pairs(groups: dict[str, pd.DataFrame], names: list[Hashable], units: Units) -> Figure:
    """Scatter plots of the runs, by kind.

    Up to four inputs are drawn in every pair, and more in just enough pairs to show each once. A single input is drawn
    with a row for each kind of run.
    """
    x, kinds = pd.concat(groups.values()), np.repeat(list(groups), [len(group) for group in groups.values()])
    in_twos = list(zip(names[::2], [*names[1::2], names[0]], strict=False))
    pairs = (list(combinations(names, 2)) if 2 <= len(names) <= 4 else in_twos)[:_MOST_PAIRS]
    columns = 4 if len(pairs) in (4, 7, 8) or len(pairs) > 9 else 3
    size = (4.5, 3.0 if len(names) > 1 else 1.6) if len(pairs) == 1 else (9 / columns, 2.3)
    styles = {
        "cheaper runs": (GREY, "."),
        "validation runs": (ORANGE, "^"),
        "training runs": (BLUE, "o"),
        "failed runs": (RED, "X"),
    }
    with panels(len(pairs), columns, size) as (figure, axes):
        for (first, second), ax in zip(pairs, axes, strict=True):
            across = positions(ax.xaxis, x[first])
            up = positions(ax.yaxis, x[second]) if len(names) > 1 else pd.factorize(kinds)[0]
            for kind, (colour, marker) in styles.items():
                if (rows := kinds == kind).any():
                    ax.plot(across[rows], up[rows], marker, color=colour, label=kind, **mark_style(rows.sum()))
            ax.set(xlabel=with_unit(first, units), ylabel=with_unit(second, units))
            ax.yaxis.set_visible(len(names) > 1)
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, markerscale=1.5)
    return figure
