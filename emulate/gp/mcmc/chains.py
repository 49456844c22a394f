"""Draws from several Markov chains, and whether to trust them (Vehtari et al. 2021)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, Mask
from emulate.gp.hyperparameters.tables import text_table
from emulate.notices import counted

_MOST_RHAT, _LEAST_ESS_PER_CHAIN = 1.01, 100


@dataclass(frozen=True, eq=False)
class Chains:
    """Draws from several Markov chains, without their warm-up, and the diagnostics of Vehtari et al. (2021).

    `run_chains` returns one, and `Sampled.chains` is one.

    Attributes:
        names: The name of each quantity that was drawn.
        draws: The draws, shape (chains, draws, len(names)).
        divergent: Whether each draw's trajectory diverged, shape (chains, draws).
    """

    names: tuple[str, ...]
    draws: Array
    divergent: Mask

    @cached_property
    def rhat(self) -> Array:
        """Rank-normalised split R-hat for each name: 1 where the chains agree."""
        return self._diagnostic("rhat")

    @cached_property
    def ess(self) -> Array:
        """The bulk effective sample size for each name: how many independent draws would be as informative."""
        return self._diagnostic("ess")

    @cached_property
    def tail_ess(self) -> Array:
        """The effective sample size for the 5% and 95% quantiles of each name."""
        return self._diagnostic("ess", method="tail", prob=(0.05, 0.95))

    @property
    def complaints(self) -> list[str]:
        """A sentence for each sign that the chains have not converged."""
        complaints, ess = [], np.nan_to_num(np.minimum(self.ess, self.tail_ess))
        if not self.rhat.max() <= _MOST_RHAT:
            name = self.names[self.rhat.argmax()]
            complaints.append(f"The chains disagree about {name} (R-hat {self.rhat.max():.3f}): run them for longer.")
        if ess.min() < _LEAST_ESS_PER_CHAIN * len(self.draws):
            complaints.append(f"{self.names[ess.argmin()]} has only {ess.min():.0f} effective draws: take more draws.")
        if self.divergent.any():
            complaints.append(
                f"{counted(int(self.divergent.sum()), 'draw')} diverged, so part of the posterior may be missing: "
                "raise `acceptance`, or tighten the priors."
            )
        return complaints

    @property
    def converged(self) -> bool:
        return not self.complaints

    @property
    def pooled(self) -> Array:
        """All chains' draws, shape (chains x draws, len(names))."""
        return self.draws.reshape(-1, len(self.names))

    def summary(self) -> dict[str, Array]:
        """Summarise the draws.

        Returns:
            The columns mean, sd, 5%, 95%, rhat, ess and tail_ess, each with an entry for every name.
        """
        low, high = np.quantile(self.pooled, [0.05, 0.95], axis=0)
        location = {"mean": self.pooled.mean(axis=0), "sd": self.pooled.std(axis=0, ddof=1), "5%": low, "95%": high}
        return location | {"rhat": self.rhat, "ess": self.ess.round(), "tail_ess": self.tail_ess.round()}

    def __repr__(self) -> str:
        columns = self.summary()
        table = text_table(["name", *columns], list(zip(self.names, *columns.values(), strict=True)))
        return "\n".join([table, "", *(self.complaints or ["The chains show no sign of trouble."])])

    def _diagnostic(self, name: str, **options: Any) -> Array:
        from arviz_stats.base import array_stats  # slow to import

        draws = self.draws
        if len(draws) == 1:  # compare its halves
            draws = np.array(np.split(draws[0, draws.shape[1] % 2 :], 2))
        with np.errstate(divide="ignore", invalid="ignore"):  # a chain that never moved gives NaN, and a complaint
            return np.asarray(getattr(array_stats, name)(draws, chain_axis=0, draw_axis=1, **options))
