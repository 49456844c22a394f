"""Checking the runs against the settings, and choosing the encoding."""

import numpy as np

from emulate.emulator.data.encoding import Encoding, find_levels
from emulate.emulator.data.outputs import FIELD_FROM
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting import solvers
from emulate.emulator.fitting.constants import FEWEST_AT_A_LEVEL
from emulate.emulator.fitting.gradients.limits import check_support
from emulate.emulator.fitting.gradients.power_laws import with_power_laws
from emulate.emulator.fitting.outputs.reach import SPARE_RUNS
from emulate.emulator.fitting.settings import Settings
from emulate_support.errors import InputError


def prepared(runs: Runs, settings: Settings) -> Runs:
    """The runs, checked against the settings and with their repeats merged."""
    are_several = runs.fidelity is not None and runs.fidelity.are_several
    if are_several and settings.transform == "boxcox":
        raise InputError('Several fidelities cannot go with transform="boxcox". Leave it out, or give "log".')
    if settings.noise is None:
        runs = runs.merged(find_levels(runs, settings.space))
    if runs.fidelity and runs.fidelity.level:
        runs.require(FEWEST_AT_A_LEVEL, "to link a fidelity to the cheaper one. A dozen is a good start")
    else:
        runs.require(1 + SPARE_RUNS, "for any emulator. About ten per input is a good start")
    # A cheap run is biased, and may be in other units, so the bounds are those of the dearest alone.
    for name, (low, high) in settings.bounds.items() if not runs.fidelity or runs.fidelity.is_dearest else ():
        values = runs.y[name].to_numpy()
        if (beyond := runs.used & ((values < low) | (values > high))).any():
            raise InputError(
                f"{name!r} lies outside its bounds ({low:g}, {high:g}) in {runs.named(beyond)}. "
                "Widen the bounds, or exclude what is wrong."
            )
    if settings.transform == "log":
        for row, column in np.argwhere((runs.y.to_numpy() <= 0) & runs.used[:, None])[:1]:
            raise InputError(
                f"{runs.y.columns[column]!r} is not positive in {runs.named(row)}, so it has no logarithm. "
                + ("Leave out the transform, or that run." if are_several else 'Use transform="boxcox".')
            )
    sites = len(runs.used_x.drop_duplicates()) if settings.noise else int(runs.used.sum())
    check_support(runs, settings)
    solvers.check_size(settings, sites, min(runs.y.shape[1], FIELD_FROM))
    return runs


def encoding_for(runs: Runs, settings: Settings) -> Encoding:
    drop_repeats = settings.is_automatic and not callable(settings.trend)  # a user's function may need them
    drop_repeats &= not runs.gradients  # Gradients tell apart inputs that moved together.
    encoding = Encoding.of(runs.pooled(), settings.space, find_stretch=settings.is_automatic, drop_repeats=drop_repeats)
    return with_power_laws(encoding, runs) if settings.is_automatic else encoding
