"""Timing a piece of work."""

import time


def best_time(work, *arguments, budget=1.0):
    """The least time of as many calls as start within `budget` seconds, at least one, and the last answer."""
    times = []
    while not times or sum(times) < budget:
        began = time.perf_counter()
        answer = work(*arguments)
        times.append(time.perf_counter() - began)
    return min(times), answer
