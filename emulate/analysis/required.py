"""The checks that every analysis makes of the model that it is given."""

from emulate.emulator.classify import Classifier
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
