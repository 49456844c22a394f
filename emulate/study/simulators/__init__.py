"""Starting a simulator in a run's folder, and reading its outputs."""

from emulate.study.simulators.outputs import Output
from emulate.study.simulators.simulator import Simulator, function, program

__all__ = ["Output", "Simulator", "function", "program"]
