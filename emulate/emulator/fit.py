"""`emulate.fit`."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from designs.space import Space
from emulate import gp
from emulate.emulator.data.fidelity import Fidelity
from emulate.emulator.data.fixed import other_fixed_value
from emulate.emulator.data.gradients import read_gradients
from emulate.emulator.data.outputs import FIELD_FROM, read_index
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.outputs.reach import within_reach
from emulate.emulator.fitting.settings import Settings, check_choice, read_bounds, read_lengths, read_units
from emulate.notices import listing, warn
from emulate_support.errors import InputError
from emulate_support.progress import working


@working("Fitting")
def fit(
    x: Any,
    y: Any,
    *,
    space: Space | None = None,
    gradients: Any = None,
    fidelity: Hashable | None = None,
    kernel: str | gp.Kernel = "auto",
    trend: str | Callable[[Any], Any] = "auto",
    transform: str | None = "auto",
    noise: Any = None,
    prior: str | gp.Prior = "robust",
    lengths: Any = None,
    start: Emulator | None = None,
    bounds: Any = None,
    units: Mapping[Any, str] | None = None,
    failure_values: Any = (),
    partial: bool = True,
    exclude: Iterable[Hashable] = (),
    inference: str = "auto",
    layout: str = "auto",
    index: Any = None,
    executor: Executor | None = None,
    seed: int = 0,
) -> Emulator:
    """Fit an emulator to simulator runs.

    Args:
        x: The inputs, a row per run: an array or a table. A table's index, or a column named like a run id, labels
            the runs. Columns of words are categories.
        y: The outputs, one column or many. A run that lacks some (NaN) still counts for the others.
        space: Declares which inputs are logarithmic, categories or ordinal.
        gradients: The output's derivative in each input, in your units: a table like `x`, or for several outputs a
            dict of tables by output. NaN means unknown. Their error is estimated, so they need not be exact.
        fidelity: The column of `x` that tells cheap runs from dear ones: numbers or ordered levels, the cheapest first.
            The emulator is then that of the dearest level, and learns from all of them. A space with an input
            of `designs.Fidelities` names that column by itself.
        kernel: "auto" finds the structure and averages the models that fit. "gaussian", "matern52", "matern32",
            "matern12" or a `gp.Kernel` (on inputs scaled to 0 to 1) asks for that one classical model.
        trend: The regression mean: "constant", "linear", "quadratic", or a function that takes inputs in the form
            of `x` and returns a column per term. A constant is always included.
        transform: "none", "log" or "boxcox". "auto" chooses for the automatic kernel without noise, and is "none"
            otherwise: the mean of noisy runs does not come back through a transform.
        noise: None for a deterministic simulator, whose runs are reproduced exactly. For a random one, "estimate"
            (a constant level), "varying" (heteroscedastic), or known standard deviations: one, one per run, or a
            table like `y`.
        prior: On the correlation lengths of the scaled inputs: "robust", which keeps them from collapsing, "flat",
            or a `gp.Prior`.
        lengths: For a named kernel: lengths to hold fixed, in the inputs' units (all in order, or some by name), or
            "shared" to estimate a single one for all the scaled inputs.
        start: An earlier emulator whose lengths the search starts from.
        bounds: (low, high) that the outputs cannot pass, or a dict of them by output. Either end may be None.
        units: The units of inputs, outputs and curves by name, which label plots and reports. Nothing is converted.
        failure_values: Outputs that mean that a run failed, such as 0 or -999. All its outputs are set aside.
        partial: Whether a run that lacks some outputs counts for the others. If False, it is set aside as failed.
        exclude: The labels of runs to leave out.
        inference: "exact", or "vecchia", which works from each run's neighbours; "auto" takes that for thousands of
            runs. "mcmc" draws the hyperparameters from their posterior, so that error bars include their uncertainty.
        layout: "separate" fits each output by itself, and "field" fits them together through principal components.
            "auto" takes more than twenty outputs as a field, unless they are predicted clearly better one by one.
            It also aligns a curve whose peaks or fronts move, if that predicts better; "aligned" insists on that.
        index: A number for each output, such as its year, if they form a curve: in order, or by name. By default it is
            read from names like mass_2020. False says that they form none.
        executor: A `concurrent.futures` executor on which to fit the outputs.
        seed: For the search's starting points.

    Returns:
        The fitted `Emulator`. Its `notes` on the runs are also given as warnings.

    Examples:
        >>> import numpy as np, emulate
        >>> x = np.linspace(0, 3, 10)
        >>> em = emulate.fit(x, np.sin(x), kernel="matern52")
        >>> em.predict([1.5]).mean.round(2)
        array([1.])
    """
    if space is not None and not isinstance(space, Space):
        space = Space(space)
    levels = None
    if fidelity is None and space is not None:
        fidelity = space.fidelity
    if fidelity is not None:
        x, levels, space = Fidelity.split_off(x, fidelity, space)
    runs = Runs.of(x, y, space, failure_values, exclude, gradients is not None)
    runs = replace(runs, keeps_partial=partial, fidelity=levels)
    runs = read_gradients(runs, gradients, x)
    if space is not None:  # in the order of the table, which is the one that arrays of points will have
        space = Space({name: space[name] for name in runs.x}, space.constraint)
        if other := other_fixed_value(runs.x, space):
            raise InputError(f"The runs have {other}. Put the value back, or make runs with the new one.")
    if isinstance(noise, str):
        check_choice("noise", noise, ["estimate", "varying"])
    elif noise is not None:
        runs, noise = runs.with_noise(noise, y), "known"
    fixed, limits = read_lengths(lengths, runs.x.columns), read_bounds(bounds, runs.y.columns)
    settings = Settings(
        space,
        kernel,
        trend,
        transform or "none",
        noise,
        prior,
        fixed,
        limits,
        inference,
        layout,
        read_index(index, runs.y.columns, layout in ("field", "aligned") or runs.y.shape[1] >= FIELD_FROM),
        seed,
        read_units(units, [*runs.x], [*runs.y]),
    )
    runs, settings = within_reach(runs, settings)
    starts = None if start is None else _earlier_lengths(start, runs)
    emulator = Emulator.fitted(runs, settings, starts, executor)
    for note in (*emulator.notes, *([] if starts is None else _unused_start(starts, emulator))):
        warn(note)
    return emulator


def _earlier_lengths(start: Emulator, runs: Runs) -> dict[Hashable, Any]:
    if not isinstance(start, Emulator) or not set(start.inputs) & set(runs.x.columns):
        raise InputError("`start` must be an emulator with some of the same inputs.")
    if all(block.is_field for block in start.blocks):
        raise InputError("`start` must be an emulator whose outputs were fitted separately.")
    if len(start.outputs) == 1:
        return dict.fromkeys(runs.y.columns, start.details().lengths)
    return {name: start.details(name).lengths for name in runs.y.columns.intersection(start.outputs)}


def _unused_start(starts: Mapping[Hashable, Any], emulator: Emulator) -> list[str]:
    if isinstance(emulator.settings.kernel, gp.Kernel):
        return ["`start` has no effect on a kernel of your own, whose search starts from its parameters."]
    if all(block.is_field for block in emulator.blocks):
        return ["`start` has no effect on outputs that are fitted together as a field."]
    idle = [repr(name) for name in emulator.outputs if not len(starts.get(name, ()))]
    return [f"`start` has no lengths for {listing(idle)}, so the search began as usual there."] * bool(idle)
