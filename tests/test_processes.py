import multiprocessing
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from emulate import processes
from emulate.processes import in_processes


def test_other_processes_do_the_work_and_the_order_is_kept():
    def work(fold):
        time.sleep(0.2 * (fold == 0))
        return fold, os.getpid()

    folds, workers = zip(*in_processes(work, range(6), 2, only_if_slow=False), strict=True)
    assert folds == tuple(range(6))
    assert os.getpid() not in workers and len(set(workers)) <= 2


def test_each_process_has_one_thread(monkeypatch):
    def work(_):
        np.ones((2, 2)) @ np.ones(2)
        return max((library["num_threads"] for library in threadpool_info()), default=1)

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert in_processes(work, range(2), 2, only_if_slow=False) == [1, 1]


def test_quick_work_starts_no_process():
    assert in_processes(lambda _: os.getpid(), range(4), 2, only_if_slow=True) == [os.getpid()] * 4


def test_slow_work_moves_to_processes_after_the_first_fold_and_the_bar_counts_every_fold(monkeypatch):
    counted = []

    def track(items, description):
        for item in items:
            yield item
            counted.append(item)

    def work(fold):
        time.sleep(0.02)
        return fold, os.getpid()

    monkeypatch.setattr(processes, "_SECONDS_TO_START", 0.01)
    monkeypatch.setattr(processes, "track", track)
    folds, workers = zip(*in_processes(work, range(5), 2, only_if_slow=True), strict=True)
    assert list(folds) == counted == list(range(5))
    assert [worker == os.getpid() for worker in workers] == [True, False, False, False, False]


def test_a_failure_does_not_wait_for_the_other_folds():
    def work(fold):
        time.sleep(600 if fold else 0.2)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        in_processes(work, range(4), 2, only_if_slow=False)


def test_it_works_in_a_daemonic_worker():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(in_processes, (abs, [-1, -2, -3], 2, False)).get(100) == [1, 2, 3]


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"from {processes.__name__} import in_processes\nprint(in_processes(abs, [-1, -2, -3], 2, False))"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=100, check=True)
    assert (done.stdout, done.stderr) == ("[1, 2, 3]\n", "")
