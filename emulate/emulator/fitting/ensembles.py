"""From a problem to its ensemble, by whichever kind of fit the settings ask for."""

from concurrent.futures import Executor
from dataclasses import replace

from emulate import gp
from emulate.emulator.fitting import solvers
from emulate.emulator.fitting.automatic.ensemble import fit_automatic
from emulate.emulator.fitting.automatic.quick import QuickSettings, fit_quick
from emulate.emulator.fitting.bayesian import with_sampled_parameters
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.classical import fit_classical
from emulate.emulator.fitting.gradients.faults import find_faults
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.conditioning.gradients import without_faults
from emulate.emulator.model.structure import Ensemble, Member
from emulate.gp.arrays import Array
from emulate.threads import blas_threads_for
from emulate_support.progress import track


def fit_each(problems: list[Problem], executor: Executor | None) -> list[tuple[Ensemble, LearnedBoxCox | None]]:
    fits = (executor.map if executor and len(problems) > 1 else map)(fit_ensemble, problems)
    return [next(fits) for _ in track(problems, "Fitting outputs")]


def fit_ensemble(whole: Problem) -> tuple[Ensemble, LearnedBoxCox | None]:
    problem, settings = whole.thinned(solvers.MOST_SEARCHED), whole.settings
    if not problem.values.any() and problem.noise is None:  # a constant output has nothing to teach
        return Ensemble((Member(gp.Model(gp.Matern52(), problem.mean, problem.likelihood())),)), None
    with blas_threads_for(len(problem.points)):
        faults = find_faults(problem)
        problem = replace(problem, gradients=without_faults(problem.gradients, faults)) if faults else problem
        fit = fit_automatic if settings.is_automatic else fit_classical
        ensemble, box_cox = (fit_quick if isinstance(settings, QuickSettings) else fit)(problem)
        ensemble = replace(ensemble, gradient_faults=faults)
        problem = problem.transformed(box_cox)
        if settings.noise == "varying":
            models = _with_varying_noise([member.model for member in ensemble.members], problem.points, problem.values)
            members = (replace(member, model=model) for member, model in zip(ensemble.members, models, strict=True))
            ensemble = replace(ensemble, members=tuple(members))
        return with_sampled_parameters(problem, ensemble) if settings.inference == "mcmc" else ensemble, box_cox


def _with_varying_noise(models: list[gp.Model], points: Array, values: Array) -> list[gp.Model]:
    """Models with constant noise, fitted again under the pattern of noise that the first one finds."""
    lead = gp.fit_varying_noise(models[0], points, values)
    assert isinstance(lead.model.likelihood, gp.VaryingNoise)
    rest = []
    for model in models[1:]:
        assert isinstance(model.likelihood, gp.ConstantNoise)
        start = replace(model, likelihood=gp.VaryingNoise(model.likelihood.variance, lead.model.likelihood.surface))
        rest.append(gp.maximize(start, lead.inference.objective(points, values), tolerance=0.5, evaluations=30).best)
    return [lead.model, *rest]
