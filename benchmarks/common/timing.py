"""Timing a piece of work."""

import time


def clocked(work, *arguments, **options):
    """The seconds that one call takes, and its answer."""
    return _measured(time.perf_counter, work, arguments, options)


def processor_time(work, *arguments, **options):
    """The same in seconds of this process's own computing, which other work on the machine hardly changes."""
    return _measured(time.process_time, work, arguments, options)


def best_time(work, *arguments, budget=1.0):
    """The least time of as many calls as start within `budget` seconds, at least one, and the last answer."""
    times = []
    while not times or sum(times) < budget:
        seconds, answer = clocked(work, *arguments)
        times.append(seconds)
    return min(times), answer


def _measured(clock, work, arguments, options):
    began = clock()
    answer = work(*arguments, **options)
    return clock() - began, answer
