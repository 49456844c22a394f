"""Fitting the link from a cheaper emulator to the dear runs."""

from dataclasses import replace

import numpy as np

from emulate import gp
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.fidelity.difference import Difference
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.conditioning.processes import process_of
from emulate.emulator.model.fidelity.cheaper import Cheaper, gain_of
from emulate.emulator.model.structure import Coupling, Ensemble, Member


def coupled_member(problem: Problem, cheaper: Cheaper, shape: gp.Kernel, gain: float | None = None) -> Member:
    """`problem` holds the dear runs' values of the first few functions. `shape` is the cheapest level's kernel."""
    lifted, cheap = cheaper.lifted(problem.points)
    gain = gain_of(cheap, problem.values).item() if gain is None else gain
    differences = problem.values - gain * cheap[:, : problem.values.shape[1]]
    whole = replace(problem, points=lifted, values=differences - differences.mean(axis=0))
    sample, rng = whole.thinned(c.SEARCH_RUNS), np.random.default_rng(problem.settings.seed)
    starts = [Difference.drawn(sample, cheaper, shape, rng) for _ in range(c.DIFFERENCE_DRAWS)]
    draws = [sample.optimize(start, c.TOLERANCE, c.DIFFERENCE_EVALUATIONS).best for start in starts]
    fits = np.array([sample.objective(draw)(draw)[0] for draw in draws]) / sample.values.shape[1]
    kept = np.flatnonzero(fits >= fits.max() - c.STUCK)[: c.MOST_DIFFERENCES]
    members = tuple(whole.member(draws[at], 1 / len(kept)) for at in kept[np.argsort(-fits[kept])])
    process = process_of(Ensemble(members), whole.inference, whole.points, whole.values)
    errors, variances = process.leave_one_out()
    # The draws have adapted to the runs, so their leave-one-out errors can show only that the bars are too narrow.
    constant, growth = c.COUPLED_MARGIN
    inflation = max(np.mean(errors**2 / (variances + 1e-300)), 1.0) * np.exp(constant + growth / whole.size)
    model = members[0].model
    if isinstance(model.likelihood, gp.ConstantNoise):  # A new run's noise is that of all the draws together.
        share = np.mean(process.noise(lifted[:1]) / process.posteriors[0].variance)
        model = replace(model, likelihood=gp.ConstantNoise(gp.Parameter(share, fixed=True)))
    return Member(model, coupling=Coupling(gain, Ensemble(members, float(inflation))))
