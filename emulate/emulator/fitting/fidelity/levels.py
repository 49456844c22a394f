"""Fitting each fidelity on the one below it, and deciding how far to trust the cheaper runs."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.gaps import by_pattern, whole_rows
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.estimation import estimate, output_scaling
from emulate.emulator.fitting.fidelity.coupling import coupled_member
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.block import Block
from emulate.emulator.model.conditioning.blocks import conditioned
from emulate.emulator.model.draws.paths import region_of
from emulate.emulator.model.fidelity.blocks import coupled_block, split_field
from emulate.emulator.model.fidelity.cheaper import Cheaper, rescaled
from emulate.emulator.model.fidelity.coupled import Coupled
from emulate.emulator.model.structure import Basis, Ensemble, Member, Structure
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Indices
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import track

_MOST_FITTED, _LEAST_FITTED = 5, 0.25  # components of a field's differences, and their size beside the first


def estimate_level(
    runs: Runs, settings: Settings, encoding: Encoding, cheap: Sequence[Block], executor: Executor | None
) -> tuple[Structure, ...]:
    """The structures for one level's `runs`, given the blocks of the next cheaper one.

    Each single output is fitted by itself. A field is cut into pieces only where the dear runs have gaps in it.
    """
    assert runs.fidelity
    level, runs = runs.fidelity.level, runs.alone()
    y, pieces = runs.y.to_numpy()[runs.used], list[Block]()
    for block in cheap:
        places = by_pattern(y[:, list(block.columns)]) if block.is_field else np.arange(len(block.columns))[:, None]
        pieces += [block if len(each) == len(block.columns) else block.only(each) for each in places]
    with blas_threads_for(len(cheap[0].points)):
        found = [_Piece(runs, settings, encoding, piece).structures(executor) for piece in track(pieces, "Linking")]
    return tuple(replace(structure, level=level) for structures in found for structure in structures)


def bounded_at_dearest(structures: Sequence[Structure], runs: Runs) -> tuple[Structure, ...]:
    """The structures, with the outputs' bounds lifted from those of the cheaper levels, whose runs may pass them."""
    dearest = len(runs.fidelity.levels) - 1 if runs.fidelity else 0
    return tuple(
        replace(each, transform=replace(each.transform, low=-np.inf, high=np.inf)) if each.level < dearest else each
        for each in structures
    )


@dataclass(frozen=True, eq=False)
class _Piece:
    """The outputs of the block `cheap`, which the same dear runs have."""

    runs: Runs
    settings: Settings
    encoding: Encoding
    cheap: Block

    def structures(self, executor: Executor | None) -> tuple[Structure, ...]:
        """A single output averages the coupled model with that of the dear runs alone. A field takes the better one.

        Both state errors that hold, so their weights follow from those, by the power that weights other models.
        """
        alone = self._alone(executor)
        if len(self.cheap.columns) > 1:
            coupled = self._field()
        else:
            coupled = self._single(alone[0].transform if alone else self._borrowed_transform())
        if not alone:
            return (coupled,)
        points = self.encoding.encode(self.runs.used_x)
        without = [conditioned(structure, self.runs, self.encoding, points) for structure in alone]
        ratio = self._error([coupled_block(coupled, self.cheap, self.runs, self.encoding)]) / self._error(without)
        weight = 1 / (1 + min(c.COUPLED_FAVOUR * ratio, 1e3) ** c.ERROR_POWER)
        if weight < (0.5 if coupled.basis else c.LEAST_WEIGHT):
            return alone
        [member] = coupled.ensemble.members
        member = replace(member, coupling=member.coupling and replace(member.coupling, error_ratio=ratio))
        return (replace(coupled, ensemble=_averaged(member, 1.0 if coupled.basis else weight, alone[0].ensemble)),)

    def _alone(self, executor: Executor | None) -> tuple[Structure, ...]:
        """The ordinary fit to the dear runs, or none if they are too few for it."""
        columns, runs = list(self.cheap.columns), self.runs
        own = replace(runs, y=runs.y.iloc[:, columns], sds=None if runs.sds is None else runs.sds[:, columns])
        settings = replace(self.settings, index=None, layout="field" if len(columns) > 1 else "separate")
        try:
            found = estimate(replace(own, excluded=~runs.used), settings, self.encoding, {}, executor)
        except InputError:
            return ()
        return tuple(replace(each, columns=tuple(columns[at] for at in each.columns)) for each in found)

    def _single(self, transform: OutputTransform) -> Structure:
        problem = self._problem(transform)
        cheaper = Cheaper(rescaled(self.cheap, transform), self.encoding.numeric_count)
        member = coupled_member(problem, cheaper, _shape(self.cheap))
        return Structure(self.cheap.columns, transform, Ensemble((member,)), problem.inference)

    def _field(self) -> Structure:
        """The differences share one correlation, which is fitted to their largest principal components."""
        cheap, problem = self.cheap, self._problem(transform := self._borrowed_transform())
        field = split_field(cheap, self.encoding.numeric_count, problem.points, problem.values)
        sizes = np.linalg.norm(field.mixing.loadings[: -len(cheap.mixing.loadings)], axis=1)[:_MOST_FITTED]
        count = max(1, int((sizes >= _LEAST_FITTED * sizes.max(initial=0.0)).sum()))
        member = coupled_member(
            replace(problem, values=field.values[:, :count], zero=np.inf), field.cheaper, _shape(cheap), 1.0
        )
        basis = Basis(np.empty((0, len(cheap.columns))), ())
        return Structure(cheap.columns, transform, Ensemble((member,)), problem.inference, basis)

    def _borrowed_transform(self) -> OutputTransform:
        """The cheap centre and spread, with the dear runs' own bounds and range of logarithms."""
        y, cheap = self.runs.y.iloc[self.runs.used, list(self.cheap.columns)], self.cheap.transform
        own = output_scaling(y.to_numpy(), self.settings, self.settings.bounds.get(y.columns[0], ()))
        return replace(own, centre=cheap.centre, spread=cheap.spread)

    def _problem(self, transform: OutputTransform) -> Problem:
        runs, columns = self.runs, np.array(self.cheap.columns)
        rows: Indices = np.flatnonzero(runs.used & whole_rows(runs.y.to_numpy()[:, columns]))
        points = self.encoding.encode(runs.x.iloc[rows])
        order = np.lexsort([*runs.y.to_numpy()[np.ix_(rows, columns)].T, *points.T])  # so that their order is no matter
        y = runs.y.to_numpy()[np.ix_(rows[order], columns)]
        noise = None if runs.sds is None else (runs.sds[rows[order], columns[0]] * transform.slope(y)[:, 0]) ** 2
        zero = np.inf if transform.box_cox else float(transform.forward(np.zeros(1))[0])
        values = transform.forward(y)
        return Problem(points[order], values, self.encoding, gp.Polynomial(), self.settings, zero, noise=noise)

    def _error(self, blocks: Sequence[Block]) -> float:
        """The typical error that these blocks expect at new points, so that a few far corners cannot decide it."""
        probes = region_of(self.cheap.points, self.encoding.numeric_count, np.random.default_rng(0))[: c.PROBES]
        spreads = dict(zip(self.cheap.columns, self.cheap.transform.spread, strict=True))
        variances = [
            block.predict(probes, False)[1] * (block.transform.spread / [spreads[at] for at in block.columns]) ** 2
            for block in blocks
        ]
        return float(np.exp(np.log(np.sqrt(np.hstack(variances).mean(axis=1)) + 1e-15).mean()))


def _shape(block: Block) -> gp.Kernel:
    """The kernel of the block's heaviest member, at the cheapest fidelity that it builds on."""
    lead = block.processes[0].members[0]
    return (
        _shape(lead.cheaper.block) if isinstance(lead, Coupled) else block.processes[0].ensemble.members[0].model.kernel
    )


def _averaged(coupled: Member, weight: float, alone: Ensemble) -> Ensemble:
    """The blind spots of the dear runs count only if those runs carry most of the weight."""
    others = [replace(each, weight=(1 - weight) * each.weight) for each in alone.members]
    if 1 - weight < c.LEAST_WEIGHT:
        return Ensemble((coupled,))
    if weight > 0.5:
        alone = replace(alone, blind_spots=None, draws=0)
    members = (replace(coupled, weight=weight), *others) if weight > 0.5 else (*others, replace(coupled, weight=weight))
    return replace(alone, members=members, variance_inflation=weight + (1 - weight) * alone.variance_inflation)
