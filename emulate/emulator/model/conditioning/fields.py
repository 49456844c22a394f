"""The processes of a field, whose runs may have gaps."""

import numpy as np

from emulate.emulator.data.gaps import by_pattern, whole_rows
from emulate.emulator.model.conditioning.processes import process_of
from emulate.emulator.model.ensemble.members import predictor
from emulate.emulator.model.ensemble.process import Process
from emulate.emulator.model.gaps import Gaps, left_out
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.structure import Basis, Ensemble, Member, Stage, Structure
from emulate.gp.arrays import Array, Mask
from emulate.gp.likelihoods.gaussian import NoNoise
from emulate.gp.model import Inference
from emulate_support.errors import InputError

_LEAST_DOF = 3


Parts = tuple[list[Process], Mixing, Gaps]


def principal_components(values: Array, least: float) -> tuple[Array, Array]:
    """Scores and orthonormal components whose product is `values`, without those of norm below `least`."""
    left, sizes, components = np.linalg.svd(values, full_matrices=False)
    kept = sizes > least
    return left[:, kept] * sizes[kept], components[kept]


def field_parts(structure: Structure, basis: Basis, points: Array, values: Array) -> Parts:
    """The processes of each stage, on the runs that have all of its outputs. A field without stages is a single one."""
    count = values.shape[1]
    whole = Stage(np.arange(count), np.arange(count), np.zeros(count), structure.ensemble, basis)
    processes, rows = list[Process](), list[Mask]()
    offset, loadings, is_left = np.zeros(count), np.empty((0, count)), ~np.isnan(values)
    for stage in structure.stages or (whole,):
        remainder = values[:, stage.columns] - stage.multiples * values[:, stage.donors]
        # A run counts only if the earlier stages give back its donors as they are.
        own = whole_rows(remainder) & ~is_left[:, stage.donors[stage.multiples != 0]].any(axis=1)
        if own.sum() < stage.ensemble.members[0].model.mean(points[:1]).size + _LEAST_DOF:
            raise InputError("Too few runs are left without gaps to keep the model as it is. Use refit=True.")
        # Anchors stay on the scale that their members' transforms were fitted on.
        centre = remainder[own].mean(axis=0) * (stage.basis.anchors is None)
        added, shares = _stage(stage, structure.inference, points[own], remainder[own] - centre)
        offset[stage.columns] = centre + stage.multiples * offset[stage.donors]
        loadings = np.pad(loadings, ((0, len(shares)), (0, 0)))
        loadings[:, stage.columns] = stage.multiples * loadings[:, stage.donors]
        loadings[len(loadings) - len(shares) :, stage.columns] = shares
        processes, rows = processes + added, rows + [own] * len(added)
        is_left[np.ix_(own, stage.columns)] = False
    mixing, misfits = Mixing(offset, loadings, np.ones(count)), 0 * values
    scales = _error_scales(*left_out(processes, points, rows), mixing, ~np.isnan(values) & ~is_left)
    if is_left.any():
        misfits = is_left * (values - mixing.mean(np.hstack([process.mean(points) for process in processes])))
        for process, shares in corrections(structure, points, misfits):
            processes.append(process)
            rows.append(np.zeros(len(points), dtype=bool))
            loadings = np.vstack([loadings, shares])
    return processes, Mixing(offset, loadings, scales), Gaps(tuple(rows), misfits)


def _stage(stage: Stage, inference: Inference, points: Array, values: Array) -> tuple[list[Process], Array]:
    """A process for each component of the basis, one for the rest with at most a function per run, and the loadings."""
    components = stage.basis.components
    scores = values @ components.T if stage.basis.anchors is None else values[:, stage.basis.anchors]
    parts = [(ensemble, scores[:, [k]], components[[k]]) for k, ensemble in enumerate(stage.basis.ensembles)]
    rest, components = principal_components(values - scores @ components, 1e-13 * np.linalg.norm(values))
    if len(components):
        # This rotation makes the functions' errors uncorrelated, so that each output's variance is its own.
        errors, shares = inference.posterior(stage.ensemble.members[0].model, points, rest).leave_one_out()
        rotation = np.linalg.eigh(rest.T @ (errors / shares[:, None]))[1]
        parts.append((stage.ensemble, rest @ rotation, rotation.T @ components))
    processes, loadings = [], [np.empty((0, values.shape[1]))]
    for ensemble, scores, components in parts:
        size = np.abs(scores).max(axis=0) + 1e-300  # a process expects values of about unit size
        processes.append(process_of(ensemble, inference, points, scores / size))
        loadings.append(size[:, None] * components)
    return processes, np.vstack(loadings)


def corrections(structure: Structure, points: Array, misfits: Array) -> list[tuple[Process, Array]]:
    """A process without variance, and its loadings, that interpolates what the stages miss, if they miss anything.

    It takes in the values of runs that have only a part of a stage. Each output's misfits are interpolated from the
    runs that have it. One process can do so for all, since a run at the interpolant's own value changes nothing.
    """
    member, filled = Member(structure.ensemble.members[0].model), np.nan_to_num(misfits)
    for columns in by_pattern(misfits):
        rows = whole_rows(misfits[:, columns])
        if not rows.all() and (given := misfits[np.ix_(rows, columns)]).any():
            posterior = structure.inference.posterior(member.model, points[rows], given)
            filled[np.ix_(~rows, columns)] = posterior.mean(points[~rows])
    scores, components = principal_components(filled, 1e-13 * np.linalg.norm(filled))
    if not len(components):
        return []
    size = np.abs(scores).max(axis=0)
    members = [predictor(member, structure.inference, points, scores / size)]
    return [(Process(Ensemble((member,), 0.0), members, [NoNoise()], points), size[:, None] * components)]


def _error_scales(errors: Array, variances: Array, mixing: Mixing, counts: Mask) -> Array:
    """Each output's leave-one-out errors, over what they would be if the latent functions' errors were independent."""
    expected = mixing.variance(variances) + 1e-300
    together, apart = mixing.deviation(errors) ** 2, mixing.variance(errors**2)
    return np.sqrt(np.divide(*((counts * (each / expected + 1e-12)).sum(axis=0) for each in (together, apart))))
