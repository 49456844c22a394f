"""An output that jumps between two regimes: a smooth model within them, and a classifier for the edge between them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from emulate import gp
from emulate.gp.arrays import Array, Indices
from emulate.gp.hyperparameters.parameters import Node

_SAME_RUN = 1e-6  # a distance; fitting rounds the points by less than this
_MOST_CLASSIFIED = 400  # runs; each sweep of expectation propagation costs their cube


@dataclass(frozen=True, eq=False)
class Regimes(Node):
    """The regime, 0 or 1, is a latent input of one Gaussian process, which gives each regime a mean level of its own.

    Attributes:
        points: The runs in which the regimes were found.
        labels: Their regimes.
        length: The regimes' residuals have the correlation exp(-1 / length).
        classifier: A probit model of the regime at any point.
    """

    points: Array
    labels: Array
    length: gp.Parameter
    classifier: gp.Model

    def across(self, model: gp.Model, labels: Array) -> gp.Model:
        """The model for points that end with their regime, from the `model` within one. The runs have these labels."""
        assert isinstance(model.mean, gp.Polynomial)
        last = self.points.shape[1]
        kernel = gp.Subset(model.kernel, tuple(range(last))) * gp.Subset(gp.Matern12(self.length), (last,))
        jump = ((last,),) if np.ptp(labels) else ()  # it has no estimate once one regime's runs are all left out
        return replace(model, kernel=kernel, mean=gp.Polynomial(model.mean.terms + jump))

    def labels_of(self, model: gp.Model, points: Array, values: Array) -> Array:
        """The regimes of any runs. One that is new gets the regime whose prediction is nearer to its output."""
        distances, nearest = KDTree(self.points).query(points)
        labels, new = self.labels[nearest], distances > _SAME_RUN
        if new.any() and not new.all():
            runs = labelled(points, labels)[~new]
            known = gp.Exact().posterior(self.across(model, labels[~new]), runs, values[~new])
            low, high = (np.abs(known.mean(labelled(points[new], regime)) - values[new])[:, 0] for regime in (0, 1))
            labels[new] = high < low
        return labels


class Edge:
    """The chance of regime 1 at any point. It is exactly 0 or 1 at the runs, and continuous."""

    def __init__(self, classifier: gp.Model, points: Array, labels: Array) -> None:
        self.labels, self._tree = labels, KDTree(points)
        self.reach = self._tree.query(points, 2)[0][:, 1] / 2
        self._rows = nearest_the_edge(points, labels)
        self.latent = gp.EP().posterior(classifier, points[self._rows], labels[self._rows, None])
        self.points = points

    def chance(self, points: Array) -> Array:
        """A probit model allows for chance in the labels. There is none here, so close to a run its label prevails."""
        chance, (distance, run) = self.latent.response(points)[:, 0], self._tree.query(points)
        closeness = np.maximum(1 - (distance / (self.reach[run] + 1e-300)) ** 2, 0) ** 2
        return (1 - closeness) * chance + closeness * self.labels[run]

    def leave_one_out(self) -> Array:
        """The chance at each run, approximately as if it had been left out."""
        chance = self.latent.response(self.points)[:, 0]
        chance[self._rows] = self.latent.link.response(*self.latent.held_out())[:, 0]
        return chance

    def correlation(self, points: Array, others: Array) -> Array:
        """Of the latent function whose sign is the regime."""
        here, there = (np.sqrt(self.latent.predict(each)[1]) for each in (points, others))
        return self.latent.covariance(points, others) / np.outer(here, there)


def labelled(points: Array, labels: Array | float) -> Array:
    return np.column_stack([points, np.broadcast_to(labels, len(points))])


def nearest_the_edge(points: Array, labels: Array) -> Indices:
    """The rows that the classifier sees. Of very many runs, it takes those beside the edge and an even sample."""
    if len(points) <= _MOST_CLASSIFIED:
        return np.arange(len(points))
    distances = np.empty(len(points))
    for regime in (0, 1):
        distances[labels == regime] = KDTree(points[labels != regime]).query(points[labels == regime])[0]
    even = np.lexsort(points.T)[:: 4 * len(points) // _MOST_CLASSIFIED]
    return np.union1d(np.argsort(distances)[: 3 * _MOST_CLASSIFIED // 4], even)
