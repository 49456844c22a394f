"""An emulator that fails at a tipping point, and its repair. Run: python -m case_studies.climate.study"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import designs
import emulate
from case_studies.climate.model import simulate
from case_studies.common import Check, heading, main, save

SPACE = designs.Space({"solar_constant": (1200, 1420), "diffusivity": (0.4, 0.7), "ice_albedo": (0.55, 0.65)})
TOLERANCE = 1.0  # the RMSE that will do, in kelvin


class TwoClimates:
    """A classifier says which side of the tipping point the inputs are on, and each side has its own emulator."""

    def __init__(self, x: pd.DataFrame, y: pd.DataFrame) -> None:
        self.classifier = emulate.classify(x, y["frozen"], space=SPACE)
        self.warm, self.frozen = (
            emulate.fit(x[side], y["temperature"][side], space=SPACE) for side in (~y["frozen"], y["frozen"])
        )

    def mean(self, x: pd.DataFrame) -> np.ndarray:
        is_frozen = self.classifier.probability(x) > 0.5
        return np.where(is_frozen, self.frozen.mean(x, quiet=True), self.warm.mean(x, quiet=True))


def near_the_edge(x: pd.DataFrame, y: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Runs whose side is most in doubt: a random few of the most doubtful hundredth, so that they are spread out."""
    candidates = SPACE.sample(4000, seed=seed)
    doubt = (emulate.classify(x, y["frozen"], space=SPACE).probability(candidates) - 0.5).abs()
    return candidates.loc[doubt.nsmallest(40).index].sample(count, random_state=seed)


def study(folder: Path, seed: int) -> list[Check]:
    heading("One emulator of the whole space")
    x, x_check = designs.maxpro(SPACE, 40, seed=seed), SPACE.sample(30, seed=seed + 1)
    y, y_check = simulate(x), simulate(x_check)
    first = emulate.fit(x, y["temperature"], space=SPACE)
    validation = emulate.validate(first, x_check, y_check["temperature"], tolerance=TOLERANCE)
    print(validation)
    save(validation.plot_inputs(), folder / "diagnosis.png")

    heading("A classifier, and an emulator for each side")
    x = pd.concat([x, x_check], ignore_index=True)
    y = pd.concat([y, y_check], ignore_index=True)
    for batch in range(6):
        more = near_the_edge(x, y, 5, 10 * seed + batch + 2)
        x, y = pd.concat([x, more], ignore_index=True), pd.concat([y, simulate(more)], ignore_index=True)
    repaired = TwoClimates(x, y)
    x_check = SPACE.sample(30, seed=seed + 100)
    y_check = simulate(x_check)
    for name, emulator, side in ("Warm", repaired.warm, False), ("Frozen", repaired.frozen, True):
        rows = y_check["frozen"] == side
        again = emulate.validate(emulator, x_check[rows], y_check["temperature"][rows], tolerance=TOLERANCE)
        print(f"{name} side: {again.verdict}. {again.verdict.headline} RMSE {again.rmse:.2g} K.")

    heading("Brute force")
    points = SPACE.sample(5000, seed=12345)
    truth = simulate(points)
    single = emulate.fit(x, y["temperature"], space=SPACE)
    means = {
        "one emulator, 40 runs": first.mean(points, quiet=True),
        "one emulator, 100 runs": single.mean(points, quiet=True),
        "two climates, 100 runs": repaired.mean(points),
    }
    errors = pd.DataFrame(means).sub(truth["temperature"], axis=0).abs()
    rmse, missed = np.sqrt((errors**2).mean()), (errors > TOLERANCE).mean()
    print(pd.DataFrame({"RMSE": rmse, "median error": errors.median(), "share off by 1 K": missed}).round(4))
    chance = repaired.classifier.probability(points)
    right = (chance > 0.5) == truth["frozen"]
    print(f"Frozen share of the space: {chance.mean():.1%} emulated, {truth['frozen'].mean():.1%} simulated.")
    save(plot_slice(first, repaired), folder / "repair.png")
    return [
        Check("the first emulator is invalid or misses the tolerance", validation.failed, 1, 1),
        Check("its true RMSE, in K", rmse.iloc[0], TOLERANCE, np.inf),
        Check("share put on the wrong side after the repair", 1 - right.mean(), 0, 0.02),
        Check("RMSE elsewhere, in K", np.sqrt((errors.iloc[:, -1][right] ** 2).mean()), 0, TOLERANCE),
        Check("error in the frozen share", chance.mean() - truth["frozen"].mean(), -0.02, 0.02),
    ]


def plot_slice(first: emulate.Emulator, repaired: TwoClimates) -> Figure:
    sun = np.linspace(1200, 1420, 400)
    line = pd.DataFrame({"solar_constant": sun, "diffusivity": 0.55, "ice_albedo": 0.6})
    figure = Figure((8, 3), layout="constrained")
    before, after = figure.subplots(1, 2, sharey=True)
    prediction = first.predict(line, quiet=True)
    before.fill_between(sun, *prediction.interval(0.95), alpha=0.2, label="95% interval")
    for ax, mean, title in (before, prediction.mean, "One emulator"), (after, repaired.mean(line), "Two climates"):
        ax.plot(sun, mean, linewidth=2.5, label="emulated")
        ax.plot(sun, simulate(line)["temperature"], "k--", linewidth=1, label="simulated")
        ax.set(title=title, xlabel="Solar constant (W/m²)")
    before.set_ylabel("Global mean temperature (°C)")
    before.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(study, "climate")
