import os
import time

import pytest

from emulate.validation.held_out.processes import each_fold


def test_this_process_works_beside_the_others_and_the_order_is_kept():
    def work(fold):
        time.sleep(0.01)
        return fold, os.getpid()

    folds, processes = zip(*each_fold(work, range(6), 2, only_if_slow=False), strict=True)
    assert folds == tuple(range(6))
    assert os.getpid() in processes and len(set(processes)) == 2


def test_quick_work_starts_no_process():
    assert each_fold(lambda _: os.getpid(), range(4), 2, only_if_slow=True) == [os.getpid()] * 4


def test_a_failure_here_does_not_wait_for_the_others():
    parent = os.getpid()

    def work(_):
        time.sleep(0.2 if os.getpid() == parent else 600)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        each_fold(work, range(4), 2, only_if_slow=False)
