"""Emulators of expensive simulators. Names load on first use, so that importing this is quick."""

from importlib import import_module
from typing import TYPE_CHECKING

from emulate.notices import EmulatorWarning as EmulatorWarning
from emulate.version import __version__ as __version__
from emulate_support.errors import InputError as InputError

if TYPE_CHECKING:
    from emulate.analysis.adaptive.next_runs import next_runs as next_runs
    from emulate.analysis.inverse.abc import abc as abc
    from emulate.analysis.inverse.calibration.calibrate import calibrate as calibrate
    from emulate.analysis.inverse.calibration.result import Calibration as Calibration
    from emulate.analysis.inverse.matching.history_match import history_match as history_match
    from emulate.analysis.inverse.matching.result import HistoryMatch as HistoryMatch
    from emulate.analysis.inverse.posterior import InputPosterior as InputPosterior
    from emulate.analysis.optimization.optimize import optimize as optimize
    from emulate.analysis.optimization.result import Optimization as Optimization
    from emulate.analysis.optimization.robust.result import RobustDesign as RobustDesign
    from emulate.analysis.pareto.pareto import pareto as pareto
    from emulate.analysis.pareto.result import ParetoFront as ParetoFront
    from emulate.analysis.reliability.assessment import reliability as reliability
    from emulate.analysis.reliability.result import Reliability as Reliability
    from emulate.analysis.sensitivity.estimation import sensitivity as sensitivity
    from emulate.analysis.sensitivity.result import Sensitivity as Sensitivity
    from emulate.analysis.uncertainty.propagation import uncertainty as uncertainty
    from emulate.analysis.uncertainty.result import Uncertainty as Uncertainty
    from emulate.emulator.classify import Classifier as Classifier
    from emulate.emulator.classify import classify as classify
    from emulate.emulator.emulator import Emulator as Emulator
    from emulate.emulator.fit import fit as fit
    from emulate.emulator.load import load as load
    from emulate.emulator.model.prediction import Prediction as Prediction
    from emulate.emulator.summary.details import Details as Details
    from emulate.report.document import write_report as write_report
    from emulate.study.loop import run_study as run_study
    from emulate.study.study_file import read_study as read_study
    from emulate.validation.classes import ClassValidation as ClassValidation
    from emulate.validation.result import FieldValidation as FieldValidation
    from emulate.validation.result import Validation as Validation
    from emulate.validation.validating import validate as validate
    from emulate.validation.verdict.decision import Decision as Decision
    from emulate.validation.verdict.verdict import Verdict as Verdict

_MODULES = {
    "abc": "analysis.inverse.abc",
    "calibrate": "analysis.inverse.calibration.calibrate",
    "Calibration": "analysis.inverse.calibration.result",
    "Classifier": "emulator.classify",
    "classify": "emulator.classify",
    "ClassValidation": "validation.classes",
    "Decision": "validation.verdict.decision",
    "Details": "emulator.summary.details",
    "Emulator": "emulator.emulator",
    "FieldValidation": "validation.result",
    "fit": "emulator.fit",
    "history_match": "analysis.inverse.matching.history_match",
    "HistoryMatch": "analysis.inverse.matching.result",
    "InputPosterior": "analysis.inverse.posterior",
    "load": "emulator.load",
    "next_runs": "analysis.adaptive.next_runs",
    "Optimization": "analysis.optimization.result",
    "optimize": "analysis.optimization.optimize",
    "pareto": "analysis.pareto.pareto",
    "ParetoFront": "analysis.pareto.result",
    "Prediction": "emulator.model.prediction",
    "read_study": "study.study_file",
    "Reliability": "analysis.reliability.result",
    "reliability": "analysis.reliability.assessment",
    "RobustDesign": "analysis.optimization.robust.result",
    "run_study": "study.loop",
    "Sensitivity": "analysis.sensitivity.result",
    "sensitivity": "analysis.sensitivity.estimation",
    "Uncertainty": "analysis.uncertainty.result",
    "uncertainty": "analysis.uncertainty.propagation",
    "validate": "validation.validating",
    "Validation": "validation.result",
    "Verdict": "validation.verdict.verdict",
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
