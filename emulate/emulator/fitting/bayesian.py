"""Error bars that include the uncertainty of the fitted parameters."""

import warnings
from dataclasses import replace

import numpy as np

from emulate import gp
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.structure import Ensemble
from emulate.gp.hyperparameters.parameters import Flat, free_parameters
from emulate.notices import EmulatorWarning

_KEPT_DRAWS = 23  # each costs as much in prediction as a whole classical emulator
_STRATUM = 21  # draws, of which the middle one is kept


def with_sampled_parameters(problem: Problem, ensemble: Ensemble) -> Ensemble:
    """The heaviest member shares its weight with draws from its parameters' posterior. The transform is held."""
    lead, *others = ensemble.members
    if not free_parameters(lead.model):
        return ensemble
    points, values = problem.points, lead.transform.forward(problem.values) if lead.transform else problem.values
    if lead.regimes:  # The model describes one regime, so it is sampled on the runs of the larger.
        labels = lead.regimes.labels_of(lead.model, points, values)
        points, values = (each[labels == labels.mean().round()] for each in (points, values))
    with warnings.catch_warnings(action="ignore", category=EmulatorWarning):  # the emulator's notes will say it
        sampled = gp.sample(lead.model, points, values, problem.inference, draws=500, seed=problem.settings.seed)
    models = [lead.model, *_stratified([model for model, _ in sampled.members(_KEPT_DRAWS * _STRATUM)])]
    members = (*(replace(lead, model=model, weight=lead.weight / len(models)) for model in models), *others)
    return replace(ensemble, members=members, draws=len(models), complaints=tuple(sampled.chains.complaints))


def _stratified(draws: list[gp.Model]) -> list[gp.Model]:
    """A few that are evenly spread along the posterior's widest direction. A few taken by chance often miss a tail."""
    vectors = np.array([Flat(draw).start for draw in draws])
    order = np.argsort(np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0][:, 0])
    return [draws[stratum[len(stratum) // 2]] for stratum in np.array_split(order, _KEPT_DRAWS)]
