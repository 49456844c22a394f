"""History matching in waves, then calibration, of a curve. Run: python -m case_studies.epidemic.study"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import optimize, special, stats

import designs
import emulate
from case_studies.common import Check, heading, main, save
from case_studies.epidemic.model import WEEKS, simulate

SPACE = designs.Space(
    {
        "r0": (1.5, 3.5),
        "infectious_days": (3, 8),
        "distancing": (0.2, 0.8),
        "first_cases": stats.loguniform(20, 500),
        "hospital_share": (0.01, 0.05),
    }
)
TRUTH = pd.DataFrame([[2.6, 5.0, 0.55, 120, 0.025]], columns=SPACE.names)
ERROR = 0.1  # of the logarithm of a week's count, so about 10%
RUNS_PER_WAVE = 50


def observations(seed: int) -> pd.Series:
    return simulate(TRUTH).iloc[0] + np.random.default_rng(seed).normal(0, ERROR, WEEKS)


def matched(observed: pd.Series, waves: int, seed: int) -> emulate.HistoryMatch:
    x = designs.maxpro(SPACE, RUNS_PER_WAVE, seed=seed)
    emulator = emulate.fit(x, simulate(x), space=SPACE)
    return emulate.history_match(
        emulator, observed, observation_sd=ERROR, simulator=simulate, waves=waves, runs=RUNS_PER_WAVE, seed=seed
    )


def study(folder: Path, seed: int) -> list[Check]:
    heading("History matching")
    observed = observations(seed)
    match = matched(observed, 3, seed)
    print(match)
    save(plot_waves(match.emulator.runs.y, observed), folder / "waves.png")

    heading("Calibration")
    calibration = emulate.calibrate(match.emulator, observed, observation_sd=ERROR, seed=seed)
    print(calibration)

    heading("Brute force")
    (exact, worth), draws = exact_posterior(observed), calibration.draws
    figures = {"emulated mean": draws.mean(), "exact mean": exact.mean(), "emulated sd": draws.std()}
    print(pd.DataFrame({"true": TRUTH.iloc[0], **figures, "exact sd": exact.std()}).round(4))
    save(plot_posteriors(draws, exact), folder / "posterior.png")
    widths = draws.std() / exact.std()
    return [
        Check("effective draws of the brute force", worth, 500, np.inf),
        Check("share of the space left", match.share, 0, 0.01),
        Check("share of the exact posterior that the waves keep", match.plausible(exact).mean(), 0.9, 1),
        Check("worst error of a mean, in exact sds", ((draws.mean() - exact.mean()) / exact.std()).abs().max(), 0, 0.5),
        Check("least ratio of emulated to exact sd", widths.min(), 0.75, 1.5),
        Check("greatest ratio", widths.max(), 0.75, 1.5),
    ]


def exact_posterior(observed: pd.Series) -> tuple[pd.DataFrame, float]:
    """Draws by adaptive importance sampling on the simulator itself, and how many independent ones they are worth."""
    rng, size = np.random.default_rng(0), len(SPACE)

    def misses(unit: np.ndarray) -> np.ndarray:
        return (simulate(SPACE.from_unit(unit)) - observed).to_numpy() / ERROR

    best = optimize.least_squares(lambda unit: misses(unit[None])[0], np.full(size, 0.5), bounds=(0.05, 0.95))
    centre, spread = best.x, np.linalg.inv(best.jac.T @ best.jac + 12 * np.eye(size))  # the prior's variance is 1/12
    for count in 30_000, 30_000, 30_000, 300_000:
        proposal = stats.multivariate_t(centre, spread, df=4, seed=rng)
        unit = proposal.rvs(count)
        unit = unit[((unit > 0) & (unit < 1)).all(axis=1)]
        cost = np.concatenate([(misses(part) ** 2).sum(axis=1) / 2 for part in np.array_split(unit, count // 3000)])
        weights = special.softmax(-cost - proposal.logpdf(unit))
        centre, spread = weights @ unit, np.cov(unit.T, aweights=weights)
    return SPACE.from_unit(rng.choice(unit, 4000, p=weights)), 1 / (weights @ weights)


def plot_waves(curves: pd.DataFrame, observed: pd.Series) -> Figure:
    figure, weeks = Figure((7, 2.4), layout="constrained"), np.arange(1, WEEKS + 1)
    for wave, ax in enumerate(figure.subplots(1, 3, sharey=True)):
        runs = curves.iloc[wave * RUNS_PER_WAVE : (wave + 1) * RUNS_PER_WAVE]
        ax.semilogy(weeks, np.exp(runs.T), color="C0", linewidth=0.5)
        ax.plot(weeks, np.exp(observed), "k.")
        ax.set(title=f"The runs of wave {wave + 1}", xlabel="Week", ylim=(0.05, 2e4))
    figure.axes[0].set_ylabel("Admissions")
    return figure


def plot_posteriors(draws: pd.DataFrame, exact: pd.DataFrame) -> Figure:
    figure = Figure((8, 2.2), layout="constrained")
    for name, ax in zip(SPACE, figure.subplots(1, len(SPACE)), strict=True):
        bins = np.histogram_bin_edges(np.r_[draws[name], exact[name]], 25)
        ax.hist(draws[name], bins, density=True, alpha=0.6, label="emulated")
        ax.hist(exact[name], bins, density=True, histtype="step", color="k", label="brute force")
        ax.axvline(TRUTH[name][0], color="C1", label="true value")
        ax.set(xlabel=name, yticks=[])
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    main(study, "epidemic")
