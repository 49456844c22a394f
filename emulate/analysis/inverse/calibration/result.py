"""What `emulate.calibrate` finds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from designs.space import Seed, generator
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.intervals import percent
from emulate.analysis.inverse.calibration.likelihood import MeasurementLikelihood
from emulate.analysis.inverse.measurements import Measurements, abridged
from emulate.analysis.inverse.posterior import InputPosterior, thinned
from emulate.analysis.selection import Selection
from emulate.display import Section
from emulate.emulator.data.columns import select
from emulate.emulator.record import standing
from emulate.gp.arrays import Array, row_blocks
from emulate.gp.mcmc.chains import Chains
from emulate.notices import counted, listing
from emulate_support.errors import InputError
from emulate_support.progress import track, working

MOST_PREDICTIONS = 20_000
_PREDICTED_DRAWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(InputPosterior):
    """The posterior from `emulate.calibrate`. It is an `InputPosterior` whose draws go chain by chain.

    Attributes:
        extra: Each draw's hyperparameters of the discrepancy (its sizes and correlation length), in the unit cube.
        chain_count: How many chains there are.
        measured: The measurements, with their settings and errors.
        errors: The likelihood, which joins the emulator's error, the discrepancy and the observation error.
        noise: Whether the measurements were compared with one run of a random simulator, and not with its mean.
    """

    extra: Array
    chain_count: int
    measured: Measurements
    errors: MeasurementLikelihood
    noise: bool

    @cached_property
    def chains(self) -> Chains:
        """For `emulate.chains`. An input that has levels is given as its place in the unit interval."""
        draws, space = self.draws, self.unknowns.space
        inputs = [self.unit[:, at] if space[name].levels else draws[name] for at, name in enumerate(space)]
        values = np.column_stack([*inputs, self.errors.sizes(self.extra)])
        values = values.reshape(self.chain_count, -1, values.shape[1])
        return Chains((*space, *self.errors.names), values, np.zeros(values.shape[:2], dtype=bool))

    @cached_property
    def _in_unit_cube(self) -> Chains:
        """Convergence is judged here, where even an integer that is pinned to one value still moves."""
        values = np.hstack([self.unit, self.extra[:, : len(self.errors.names)]]).reshape(self.chains.draws.shape)
        return Chains(self.chains.names, values, self.chains.divergent)

    @property
    def _effective_draws(self) -> float:
        return float(np.nanmin(self._in_unit_cube.ess))

    @property
    def converged(self) -> bool:
        """Whether the chains pass the checks of R-hat and the effective sample size."""
        return self._in_unit_cube.converged

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """Summarise the posterior of each numeric input, and of any estimated size of the discrepancy.

        Args:
            level: The probability that each interval holds. By default that of the result.

        Returns:
            The mean, the sd, an interval, the width beside the prior's, R-hat and the effective number of draws.
        """
        table, chains = super().summary(level), self._in_unit_cube
        if self.errors.names:
            table = pd.concat([table, self._summarized(self.errors.sizes(self.extra), self.errors.names, level)])
        return table.join(pd.DataFrame({"R-hat": chains.rhat, "effective draws": chains.ess.round()}, chains.names))

    @cached_property
    @working("Predicting")
    def fit(self) -> pd.DataFrame:
        """Each measurement beside the calibrated simulator, and its `miss` in standard deviations of all the errors."""
        rows, measured = thinned(len(self.unit), _PREDICTED_DRAWS), self.measured
        mean, sd = measured.emulated(self.unknowns.points(self.unit[rows]), self.noise)
        size = np.sqrt(np.mean(self.errors.discrepancy_sd(self.extra[rows]) ** 2, axis=0))
        own = np.sqrt(np.mean(sd**2, axis=0))
        total = np.sqrt(own**2 + size**2 + measured.observation_sd**2 + 1e-300)
        columns = {"discrepancy sd": size, "simulated": mean.mean(axis=0), "emulator sd": own}
        return measured.to_frame().assign(**columns, miss=(measured.values - mean.mean(axis=0)) / total)

    def _cautions(self) -> list[str]:
        misses = self.fit["miss"].abs()
        limit = max(3.0, np.sqrt(2 * np.log(30 * len(misses))))
        missed = misses.index[misses > limit]
        unexplained = (
            f"No inputs explain all the measurements: the simulator still misses {listing(missed, 4)} by up to "
            f"{misses.max():.1f} standard deviations, so the intervals are too narrow. Allow for more discrepancy."
        )
        return self._in_unit_cube.complaints + ([unexplained] if len(missed) else []) + super()._cautions()

    @working("Predicting")
    def predict(
        self, settings: Any = None, *, level: float | None = None, discrepancy: bool = True, seed: Seed = 0
    ) -> pd.DataFrame:
        """Predict every output under the posterior.

        Args:
            settings: A table of the inputs that the measurements named. By default the measurements' own.
            level: The probability that each interval holds. By default that of the result.
            discrepancy: Whether the measured outputs include what was learnt about the discrepancy. If they do, they
                describe reality, and otherwise the calibrated simulator.
            seed: For the draws that give the intervals.

        Returns:
            The settings, and for each output the columns NAME_mean, NAME_sd, NAME_low and NAME_high.
        """
        own, outputs, rng = self.measured.settings, self.emulator.outputs, generator(seed)
        if settings is not None and own.columns.empty:
            raise InputError("The measurements name no inputs as settings, so there are none to vary. Leave them out.")
        table = own if settings is None else select(settings, list(own), "settings")
        if not 0 < len(table) * len(outputs) <= MOST_PREDICTIONS:
            raise InputError(f"Predict between 1 and {MOST_PREDICTIONS:,} values at a time: settings times outputs.")
        there, rows = Unknowns(self.emulator, self.unknowns.whole, table), thinned(len(self.unit), _PREDICTED_DRAWS)
        middle = self.unknowns.space.from_unit(np.median(self.unit, axis=0)[None])
        self.emulator.mean(there.complete(middle))  # for its warning of settings beyond the runs
        selection = Selection(self.emulator, np.arange(len(outputs)))
        parts = [
            selection.moments(there.points(self.unit[rows[part]]), self.noise)
            for part in track(row_blocks(len(rows), len(table) * len(outputs), 2**18), "Predicting")
        ]
        mean, sd = (np.concatenate(each).reshape(len(rows), len(table), -1) for each in zip(*parts, strict=True))
        if discrepancy and self.fit["discrepancy sd"].any():
            columns = np.unique(self.measured.columns)
            means, sds = self.measured.emulated(self.unknowns.points(self.unit[rows]), self.noise)
            shift, variance = self.errors.discrepancy(there, columns, means, sds, self.extra[rows])
            mean[..., columns], sd[..., columns] = mean[..., columns] + shift, np.sqrt(sd[..., columns] ** 2 + variance)
        figures = self._summarized(rng.normal(mean, sd).reshape(len(rows), -1), None, level)
        figures["mean"] = mean.mean(axis=0).ravel()
        names = [f"{name}_{figure}" for name in outputs for figure in figures]
        return pd.concat([table, pd.DataFrame(figures.to_numpy().reshape(len(table), -1), table.index, names)], axis=1)

    def sections(self) -> list[Section]:
        verdict = "have converged" if self.converged else "have NOT converged"
        opening = (
            f"Calibrated to {counted(len(self.measured), 'measurement')}, with {percent(self.level)} intervals from "
            f"low to high. The {self.chain_count} chains {verdict}."
        )
        fit = abridged(self.fit, self.fit["miss"].abs(), "that are missed most")
        return [opening, *self.notes, *self._input_sections(), *fit, standing(self.emulator.validation)]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            The summary, whether the chains converged, the fit to each measurement and the notes.
        """
        return {"converged": self.converged, **super().to_dict(), "measurements": self.fit.to_dict("index")}

    @property
    def _outputs(self) -> list[Any]:
        return self.measured.outputs
