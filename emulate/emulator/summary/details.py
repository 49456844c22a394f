"""What was fitted to one output, in the user's units and in plain words."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from emulate import gp
from emulate.display import Printable, Section, number
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.kernels import parts
from emulate.emulator.fitting.trend import in_user_units
from emulate.emulator.model.block import Block
from emulate.emulator.summary.description import describe, member_table
from emulate.emulator.summary.effects import IDLE, effects
from emulate.emulator.summary.gradients import gradient_error


@dataclass(frozen=True, eq=False, repr=False)
class Details(Printable):
    """What was fitted to one output, from `Emulator.details`. Of several averaged models it describes the heaviest.

    If the output is transformed, `coefficients`, `variance`, `roughness` and `noise` are on the transformed scale.

    Attributes:
        output: The output's name.
        description: The model in plain words.
        effects: For each input: its `range` in the runs, the `effect` of crossing that on the output, on average and in
            the output's units, and the `response` in words. This describes the whole emulator.
        members: The weight and kernel of each model that is averaged.
        coefficients: The regression terms, with the columns estimate and standard_error.
        variance: The variance of the process about the regression.
        dof: The degrees of freedom of the Student t predictions.
        jitter: The share of the variance that is added to the diagonal, for numerical stability.
        roughness: The standard deviation of the nugget, which stands for variation finer than the runs can show.
        noise: The standard deviation of a run's noise, as a root mean square over the runs.
        lengths: The correlation lengths, in each input's units, or those of its logarithm if it is logarithmic.
        is_classical: Whether it is one named model. Only then are its coefficients, variance and lengths printed.
        level_correlations: For each categorical input, the correlations between its levels.
        gradient_error: How far the runs' gradients seem to be off, as a share of their size. None if none are used.

    Examples:
        >>> import numpy as np, emulate
        >>> x = np.linspace(0, 3, 10)
        >>> details = emulate.fit(x, np.sin(x), kernel="matern52", lengths=2.0).details()
        >>> details.lengths.round(1).to_dict()
        {'x1': 2.0}
    """

    output: Hashable
    description: str
    effects: pd.DataFrame
    members: pd.DataFrame
    coefficients: pd.DataFrame
    variance: float
    dof: float
    jitter: float
    roughness: float
    noise: float
    lengths: pd.Series
    level_correlations: dict[Hashable, pd.DataFrame]
    is_classical: bool
    gradient_error: float | None = None

    @classmethod
    def of(cls, output: Hashable, block: Block, position: int, encoding: Encoding, is_classical: bool) -> Details:
        """Gather the details of one of a block's outputs.

        Args:
            output: The output's name.
            block: The block that models it.
            position: Its column in the block's answers.
            encoding: The emulator's encoding.
            is_classical: Whether the emulator is one named model.

        Returns:
            The details, in the user's units.
        """
        transform, first = block.transform.column(position), block.structure.ensemble.members[0]
        transform = transform.then(first.transform) if first.transform else transform
        mixing = block.mixing.linearized()
        shares = block.by_process(transform.spread * mixing.loadings[:, position])
        sources = [(process, process.posteriors[0], mix) for process, mix in shares]
        process, posterior, mix = max(sources, key=lambda source: np.var(source[1].mean(source[1].x) @ source[2]))
        model, variance = process.ensemble.members[0].model, float(posterior.variance @ mix**2)
        terms = in_user_units(model.mean, encoding)
        own = slice(terms.shape[1])  # A model of two regimes has one more coefficient, for the jump.
        # An output with gaps may have fewer terms than the one that it is linked to.
        sources = [source for source in sources if len(source[1].coefficients) >= terms.shape[1]]
        estimates = terms @ sum(part.coefficients[own] @ mix for _, part, mix in sources)
        estimates.iloc[0] += transform.centre + transform.spread * mixing.offset[position]
        covariance = sum(part.variance @ mix**2 * part.coefficient_covariance[own, own] for _, part, mix in sources)
        errors = np.sqrt(((terms @ covariance) * terms).sum(axis=1))
        moves = effects(block.only(np.array([position])), encoding)
        idle = set(moves.index[moves["response"] == IDLE])
        return cls(
            output,
            describe(output, block, process, transform.box_cox, encoding, idle),
            moves,
            member_table(process.ensemble),
            pd.DataFrame({"estimate": estimates, "standard_error": errors}),
            variance if model.integrate_variance else variance * float(model.kernel.diagonal(block.points).mean()),
            block.dof,
            model.jitter,
            float(np.sqrt(variance * model.roughness.value)) if model.roughness else 0.0,
            float(np.sqrt(variance * posterior.model.likelihood.evaluate(posterior.x)[0].mean())),
            _lengths(model, encoding),
            _level_correlations(model, encoding),
            is_classical,
            gradient_error(block),
        )

    @property
    def delta(self) -> pd.Series:
        """The lengths as the textbook writes them, for the correlation exp(-(dx / delta)^2)."""
        return (np.sqrt(2) * self.lengths).rename("delta")

    def sections(self) -> list[Section]:
        sections: list[Section] = [self.description, *([self.members] if len(self.members) > 1 else [])]
        sections += [
            f"The effect is how far {self.output} moves, on average, as one input crosses its range.",
            self.effects.rename_axis(columns="input"),
        ]
        # Among warps, directions and trends, one kernel's parameters say nothing about the simulator.
        if self.is_classical:
            sections += self._parameters()
        elif self.noise:
            sections.append(f"A run's noise has a standard deviation of {number(self.noise)}.")
        for name, table in self.level_correlations.items():
            sections.append(
                f"The correlations between the levels of {name}. Near 1, each level's runs help the others."
            )
            sections.append(table.rename_axis(columns=name))
        return sections

    def _parameters(self) -> list[Section]:
        figures = {
            "variance": self.variance,
            "degrees of freedom": self.dof,
            "jitter (as a share of the variance)": self.jitter,
            "fine-scale roughness (sd)": self.roughness,
            "noise (sd)": self.noise,
        }
        sections: list[Section] = [
            "Residual process: " + ", ".join(f"{name} {number(size)}" for name, size in figures.items() if size) + ".",
            self.coefficients.rename_axis(columns="coefficient"),
        ]
        if len(self.lengths):
            is_textbook = self.members["kernel"].iloc[0] == "Gaussian" and not self.members["with"].iloc[0]
            table = pd.concat([self.lengths, self.delta] if is_textbook else [self.lengths], axis=1)
            note = " delta is the textbook's form of it, in exp(-(dx / delta)^2)." * is_textbook
            sections.append(
                f"A long correlation length means that an input's effect is smooth, not that it is small.{note}"
            )
            sections.append(table.rename_axis(columns="correlation"))
        return sections


def in_brief(details: Details) -> str:
    """The description's first sentence, and the inputs that matter most."""
    effects = details.effects[details.effects["response"] != IDLE].sort_values("effect", ascending=False)
    chief = f" It moves most with {', then '.join(map(str, effects.index[:3]))}." if len(effects) else ""
    return details.description.partition(". ")[0].removesuffix(".") + "." + chief * (len(details.effects) > 1)


def noting_constant(details: Details, runs: Runs) -> Details:
    """For an output that never varied, say so in place of a model that has nothing to describe."""
    values = runs.y.loc[runs.having([details.output]), details.output]
    if values.nunique() > 1 or details.noise:
        return details
    where = f" at {runs.fidelity.named()}" if runs.fidelity else ""
    return replace(details, description=f"{details.output} is {number(values.iloc[0])} in every run{where}.")


def _lengths(model: gp.Model, encoding: Encoding) -> pd.Series:
    """Those of the model's first radial kernel, if that spans all the numeric inputs."""
    spans = encoding.axes()["span"].astype(float).rename("length")
    radial = parts(model.kernel, gp.Radial)
    is_partial = any(sorted(subset.columns) != list(range(len(spans))) for subset in parts(model.kernel, gp.Subset))
    return spans * np.ravel(radial[0].lengths.value)[: len(spans)] if radial and not is_partial else spans.iloc[:0]


def _level_correlations(model: gp.Model, encoding: Encoding) -> dict[Hashable, pd.DataFrame]:
    tables = {}
    for kernel in parts(model.kernel, gp.Levels):
        name = encoding.names[encoding.active[kernel.column]]
        levels = list(encoding.levels[name])
        points = np.tile(np.arange(len(levels), dtype=float)[:, None], len(encoding.active))
        tables[name] = pd.DataFrame(kernel(points), levels, levels)
    return tables
