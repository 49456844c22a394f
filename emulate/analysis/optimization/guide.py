"""The emulator that steers a simulator's runs."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from emulate.analysis.inputs.region import box_of
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.automatic.quick import QuickSettings
from emulate.gp.arrays import Array, Indices, Mask
from emulate.notices import EmulatorWarning

_REFIT_GROWTH = 1.05, 1.3  # in the number of runs, for the stationary and the flexible rival
_SURPRISE = 3.0  # standard deviations
_MEMORY = 0.75  # the share of its advantage that a rival keeps from one run to the next, as the search moves on
_CLEAR_ADVANTAGE = 0.25  # errors that are 0.6 of the other's


@dataclass(frozen=True, eq=False)
class Guide:
    """In place of an automatic emulator, a stationary and a flexible rival. Other emulators have no rival.

    The flexible one follows steep or kinked outputs. It can also fit a few runs by coincidence, and then hides optima
    from the search. Its own leave-one-out errors would not show that, so the rivals are judged by how well they
    predict each new run before it is made (Dawid's prequential principle), and each output is steered by the better.

    Attributes:
        watched: Which outputs bear on the search.
        advantages: By output, a running mean of (a - b) / (a + b), for the stationary and flexible errors a and b.
        fitted_to: How many runs each rival had at its last fit.
    """

    rivals: tuple[Emulator, ...]
    watched: Mask
    advantages: Array
    fitted_to: Indices

    @classmethod
    def of(cls, given: Emulator, outputs: Collection[Hashable], limited: Collection[Hashable]) -> Guide:
        """The `limited` outputs start with the flexible rival, since a limit needs accuracy more than exploration."""
        rivals: tuple[Emulator, ...] = (given,)
        names, runs = pd.Index(given.outputs), given.runs
        if given.settings.is_automatic and not given.fidelity:
            inference = given.settings.inference.replace("mcmc", "auto")  # sampling at every step would be too slow
            settings = replace(given.settings, space=box_of(given), inference=inference)
            rivals = tuple(Emulator.fitted(runs, QuickSettings.of(settings, flexible)) for flexible in (False, True))
        return cls(
            rivals, names.isin(outputs), 2 * _CLEAR_ADVANTAGE * names.isin(limited), np.full(len(rivals), len(runs.x))
        )

    @cached_property
    def emulator(self) -> Emulator:
        """Each output's better model."""
        if len(self.rivals) == 1:
            return self.rivals[0]
        stationary, flexible = self.rivals
        if [block.columns for block in stationary.blocks] != [block.columns for block in flexible.blocks]:
            return flexible if self._flexible_leads.any() else stationary  # they took a curve apart differently
        structures = tuple(
            (second if self._flexible_leads[list(first.columns)].any() else first).structure
            for first, second in zip(stationary.blocks, flexible.blocks, strict=True)
        )
        return Emulator(stationary.runs, stationary.settings, stationary.encoding, structures)

    def updated(self, x: pd.DataFrame, y: pd.DataFrame) -> Guide:
        """With more runs.

        Fitting is most of the work. So a rival is only conditioned on them, unless the runs have grown by a good share
        or it was surprised by an output that it steers.
        """
        errors, sds = np.swapaxes([_errors(rival, x, y) for rival in self.rivals], 0, 1)
        advantages, total = self.advantages, len(self.rivals[0].runs.x) + len(x)
        for latest in (errors[0] - errors[-1]) / (errors[0] + errors[-1] + 1e-300):
            advantages = np.where(np.isnan(latest), advantages, _MEMORY * advantages + (1 - _MEMORY) * latest)
        is_surprised = (errors > _SURPRISE * sds).any(axis=1) & [self.watched, self._flexible_leads][: len(errors)]
        refits = is_surprised.any(axis=1) | (total >= np.multiply(_REFIT_GROWTH[: len(errors)], self.fitted_to))
        # A fit scales the inputs to the box around the runs. The rivals can be mixed only if they scale them alike.
        if refits.any() and self._outgrows_its_box(x):
            refits[:] = True
        rivals = tuple(quietly_updated(rival, x, y, refit) for rival, refit in zip(self.rivals, refits, strict=True))
        return Guide(rivals, self.watched, advantages, np.where(refits, total, self.fitted_to))

    def _outgrows_its_box(self, x: pd.DataFrame) -> bool:
        encoding = self.rivals[0].encoding
        values = np.vstack([encoding.values(each)[0] for each in (self.rivals[0].runs.used_x, x)])
        return bool((values.min(axis=0) < encoding.low).any() or (np.ptp(values, axis=0) > encoding.span).any())

    @property
    def _flexible_leads(self) -> Mask:
        return self.watched & (self.advantages > _CLEAR_ADVANTAGE)


def quietly_updated(emulator: Emulator, x: Any, y: Any, refit: bool) -> Emulator:
    """Update without warnings, which would be repeated at every step."""
    with warnings.catch_warnings(action="ignore", category=EmulatorWarning):
        return emulator.update(x, y, refit=refit)


def _errors(emulator: Emulator, x: pd.DataFrame, y: pd.DataFrame) -> tuple[Array, Array]:
    """The size of each error in predicting these runs, which is NaN for one that failed, and the predicted sd."""
    prediction = emulator.predict(x, quiet=True)
    median, sd = (np.reshape(np.asarray(each), y.shape) for each in (prediction.quantile(0.5), prediction.sd))
    results = y.to_numpy()
    return np.where(np.isfinite(results), np.abs(results - median), np.nan), sd
