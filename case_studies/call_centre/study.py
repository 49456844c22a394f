"""Varying noise, replicates and emulated ABC. Run: python -m case_studies.call_centre.study"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import designs
import emulate
from case_studies.call_centre.model import simulate
from case_studies.common import Check, heading, main, save

SPACE = designs.Space({"handling": (2.5, 5.5), "patience": stats.loguniform(1, 10)})  # means, in minutes
TRUTH = pd.DataFrame({"handling": [4.2], "patience": [3.0]})
THRESHOLD = 0.15


def distance(days: pd.DataFrame, observed: pd.Series) -> np.ndarray:
    """Relative, since the summaries have different units."""
    return np.linalg.norm(days[observed.index] / observed - 1, axis=1)


def replicated(x: pd.DataFrame, times: int) -> pd.DataFrame:
    return x.loc[x.index.repeat(times)].reset_index(drop=True)


def study(folder: Path, seed: int) -> list[Check]:
    simulator = partial(simulate, rng=np.random.default_rng(seed))
    observed = simulator(TRUTH).iloc[0]

    heading("Constant noise, and noise that varies")
    x, x_check = replicated(designs.maxpro(SPACE, 40, seed=seed), 10), SPACE.sample(100, seed=seed + 1)
    y, y_check = simulator(x), simulator(x_check)
    emulators = {noise: emulate.fit(x, y, space=SPACE, noise=noise) for noise in ("estimate", "varying")}
    for noise, emulator in emulators.items():
        validation = emulate.validate(emulator, x_check, y_check)
        scores = validation.to_frame()[["rmse", "coverage", "log_score"]]
        print(f"noise={noise!r}: {validation.verdict}\n{scores.round(3)}\n")

    heading("Emulated ABC")
    print(f"Observed: {observed['hold']:.2f} minutes on hold, and {observed['lost']:.1%} of the calls lost.")
    accepted = emulate.abc(
        emulators["varying"], observed, threshold=THRESHOLD, distance=distance, simulator=simulator, runs=50, seed=seed
    )
    print(accepted)

    heading("Brute force")
    sites, repeats = SPACE.sample(100, seed=12345), 200
    true_sd = simulator(replicated(sites, repeats)).groupby(np.arange(100).repeat(repeats)).std()
    sds = {noise: emulator.predict(sites, quiet=True).sd for noise, emulator in emulators.items()}
    factors = pd.DataFrame({noise: np.exp(np.log(sd / true_sd).abs().mean()) for noise, sd in sds.items()})
    print(f"The typical factor by which the sd of a day is wrong:\n{factors.round(2)}\n")
    prior = SPACE.sample(100_000, seed=54321)
    exact, draws = prior[distance(simulator(prior), observed) <= THRESHOLD], accepted.draws
    print(f"Rejection keeps {len(exact):,} of {len(prior):,} runs.")
    print(pd.concat({"emulated": draws.agg(["mean", "std"]), "exact": exact.agg(["mean", "std"])}).round(3))
    save(plot_noise(true_sd["hold"], {noise: sd["hold"] for noise, sd in sds.items()}), folder / "noise.png")
    save(plot_draws(draws, exact), folder / "posterior.png")
    widths = draws.std() / exact.std()
    return [
        Check("typical factor by which the varying sd is wrong", factors["varying"].max(), 1, 1.3),
        Check("worst error of a mean, in exact sds", ((draws.mean() - exact.mean()) / exact.std()).abs().max(), 0, 0.3),
        Check("least ratio of emulated to exact sd", widths.min(), 0.75, 1.33),
        Check("greatest ratio", widths.max(), 0.75, 1.33),
    ]


def plot_noise(true_sd: pd.Series, sds: dict[str, pd.Series]) -> Figure:
    figure = Figure((5, 3.2), layout="constrained")
    ax = figure.subplots()
    for noise, sd in sds.items():
        ax.loglog(true_sd, sd, ".", label=f'noise="{noise}"')
    ax.axline((0.01, 0.01), (0.1, 0.1), color="k", linewidth=0.8)
    ax.set(xlabel="Simulated sd of a day's hold time (minutes)", ylabel="Emulated sd")
    ax.legend(frameon=False)
    return figure


def plot_draws(draws: pd.DataFrame, exact: pd.DataFrame) -> Figure:
    figure = Figure((7, 3), layout="constrained")
    axes = figure.subplots(1, 2, sharex=True, sharey=True)
    for ax, points, title in zip(axes, (draws, exact), ("Emulated ABC", "Rejection on the simulator"), strict=True):
        ax.plot(*points.sample(min(len(exact), 1000), random_state=0).to_numpy().T, ".", markersize=2)
        ax.plot(*TRUTH.iloc[0], "k+", markersize=12)
        ax.set(title=title, xlabel="Handling time (minutes)")
    axes[0].set_ylabel("Patience (minutes)")
    return figure


if __name__ == "__main__":
    main(study, "call_centre")
