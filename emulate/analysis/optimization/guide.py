"""The emulator that steers a simulator's runs."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from designs.inputs import LogRange
from designs.space import Space
from emulate.analysis.inputs.region import box_of
from emulate.analysis.simulating import quietly_updated
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.automatic.quick import QuickSettings
from emulate.emulator.fitting.preparation import encoding_for, prepared
from emulate.emulator.fitting.settings import Settings
from emulate.gp.arrays import Array, Indices, Mask

# By these factors the runs grow between fits, for the stationary and the flexible rival.
_REFIT_GROWTH, _GROWTH_IF_SURPRISED = (1.05, 1.4), (1.0, 1.12)
_WIDE_RANGE = 3.0  # the ratio of an input's ends, below which its logarithm is nearly a straight line
_MOST_WIDENING = 0.5  # of the decades that the runs span; with more, a power would need a steeper warp than is allowed
_SURPRISE = 3.0  # standard deviations
_MEMORY = 0.75  # the share of its advantage that a rival keeps from one run to the next, as the search moves on
_CLEAR_RATIO = 0.6  # of two models' errors, below which the less usual model takes over
_CLEAR_ADVANTAGE = (1 - _CLEAR_RATIO) / (1 + _CLEAR_RATIO)


class Scaling(NamedTuple):
    """The `settings` for a rival, and the ranges of the inputs that it takes by logarithms of its own accord."""

    settings: Settings
    logarithmic: dict[str, LogRange]

    def fitted(self, runs: Runs, is_flexible: bool) -> Emulator:
        """A warp bends only within the unit cube, so a logarithmic input spans that over its whole range.

        Evenly spread runs would otherwise leave out much of its low end, which is just where 1/x is steep.
        """
        settings = QuickSettings.of(self.settings, is_flexible)
        encoding = encoding_for(prepared(runs, settings), settings)
        low, span, stretch = encoding.low.copy(), encoding.span.copy(), encoding.stretch.copy()
        for name, item in self.logarithmic.items():
            if stretch[at := list(map(str, encoding.names)).index(name)]:
                least, most, room = low[at], low[at] + span[at], (1 + stretch[at]) ** _MOST_WIDENING
                low[at], high = np.clip(item.low, least / room, least), np.clip(item.high, most, most * room)
                span[at], stretch[at] = high - low[at], high / low[at] - 1
        return Emulator.fitted(runs, settings, kept=(replace(encoding, low=low, span=span, stretch=stretch), ()))


@dataclass(frozen=True, eq=False)
class Guide:
    """In place of an automatic emulator, a stationary and a flexible rival. Other emulators have no rival.

    The flexible one follows steep or kinked outputs. It can also fit a few runs by coincidence, and then hides optima
    from the search. Its own leave-one-out errors would not show that, so the rivals are judged by how well they
    predict each new run before it is made (Dawid's prequential principle), and each output is steered by the better.

    Attributes:
        choices: How the rivals may be fitted: with the inputs as they are, and by their logarithms if any could be.
        watched: Which outputs bear on the search.
        advantages: By output, a running mean of (a - b) / (a + b), for the stationary and flexible errors a and b.
        fitted_to: How many runs each rival had at its last fit.
    """

    rivals: tuple[Emulator, ...]
    choices: tuple[Scaling, ...]
    watched: Mask
    advantages: Array
    fitted_to: Indices

    @classmethod
    def of(
        cls, given: Emulator, searched: Space, outputs: Collection[Hashable], limited: Collection[Hashable]
    ) -> Guide:
        """The `limited` outputs start with the flexible rival, since a limit needs accuracy more than exploration."""
        names, runs = pd.Index(given.outputs), given.runs
        watched, advantages = names.isin(outputs), 2 * _CLEAR_ADVANTAGE * names.isin(limited)
        if given.cheaper or not given.settings.is_automatic:
            return cls((given,), (), watched, advantages, np.array([len(runs.x)]))
        choices = _scalings(given, searched)
        return cls(_rivals(runs, choices, watched), choices, watched, advantages, np.full(2, len(runs.x)))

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
        count, growth = len(self.rivals), total / self.fitted_to
        steered = [self.watched, self._flexible_leads][:count]
        is_surprised = ((errors > _SURPRISE * sds).any(axis=1) & steered).any(axis=1)
        refits = growth >= np.where(is_surprised, _GROWTH_IF_SURPRISED[:count], _REFIT_GROWTH[:count])
        rivals = tuple(quietly_updated(rival, x, y, refit=False) for rival in self.rivals)
        if self.choices and refits[1]:
            rivals, refits[0] = _rivals(rivals[0].runs, self.choices, self.watched), True
        elif refits[0]:
            kept = (rivals[0].encoding, ()) if self.choices else None  # to be mixed, rivals must scale the inputs alike
            rivals = (Emulator.fitted(rivals[0].runs, rivals[0].settings, kept=kept), *rivals[1:])
        return replace(self, rivals=rivals, advantages=advantages, fitted_to=np.where(refits, total, self.fitted_to))

    @property
    def _flexible_leads(self) -> Mask:
        return self.watched & (self.advantages > _CLEAR_ADVANTAGE)


def _scalings(given: Emulator, searched: Space) -> tuple[Scaling, ...]:
    """The emulator's space and, if any inputs are positive and range widely, the same with those by their logarithms.

    A warp of a logarithm is any power of the input, so the flexible model then follows 1/x or x^3 almost exactly.
    """
    own, x = box_of(given), given.runs.x
    logarithmic = {
        name: LogRange(item.low, item.high)
        for name in own
        if (item := searched[name]).kind == own[name].kind == "continuous" and not own[name].log
        if 0 < _WIDE_RANGE * item.low <= item.high < np.inf and x[name].min() > 0
    }
    inference = given.settings.inference.replace("mcmc", "auto")  # sampling at every step would be too slow
    plain = Scaling(replace(given.settings, space=own, inference=inference), {})
    if not logarithmic:
        return (plain,)
    space = Space({name: own[name] for name in own} | logarithmic, own.constraint)
    return plain, Scaling(replace(plain.settings, space=space), logarithmic)


def _rivals(runs: Runs, choices: tuple[Scaling, ...], watched: Mask) -> tuple[Emulator, Emulator]:
    """Both rivals, with logarithmic inputs only if those serve the flexible one clearly better."""
    (chosen, flexible), *others = ((scaling, scaling.fitted(runs, is_flexible=True)) for scaling in choices)
    for scaling, other in others:
        if _left_out_error(other, watched) < _CLEAR_RATIO * _left_out_error(flexible, watched):
            chosen, flexible = scaling, other
    return chosen.fitted(runs, is_flexible=False), flexible


def _left_out_error(emulator: Emulator, watched: Mask) -> float:
    """The sum over the watched outputs of the mean leave-one-out error, as a share of the output's sd."""
    y, shares = emulator.runs.y.to_numpy(), np.zeros(len(watched))
    for block in emulator.blocks:
        results, transform = y[block.rows][:, block.columns], block.transform
        errors = results - transform.inverse(transform.forward(results) - block.leave_one_out()[0])
        shares[list(block.columns)] = np.nanmean(np.abs(errors), axis=0) / (np.nanstd(results, axis=0) + 1e-300)
    return float(shares[watched].sum())


def _errors(emulator: Emulator, x: pd.DataFrame, y: pd.DataFrame) -> tuple[Array, Array]:
    """The size of each error in predicting these runs, which is NaN for one that failed, and the predicted sd."""
    prediction = emulator.predict(x, quiet=True)
    median, sd = (np.reshape(np.asarray(each), y.shape) for each in (prediction.quantile(0.5), prediction.sd))
    results = y.to_numpy()
    return np.where(np.isfinite(results), np.abs(results - median), np.nan), sd
