"""What was fitted, in plain words."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.fitting.kernels import parts
from emulate.emulator.model.block import Block
from emulate.emulator.model.ensemble.process import Process
from emulate.emulator.model.structure import Ensemble, Member
from emulate.emulator.model.transforms import BoxCox
from emulate.emulator.summary.gradients import describe_gradients
from emulate.notices import counted, listing

_SMOOTHNESS = {
    gp.Gaussian: "very smooth (Gaussian kernel)",
    gp.Matern52: "smooth (Matern 5/2 kernel)",
    gp.Matern32: "slightly rough (Matern 3/2 kernel)",
    gp.Matern12: "rough (Matern 1/2 kernel)",
}
_NEARLY_LOG = 0.05  # a Box-Cox power
_VISIBLE_NUGGET = 1e-6  # a variance, for outputs scaled onto -1 to 1


def describe(
    output: Hashable, block: Block, process: Process, box_cox: BoxCox | None, encoding: Encoding, idle: set[Hashable]
) -> str:
    """`process` is the one of the block's that matters most to this output, and `box_cox` its heaviest member's.

    The `idle` inputs hardly move the output, so whatever their parameters are, they are not named.
    """
    ensemble = process.ensemble
    sentences = [
        f"{output} is modelled through {box_cox.describe(output)}{_likeness(box_cox)}."
        if box_cox
        else f"{output} is modelled as it is, with no transform."
    ]
    if block.structure.links:
        sentences.append("It is modelled together with related outputs, and what follows is about its largest part.")
    if block.is_field:
        sentences += [describe_field(block), "What follows is about the part that matters most to this output."]
    if logarithmic := [repr(encoding.names[column]) for column in np.flatnonzero(encoding.stretch)]:
        sentences.append(f"Taken on a logarithmic scale: {listing(logarithmic)}.")
    traits = "; ".join(_traits(ensemble.members[0], process.posteriors[0], encoding, idle))
    weights = member_table(ensemble)["weight"]
    if len(weights) == 1:
        sentences.append(f"The response is {traits}.")
    else:
        sentences.append(f"{len(weights)} models are averaged.")
        sentences.append(f"In the heaviest ({weights.iloc[0]:.0%}), the response is {traits}.")
    sentences += describe_gradients(block)
    if isinstance(block.structure.inference, gp.Vecchia):
        sentences.append("Each prediction rests on the few hundred runs nearest to it (Vecchia's approximation).")
    if isinstance(block.structure.inference, gp.LocalVariance):
        sentences.append("Each prediction rests on all the runs, and its error bar on the few hundred nearest.")
    if ensemble.draws:
        sentences.append(f"Predictions pool {ensemble.draws} draws of its parameters; the figures are the likeliest.")
    return " ".join(sentences)


def _likeness(box_cox: BoxCox) -> str:
    return ", which is nearly a logarithm" * bool(0 < abs(box_cox.power) < _NEARLY_LOG)


def describe_fields(blocks: Sequence[Block], outputs: Sequence[Hashable]) -> list[str]:
    """A paragraph for each field, which says which outputs it holds unless it holds them all."""
    return [
        f"{outputs[block.columns[0]]} to {outputs[block.columns[-1]]}: " * (len(blocks) > 1) + describe_field(block)
        for block in blocks
        if block.is_field
    ]


def describe_field(field: Block) -> str:
    assert field.structure.basis
    outputs, components = f"The {len(field.columns):,} outputs", len(field.structure.basis.components)
    if field.structure.coupling:
        return f"{outputs} are each a multiple of their cheaper value, plus differences that are modelled together."
    if stages := field.structure.stages:
        counts = [len(process.posteriors[0].x) for process in field.processes if process.ensemble.variance_inflation]
        if len(stages) == 1:
            return (
                f"{outputs} are modelled together, with the error bars of the {min(counts):,} runs that have them all."
            )
        return (
            f"{outputs} are modelled together, in {len(stages)} stages that each have the error bars of the runs that "
            f"give all of its outputs: from {max(counts):,} runs down to {min(counts):,}."
        )
    if alignment := field.structure.alignment:
        landmarks = alignment.warp.landmarks
        features = counted(landmarks.count, landmarks.feature)
        if landmarks.are_moments:
            features = (
                landmarks.feature + "s" * (landmarks.feature != "step") + " and their width" * (landmarks.count - 1)
            )
        whole = (
            f" The error bars are those of the {field.gaps.rows[0].sum():,} runs without gaps." if field.gaps else ""
        )
        return (
            f"{outputs} are a curve whose features move, so each run is aligned by its {features.removeprefix('1 ')} "
            f"first. The positions and {counted(components, 'principal component')} of the aligned curves each have a "
            f"model, and the error bars include the errors of all.{whole}"
        )
    if field.structure.basis.anchors is not None:
        return (
            f"{outputs} are modelled together: {components} of them, spread along the curve, each have a model of "
            "their own. The others follow from those by regression, with one shared correlation for what is left."
        )
    if not components:
        return f"{outputs} share one correlation, and each has its own mean and variance."
    return (
        f"{outputs} are modelled together: through {counted(components, 'principal component')}, each with a model "
        "of its own, and one shared correlation for all that those leave over."
    )


def describe_links(blocks: Sequence[Block], outputs: Sequence[Hashable]) -> list[str]:
    """A sentence for each output that is modelled through others."""
    sentences = []
    for block in blocks:
        weights = block.structure.links.weights.T if block.structure.links else ()
        for column, own in zip(block.columns, weights, strict=False):
            if others := [outputs[at] for at in compress(block.columns, own) if at != column]:
                sentences.append(f"{outputs[column]} is modelled as a multiple of {listing(others)}, plus a remainder.")
    return sentences


def member_table(ensemble: Ensemble) -> pd.DataFrame:
    """A row for each model that is averaged."""
    drawn, rest = ensemble.members[: ensemble.draws], ensemble.members[ensemble.draws :]
    members = [replace(drawn[0], weight=sum(member.weight for member in drawn)), *rest] if drawn else rest
    names = {gp.Anova: "near-additive", gp.Warped: "warps", gp.Projected: "combinations", gp.Linear: "trend"}
    rows = []
    for member in members:
        kernels = [type(kernel).__name__ for kernel in parts(member.model.kernel, gp.Radial)]
        extras = [name for kind, name in names.items() if parts(member.model.kernel, kind)]
        extras += ["gradients"] * bool(member.model.gradient_error)
        extras += ["transform"] * bool(member.transform) + ["regimes"] * bool(member.regimes)
        kernels, extras = (["several"], ["the cheaper fidelity"]) if member.coupling else (kernels, extras)
        rows.append((round(member.weight, 2), " + ".join(kernels), ", ".join(extras)))
    return pd.DataFrame(rows, range(1, len(rows) + 1), ["weight", "kernel", "with"]).rename_axis(columns="model")


def _traits(member: Member, posterior: gp.Posterior, encoding: Encoding, idle: set[Hashable]) -> list[str]:
    model, names = member.model, np.array([repr(name) for name in encoding.axes().index])
    radial, matters = parts(model.kernel, gp.Radial), ~encoding.axes().index.isin(idle)
    traits = [
        _SMOOTHNESS.get(type(radial[0]) if radial else gp.Radial, f"drawn from a {type(model.kernel).__name__} kernel")
    ]
    if len(radial) > 1:
        traits[0] += ", with a second kernel for finer detail"
    if member.regimes:
        sizes = np.sort(np.bincount(member.regimes.labels.astype(int)))
        traits.append(f"it jumps between two regimes, which hold {sizes[1]} and {sizes[0]} of the runs examined")
    if (terms := model.mean(posterior.x[:1]).size) > 1:
        traits.append(f"it varies about a regression mean of {terms} terms")
    elif parts(model.kernel, gp.Linear):
        traits.append("it has a linear trend, which is part of the kernel")
    for anova in parts(model.kernel, gp.Anova):
        is_additive = np.sort(anova.weights.value)[-2:][0] < 0.1
        traits.append("the inputs' effects mostly add up" if is_additive else "some inputs interact more than others")
    for projected in parts(model.kernel, gp.Projected):
        sizes = np.abs(projected.directions.value[:, 0])
        if len(chief := names[matters & (sizes > 0.3 * sizes.max())]) > 1:
            traits.append(f"it follows a combination of inputs, chiefly {listing(chief, 5)}")
    for warped in parts(model.kernel, gp.Warped):
        if len(uneven := names[matters & (np.abs(np.atleast_2d(warped.rates.value)).sum(axis=0) > 0.7)]):
            traits.append(f"it changes faster in one part of the range of {listing(uneven, 5)}")
    noises = {
        gp.ConstantNoise: "at one level",
        gp.VaryingNoise: "that varies with the inputs",
        gp.KnownNoise: "as given",
    }
    if type(model.likelihood) in noises:
        traits.append(f"each run has random noise {noises[type(model.likelihood)]}")
    if model.roughness and model.roughness.value * posterior.variance.max() > _VISIBLE_NUGGET:
        traits.append(
            "it has fine-scale roughness, as from solver noise or rounding, and still passes through the runs"
        )
    return traits
