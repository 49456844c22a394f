"""The fitted emulator."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from concurrent.futures import Executor
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designs.space import Space
from emulate.display import Printable, Section
from emulate.emulator.classifier.model import ClassModel
from emulate.emulator.classify import Classifier
from emulate.emulator.data.domain import Domain
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.fidelity import Fidelity
from emulate.emulator.data.gradients import read_gradients
from emulate.emulator.data.runs import Runs
from emulate.emulator.failures import Failures
from emulate.emulator.fitting.automatic.widening import inflations
from emulate.emulator.fitting.estimation import estimate
from emulate.emulator.fitting.fidelity.levels import bounded_at_dearest, estimate_level
from emulate.emulator.fitting.preparation import encoding_for, prepared
from emulate.emulator.fitting.settings import KERNELS, Settings
from emulate.emulator.model.block import Block
from emulate.emulator.model.conditioning.blocks import conditioned
from emulate.emulator.model.derivatives import InputGradients, Tangent
from emulate.emulator.model.draws.joint import Joint
from emulate.emulator.model.draws.paths import Paths, region_of
from emulate.emulator.model.draws.together import Together
from emulate.emulator.model.fidelity.asking import at_asked_level
from emulate.emulator.model.fidelity.blocks import coupled_block
from emulate.emulator.model.prediction import Form, Marginals, Prediction, side_by_side
from emulate.emulator.model.structure import Structure
from emulate.emulator.record import ValidationRecord, standing
from emulate.emulator.storage import archive
from emulate.emulator.storage.probes import Probes, medians, probe_points, probes_of
from emulate.emulator.summary.description import describe_fields, describe_links
from emulate.emulator.summary.details import Details, noting_constant
from emulate.emulator.summary.fidelities import cheaper_notes, coupled_details, describe_fidelities
from emulate.emulator.summary.gradients import gradient_notes
from emulate.emulator.summary.suspects import suspicions
from emulate.emulator.summary.unused import unused_options
from emulate.gp.arrays import Array, Mask
from emulate.notices import counted, listing, suggestion, warn
from emulate.threads import blas_threads_for
from emulate.version import __version__
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure

MOST_JOINT_POINTS = 20_000  # their covariance takes 3.2 GB
_OUTPUTS_IN_SUMMARY = 12


class Emulator(Printable):
    """A fast stand-in for a simulator, made by `emulate.fit` or `emulate.load`. It never changes.

    Methods take points `x` as an array, or as a table whose columns are matched by name. An array gives arrays back,
    and a table gives tables.

    Attributes:
        settings: The options that it was fitted with.
        encoding: How inputs are scaled for the models.
        domain: Where it has runs to go by: their box, and any ties among their inputs.
        version: The version of emulate that fitted it.
        validation: The record of its last validation, if it came from `Validation.repaired` or `recorded`.
        blocks: The conditioned models, each for one or more outputs.
        structures: What was fitted, at this fidelity and any cheaper ones.
        cheaper: The emulator of the next cheaper fidelity, which this one builds on, or None.

    Examples:
        >>> import numpy as np, emulate
        >>> x = np.linspace(0, 3, 10)
        >>> em = emulate.fit(x, np.sin(x), kernel="matern52")
        >>> em.inputs, em.outputs
        (['x1'], ['y'])
        >>> em.sample([0.5, 1.5], draws=100).shape
        (100, 2)
    """

    cheaper: Emulator | None

    def __init__(
        self,
        runs: Runs,
        settings: Settings,
        encoding: Encoding,
        structures: tuple[Structure, ...],
        version: str = __version__,
        failures: ClassModel | None = None,
        *,
        validation: ValidationRecord | None = None,
    ) -> None:
        self.validation = validation
        self._runs, self.settings, self.encoding, self.version = runs, settings, encoding, version
        self.structures, self.cheaper, own = structures, None, runs.alone()
        self.domain, self._failures = Domain(runs, encoding), Failures(own, settings, failures)
        if level := runs.fidelity.level if runs.fidelity else 0:
            below = tuple(structure for structure in structures if structure.level < level)
            self.cheaper = Emulator(prepared(runs.at_level(level - 1), settings), settings, encoding, below, version)
        points = encoding.encode(own.used_x) if self.cheaper else self.domain.points
        with blas_threads_for(len(self.domain.points)):
            self.blocks = tuple(self._block(each, own, points) for each in structures if each.level == level)

    @classmethod
    @working("Fitting")
    def fitted(
        cls,
        runs: Runs,
        settings: Settings,
        starts: Mapping[Hashable, pd.Series] | None = None,
        executor: Executor | None = None,
        kept: tuple[Encoding, tuple[Structure, ...]] | None = None,
        precedents: Mapping[Hashable, Structure] | None = None,
    ) -> Emulator:
        """Fit an emulator to runs and settings that `emulate.fit` has already checked.

        Args:
            runs: The runs, as in `runs`.
            settings: The options, as in `settings`.
            starts: By output, the correlation lengths that the search starts from.
            executor: A `concurrent.futures` executor on which to fit the outputs.
            kept: The encoding and the structures of some cheaper fidelities, which are then not fitted again.
            precedents: By output, what was fitted to these runs and a few more, for the search to follow.

        Returns:
            The new emulator.
        """
        count = runs.fidelity.level + 1 if runs.fidelity else 1
        levels = [prepared(runs.at_level(level) if runs.fidelity else runs, settings) for level in range(count)]
        encoding, structures = kept or (encoding_for(levels[-1], settings), ())
        structures = structures or estimate(
            levels[0].alone(), settings, encoding, starts or {}, executor, count > 1, precedents
        )
        for cheap, dear in pairwise(levels[structures[-1].level :]):
            below = cls(cheap, settings, encoding, structures).blocks
            structures += estimate_level(dear, settings, encoding, below, executor)
        emulator = cls(levels[-1], settings, encoding, bounded_at_dearest(structures, runs))
        if kept or emulator.cheaper or max(factors := inflations(emulator.blocks, settings)) == 1:
            return emulator
        return cls(levels[-1], settings, encoding, tuple(map(Structure.inflated, emulator.structures, factors)))

    @property
    def inputs(self) -> list[Hashable]:
        """The inputs' names, in the order that arrays of points have."""
        return list(self.encoding.names)

    @property
    def outputs(self) -> list[Hashable]:
        """The outputs' names, in the order that answers have."""
        return self._runs.y.columns.tolist()

    @property
    def output_index(self) -> Array | None:
        """A number for each output, such as its year, if they form a curve."""
        return None if self.settings.index is None else self.settings.index.copy()

    @property
    def space(self) -> Space | None:
        """The space that it was fitted with, if any."""
        return self.settings.space

    @property
    def fidelity(self) -> Fidelity | None:
        """The `name` and the `levels` of the column of fidelities, if it was fitted with one."""
        return self._runs.fidelity

    @property
    def units(self) -> dict[Hashable, str]:
        """The units that were declared for inputs and outputs, by name."""
        return dict(self.settings.units)

    @property
    def runs(self) -> Runs:
        """A copy of all the runs that were given, failed and excluded ones too."""
        return self._runs.copy()

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about the runs: what was set aside or guessed, and what looks wrong."""
        chains = [
            f"The chains for {self.outputs[structure.columns[0]]!r} have not converged, so its error bars are "
            f"unreliable. Fit without inference='mcmc', or with more runs. {' '.join(structure.ensemble.complaints)}"
            for structure in self.structures
            if structure.ensemble.complaints
        ]
        unused = [] if self.cheaper else unused_options(self.settings, self.encoding, self.blocks)
        with blas_threads_for(len(self.domain.points)):
            suspected = suspicions(self._runs, self.blocks, self.settings.kernel in KERNELS)
            suspected += gradient_notes(self._runs, self.encoding, self.blocks)
        notes = (*self._runs.remarks, *self._runs.set_aside(), *self.domain.notes, *unused, *suspected, *chains)
        return (*notes, *cheaper_notes(self._runs, notes, self.cheaper.notes)) if self.cheaper else notes

    @at_asked_level
    @working("Predicting")
    def predict(self, x: Any, *, noise: bool = True, quiet: bool = False) -> Prediction:
        """The distribution of the simulator's result at each point.

        For one model with a known mean of zero and covariance matrix K of the runs, the mean is k' K^-1 y and the
        variance is k(x, x) - k' K^-1 k (Rasmussen and Williams 2006, equations 2.25 and 2.26). Here the regression
        coefficients are integrated out too, and the variance unless the noise is known, which gives a Student t.

        Args:
            x: The points, as an array or a table.
            noise: For a noisy simulator, whether to describe a new run. Otherwise it is the noise-free mean.
            quiet: Whether to leave out the warnings of points beyond the runs, or where the simulator probably fails.

        Returns:
            A `Prediction`, which marks those points in either case.
        """
        values, index = self.encoding.values(x)
        points = self.encoding.points(values)
        outside = self.domain.outside(values) if quiet else self._caution(values)
        marginals = tuple(Marginals.of(block, points, noise) for block in self.blocks)
        form = Form(self._runs, index, self.settings.index, self.settings.units)
        return Prediction(marginals, form, outside, partial(self._failures.likely, values.copy()))

    @at_asked_level
    @working("Predicting")
    def mean(self, x: Any, *, quiet: bool = False) -> Any:
        """`predict(x).mean`, without the cost of the variance unless a transform makes the mean depend on it.

        Args:
            x: The points, as an array or a table.
            quiet: Whether to leave out the warnings about doubtful points.

        Returns:
            A row for each point, and a column for each output if they were given as a table.
        """
        points, form = self._points_and_form(x, quiet)
        means = [
            block.transform.inverse(block.mean(points))
            if block.transform.is_linear
            else Marginals.of(block, points, noise=True).moments()[0]
            for block in self.blocks
        ]
        return form(self._joined(means))

    @at_asked_level
    @working("Predicting")
    def failure_probability(self, x: Any, output: Hashable | list[Hashable] | None = None) -> Any:
        """The chance that the simulator fails at each point, learned from the failed runs. Without any it is zero.

        Args:
            x: The points, as an array or a table.
            output: The name of the output that a run must give, or a list of names. By default it must give them all.

        Returns:
            A probability for each point.
        """
        values, index = self.encoding.values(x)
        chances = self._failures.probability(values, self._listed(output))
        return chances if index is None else pd.Series(chances, index, name="failure_probability")

    @property
    def failure_model(self) -> Classifier | None:
        """The classifier behind `failure_probability`, if any run failed. It is fitted when first needed."""
        return self._failures.classifier()

    def failure_model_of(self, output: Hashable | list[Hashable]) -> Classifier | None:
        """The classifier behind `failure_probability(x, output)`.

        Args:
            output: An output's name, or a list of names.

        Returns:
            The classifier of the runs that lack any of those outputs, or None if no run does, or all do.
        """
        return self._failures.classifier(self._listed(output))

    @at_asked_level
    @working("Predicting")
    def parts(self, x: Any) -> tuple[Any, Any]:
        """The mean, split into its regression part and the interpolated residual.

        Args:
            x: The points, as an array or a table.

        Returns:
            The two parts, each in the form of `mean(x)`, which is their sum.
        """
        points, form = self._points_and_form(x, quiet=True)
        regression = form(self._joined([block.transform.inverse(block.regression(points)) for block in self.blocks]))
        return regression, self.mean(x) - regression

    @at_asked_level
    @working("Predicting")
    def gradient(self, x: Any, output: Hashable | None = None, *, noise: bool = True) -> InputGradients:
        """The derivatives of one output's predicted `mean` and `sd` with respect to each input, in the user's units.

        Args:
            x: The points, as an array or a table.
            output: The output's name, which can be left out if there is only one.
            noise: Whether to include a new run's noise, if the simulator is noisy.

        Returns:
            A pair with the fields `mean` and `sd`, each with a row per point and a column per input. An input that has
            levels gets NaN.
        """
        values, index = self.encoding.values(x)
        points = self.encoding.points(values)
        self._caution(values, self._listed(output))
        return Tangent.of(*self.block_of(output), points, noise).by_input(self.encoding, values, index)

    @at_asked_level
    @working("Drawing")
    def sample(self, x: Any, draws: int, seed: int | np.random.Generator | None = 0, *, noise: bool = True) -> Array:
        """Joint draws of the simulator's results at the points. Outputs that err together are drawn together.

        Args:
            x: The points, as an array or a table.
            draws: How many to make.
            seed: The same seed gives the same draws.
            noise: Whether to include a new run's noise, if the simulator is noisy.

        Returns:
            An array of shape (draws, points), or (draws, points, outputs) if the outputs were given as a table.
        """
        rng, count = np.random.default_rng(seed), whole_number(draws, "draws")
        points = self._points_and_form(x, quiet=False)[0]
        is_field = any(block.is_field for block in self.blocks)  # only paths keep a field's outputs correlated
        if len(points) > MOST_JOINT_POINTS or (is_field and len(points)):
            return self._paths(rng.permutation(points), count, rng).at(points, noise=rng if noise else None)
        if self._together and not is_field:
            return self._together.sample(points, count, rng, noise)
        samples = [self._joint(points, output, noise).sample(count, rng) for output in self.outputs]
        return samples[0] if self._runs.flat_output else np.stack(samples, axis=2)

    @working("Drawing")
    def paths(self, count: int, seed: int | np.random.Generator | None = 0) -> Paths:
        """Joint draws that are functions (sample paths), which can be evaluated at any number of points.

        Args:
            count: How many to make.
            seed: The same seed gives the same draws.

        Returns:
            A function `paths(x, output=None)` of noise-free values, shaped as in `sample`. The same points always give
            the same values.
        """
        rng = np.random.default_rng(seed)
        region = region_of(self.domain.points, self.encoding.numeric_count, rng)
        return self._paths(region, whole_number(count, "count"), rng)

    @at_asked_level
    @working("Predicting")
    def covariance(
        self, x: Any, output: Hashable | None = None, other: Hashable | None = None, *, noise: bool = True
    ) -> Any:
        """One output's covariance between the points, or its covariance with another output, in the user's units.

        Args:
            x: The points, as an array or a table.
            output: The output's name, which can be left out if there is only one.
            other: The output that the columns are for. By default it is the same one.
            noise: Whether to include a new run's noise, if the simulator is noisy.

        Returns:
            A square matrix, with a row and a column for each point.
        """
        points, form = self._points_and_form(x, quiet=False)
        joint, first = self._joint(points, output, noise), self.block_of(output)
        if other is None or (second := self.block_of(other)) == first:
            covariance = joint.output_covariance()
        else:
            between = np.zeros_like(joint.covariance)  # a field's errors are taken as independent of other outputs'
            if self._together and {first[0], second[0]} <= self._together.parts.keys():
                between = self._together.covariance(points, first, second, noise)
            elif first[0] is second[0]:
                between = first[0].cross_covariance(points, first[1], second[1], noise)
            covariance = joint.output_covariance(self._joint(points, other, noise), between)
        return covariance if form.rows is None else pd.DataFrame(covariance, form.rows, form.rows)

    @at_asked_level
    @working("Predicting")
    def joint(self, x: Any, output: Hashable | None = None, *, noise: bool = True) -> Joint:
        """One output's joint distribution at the points, on the scale on which it is a Student t.

        Args:
            x: The points, as an array or a table.
            output: The output's name, which can be left out if there is only one.
            noise: Whether to include a new run's noise, if the simulator is noisy.

        Returns:
            Its `mean`, `covariance` and `dof`, and the `transform` from the output to that scale.
        """
        return self._joint(self.encode(x), output, noise)

    def encode(self, x: Any) -> Array:
        """The points as the models see them: the runs span 0 to 1 in each numeric input.

        Args:
            x: The points, as an array or a table.

        Returns:
            A row for each point, and a column for each input that varies, with categorical ones last.
        """
        return self.encoding.encode(x)

    @working("Fitting")
    def update(self, x: Any, y: Any, *, noise: Any = None, gradients: Any = None, refit: bool = True) -> Emulator:
        """Add runs.

        Args:
            x: The new runs' inputs.
            y: Their outputs.
            noise: Their standard deviations, if and only if the emulator was fitted with known noise.
            gradients: Their gradients, if they have any, as in `emulate.fit`.
            refit: Whether to fit again. Otherwise the hyperparameters, transform and weights are kept.

        Returns:
            A new emulator of all the runs.
        """
        more = read_gradients(self._runs.like(x, y), gradients, x)
        if not refit and more.gradients.keys() - self._runs.gradients.keys():
            raise InputError("An output's first gradients need a new fit, which finds their error. Use refit=True.")
        runs = self._runs.followed_by(more if noise is None else more.with_noise(noise, y))
        if not refit:
            self.domain.require_same_inputs(self.encoding.values(more.pooled().used_x)[0])
        updated = Emulator.fitted(runs, self.settings) if refit else self._conditioned_on(runs)
        updated.validation = self.validation and (self.validation.after_refit() if refit else self.validation)
        for note in (*self._runs.unused_columns(x), *(updated.notes if refit else updated._runs.set_aside())):
            if note not in self.notes:
                warn(note)
        return updated

    @working("Fitting")
    def without(self, rows: Any, *, refit: bool = True) -> Emulator:
        """Leave out some runs, and their repeats.

        Args:
            rows: Their positions in `runs`, or a mask.
            refit: Whether to fit again. Otherwise the hyperparameters, transform and weights are kept.

        Returns:
            A new emulator of the other runs.
        """
        runs = self._runs.without(rows, self.encoding.levels)
        return Emulator.fitted(runs, self.settings) if refit else self._conditioned_on(runs)

    def plot(self, output: Hashable | None = None) -> Figure:
        """One output's prediction along each input, through the run nearest the middle.

        Args:
            output: The output's name, which can be left out if there is only one.

        Returns:
            A Matplotlib figure, with a panel for each of the first 12 inputs.
        """
        from emulate.emulator.summary.plots import plot_slices

        return plot_slices(self._block_of_one(output), self._runs, self.encoding, self.units)

    def details(self, output: Hashable | None = None) -> Details:
        """One output's coefficients, variance, degrees of freedom, jitter and correlation lengths.

        Args:
            output: The output's name, which can be left out if there is only one.

        Returns:
            The `Details`, which print as a summary.
        """
        block, position = self.block_of(output)
        name = self._runs.y.columns[block.columns[position]]
        if self.cheaper and block.structure.ensemble.members[0].coupling:
            details = coupled_details(self.cheaper.details(name), block, position, self.encoding)
        else:
            details = Details.of(name, block, position, self.encoding, not self.settings.is_automatic)
        return noting_constant(details, self._runs)

    def block_of(self, output: Hashable | None = None) -> tuple[Block, int]:
        """Find the model of an output.

        Args:
            output: The output's name, which can be left out if there is only one.

        Returns:
            The block that models it, and its column in that block's answers.
        """
        names = self._runs.y.columns
        if output is None and len(names) > 1:
            raise InputError(f"There are several outputs, so name one: {listing(map(repr, names))}.")
        if output is not None and output not in names:
            raise InputError(f"There is no output {output!r}. {suggestion(output, names)}")
        return self._places[0 if output is None else names.get_loc(output)]

    @working("Saving")
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `emulate.load`. An existing file is replaced only once the new one is complete.

        Args:
            path: The file's name, by custom ending in .emu.

        Raises:
            InputError: If the file could not be loaded again. Nothing is written then.
        """
        contents = {"runs": self._runs, "settings": self.settings, "encoding": self.encoding, "version": self.version}
        contents |= {"structures": self.structures, "failures": self._failures.model, "probes": self._probes()}
        archive.write(path, contents | {"validation": self.validation}, restored_emulator)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        outputs: Iterable[Hashable] | None = None,
        only: str | None = None,
        noise: bool = True,
        fmi: int = 2,
    ) -> None:
        """Write the emulator for use without Python. The runs can be recovered from an export.

        Args:
            path: Its ending gives the format: .c for C and its header, .onnx, .fmu, or .html for an explorer.
            outputs: The outputs or curves to export, in this order. By default they all are.
            only: "mean" or "median" exports that figure alone, which takes far less room.
            noise: For a noisy simulator, whether to describe a new run. Otherwise it is the noise-free mean.
            fmi: For an FMU, the version of the standard: 2 or 3.

        Raises:
            InputError: If a part is the user's own code, or the export would be too large. Nothing is written then.

        Examples:
            >>> import numpy as np, emulate
            >>> x = np.linspace(0, 3, 10)
            >>> emulate.fit(x, np.sin(x), kernel="matern52").export("wave.c")
            >>> "void wave_predict(" in open("wave.h").read()
            True
        """
        from emulate.export.exporting import export

        export(self, path, outputs=outputs, only=only, noise=noise, fmi=fmi)

    def sections(self) -> list[Section]:
        fitted_to = f"{counted(int(self._runs.used.sum()), 'run')} of {counted(len(self.inputs), 'input')}"
        sections: list[Section] = [f"Emulator of {listing(self.outputs)}, fitted to {fitted_to}.", *self.notes]
        sections += [standing(self.validation)] if self.validation else []
        sections += describe_fidelities(self._runs, self.structures)
        sections += describe_fields(self.blocks, self.outputs)
        sections += describe_links(self.blocks, self.outputs)
        if len(self.outputs) > _OUTPUTS_IN_SUMMARY:
            return [*sections, "For what was fitted to one output, see details(output)."]
        return sections + [section for output in self.outputs for section in self.details(output).sections()]

    def _block(self, structure: Structure, runs: Runs, points: Array) -> Block:
        if not (self.cheaper and structure.coupling):
            return conditioned(structure, runs, self.encoding, points)
        cheap = self.cheaper._places[structure.columns[0]][0]
        positions = np.array([self.cheaper._places[column][1] for column in structure.columns])
        return coupled_block(structure, cheap.only(positions), runs, self.encoding)

    @cached_property
    def _together(self) -> Together | None:
        """For the outputs that are in no field, if there are several. A field keeps its own outputs together."""
        singles = [block for block in self.blocks if not block.is_field]
        return Together(singles) if sum(len(block.columns) for block in singles) > 1 else None

    @cached_property
    def _places(self) -> dict[int, tuple[Block, int]]:
        return {column: (block, at) for block in self.blocks for at, column in enumerate(block.columns)}

    def _probes(self) -> Probes | None:
        try:
            return probes_of(self.blocks, probe_points(self.domain.points, self.encoding.numeric_count))
        except Exception as error:  # a user's trend may be defined only at the values that the runs have
            warn(f"The emulator cannot predict between its runs ({error}), so its file cannot be checked on loading.")
            return None

    def _conditioned_on(self, runs: Runs) -> Emulator:
        return Emulator(prepared(runs, self.settings), self.settings, self.encoding, self.structures, self.version)

    def _points_and_form(self, x: Any, quiet: bool) -> tuple[Array, Form]:
        values, index = self.encoding.values(x)
        if not quiet:
            self._caution(values)
        return self.encoding.points(values), Form(self._runs, index)

    def _caution(self, values: Array, outputs: list[Hashable] | None = None) -> Mask:
        """Warn of the points that the runs say little about. The answer is `Domain.outside`."""
        outside = self.domain.outside(values)
        if np.count_nonzero(outside):
            self.domain.require_known_levels(values, outside)
            warn(self.domain.caution(outside))
        self._failures.warn_of(values, outputs)
        return outside

    def _listed(self, output: Hashable | list[Hashable] | None) -> list[Hashable] | None:
        """One name or a list of them as a list, once each is known to be an output's."""
        names = output if output is None or isinstance(output, list) else [output]
        for name in names or ():
            self.block_of(name)
        return names

    def _joined(self, answers: list[Array]) -> Array:
        return side_by_side([(block.columns, answers[at]) for at, block in enumerate(self.blocks)])

    def _block_of_one(self, output: Hashable | None) -> Block:
        block, position = self.block_of(output)
        return block.only(np.array([position]))

    def _paths(self, region: Array, count: int, rng: np.random.Generator) -> Paths:
        return Paths(
            self.blocks, self._together, self.block_of, self.encoding, self._runs.flat_output, region, count, rng
        )

    def _joint(self, points: Array, output: Hashable | None, noise: bool) -> Joint:
        if len(points) > MOST_JOINT_POINTS:
            raise InputError(f"A joint prediction takes at most {MOST_JOINT_POINTS:,} points, not {len(points):,}.")
        block = self._block_of_one(output)
        covariance = block.covariance(points, points, 0)
        if noise:
            covariance[np.diag_indices(len(points))] += block.noise(points)[:, 0]
        return Joint(block.mean(points)[:, 0], covariance, block.dof, block.transform.column(0))


def restored_emulator(contents: archive.Contents) -> Emulator:
    """The emulator that a model file holds, checked against the file's probes if it has any."""
    emulator = Emulator(
        *(contents[key] for key in ("runs", "settings", "encoding", "structures", "version", "failures")),
        validation=contents.get("validation"),
    )
    if probes := contents.get("probes"):
        probes.check(medians(emulator.blocks, probes.points))
    return emulator
