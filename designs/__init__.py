"""Input spaces, and where in them to run a simulator.

Names load on first use, so that `import designs` does not pay for pandas, SciPy or Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from designs.errors import InputError as InputError

if TYPE_CHECKING:
    from designs.filling import latin_hypercube as latin_hypercube
    from designs.filling import maximin as maximin
    from designs.inputs import Categories as Categories
    from designs.inputs import Distribution as Distribution
    from designs.inputs import Fixed as Fixed
    from designs.inputs import Input as Input
    from designs.inputs import Integer as Integer
    from designs.inputs import LogRange as LogRange
    from designs.inputs import Ordinal as Ordinal
    from designs.inputs import Range as Range
    from designs.space import Space as Space

_NAMES_BY_MODULE = {
    "errors": ["InputError"],
    "filling": ["latin_hypercube", "maximin"],
    "inputs": ["Categories", "Distribution", "Fixed", "Input", "Integer", "LogRange", "Ordinal", "Range"],
    "space": ["Space"],
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:  # hidden from type checkers, which would otherwise accept any misspelt name
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'designs' has no attribute {name!r}")
        return getattr(import_module(f"designs.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
