"""What calibration and approximate Bayesian computation both give: draws of the unknown inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designs.errors import InputError
from emulate.analysis.region import likely_to_run
from emulate.analysis.unknowns import Unknowns
from emulate.display import Printable, Section
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array
from emulate.notices import listing

if TYPE_CHECKING:
    from emulate.plotting import Figure

_UNIFORM_SD = 12**-0.5


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Printable):
    """`unit` holds the draws, in the unit cube of the `unknowns`."""

    unknowns: Unknowns
    unit: Array

    @property
    def emulator(self) -> Emulator:
        return self.unknowns.emulator

    @property
    def draws(self) -> pd.DataFrame:
        """A row for each draw, and a column for each unknown input."""
        return self.unknowns.space.from_unit(self.unit)

    def summary(self, level: float = 0.9) -> pd.DataFrame:
        """For each numeric input: mean, sd, an interval from low to high, and its width beside the prior's."""
        numeric = [not item.levels for item in self.unknowns.space.inputs]
        draws = self.draws.loc[:, numeric]
        table = summarized(draws.to_numpy(dtype=float), list(draws), level)
        return table.assign(**{"width / prior": self.unit[:, numeric].std(axis=0) / _UNIFORM_SD})

    @property
    def level_probabilities(self) -> dict[str, dict[Any, float]]:
        """For each input that has levels, the probability of each."""
        draws, space = self.draws, self.unknowns.space
        shares = {name: {level: float((draws[name] == level).mean()) for level in space[name].levels} for name in space}
        return {name: each for name, each in shares.items() if each}

    def plot(self, names: list[str] | None = None) -> Figure:
        """A corner plot of `names`, or else of the inputs about which most was learnt."""
        from emulate.analysis.pair_plots import plot_corner

        return plot_corner(self.unknowns.space, self.unit, names)

    def thinned(self, count: int) -> Any:
        """The positions of about `count` draws, evenly spaced."""
        return np.unique(np.linspace(0, len(self.unit) - 1, count).astype(int))

    def cautions(self) -> list[str]:
        """A sentence for each way in which the draws lie where the emulator or the space may mislead."""
        space, cautions = self.unknowns.space, []
        x = self.unknowns.complete(space.from_unit(self.unit[self.thinned(200)]))
        if (outside := self.emulator.predict(x, quiet=True).outside.mean()) > 0.1:
            cautions.append(f"{outside:.0%} of the draws lie beyond the runs, where the emulator is untested.")
        if (failing := 1 - likely_to_run(self.emulator, x).mean()) > 0.1:
            cautions.append(f"{failing:.0%} of the draws lie where the simulator is likely to fail.")
        crowded = np.maximum((self.unit < 0.03).mean(axis=0), (self.unit > 0.97).mean(axis=0)) > 0.3
        if names := [name for name, is_so in zip(space, crowded, strict=True) if is_so and not space[name].levels]:
            cautions.append(
                f"The draws crowd against an end of the range of {listing(names)}, which may be too narrow."
            )
        return cautions

    def _level_sections(self) -> list[Section]:
        return [
            f"Probabilities of {name}: {listing((f'{level} {share:.0%}' for level, share in shares.items()), 20)}."
            for name, shares in self.level_probabilities.items()
        ]


def summarized(draws: Array, index: Any, level: float) -> pd.DataFrame:
    """The mean, sd and central interval of each column of draws."""
    if not 0 < level < 1:
        raise InputError(f"The level must lie strictly between 0 and 1, as 0.9 does, but is {level}.")
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return pd.DataFrame({"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "low": low, "high": high}, index)
