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
from emulate.processes import affordable_workers, in_processes
from emulate.threads import THREADS_PAY_FROM, allowed_cores, blas_threads_for
from emulate_support.progress import track

_BYTES_TO_FIT = 2e8  # A fit that suits a process takes no more memory than this.


def fit_each(problems: list[Problem], executor: Executor | None) -> list[tuple[Ensemble, LearnedBoxCox | None]]:
    """On the `executor` if there is one. Otherwise in other processes, if that saves time."""
    if executor and len(problems) > 1:
        fits = executor.map(fit_ensemble, problems)
        return [next(fits) for _ in track(problems, "Fitting outputs")]
    workers = 1
    if len(problems) > 1 and all(map(_suits_a_process, problems)):
        workers = min(allowed_cores(), affordable_workers(_BYTES_TO_FIT))
        # The encoding has all that a fit needs of the space, whose constraint may be the user's own code.
        problems = [replace(each, settings=replace(each.settings, space=None)) for each in problems]
    return in_processes(fit_ensemble, problems, workers, only_if_slow=True, description="Fitting outputs")


def _suits_a_process(problem: Problem) -> bool:
    """Large fits use the cores through threads. The user's own code, and fits that may warn, stay in this process."""
    settings = problem.settings
    is_built_in = all(isinstance(part, str) for part in (settings.kernel, settings.trend, settings.prior))
    may_warn = settings.inference == "mcmc" or settings.noise == "varying"
    return is_built_in and not may_warn and len(problem.points) + problem.known_derivatives < THREADS_PAY_FROM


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
