"""`emulate.load`."""

import os
from collections.abc import Iterable
from typing import Any

from emulate.emulator.classify import restored_classifier
from emulate.emulator.emulator import restored_emulator
from emulate.emulator.storage import archive
from emulate_support.progress import working


@working("Loading")
def load(path: str | os.PathLike[str], code: Iterable[Any] = ()) -> Any:
    """Read a saved emulator or classifier, and check that it predicts what it did when it was saved.

    Args:
        path: A file that `save` wrote, in this version or an earlier one.
        code: Your own trend functions, kernel or prior classes, and constraints. The file holds only their names.

    Returns:
        The `Emulator` or `Classifier`.

    Raises:
        InputError: If the file is damaged, or if code that it needs is missing or is not what it was fitted with.

    Examples:
        >>> import numpy as np, emulate
        >>> x = np.linspace(0, 3, 10)
        >>> emulate.fit(x, np.sin(x), kernel="matern52").save("sine.emu")
        >>> emulate.load("sine.emu").mean([1.5]).round(2)
        array([1.])
    """
    return archive.read(path, code, _restored)


def _restored(contents: archive.Contents) -> Any:
    return restored_classifier(contents) if "classes" in contents else restored_emulator(contents)
