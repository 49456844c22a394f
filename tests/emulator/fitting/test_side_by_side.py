"""Outputs that are fitted in other processes."""

import threading

import loky
import numpy as np
import pytest

import designs
import emulate
from emulate import processes
from emulate.emulator.fitting import ensembles

X = np.random.default_rng(0).random((14, 2))
Y = np.c_[np.sin(4 * X[:, 0]), np.cos(5 * X[:, 1]), np.sin(6 * X[:, 0] * X[:, 1])]
NEW = np.random.default_rng(1).uniform(0.3, 0.7, (20, 2))


@pytest.fixture
def pools(monkeypatch):
    """Two cores are allowed and any work counts as slow. The list gains an entry for each pool that starts."""
    started, pool = [], loky.ProcessPoolExecutor
    monkeypatch.setattr(ensembles, "allowed_cores", lambda: 2)
    monkeypatch.setattr(ensembles, "affordable_workers", lambda _: 2)
    monkeypatch.setattr(processes, "_SECONDS_TO_START", 0.0)
    monkeypatch.setattr(loky, "ProcessPoolExecutor", lambda *given, **env: started.append(1) or pool(*given, **env))
    return started


def test_other_processes_give_the_same_emulator_whatever_the_constraint_holds(pools, monkeypatch):
    lock = threading.Lock()
    space = designs.Space({"x1": (0.0, 1.0), "x2": (0.0, 1.0)}, constraint=lambda x: (x["x1"] >= 0) | lock.locked())
    shared = emulate.fit(X, Y, space=space)
    assert pools == [1] and shared.space is not None
    monkeypatch.setattr(ensembles, "allowed_cores", lambda: 1)
    alone = emulate.fit(X, Y, space=space)
    assert pools == [1]
    np.testing.assert_array_equal(shared.predict(NEW).mean, alone.predict(NEW).mean)
    np.testing.assert_array_equal(shared.predict(NEW).sd, alone.predict(NEW).sd)


def test_a_trend_of_the_users_own_stays_in_this_process(pools):
    lock = threading.Lock()
    emulate.fit(X, Y, kernel="matern52", trend=lambda x: np.ones((len(x), 1)) + lock.locked())
    assert not pools
