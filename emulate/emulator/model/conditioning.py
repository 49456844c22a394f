"""Conditioning a fitted structure on runs, which makes a block. Loading a model file repeats only this step."""

from dataclasses import replace

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.block import Block
from emulate.emulator.model.error_correlation import error_correlation, matrix_power
from emulate.emulator.model.members import predictor
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.process import Process
from emulate.emulator.model.structure import Basis, Ensemble, Links, Structure
from emulate.gp.arrays import Array
from emulate.gp.likelihoods.gaussian import KnownNoise
from emulate.gp.model import Inference


def conditioned(structure: Structure, runs: Runs, encoding: Encoding, points: Array) -> Block:
    """The block for the used runs, whose encoded inputs are `points`."""
    rows = np.flatnonzero(runs.used)
    values = structure.transform.forward(runs.y.to_numpy()[np.ix_(rows, np.array(structure.columns))])
    if structure.links:
        processes, mixing = _linked(structure, structure.links, points, values)
    elif structure.basis is None:
        noise = _known_noise(structure, runs, encoding)
        processes = [process_of(structure.ensemble, structure.inference, points, values, noise)]
        mixing = Mixing.identity(len(structure.columns))
    else:
        processes, mixing = _field(structure, structure.basis, points, values)
    return Block(structure, structure.columns, rows, points, structure.transform, tuple(processes), mixing)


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


def _known_noise(structure: Structure, runs: Runs, encoding: Encoding) -> tuple[KnownNoise, KnownNoise] | None:
    """The noise on the modelled scale: of the used runs, and of all. Those set aside still say how noisy a site is."""
    if runs.sds is None or structure.ensemble.members[0].model.integrate_variance:
        return None
    rows = np.isfinite(runs.y.to_numpy() + runs.sds).all(axis=1) & runs.x.notna().all(axis=1).to_numpy()
    points, used, column = encoding.encode(runs.x[rows]), runs.used[rows], structure.columns[0]
    variances = (runs.sds[rows, column] * structure.transform.column(0).slope(runs.y.to_numpy()[rows, column])) ** 2
    return KnownNoise(points[used], variances[used]), KnownNoise(points, variances)


def _linked(structure: Structure, links: Links, points: Array, values: Array) -> tuple[list[Process], Mixing]:
    """A process for each latent function. Inverting the links gives the outputs."""
    parts = zip((structure.ensemble, *links.ensembles), (values @ links.weights + links.offsets).T, strict=True)
    processes = [process_of(ensemble, structure.inference, points, column[:, None]) for ensemble, column in parts]
    loadings, root = np.linalg.inv(links.weights), matrix_power(error_correlation(processes), 0.5)
    return processes, Mixing(-links.offsets @ loadings, loadings, np.ones(len(loadings)), root)


def _field(structure: Structure, basis: Basis, points: Array, values: Array) -> tuple[list[Process], Mixing]:
    """A process for each component of the basis, and one for the rest, which has at most a function per run."""
    offset = values.mean(axis=0)
    values = values - offset
    scores = values @ basis.components.T
    parts = [(ensemble, scores[:, [k]], basis.components[[k]]) for k, ensemble in enumerate(basis.ensembles)]
    rest, components = principal_components(values - scores @ basis.components, 1e-13 * np.linalg.norm(values))
    if len(components):
        # This rotation makes the functions' errors uncorrelated, so that each output's variance is its own.
        errors, shares = structure.inference.posterior(
            structure.ensemble.members[0].model, points, rest
        ).leave_one_out()
        rotation = np.linalg.eigh(rest.T @ (errors / shares[:, None]))[1]
        parts.append((structure.ensemble, rest @ rotation, rotation.T @ components))
    processes, loadings = [], []
    for ensemble, scores, components in parts:
        size = np.abs(scores).max(axis=0) + 1e-300  # a process expects values of about unit size
        processes.append(process_of(ensemble, structure.inference, points, scores / size))
        loadings.append(size[:, None] * components)
    mixing = Mixing(offset, np.vstack(loadings), np.ones(len(offset)))
    return processes, replace(mixing, error_scales=_error_scales(processes, mixing))


def _error_scales(processes: list[Process], mixing: Mixing) -> Array:
    """Each output's leave-one-out errors, over what they would be if the latent functions' errors were independent."""
    errors, variances = (np.hstack(each) for each in zip(*(p.leave_one_out() for p in processes), strict=True))
    expected = mixing.variance(variances) + 1e-300
    together, apart = mixing.deviation(errors) ** 2, mixing.variance(errors**2)
    return np.sqrt((together / expected + 1e-12).sum(axis=0) / (apart / expected + 1e-12).sum(axis=0))
