"""The Gaussian process behind a classifier: a probit link, by expectation propagation."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import mul

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from designs.space import Space
from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.kernels import level_kernels, parts, with_levels
from emulate.gp.arrays import Array, Indices, Mask
from emulate.gp.hyperparameters.parameters import Node
from emulate.gp.inference.latent.approximation import LatentPosterior
from emulate.threads import blas_threads_for
from emulate_support.progress import working

MOST_RUNS = 3000
_MOST_SEARCHED = 500  # more runs hardly change the hyperparameters, and the search's cost is cubic in them
_MOST_LENGTHS = 50  # with more inputs than this, all share one length
_LOCAL_VARIANCE = 16.0  # of the short-range term; the probit link's own noise has variance 1
_EFFECTS, _STEPS, _BACKGROUND = 20, 15, 60


@dataclass(frozen=True, eq=False)
class ClassModel(Node):
    """A classifier's fitted hyperparameters, and the options that it takes to fit it again.

    The method is that of Rasmussen and Williams (2006), section 3.6.
    """

    encoding: Encoding
    process: gp.Model
    space: Space | None
    seed: int
    repeatable: bool

    @classmethod
    @working("Fitting")
    def fitted(cls, runs: Runs, space: Space | None, seed: int, repeatable: bool = False) -> ClassModel:
        """The runs' `y` holds class numbers. If they are `repeatable`, the same inputs always give the same class."""
        encoding = Encoding.of(runs, space, find_stretch=True)
        points, codes = _points_and_codes(runs, encoding)
        kernel = _kernel(encoding, points, np.random.default_rng(seed), repeatable)
        rows = _balanced_sample(codes, _MOST_SEARCHED, seed)
        objective = _inference(codes).objective(points[rows], codes[rows, None].astype(float))
        with blas_threads_for(len(rows)):
            optimum = gp.maximize(gp.Model(kernel, likelihood=gp.Probit()), objective, tolerance=0.02, evaluations=100)
        return cls(encoding, optimum.best, space, seed, repeatable)


class Chances:
    """A class model conditioned on runs. It answers at encoded points, with a column for each class."""

    def __init__(self, model: ClassModel, runs: Runs) -> None:
        self._model, self.encoding = model, model.encoding
        self.points, self.codes = _points_and_codes(runs, model.encoding)
        self.rows = _balanced_sample(self.codes, MOST_RUNS, model.seed)
        self.odds = np.bincount(self.codes) / np.bincount(self.codes[self.rows])  # makes up for the runs left out

    @working("Predicting")
    def at(self, points: Array) -> Array:
        return self._normalised([part.response(points) for part in self.posteriors])

    def favours_second(self, points: Array) -> Mask:
        """Whether the second of two classes is the likelier. Unless runs were left out, the mean alone tells."""
        if len(self.rows) < len(self.codes):
            return self.at(points)[:, 1] > 0.5
        return self.posteriors[0].mean(points)[:, 0] > 0

    def held_out(self) -> Array:
        """At the runs in `rows`, each approximately as if it had been left out, at the fitted hyperparameters."""
        return self._normalised([part.link.response(*part.held_out()) for part in self.posteriors])

    def averaged(self, columns: list[int], settings: Array) -> Array:
        """The partial dependence: chances with `columns` held at each row of `settings`, averaged over the runs."""
        count = 1 if len(columns) == self.points.shape[1] else _BACKGROUND
        others = np.random.default_rng(0).permutation(self.points)[:count]
        points = np.tile(others, (len(settings), 1, 1))
        points[:, :, columns] = settings[:, None]
        return self.at(np.vstack(list(points))).reshape(len(settings), len(others), -1).mean(axis=1)

    def values_along(self, column: int, steps: Array) -> pd.Series:
        """The input's own values at these steps along a column of the points."""
        encoding, points = self.encoding, np.zeros((len(steps), self.points.shape[1]))
        points[:, column] = steps
        return encoding.table(points)[encoding.names[encoding.active[column]]]

    @cached_property
    def effects(self) -> dict[Hashable, pd.DataFrame]:
        """The partial dependence on each input. Of very many inputs, only those with the shortest lengths get one."""
        encoding, effects = self.encoding, {}
        numeric = np.arange(encoding.numeric_count)
        if len(numeric) > _EFFECTS:
            lengths = np.broadcast_to(parts(self._model.process, gp.Gaussian)[0].lengths.value, len(numeric))
            covariances = np.abs(self.codes @ (self.points - self.points.mean(axis=0)))[numeric]  # to break ties
            numeric = np.lexsort((-covariances, lengths))[:_EFFECTS]
        for column in (*numeric, *range(encoding.numeric_count, len(encoding.active))):
            name = encoding.names[encoding.active[column]]
            steps = np.unique(self.points[:, column]) if name in encoding.levels else np.linspace(0, 1, _STEPS)
            effects[name] = pd.DataFrame(self.averaged([column], steps[:, None]), self.values_along(column, steps))
        return effects

    @cached_property
    def posteriors(self) -> list[LatentPosterior]:
        """One posterior for two classes. For more classes, one for each against the rest."""
        labels = self.codes[self.rows, None].astype(float)
        with blas_threads_for(len(labels)):
            posterior = _inference(self.codes).posterior(self._model.process, self.points[self.rows], labels)
        return getattr(posterior, "parts", [posterior])

    def _normalised(self, responses: list[Array]) -> Array:
        chances = np.hstack([1 - responses[0], responses[0]] if len(responses) == 1 else responses)
        chances = np.maximum(chances, 1e-12) * self.odds
        return chances / chances.sum(axis=1, keepdims=True)


def _points_and_codes(runs: Runs, encoding: Encoding) -> tuple[Array, Indices]:
    return encoding.encode(runs.used_x), runs.y.to_numpy()[runs.used, 0].astype(int)


def _inference(codes: Indices) -> gp.Inference:
    return gp.EP() if codes.max() == 1 else gp.OneAgainstRest()


def _kernel(encoding: Encoding, points: Array, rng: np.random.Generator, repeatable: bool) -> gp.Kernel:
    """A smooth boundary, and for repeatable classes a term that reaches only as far as the next run.

    That term takes the place of the link's noise. Without it, a lone run of one class is put down to bad luck, and
    its very inputs are predicted to give the other.
    """
    count, levels = encoding.numeric_count, level_kernels(encoding, rng)
    if count:
        typical = np.sqrt(count)  # distances grow as the root of the number of inputs
        start = np.full(count if count <= _MOST_LENGTHS else 1, typical / 2)
        shape = with_levels(gp.Gaussian(gp.Parameter(start, 0.01, 1e3, gp.LogNormal(typical, 1.5))), levels)
    else:
        shape = reduce(mul, levels)
    variance = 10.0 * (1 + _LOCAL_VARIANCE * repeatable)
    kernel = shape * gp.Parameter(variance, 1e-3 * variance, 1e3 * variance, gp.LogNormal(variance, 2.0))
    if not repeatable:
        return kernel
    distinct = np.unique(points, axis=0)
    gap = np.median(KDTree(distinct).query(distinct[:: 1 + len(distinct) // 500], 2)[0][:, 1])
    return kernel + gp.Matern32(gp.Parameter(gap, fixed=True)) * gp.Parameter(_LOCAL_VARIANCE, fixed=True)


def _balanced_sample(codes: Indices, most: int, seed: int) -> Indices:
    """The positions of at most so many runs. Runs are dropped from the commonest classes first."""
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    turn = pd.Series(codes[shuffled]).groupby(codes[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[np.argsort(turn, kind="stable")[:most]])
