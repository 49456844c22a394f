"""What calibration and approximate Bayesian computation both give: draws of the unknown inputs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designs.space import Space
from emulate.analysis.inputs.assumptions import space_in_words
from emulate.analysis.inputs.region import kept_to
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.intervals import checked_level
from emulate.display import Printable, Section
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import standing_as_data
from emulate.gp.arrays import Array, Indices
from emulate.notices import listing

if TYPE_CHECKING:
    from emulate.plotting import Figure


@dataclass(frozen=True, eq=False, repr=False)
class InputPosterior(Printable):
    """Draws from the posterior of the unknown inputs, from `emulate.abc` or `emulate.calibrate`.

    Attributes:
        unknowns: The inputs that were to be found. Their distributions are the prior.
        unit: The draws, in the unit cube of those inputs.
        level: The probability that each interval holds.
    """

    unknowns: Unknowns
    unit: Array
    level: float

    @property
    def emulator(self) -> Emulator:
        """The emulator that gave the draws, with any new runs."""
        return self.unknowns.emulator

    @property
    def draws(self) -> pd.DataFrame:
        """A row for each draw, and a column for each unknown input."""
        return self.unknowns.space.from_unit(self.unit)

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """Summarise the posterior of each numeric input.

        Args:
            level: The probability that each interval holds. By default that of the result.

        Returns:
            The mean, the sd, an interval from low to high, and the posterior's width beside the prior's.
        """
        space = self.unknowns.space
        numeric = [not item.levels for item in space.inputs]
        draws, evenly = self.draws.loc[:, numeric], np.tile((np.arange(1000)[:, None] + 0.5) / 1000, len(space))
        # By way of the inputs' values, so that an integer's draws do not spread over its part of the unit interval.
        tables = self.draws, Space.from_unit(space, evenly)
        own, prior = (Space.to_unit(space, table)[:, numeric].std(axis=0) for table in tables)
        table = self._summarized(draws.to_numpy(dtype=float), list(draws), level)
        return table.assign(**{"width / prior": np.round(own, 12) / (prior + 1e-300)})

    @property
    def level_probabilities(self) -> dict[str, dict[Any, float]]:
        """For each input that has levels, the probability of each."""
        draws, space = self.draws, self.unknowns.space
        shares = {name: {level: float((draws[name] == level).mean()) for level in space[name].levels} for name in space}
        return {name: each for name, each in shares.items() if each}

    def plot(self, names: list[str] | None = None) -> Figure:
        """Make a corner plot: each input's posterior beside its prior, and each pair's joint posterior.

        Args:
            names: The inputs to show. By default the six about which most was learnt.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.inverse.pair_plots import plot_corner

        return plot_corner(
            self.unknowns.space, self.unknowns.space.marginal_unit(self.unit), names, self.emulator.units
        )

    @cached_property
    def notes(self) -> list[str]:
        """What the user should know before relying on the posterior."""
        return self._cautions()

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            The summary, the probabilities of levels and the notes.
        """
        return {
            "level": self.level,
            "inputs": self.summary().to_dict("index"),
            "levels": self.level_probabilities,
            "notes": self.notes,
        } | standing_as_data(self.emulator.validation)

    @property
    def _outputs(self) -> list[Any] | None:
        """The outputs that the posterior rests on, if those may be fewer than all."""
        return None

    def _cautions(self) -> list[str]:
        space = self.unknowns.space
        cautions = self.unknowns.cautions(self.unit[thinned(len(self.unit), 200)], "the posterior", self._outputs)
        unit = space.marginal_unit(self.unit)
        crowded = np.maximum((unit < 0.03).mean(axis=0), (unit > 0.97).mean(axis=0)) > 0.3
        at_an_end = [name for name, is_so in zip(space, crowded, strict=True) if is_so and not space[name].levels]
        if names := listing(at_an_end):
            cautions.append(f"The draws crowd against an end of the range of {names}, which may be too narrow.")
        return cautions

    def _input_sections(self) -> list[Section]:
        table = self.summary()
        chances = [
            f"Probabilities of {name}: {listing((f'{level} {share:.0%}' for level, share in shares.items()), 20)}."
            for name, shares in self.level_probabilities.items()
        ]
        error = f"Each mean has a Monte Carlo error of about {self._effective_draws**-0.5:.1%} of its sd."
        prior = space_in_words("The prior", self.unknowns.whole)
        return [*([table, error] if len(table) else []), *chances, prior, *kept_to(self.unknowns.space)]

    @property
    def _effective_draws(self) -> float:
        """How many independent draws these are worth. Particles that have moved are nearly independent."""
        return len(np.unique(self.unit, axis=0))

    def _summarized(self, draws: Array, index: Any, level: float | None) -> pd.DataFrame:
        """The mean, sd and central interval of each column of draws."""
        level = self.level if level is None else checked_level(level)
        low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        columns = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "low": low, "high": high}
        return pd.DataFrame(columns, index)


def thinned(size: int, count: int) -> Indices:
    """Up to `count` positions among `size`, evenly spaced."""
    return np.unique(np.linspace(0, size - 1, count).astype(int))
