"""The lightest heat sink, and how it fares in service. Run: python -m case_studies.heat_sink.study"""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

import designs
import emulate
from case_studies.common import Check, heading, main, save
from case_studies.heat_sink import solver

NOMINAL = {"power": 40.0, "air_speed": 2.5}
DESIGN_LIMIT, SERVICE_LIMIT = 70.0, 75.0  # Celsius
ACCURACY = 2.0  # K, as the study file asks
SIZES = ["thickness", "height", "base"]


def study(folder: Path, seed: int) -> list[Check]:
    heading("The runs")
    plan = emulate.read_study(copy_of_study(folder / f"seed{seed}", seed))
    outcome = emulate.run_study(plan, tell=print)
    print(outcome)

    heading("The lightest sink that keeps the chip cool")
    goal = {"limits": {"temperature": (None, DESIGN_LIMIT)}, "fixed": NOMINAL, "seed": seed}
    best = emulate.optimize(outcome.emulator, "mass", simulator=plan.runner(), runs=6, batch=2, **goal)
    print(best)

    heading("That sink in service")
    sink, height = best.x.to_dict(), best.x["height"]
    varying = {"power": stats.truncnorm(-3, 3, 40, 2.5), "air_speed": (1.8, 3.2), "height": (height - 1, height + 1)}
    service = designs.Space(sink | varying)
    # The runs so far are spread over every kind of sink. A few more of this one narrow the intervals.
    more = plan.runner()(emulate.next_runs(best.emulator, 8, space=service, outputs="temperature", seed=seed))
    emulator = best.emulator.update(more[plan.space.names], more[best.emulator.outputs], refit=False)
    shares = emulate.sensitivity(emulator, service, outputs="temperature", seed=seed)
    spread = emulate.uncertainty(emulator, service, outputs="temperature", threshold=SERVICE_LIMIT, seed=seed)
    print(shares, spread, sep="\n\n")
    save(shares.plot(units={"temperature": "°C"}), folder / "sensitivity.png")
    save(spread.plot(units={"temperature": "°C"}), folder / "service.png")

    heading("Brute force")
    chosen, lightest = run(sink), lightest_by_search(plan.space)
    print(f"The chosen sink gives {chosen['temperature']:.2f} C and weighs {chosen['mass']:.2f} g. The lightest is:")
    print(lightest.to_string())
    hot = (temperatures(service.sample(2000, seed=12345)) > SERVICE_LIMIT).mean()
    total = total_indices(sink, designs.Space(varying))
    print(f"Over the limit in service: {hot:.1%}. Total indices:\n{total.round(3).to_string()}")
    points = plan.space.sample(500, seed=12345)
    agree = (emulator.failure_probability(points) > 0.5) == np.isnan(temperatures(points))
    return [
        Check("the temperature's RMSE on fresh runs", outcome.validation["temperature"].rmse, 0, ACCURACY),
        Check("failures and successes rightly foreseen", agree.mean(), 0.9, 1),
        Check("the chosen sink's temperature", chosen["temperature"], 0, DESIGN_LIMIT + 0.5),
        Check("its mass over the least possible", chosen["mass"] / lightest["mass"], 0.97, 1.05),
        Check("error in the chance of overheating", spread.above["estimate"].iloc[0] - hot, -0.05, 0.05),
        Check("worst error in a total index", (shares.total["estimate"] - total).abs().max(), 0, 0.05),
    ]


def copy_of_study(folder: Path, seed: int) -> Path:
    """A study keeps its runs beside its file. The copy has this seed."""
    path = shutil.copytree(Path(__file__).parent, folder, dirs_exist_ok=True) / "study.toml"
    path.write_text(path.read_text() + f"seed = {seed}\n")
    return path


def run(inputs: dict[str, Any]) -> dict[str, float]:
    """The solver in this process, which brute force needs for speed."""
    try:
        return solver.solve(**inputs)
    except solver.NoSolution:
        return {"temperature": np.nan, "mass": np.nan}


def temperatures(x: pd.DataFrame) -> np.ndarray:
    return np.array([run(row)["temperature"] for row in x.to_dict("records")])


def lightest_by_search(space: designs.Space) -> pd.Series:
    """A constrained descent on the solver, for every material and every number of fins."""
    bounds = space.from_unit([[0] * len(space), [1] * len(space)])

    def descend(material: str, fins: int) -> dict[str, Any]:
        @cache
        def design(*sizes: float) -> dict[str, Any]:
            inputs = {"material": material, "fins": fins, **dict(zip(SIZES, sizes, strict=True))}
            return inputs | run(inputs | NOMINAL)

        cool = {"type": "ineq", "fun": lambda x: DESIGN_LIMIT - np.nan_to_num(design(*x)["temperature"], nan=300)}
        search = {"method": "SLSQP", "bounds": bounds[SIZES].to_numpy().T, "constraints": cool, "tol": 1e-3}
        found = optimize.minimize(lambda x: solver.mass(material, fins, *x), [1, 45, 5], **search)
        return design(*found.x)

    counts = range(bounds["fins"][0], bounds["fins"][1] + 1)
    table = pd.DataFrame([descend(material, fins) for material in solver.MATERIALS for fins in counts])
    return table[table["temperature"] < DESIGN_LIMIT + 0.01].sort_values("mass").iloc[0]


def total_indices(sink: dict[str, Any], varying: designs.Space) -> pd.Series:
    """SciPy's estimate of the total Sobol' indices, on the solver."""

    def temperature(unit: np.ndarray) -> np.ndarray:
        return temperatures(pd.DataFrame(sink | dict(varying.from_unit(unit.T))))

    found = stats.sobol_indices(func=temperature, n=256, dists=[stats.uniform()] * len(varying), rng=0)
    return pd.Series(found.total_order, varying.names)


if __name__ == "__main__":
    main(study, "heat_sink")
