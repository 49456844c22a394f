"""Input spaces, and where in them to run a simulator.

Names load on first use, so that `import designs` does not pay for pandas, SciPy or Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from emulate_support.errors import InputError as InputError

if TYPE_CHECKING:
    from designs.classical import box_behnken as box_behnken
    from designs.classical import central_composite as central_composite
    from designs.classical import factorial as factorial
    from designs.classical import fractional_factorial as fractional_factorial
    from designs.classical import plackett_burman as plackett_burman
    from designs.extension import extend as extend
    from designs.fidelities import nested as nested
    from designs.filling import halton as halton
    from designs.filling import latin_hypercube as latin_hypercube
    from designs.filling import maximin as maximin
    from designs.filling import maxpro as maxpro
    from designs.filling import sobol as sobol
    from designs.inputs import Categories as Categories
    from designs.inputs import Distribution as Distribution
    from designs.inputs import Fidelities as Fidelities
    from designs.inputs import Fixed as Fixed
    from designs.inputs import Input as Input
    from designs.inputs import Integer as Integer
    from designs.inputs import LogRange as LogRange
    from designs.inputs import Ordinal as Ordinal
    from designs.inputs import Range as Range
    from designs.measures import Quality as Quality
    from designs.measures import quality as quality
    from designs.methods import DEFAULT_METHOD as DEFAULT_METHOD
    from designs.methods import METHODS as METHODS
    from designs.methods import generate as generate
    from designs.methods import takes_size as takes_size
    from designs.nearby import close_pairs as close_pairs
    from designs.nearby import validation as validation
    from designs.plots import plot_pairs as plot_pairs
    from designs.space import Space as Space

_NAMES_BY_MODULE = {
    "classical": ["box_behnken", "central_composite", "factorial", "fractional_factorial", "plackett_burman"],
    "extension": ["extend"],
    "fidelities": ["nested"],
    "filling": ["halton", "latin_hypercube", "maximin", "maxpro", "sobol"],
    "inputs": ["Categories", "Distribution", "Fidelities", "Fixed", "Input", "Integer", "LogRange", "Ordinal", "Range"],
    "measures": ["Quality", "quality"],
    "methods": ["DEFAULT_METHOD", "METHODS", "generate", "takes_size"],
    "nearby": ["close_pairs", "validation"],
    "plots": ["plot_pairs"],
    "space": ["Space"],
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:  # hidden from type checkers, which would otherwise accept any misspelt name
    __all__ = sorted(["InputError", *_MODULES])

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'designs' has no attribute {name!r}")
        return getattr(import_module(f"designs.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
