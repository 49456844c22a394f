"""Deciding which columns of a table are the run id, the inputs and the outputs."""

from emulate.study.roles.assignment import assign_roles

__all__ = ["assign_roles"]
