"""Which way of inference suits a number of runs."""

import psutil

from emulate import gp
from emulate.emulator.fitting.settings import Settings
from emulate.notices import counted
from emulate_support.errors import InputError

MOST_SEARCHED = 4000  # sites; further ones sharpen the predictions, but hardly move the parameters
_MOST_EXACT_VARIANCE = 700  # sites, for an ensemble; from here local variances take under half the time
_MOST_EXACT_SEARCH = 1000  # sites; from here the nearest-neighbour evidence is quicker, and finds much the same optimum
_MOST_EXACT_ENDING = 2500  # sites
_MOST_EXACT_ENTRIES = 6000**2  # of the runs' covariances, over all outputs
_MOST_DENSE = 5000  # sites, for the methods that have no nearest-neighbour form


def for_posteriors(settings: Settings, runs: int, sites: int, outputs: int = 1) -> gp.Inference:
    fits = sites <= _MOST_EXACT_SEARCH or sites**2 * outputs <= _MOST_EXACT_ENTRIES
    if settings.inference == "vecchia" or not (fits or _needs_exact(settings)):
        return gp.Vecchia()
    if sites < runs:
        return gp.Replicated()
    is_dear = settings.is_automatic and sites > _MOST_EXACT_VARIANCE and not _needs_exact(settings)
    return gp.LocalVariance() if is_dear else gp.Exact()


def for_search(settings: Settings, runs: int, sites: int) -> gp.Inference:
    is_large = sites > _MOST_EXACT_SEARCH and sites**2 > 500 * runs  # replicates are free only to the exact method
    return gp.Vecchia() if is_large and not _needs_exact(settings) else for_posteriors(settings, runs, sites)


def ends_exactly(settings: Settings, sites: int) -> bool:
    """Whether a few exact steps are worth their cost after a nearest-neighbour search. They can save a quarter of the
    error where the lengths are very long."""
    return settings.inference == "auto" and _MOST_EXACT_SEARCH < sites <= _MOST_EXACT_ENDING


def check_size(settings: Settings, sites: int, outputs: int) -> None:
    """Refuse, before it starts, a fit that could not finish."""
    if sites > _MOST_DENSE and (settings.inference == "mcmc" or settings.noise == "varying"):
        raise InputError(
            f'inference="mcmc" and noise="varying" take at most {_MOST_DENSE:,} distinct points, and there are '
            f"{sites:,}. Leave the option out, or fit fewer runs."
        )
    members = 24 if settings.inference == "mcmc" else 4 if settings.is_automatic else 1
    needed, present = 8 * sites**2 * (3 + outputs * members), psutil.virtual_memory().total
    if _needs_exact(settings) and needed > 0.8 * present:
        raise InputError(
            f"An exact fit of {counted(outputs, 'output')} to {sites:,} runs needs {needed / 1e9:.0f} GB of memory, "
            f'and this machine has {present / 1e9:.0f} GB. Use inference="auto", or fit fewer runs.'
        )


def _needs_exact(settings: Settings) -> bool:
    return settings.inference in ("exact", "mcmc") or settings.noise == "varying"
