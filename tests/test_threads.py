import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from emulate import gp, threads
from emulate.threads import in_parallel

pytestmark = pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    for name in threads._SETTINGS:
        monkeypatch.delenv(name, raising=False)
    with threadpool_limits(2):
        yield


def blas_threads(_=None):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def is_serial(_=None):
    return set(in_parallel(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}


def test_work_overlaps_with_a_serial_blas_and_leaves_nothing_behind():
    barrier, before = threading.Barrier(2, timeout=20), threading.active_count()
    assert sorted(in_parallel(lambda _: barrier.wait(), range(2))) == [0, 1]
    assert in_parallel(blas_threads, range(2)) == [{1}, {1}]
    assert in_parallel(is_serial, range(2)) == [True, True]
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda number: 1 / number, range(9))
    with ThreadPoolExecutor(3) as users:
        assert list(users.map(lambda n: in_parallel(abs, [-n, n]), range(30))) == [[n, n] for n in range(30)]
    assert (blas_threads(), threading.active_count()) == ({2}, before)


def test_limits_are_respected(monkeypatch):
    assert not is_serial()
    with threadpool_limits(1):
        assert is_serial()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert processes.submit(is_serial).result()
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    assert is_serial()


@pytest.mark.parametrize("inference", [gp.Exact(), gp.Vecchia(border=100)], ids=["exact", "vecchia"])
def test_results_do_not_depend_on_the_number_of_threads(inference):
    x, new = np.random.default_rng(0).random((2, 1000, 3))
    model, y = gp.Model(gp.Matern52([0.5, 1.0, 2.0]), gp.Polynomial.of_degree(1, range(3))), np.sin(4 * x[:, :2])

    def answers():
        (value, slopes, by_y), posterior = inference.evidence(model, x, y), inference.posterior(model, x, y)
        return value, *slopes.values(), by_y, *posterior.predict(new), *posterior.leave_one_out()

    with threadpool_limits(1):
        serial = answers()
    for found, expected in zip(answers(), serial, strict=True):
        assert_array_equal(found, expected)
