"""Making the runs of a design, on this machine or a cluster, and storing them."""

from emulate.study.runner.runner import Runner, SimulatorChanged, Unfinished

__all__ = ["Runner", "SimulatorChanged", "Unfinished"]
