"""A day at a call centre, call by call: random arrivals, several agents, and callers who hang up."""

import numba
import numpy as np
import pandas as pd

AGENTS, CALLS_PER_MINUTE, CALLS = 8, 2.0, 1000


def simulate(x: pd.DataFrame, rng: np.random.Generator, calls: int = CALLS) -> pd.DataFrame:
    """For each row, one day's mean time on hold in minutes, and the share of its callers who hung up."""
    days = _days(x["handling"].to_numpy(float), x["patience"].to_numpy(float), calls, rng)
    return pd.DataFrame(days, x.index, ["hold", "lost"])


@numba.njit(cache=True)
def _days(handling: np.ndarray, patience: np.ndarray, calls: int, rng: np.random.Generator) -> np.ndarray:
    """Calls are answered in order, so a caller's wait is known on arrival: until the first agent is free."""
    totals = np.zeros((len(handling), 2))
    for day in range(len(handling)):
        now, free_at = 0.0, np.zeros(AGENTS)
        for _ in range(calls):
            now += rng.exponential(1 / CALLS_PER_MINUTE)
            agent = free_at.argmin()
            wait, limit = max(free_at[agent] - now, 0.0), rng.exponential(patience[day])
            totals[day, 0] += min(wait, limit)
            if wait > limit:
                totals[day, 1] += 1
            else:
                free_at[agent] = now + wait + rng.exponential(handling[day])
    return totals / calls
