"""An SEIR epidemic in a city of a million, with distancing from the seventh week, by fourth-order Runge-Kutta."""

import numpy as np
import pandas as pd

POPULATION, WEEKS = 1e6, 24
LATENT_DAYS, DISTANCING_DAY = 3.0, 42.0


def compartments(x: pd.DataFrame, weeks: int = WEEKS, steps_per_week: int = 7) -> np.ndarray:
    """Susceptible, exposed, infectious and removed people at the start and after each week: (weeks + 1, 4, runs)."""
    r0, days, distancing, seeded = x[["r0", "infectious_days", "distancing", "first_cases"]].to_numpy().T

    def rates(day: float, state: np.ndarray) -> np.ndarray:
        contact = 1 - distancing * (1 + np.tanh((day - DISTANCING_DAY) / 4)) / 2
        infected = r0 / days * contact * state[0] * state[2] / POPULATION
        sickened, removed = state[1] / LATENT_DAYS, state[2] / days
        return np.array([-infected, infected - sickened, sickened - removed, removed])

    state, step = np.array([POPULATION - seeded, seeded, 0 * seeded, 0 * seeded]), 7 / steps_per_week
    history = [state]
    for week in range(weeks):
        for day in 7 * week + step * np.arange(steps_per_week):
            k1 = rates(day, state)
            k2 = rates(day + step / 2, state + step / 2 * k1)
            k3 = rates(day + step / 2, state + step / 2 * k2)
            state = state + step / 6 * (k1 + 2 * k2 + 2 * k3 + rates(day + step, state + step * k3))
        history.append(state)
    return np.array(history)


def simulate(x: pd.DataFrame) -> pd.DataFrame:
    """The logarithm of each week's hospital admissions, which are a share of those who leave the infectious stage."""
    admissions = np.diff(compartments(x)[:, 3], axis=0).T * x[["hospital_share"]].to_numpy()
    return pd.DataFrame(np.log(admissions), x.index, [f"week_{week + 1}" for week in range(WEEKS)])
