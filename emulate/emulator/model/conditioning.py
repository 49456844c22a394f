"""Conditioning a fitted structure on runs, which makes a block. Loading a model file repeats only this step."""

from dataclasses import replace
from graphlib import TopologicalSorter

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.gaps import by_pattern, whole_rows
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.aligned.block import AlignedBlock
from emulate.emulator.model.aligned.mixing import AlignedMixing
from emulate.emulator.model.block import Block
from emulate.emulator.model.error_correlation import error_correlation, matrix_power
from emulate.emulator.model.gaps import Gaps, left_out, standardized
from emulate.emulator.model.gradients import encoded_gradients, with_gradients, without_faults
from emulate.emulator.model.members import predictor
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.process import Process
from emulate.emulator.model.structure import Alignment, Basis, Ensemble, Links, Member, Stage, Structure
from emulate.gp.arrays import Array, Indices, Mask
from emulate.gp.likelihoods.gaussian import KnownNoise, NoNoise
from emulate.gp.model import Inference
from emulate_support.errors import InputError

_LEAST_DOF = 3

Parts = tuple[list[Process], Mixing, Gaps]


def conditioned(structure: Structure, runs: Runs, encoding: Encoding, points: Array) -> Block:
    """The block for those of the used runs that have any of its outputs. `points` are all the used runs' inputs."""
    values = runs.y.to_numpy()[np.ix_(runs.used, np.array(structure.columns))]
    counts = ~np.isnan(values).all(axis=1)
    rows, values = np.flatnonzero(runs.used)[counts], structure.transform.forward(values[counts])
    points = points if counts.all() else points[counts]
    if structure.alignment:
        return _aligned(structure, structure.alignment, rows, points, values)
    if structure.links:
        processes, mixing, gaps = _linked(structure, structure.links, points, values)
    elif structure.basis is None:
        noise = known_noise(structure, runs, encoding)
        gradients = encoded_gradients(runs, rows, structure.columns[0], encoding, structure.transform)
        inference = with_gradients(structure.inference, without_faults(gradients, structure.ensemble.gradient_faults))
        processes = [process_of(structure.ensemble, inference, points, values, noise)]
        mixing, gaps = Mixing.identity(len(structure.columns)), None
    else:
        processes, mixing, gaps = _field(structure, structure.basis, points, values)
    kept = gaps if np.isnan(values).any() else None
    return Block(structure, structure.columns, rows, points, structure.transform, tuple(processes), mixing, kept)


def principal_components(values: Array, least: float) -> tuple[Array, Array]:
    """Scores and orthonormal components whose product is `values`, without those of norm below `least`."""
    left, sizes, components = np.linalg.svd(values, full_matrices=False)
    kept = sizes > least
    return left[:, kept] * sizes[kept], components[kept]


def process_of(
    ensemble: Ensemble,
    inference: Inference,
    points: Array,
    values: Array,
    noise: tuple[KnownNoise, KnownNoise] | None = None,
) -> Process:
    members = [replace(m, model=replace(m.model, likelihood=noise[0])) if noise else m for m in ensemble.members]
    likelihoods = [noise[1] if noise else member.model.likelihood for member in members]
    return Process(ensemble, [predictor(member, inference, points, values) for member in members], likelihoods, points)


def known_noise(structure: Structure, runs: Runs, encoding: Encoding) -> tuple[KnownNoise, KnownNoise] | None:
    """The noise on the modelled scale: of the used runs, and of all. Those set aside still say how noisy a site is."""
    if runs.sds is None or structure.ensemble.members[0].model.integrate_variance:
        return None
    column, is_given = structure.columns[0], np.isfinite(runs.y.to_numpy() + runs.sds)
    rows = np.where(runs.used, is_given[:, column], is_given.all(axis=1)) & runs.x.notna().all(axis=1).to_numpy()
    points, used = encoding.encode(runs.x[rows]), runs.used[rows]
    variances = (runs.sds[rows, column] * structure.transform.column(0).slope(runs.y.to_numpy()[rows, column])) ** 2
    return KnownNoise(points[used], variances[used]), KnownNoise(points, variances)


def _linked(structure: Structure, links: Links, points: Array, values: Array) -> Parts:
    """A process for each latent function, on the runs that have its output. Inverting the links gives the outputs.

    Where a run lacks an output that another is linked to, the prediction stands in, so the other still comes back.
    """
    ensembles, known, found = (structure.ensemble, *links.ensembles), ~np.isnan(values), {}
    filled = np.nan_to_num(values)
    donors = {at: set(np.flatnonzero(weights).tolist()) - {at} for at, weights in enumerate(links.weights.T)}
    for at in TopologicalSorter(donors).static_order():
        latent, rows = (filled @ links.weights + links.offsets)[:, at], known[:, at]
        found[at] = process_of(ensembles[at], structure.inference, points[rows], latent[rows, None])
        if not rows.all():
            filled[~rows, at] = (found[at].mean(points[~rows])[:, 0] - latent[~rows]) / links.weights[at, at]
    processes, gaps = [found[at] for at in range(len(found))], Gaps(tuple(known.T), 0 * values)
    correlation = error_correlation(standardized(*left_out(processes, points, gaps.rows)))
    loadings, root = np.linalg.inv(links.weights), matrix_power(correlation, 0.5)
    return processes, Mixing(-links.offsets @ loadings, loadings, np.ones(len(loadings)), root), gaps


def _field(structure: Structure, basis: Basis, points: Array, values: Array) -> Parts:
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
        for process, shares in _corrections(structure, points, misfits):
            processes.append(process)
            rows.append(np.zeros(len(points), dtype=bool))
            loadings = np.vstack([loadings, shares])
    return processes, Mixing(offset, loadings, scales), Gaps(tuple(rows), misfits)


def _aligned(structure: Structure, alignment: Alignment, rows: Indices, points: Array, values: Array) -> AlignedBlock:
    """A process for each landmark, a field of the aligned curves, and a field of what interpolation loses.

    These rest on the runs without gaps, as a gap may hide a landmark. The other runs come in through a correction.
    """
    assert structure.basis
    warp, scaling, whole = alignment.warp, alignment.scaling, whole_rows(values)
    found, at = warp.landmarks_of(values[whole]), points[whole]
    scaled, shapes = scaling.forward(found), warp.aligned(values[whole], found)
    lost = values[whole] - warp.restored(shapes, found)
    of_shapes, shape, _ = _field(structure, structure.basis, at, shapes)
    of_lost, remainder, _ = _field(replace(structure, ensemble=alignment.remainder), Basis(lost[:0], ()), at, lost)
    own = [process_of(each, structure.inference, at, scaled[:, [k]]) for k, each in enumerate(alignment.ensembles)]
    landmarks = Mixing(scaling.centre, np.diag(scaling.spread), np.ones(len(own)))
    processes, mixing, gaps = [*own, *of_shapes, *of_lost], AlignedMixing.of(warp, landmarks, shape, remainder), None
    latent = np.hstack([process.mean(points) for process in processes])
    latent[whole] = np.hstack([scaled, _scores(shapes, shape), _scores(lost, remainder)])
    mixing = mixing.calibrated(latent[whole], *left_out(processes, at, None))
    if not whole.all():
        gaps = Gaps((whole,) * len(processes), ~whole[:, None] * (values - mixing.mean(latent)))
        for process, shares in _corrections(structure, points, gaps.offsets):
            processes, latent = [*processes, process], np.c_[latent, process.mean(points)]
            gaps = replace(gaps, rows=(*gaps.rows, np.zeros_like(whole)))
            remainder = replace(mixing.remainder, loadings=np.vstack([remainder.loadings, shares]))
            mixing = AlignedMixing.of(warp, mixing.landmarks, mixing.shape, remainder)
    block = structure, structure.columns, rows, points, structure.transform, tuple(processes)
    return AlignedBlock(*block, mixing=mixing, gaps=gaps, latent=latent)


def _scores(values: Array, mixing: Mixing) -> Array:
    """The latent functions' values at the runs, in a field whose loadings are orthogonal."""
    return (values - mixing.offset) @ mixing.loadings.T / np.square(mixing.loadings).sum(axis=1)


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


def _corrections(structure: Structure, points: Array, misfits: Array) -> list[tuple[Process, Array]]:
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
