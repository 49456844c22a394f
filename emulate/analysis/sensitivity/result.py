"""What `emulate.sensitivity` finds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from emulate.analysis.intervals import COLUMNS, percent, worded
from emulate.analysis.scope import OutputPaths, Scope
from emulate.analysis.sensitivity.effects import MainEffects
from emulate.display import Printable, Section
from emulate.emulator.record import standing_as_data
from emulate.gp.arrays import Array, Indices
from emulate.notices import listing, suggestion
from emulate_support.errors import InputError
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure

LABELS = {"first_order": "alone", "total": "with interactions", "shapley": "Shapley effect"}
_NOTABLE = 0.01  # of the variance
_MOST_PAIRS, _MOST_INPUTS, _FEWEST_ACROSS = 6, 30, 6
_COLUMNS_IN_A_TABLE = 4  # as many as fit across a page, each with its interval


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Printable):
    """Shares of the variance, as tables with the columns estimate, low and high. From `emulate.sensitivity`.

    With several outputs the tables are overall figures: a curve's outputs count by their variances, and others count
    equally. Then `s[output]` is one output's own result, and
    `by_output` gives every output's estimates. An output that does not vary has NaN for its shares.

    Attributes:
        subject: The scope of the analysis: the emulator, the outputs, the inputs' distribution, and `notes` on what
            was assumed.
        groups: The inputs in each group, by the group's name.
    """

    subject: Scope
    groups: dict[str, list[Hashable]]
    _overall: Array
    _by_output: Array
    _by_representative: dict[Hashable, Array]
    _analyse: Callable[[Scope], Sensitivity]
    _part: OutputPaths | None = None

    @property
    def outputs(self) -> list[Hashable]:
        """The names of the outputs that were analysed."""
        return self.subject.outputs.tolist()

    @property
    def first_order(self) -> pd.DataFrame:
        """First-order Sobol' indices: what learning each input would remove from the variance, on average."""
        return self.table("first_order")

    @property
    def total(self) -> pd.DataFrame:
        """Total Sobol' indices: each input's share with its interactions. An input with about 0 can be fixed."""
        return self.table("total")

    @property
    def pairs(self) -> pd.DataFrame:
        """Second-order Sobol' indices: the share that each pair of inputs has together, beyond the two alone."""
        return self.table("pairs")

    @property
    def shapley(self) -> pd.DataFrame:
        """Shapley effects, for dependent inputs: each one's fair share. They add up to 1."""
        return self.table("shapley")

    @property
    def group_first_order(self) -> pd.DataFrame:
        """Each group's share by itself, the interactions within it included."""
        return self.table("group_first_order")

    @property
    def group_total(self) -> pd.DataFrame:
        """Each group's share with all its interactions."""
        return self.table("group_total")

    @property
    def group_shapley(self) -> pd.DataFrame:
        """The sum of the Shapley effects in each group."""
        return self.table("group_shapley")

    @property
    def variance(self) -> pd.Series:
        """The variance that is shared out, in the output's units squared."""
        return pd.Series(self._by_representative[self.subject.output][0, :3], COLUMNS, name="variance")

    @property
    def main_effect_variances(self) -> pd.Series:
        """The variance of each input's main effect, in the output's units squared.

        It is averaged over what the simulator could be (Oakley & O'Hagan 2004).
        """
        rows, labels = self._place("first_order")
        return pd.Series(self._by_representative[self.subject.output][rows, 3], labels, name="variance", copy=True)

    @property
    def kinds(self) -> list[str]:
        """The tables that have a row per input. The last is the one that inputs are ranked by."""
        return ["first_order", "total"] if self.subject.independent else ["shapley"]

    @property
    def stations(self) -> list[Hashable]:
        """The representative outputs, whose intervals are at hand. The others' are worked out when asked for."""
        return [name for name in self.outputs if name in self._by_representative]

    def __getitem__(self, output: Hashable) -> Sensitivity:
        scope = self.subject.only(output)
        if (table := self._by_representative.get(output)) is None:
            return self._analyse(scope)
        return Sensitivity(scope, self.groups, table, table[:, :1], {output: table}, self._analyse)

    def table(self, kind: str) -> pd.DataFrame:
        """One of the tables, by its name.

        Args:
            kind: "first_order", "total", "pairs" or "shapley". All but "pairs" can have "group_" in front.

        Returns:
            The columns estimate, low and high, with a row for each input, pair or group.
        """
        rows, labels = self._place(kind)
        return pd.DataFrame(self._overall[rows, :3], labels, COLUMNS, copy=True)

    def by_output(self, kind: str | None = None) -> pd.DataFrame:
        """The estimates of one table for every output.

        Args:
            kind: The table's name, as for `table`. By default "total" or "shapley".

        Returns:
            A row for each output, and a column for each input.
        """
        rows, labels = self._place(kind or self.kinds[-1])
        return pd.DataFrame(self._by_output[rows].T, self.subject.outputs, labels, copy=True)

    def ranking(self) -> list[Hashable]:
        """Rank the inputs by their total indices or Shapley effects.

        Returns:
            The names of the inputs that vary, the most important first. One that only repeats another is left out.
        """
        shares = self.table(self.kinds[-1])["estimate"].drop(self.subject.held)
        shares = shares.drop([self.subject.emulator.inputs[repeat] for repeat in self.subject.repeats])
        return shares.sort_values(ascending=False, kind="stable").index.tolist()

    def main_effect(self, name: Hashable) -> pd.DataFrame:
        """The main effect E[Y | X_i]: the output's average over the other inputs, as one input changes.

        Args:
            name: The input.

        Returns:
            The columns estimate, low and high, indexed by the input's values.
        """
        return self.main_effects([name])[0]

    @working("Main effects")
    def main_effects(self, names: Sequence[Hashable]) -> list[pd.DataFrame]:
        """Several main effects, in less time than one after another.

        Args:
            names: The inputs.

        Returns:
            A table for each, as from `main_effect`.
        """
        return self._effects.main(names)

    @working("Joint effects")
    def joint_effect(self, first: Hashable, second: Hashable) -> pd.DataFrame:
        """The joint effect E[Y | X_i, X_j]: the output's average over all the inputs but two.

        Args:
            first: The input whose values label the rows.
            second: The input whose values label the columns.

        Returns:
            The average at each pair of values.
        """
        return self._effects.joint(first, second)[0]

    @working("Joint effects")
    def interaction(self, first: Hashable, second: Hashable) -> pd.DataFrame:
        """The interaction E[Y | X_i, X_j] - E[Y | X_i] - E[Y | X_j] + E[Y].

        Args:
            first: The input whose values label the rows.
            second: The input whose values label the columns.

        Returns:
            What is left of `joint_effect` without the two main effects.
        """
        return self._effects.joint(first, second)[1]

    @working("Plotting")
    def plot(self, units: Mapping[Any, str] | None = None, along: str | None = None) -> Figure:
        """Plot the shares with their intervals, and below them the main effects or the shares of each output.

        Args:
            units: Units for the axes, by the name of an input or output, beyond those that the emulator has.
            along: The label of a curve's axis, such as "frequency (Hz)".

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.sensitivity import plots

        ranking = self.ranking()
        shares = {LABELS[kind]: self.table(kind).loc[ranking] for kind in self.kinds}
        if len(self.outputs) > 1:
            intervals = {name: self[name].table(self.kinds[-1]) for name in self.stations}
            return plots.several_outputs(self.subject, shares, self.by_output()[self._notable()], intervals, along)
        leading = ranking[: plots.MOST_CURVES] if self.subject.independent else []
        shown = [name for name in leading if self.total.loc[name, "high"] > 0.001]
        return plots.one_output(
            self.subject, shares, self.main_effects(shown) if shown else [], self.subject.units(units)
        )

    @working("Plotting")
    def plot_main_effects(self, inputs: Any = None, units: Mapping[Any, str] | None = None) -> Figure:
        """Plot main effects with their bands.

        Args:
            inputs: Those to show. By default up to the 12 most important.
            units: Units for the axes, by the name of an input or output, beyond those that the emulator has.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.sensitivity import plots

        return plots.main_effects(
            self.subject, self.main_effects(list(inputs or self.ranking()[:12])), self.subject.units(units)
        )

    @working("Plotting")
    def plot_interactions(self, pairs: Any = None, units: Mapping[Any, str] | None = None) -> Figure:
        """Plot maps of joint effects and interactions.

        Args:
            pairs: The pairs of inputs to show. By default up to the three strongest.
            units: Units for the axes, by the name of an input or output, beyond those that the emulator has.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.sensitivity import plots

        pairs = list(pairs or self.pairs["estimate"].nlargest(np.clip(len(self.notable_pairs()), 1, 3)).index)
        if not pairs:
            raise InputError("An interaction needs two inputs, and the emulator has one.")
        return plots.interactions(
            self.subject, [self._effects.joint(*pair) for pair in pairs], self.subject.units(units)
        )

    def notable_pairs(self) -> pd.DataFrame:
        """The strongest interactions.

        Returns:
            Up to six rows of `pairs`, each with at least 1% of the variance.
        """
        strongest = self.pairs.nlargest(_MOST_PAIRS, "estimate")
        return strongest[strongest["estimate"] >= _NOTABLE]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            All the tables. Among many outputs, only the `stations` have intervals.
        """
        found = {"outputs": self.outputs, "level": self.subject.level, "notes": self.subject.notes} | self._tables()
        found |= standing_as_data(self.subject.emulator.validation)
        if len(self.outputs) > 1:
            found["by_output"] = {name: self[name]._tables() for name in self.stations}
            found["estimates"] = {kind: self.by_output(kind).to_dict("index") for kind in self.kinds}
        return found

    def sections(self) -> list[Section]:
        if np.isnan(self._overall[1:, 0]).all():
            return [f"No variance to share out: {self.subject.title} stayed the same.", *self.subject.notes]
        sections = self._each_output() if self._are_apart else self._as_a_whole()
        if self.subject.held:
            sections.append(f"Held fixed, so their influence is not measured: {listing(self.subject.held)}.")
        if len(constant := self.subject.outputs[np.isnan(self._by_output[1:]).all(axis=0)]):
            sections.append(f"These do not vary: {listing(constant)}.")
        return [*sections, *self.subject.notes, self.subject.standing]

    @property
    def _are_apart(self) -> bool:
        """Whether the outputs are different quantities, so that no figure stands for them all."""
        return len(self.outputs) > 1 and not self.subject.is_one_quantity

    def _notable(self, fewest: int = _FEWEST_ACROSS) -> list[Hashable]:
        """In the order of the ranking, the `fewest` first inputs and every other that matters to some output."""
        largest = self.by_output().max()
        return [name for place, name in enumerate(self.ranking()) if place < fewest or largest[name] >= _NOTABLE]

    def _as_a_whole(self) -> list[Section]:
        shown = self._notable(_MOST_INPUTS)
        sections: list[Section] = [self._headline(), self._worded("").loc[shown], *self._left_out(shown)]
        if self.groups:
            sections.append(self._worded("group_"))
        if self.subject.independent and len(pairs := self.notable_pairs()):
            labels = pd.Index([f"{first} with {second}" for first, second in pairs.index], name="pair")
            sections.append(pd.DataFrame({"interaction": worded(pairs, _share)}, labels))
        if len(self.outputs) > 1:
            varying = self.by_output().dropna(how="all")[self._notable()]
            listed = varying.loc[self.subject.listed(varying.index.tolist())]
            table = pd.concat([listed, varying.max().to_frame("largest of all").T]).map(_share)
            text = f"For {'each output' if len(listed) == len(varying) else 'some of the outputs'}"
            sections.append(text + (", with interactions:" if self.subject.independent else ":"))
            sections += _in_pieces(table.rename_axis(index="output", columns=None), 2 * _COLUMNS_IN_A_TABLE)
        return sections

    def _each_output(self) -> list[Section]:
        shares, shown, kind = self.by_output().dropna(how="all"), self._notable(_MOST_INPUTS), self.kinds[-1]
        listed = self.subject.listed([name for name in self.stations if name in shares.index])
        led = shares.drop(columns=self.subject.held).idxmax(axis=1)
        leaders = listing((f"{name} for {listing(those.index, 3)}" for name, those in led.groupby(led, sort=False)), 6)
        what = (
            "Sobol' indices, with interactions"
            if self.subject.independent
            else "Shapley effects, as the inputs are dependent"
        )
        headline = (
            f"Shares of the variance of each of {self.subject.title} ({what}), with {percent(self.subject.level)} "
            f"intervals. The largest is that of {leaders}."
        )
        if len(listed) < len(shares):
            headline += f" {len(listed)} of the outputs are listed."
        tables = []
        for prefix, rows in {"": shown, "group_": list(self.groups)}.items():
            cells = {name: worded(self[name].table(prefix + kind).loc[rows], _share) for name in listed}
            if len(listed) < len(shares):
                cells["largest of all"] = self.by_output(prefix + kind).max()[rows].map(_share).tolist()
            table = pd.DataFrame(cells, pd.Index(rows, name="group" if prefix else "input"))
            tables += _in_pieces(table, _COLUMNS_IN_A_TABLE) if rows else []
        return [headline, *tables, *self._left_out(shown)]

    def _left_out(self, shown: list[Hashable]) -> list[str]:
        count = len(self.ranking()) - len(shown)
        return [f"{count} more inputs each have under {_NOTABLE:.0%} of every output's variance."] * bool(count)

    def _headline(self) -> str:
        table, ranking = self.table(self.kinds[-1]), self.ranking()
        what = f"Shares of the variance of {self.subject.title}"
        if len(self.outputs) > 1:
            what += ", taken as one quantity so that those which vary most count most"
        largest = np.fmax(table["high"], self.by_output().max())  # an input may matter only to a small output
        kind = "Sobol' indices" if self.subject.independent else "Shapley effects, as the inputs are dependent"
        text = f"{what} ({kind}), with {percent(self.subject.level)} intervals. {ranking[0]} has the largest."
        if self.subject.independent and (idle := [name for name in ranking if largest[name] < _NOTABLE]):
            overall = " in every output" * (len(self.outputs) > 1)
            text += f" Under {_NOTABLE:.0%}{overall}, interactions included: {listing(idle)}."
        return text

    def _worded(self, prefix: str) -> pd.DataFrame:
        tables = {LABELS[kind]: self.table(prefix + kind) for kind in self.kinds}
        labels = self._place(prefix + self.kinds[0])[1]
        return pd.DataFrame({label: worded(table, _share) for label, table in tables.items()}, labels)

    def _tables(self) -> dict[str, Any]:
        tables = {kind: self.table(kind) for kind, (_, labels) in self._layout.items() if len(labels)}
        return {
            kind: table.reset_index().to_dict("records") if kind == "pairs" else table.to_dict("index")
            for kind, table in tables.items()
        } | ({"variance": self.variance.to_dict()} if len(self.outputs) == 1 else {})

    @cached_property
    def _layout(self) -> dict[str, tuple[slice, pd.Index]]:
        """Where each table lies among the effects, in the order of `Estimator`."""
        inputs, groups = pd.Index(self.subject.emulator.inputs, name="input"), pd.Index(list(self.groups), name="group")
        labels = {prefix + kind: each for kind in self.kinds for prefix, each in (("", inputs), ("group_", groups))}
        if self.subject.independent:
            labels["pairs"] = pd.MultiIndex.from_tuples(list(combinations(inputs, 2)), names=["first", "second"])
        ends = 1 + np.cumsum([len(each) for each in labels.values()])
        return {
            kind: (slice(end - len(each), end), each) for (kind, each), end in zip(labels.items(), ends, strict=True)
        }

    def _place(self, kind: str) -> tuple[Indices, pd.Index]:
        if kind not in self._layout:
            reason = "independent, and have Sobol' indices" if self.subject.independent else "dependent"
            raise InputError(f"There is no table {kind!r}, as the inputs are {reason}. {suggestion('', self._layout)}")
        part, labels = self._layout[kind]
        repeats = self.subject.repeats if kind in self.kinds else {}  # a quantity has one share under both its names
        return part.start + np.array([repeats.get(at, at) for at in range(len(labels))], dtype=int), labels

    @cached_property
    def _effects(self) -> MainEffects:
        if not self.subject.independent:
            raise InputError("Main effects and interactions need independent inputs. For these, see `shapley`.")
        return MainEffects(self.subject.only(self.subject.output), self.subject.independent, self._part)


def _in_pieces(table: pd.DataFrame, width: int) -> list[pd.DataFrame]:
    """A table that is too wide for the page, as several."""
    return [table.iloc[:, start : start + width] for start in range(0, table.shape[1], width)]


def _share(value: float) -> str:
    return f"{value:.3f}"
