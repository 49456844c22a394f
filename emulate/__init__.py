"""Emulators of expensive simulators. Names load on first use, so that importing this is quick."""

from importlib import import_module
from typing import TYPE_CHECKING

from emulate.notices import EmulatorWarning as EmulatorWarning
from emulate.version import __version__ as __version__
from emulate_support.errors import InputError as InputError

if TYPE_CHECKING:
    from emulate.analysis.adaptive.next_runs import next_runs as next_runs
    from emulate.analysis.inverse.abc import abc as abc
    from emulate.analysis.inverse.calibration import calibrate as calibrate
    from emulate.analysis.inverse.matching import history_match as history_match
    from emulate.analysis.inverse.matching_result import HistoryMatch as HistoryMatch
    from emulate.analysis.optimization.optimize import optimize as optimize
    from emulate.analysis.sensitivity.estimation import sensitivity as sensitivity
    from emulate.analysis.uncertainty.propagation import uncertainty as uncertainty
    from emulate.emulator.classifier.classifier import Classifier as Classifier
    from emulate.emulator.classifier.classifier import classify as classify
    from emulate.emulator.emulator import Emulator as Emulator
    from emulate.emulator.emulator import load as load
    from emulate.emulator.fit import fit as fit
    from emulate.report.document import write_report as write_report
    from emulate.study.loop import run_study as run_study
    from emulate.study.study_file import read_study as read_study
    from emulate.validation.validating import validate as validate

_MODULES = {
    "abc": "analysis.inverse.abc",
    "calibrate": "analysis.inverse.calibration",
    "Classifier": "emulator.classifier.classifier",
    "classify": "emulator.classifier.classifier",
    "Emulator": "emulator.emulator",
    "fit": "emulator.fit",
    "history_match": "analysis.inverse.matching",
    "HistoryMatch": "analysis.inverse.matching_result",
    "load": "emulator.emulator",
    "next_runs": "analysis.adaptive.next_runs",
    "optimize": "analysis.optimization.optimize",
    "read_study": "study.study_file",
    "run_study": "study.loop",
    "sensitivity": "analysis.sensitivity.estimation",
    "uncertainty": "analysis.uncertainty.propagation",
    "validate": "validation.validating",
    "write_report": "report.document",
}

if not TYPE_CHECKING:  # hidden from type checkers, which would otherwise accept any misspelt name
    __all__ = ["EmulatorWarning", "InputError", "gp", *_MODULES]

    def __getattr__(name: str) -> object:
        if name == "gp":
            return import_module("emulate.gp")
        if name not in _MODULES:
            raise AttributeError(f"module 'emulate' has no attribute {name!r}")
        return getattr(import_module(f"emulate.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
