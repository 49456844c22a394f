"""Splitting an emulator's uncertainty among its fidelities, so that each level's runs can be weighed by their cost."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from designs.inputs import Fidelities
from emulate.emulator.data.columns import as_text
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array
from emulate.notices import listing
from emulate_support.errors import InputError


class Level(NamedTuple):
    """One fidelity of an emulator, and the part of the dearest level's variance that its runs can remove.

    Attributes:
        own: The emulator of this fidelity.
        open: The dearest emulator as it would be if all cheaper fidelities than this were known exactly.
        settled: The same if this one were known too. It is None for the dearest, which would leave no variance.
        cost: That of one run.
    """

    own: Emulator
    open: Emulator
    settled: Emulator | None
    cost: float

    def covariance(self, output: Hashable, points: Array) -> tuple[Array, Array]:
        """That part of one output's covariance, and the variance of a run's noise, on the dearest modelled scale."""
        (block, column), (own, place) = self.open.block_of(output), self.own.block_of(output)
        covariance = block.covariance(points, points, column)
        if self.settled:
            covariance -= self.settled.block_of(output)[0].covariance(points, points, column)
        return covariance, own.noise(points)[:, place] * (
            own.transform.spread[place] / block.transform.spread[column]
        ) ** 2


def levels_to_run(emulator: Emulator, costs: Any) -> list[Level]:
    """All the fidelities if their costs are known, the cheapest first. Otherwise runs are chosen at the dearest."""
    fidelity = emulator.fidelity
    if fidelity is None and costs is not None:
        raise InputError("Costs are for an emulator of several fidelities. Fit one with `fidelity`, or leave them out.")
    costs = (fidelity.costs or None) if fidelity and costs is None else costs
    if fidelity is None or not fidelity.are_several or costs is None:
        return [Level(emulator, emulator, None, 1.0)]
    if hasattr(costs, "keys"):
        given = {as_text(level): cost for level, cost in dict(costs).items()}
        if absent := [level for level in fidelity.levels if as_text(level) not in given]:
            raise InputError(f"There is no cost for {fidelity.name} = {listing(absent)}. Give one for each fidelity.")
        costs = [given[as_text(level)] for level in fidelity.levels]
    costs, owns = Fidelities(fidelity.levels, costs).costs, [emulator]
    while owns[0].cheaper:
        owns.insert(0, owns[0].cheaper)
    settled = [_settled(emulator, level) for level in range(fidelity.level)]
    return list(map(Level, owns, [emulator, *settled], [*settled, None], costs))


def _settled(emulator: Emulator, level: int) -> Emulator:
    structures = tuple(each.inflated(0.0) if each.level <= level else each for each in emulator.structures)
    return Emulator(emulator.runs, emulator.settings, emulator.encoding, structures)
