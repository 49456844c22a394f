"""The options and sizes that a fit to gradients cannot take."""

from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.settings import Settings
from emulate_support.errors import InputError

_MOST_RUNS = 2000  # Each run keeps at least one derivative, and there is no nearest-neighbour method for them.
_MOST_ENTRIES = 4e7  # Kernels hold a dozen arrays with an entry for each pair of runs and each input: 4 GB in all.


def check_support(runs: Runs, settings: Settings) -> None:
    """Refuse, before it starts, a fit that could not use the runs' gradients."""
    if not runs.gradients:
        return
    unsupported = {
        'layout="field"': settings.layout == "field",
        f'inference="{settings.inference}"': settings.inference in ("vecchia", "mcmc"),
        'noise="varying"': settings.noise == "varying",
        'kernel="matern12", which has no derivatives': settings.kernel == "matern12",
    }
    for option in (option for option, is_given in unsupported.items() if is_given):
        raise InputError(f"Gradients cannot go with {option}. Leave out either that option or the gradients.")
    count, inputs = int(runs.used.sum()), runs.x.shape[1]
    if count > (most := min(_MOST_RUNS, int((_MOST_ENTRIES / inputs) ** 0.5))):
        raise InputError(
            f"With {inputs} inputs, a fit to gradients takes at most {most:,} runs, and there are {count:,}. "
            "Leave out the gradients, or fit fewer runs."
        )
