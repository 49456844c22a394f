"""What fitting finds out, and what a model file stores. Nothing here has been conditioned on runs."""

from __future__ import annotations

from dataclasses import dataclass, replace

from emulate.emulator.model.blind_spots import BlindSpots
from emulate.emulator.model.regimes import Regimes
from emulate.emulator.model.registration.warp import Warp
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array, Indices
from emulate.gp.hyperparameters.parameters import Node
from emulate.gp.model import Inference, Model


@dataclass(frozen=True, eq=False)
class Member(Node):
    """One model with fitted hyperparameters, and its weight in an ensemble.

    The model may describe the output through a `transform` of its own, or within each of two `regimes`. A member
    with a `coupling` builds on a cheaper fidelity, and its model is the heaviest of those for the difference.

    The default fit's search reached it by the named `steps`. If it has `shared_steps`, those led to its model on
    several outputs at once, and the `steps` gave only its transform.
    """

    model: Model
    weight: float = 1.0
    transform: OutputTransform | None = None
    regimes: Regimes | None = None
    coupling: Coupling | None = None
    steps: tuple[str, ...] = ()
    shared_steps: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class GradientFault(Node):
    """Columns of gradients that contradict the values, and so are not used. They are columns of the encoded points.

    They would agree if multiplied by `factor`, which is NaN if none would do. Without a factor there are two, which
    would agree if exchanged.
    """

    columns: tuple[int, ...]
    factor: float | None = None


@dataclass(frozen=True, eq=False)
class Ensemble(Node):
    """Fitted models that are averaged, the heaviest first.

    Attributes:
        members: The models and their weights, which add up to 1.
        variance_inflation: Multiplies the averaged covariance, but not the noise.
        blind_spots: The sizes of further errors, of kinds that the runs could not have shown.
        draws: The first this many members are one model, at hyperparameters drawn by Markov chains.
        complaints: Signs that those chains have not converged.
        gradient_faults: The columns of the runs' gradients that are left out, and why.
        optimism: For the default fit, how far the leave-one-out errors were found to understate new ones.
    """

    members: tuple[Member, ...]
    variance_inflation: float = 1.0
    blind_spots: BlindSpots | None = None
    draws: int = 0
    complaints: tuple[str, ...] = ()
    gradient_faults: tuple[GradientFault, ...] = ()
    optimism: float | None = None


@dataclass(frozen=True, eq=False)
class Coupling(Node):
    """An output is `gain` times its value at the next cheaper fidelity, plus a `difference`.

    `error_ratio` is the error expected of it, over that expected of the dear runs alone, if they were enough to try.
    """

    gain: float
    difference: Ensemble
    error_ratio: float | None = None


@dataclass(frozen=True, eq=False)
class Basis(Node):
    """The leading principal components of a field: orthonormal rows across its outputs, each with its own ensemble.

    If there are `anchors`, the scores are the outputs at those positions, and the components are the regression of all
    the outputs on them.
    """

    components: Array
    ensembles: tuple[Ensemble, ...]
    anchors: Indices | None = None


@dataclass(frozen=True, eq=False)
class Alignment(Node):
    """A curve's features are moved to fixed places by a `warp`, before its basis is found.

    Each landmark has one of the `ensembles`, on the scale that `scaling` gives it. What interpolation loses of the runs
    has the correlation of `remainder`.
    """

    warp: Warp
    scaling: OutputTransform
    ensembles: tuple[Ensemble, ...]
    remainder: Ensemble


@dataclass(frozen=True, eq=False)
class Links(Node):
    """Tightly related outputs are modelled through as many latent functions: their values @ `weights` + `offsets`.

    Each function is either an output itself, or what is left of one without multiples of others. The first has the
    structure's ensemble, and the others have these `ensembles`.
    """

    weights: Array
    offsets: Array
    ensembles: tuple[Ensemble, ...]


@dataclass(frozen=True, eq=False)
class Stage(Node):
    """Some `columns` of a field with gaps, which are modelled on the runs that have them all.

    The `basis` and the `ensemble` describe what is left of each without its entry in `multiples` times its entry in
    `donors`, which is a column of an earlier stage.
    """

    columns: Indices
    donors: Indices
    multiples: Array
    ensemble: Ensemble
    basis: Basis


@dataclass(frozen=True, eq=False)
class Structure(Node):
    """All that fitting finds out about the output `columns` of one block.

    The outputs of a field have a `basis`. All that its components leave over then shares the correlation of `ensemble`,
    so nothing is truncated. Outputs that are tightly related have `links`. A field with gaps has `stages`, each with
    a basis of its own. Its own basis is then empty, and its `ensemble` takes in the values that no stage rests on.
    With several fidelities, each `level` has structures of its own.
    With an `alignment`, the basis and the ensemble describe the aligned curves.
    """

    columns: tuple[int, ...]
    transform: OutputTransform
    ensemble: Ensemble
    inference: Inference
    basis: Basis | None = None
    links: Links | None = None
    stages: tuple[Stage, ...] = ()
    level: int = 0
    alignment: Alignment | None = None

    @property
    def coupling(self) -> Coupling | None:
        """How it builds on the next cheaper fidelity, if it does."""
        return next((member.coupling for member in self.ensemble.members if member.coupling), None)

    def inflated(self, inflation: float) -> Structure:
        """With the variance of all its ensembles multiplied by this."""

        def times(ensemble: Ensemble) -> Ensemble:
            return replace(ensemble, variance_inflation=inflation * ensemble.variance_inflation)

        def each(basis: Basis) -> Basis:
            return replace(basis, ensembles=tuple(map(times, basis.ensembles)))

        basis = self.basis and each(self.basis)
        stages = tuple(replace(s, ensemble=times(s.ensemble), basis=each(s.basis)) for s in self.stages)
        links = self.links and replace(self.links, ensembles=tuple(map(times, self.links.ensembles)))
        old = self.alignment
        alignment = old and replace(old, ensembles=tuple(map(times, old.ensembles)), remainder=times(old.remainder))
        return replace(
            self, ensemble=times(self.ensemble), basis=basis, links=links, stages=stages, alignment=alignment
        )
