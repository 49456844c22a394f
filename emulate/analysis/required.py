"""The checks that every analysis makes of the model that it is given."""

from designs.space import Space
from emulate.emulator.classify import Classifier
from emulate.emulator.data.fixed import other_fixed_value
from emulate.emulator.emulator import Emulator
from emulate.notices import warn
from emulate_support.errors import InputError


def require_emulator(model: object, source: str = "The first argument") -> Emulator:
    """Refuse anything else, and in particular a classifier, which `emulate.load` can also return."""
    if not isinstance(model, Emulator):
        found = "a classifier" if isinstance(model, Classifier) else f"of type {type(model).__name__}"
        raise InputError(
            f"{source} is {found}, and this needs an emulator. Make one with `emulate fit` or emulate.fit."
        )
    return model


def require_usable(model: object) -> None:
    """Refuse anything but an emulator, and warn if it failed its last validation."""
    if (record := require_emulator(model).validation) and record.failed:
        warn(str(record))


def require_same_constants(emulator: Emulator, space: Space, source: object = "the space") -> None:
    """Refuse to move an input that was the same in every run, since the answer would be that for the old value."""
    runs = emulator.runs.x
    if other := other_fixed_value(runs.loc[:, runs.nunique() == 1], space):
        raise InputError(f"The emulator's runs have {other} in {source}. Put it back, or make runs with this value.")
    if (fidelity := emulator.fidelity) and (other := fidelity.other_level(space)):
        raise InputError(f"The emulator is of {fidelity.named()}, but {source} has {other}. Give both the same level.")
