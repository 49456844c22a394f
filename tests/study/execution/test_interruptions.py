"""A few moments of each kind of disaster. benchmarks/studies/interruptions.py tries many more."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

from emulate.study.execution import executors
from emulate.study.execution.store import Store
from emulate.study.runner import Unfinished
from emulate.study.simulators.processes import end_abandoned

X = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]
DESIGN = pd.DataFrame({"x": X})
# Runs after the second wait for the file `go`, so that a test knows what is under way.
GATED = 'echo $$ > pid; case $1 in [12].0) ;; *) until [ -e "$2/go" ]; do sleep 0.02; done;; esac; echo "y = $1"'


@pytest.fixture
def start(tmp_path):
    """Start a process that calls the study's runner, as a terminal would: in a process group of its own."""
    started = []

    def start(call=f"({{'x': {X}}})"):
        code = f"from emulate.study.study_file import read_study; read_study({str(tmp_path / 'study.toml')!r}).runner()"
        started.append(subprocess.Popen([sys.executable, "-c", code + call], process_group=0))
        return started[-1]

    yield start
    (tmp_path / "go").touch()
    for process in started:
        process.kill()
        process.wait()


def simulator_of(tmp_path, run, wait_until):
    file = tmp_path / f"study.runs/{run}/pid"
    wait_until(lambda: file.exists() and file.read_text())
    return psutil.Process(int(file.read_text()))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def resume(study):
    (study.path.parent / "go").touch()
    with ThreadPoolExecutor(2) as pool:
        assert study.runner()(DESIGN, executor=pool)["y"].tolist() == X


def test_runs_under_way_survive_a_killed_driver_and_are_adopted(make_study, start, starts, wait_until):
    study, driver = make_study(GATED), start()
    wait_until(lambda: len(starts()) == 4)
    family = psutil.Process(driver.pid).children(recursive=True)
    driver.kill()
    resume(study)
    assert starts() == X
    wait_until(lambda: all(map(has_ended, family)))


def test_ctrl_c_ends_the_simulators_and_leaves_their_runs_pending(make_study, start, starts, wait_until, tmp_path):
    study, driver = make_study(GATED), start()
    running = [simulator_of(tmp_path, run, wait_until) for run in (3, 4)]
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait(30) == -signal.SIGINT
    assert all(map(has_ended, running))
    resume(study)
    assert starts() == [1, 2, 3, 3, 4, 4, 5, 6]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_pre_empted_job_is_pending(make_study, start, wait_until, tmp_path, how):
    runner = (study := make_study(GATED)).runner()
    runner.prepare(DESIGN)
    job = start(".run_one(3)")
    abandoned = simulator_of(tmp_path, 3, wait_until)
    job.send_signal(how)
    job.wait(30)
    assert 3 in runner.prepare(DESIGN)
    start(".run_one(3)")
    wait_until(lambda: has_ended(abandoned))
    resume(study)


def test_two_drivers_share_the_work(make_study, starts):
    study = make_study('sleep 0.05; echo "y = $1"')
    with ThreadPoolExecutor(2) as drivers:
        list(drivers.map(resume, [study, study]))
    assert starts() == X


def test_a_run_that_finishes_on_a_full_disk_is_not_made_again(make_study, starts, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    study = make_study()
    with monkeypatch.context() as patch:
        patch.setattr(Store, "save", full)
        with pytest.raises(Unfinished, match="No space left"):
            resume(study)
    resume(study)
    assert starts() == X


def test_output_cut_short_by_a_full_disk_is_not_believed(make_study, monkeypatch, tmp_path):
    study = make_study('[ -e "$2/room" ] && echo "y = $1" || printf "%512s" "y = 12"')
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        with pytest.raises(Unfinished, match="6 runs did not finish"):
            resume(study)
    (tmp_path / "room").touch()
    resume(study)


def test_a_run_survives_its_killed_dask_worker(make_study, starts, wait_until, tmp_path):
    distributed = pytest.importorskip("distributed")
    study = make_study(GATED)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(local_directory=tmp_path, **options) as cluster, ThreadPoolExecutor(1) as driver:
        try:
            runs = driver.submit(study.runner(scheduler=cluster.scheduler_address), DESIGN)
            wait_until(lambda: len([x for x in starts() if x > 2]) == 2)
            dask_worker = simulator_of(tmp_path, int(starts()[-1]), wait_until).parent().parent()
            assert dask_worker.pid in [nanny.pid for nanny in cluster.workers.values()]
            dask_worker.kill()
        finally:
            (tmp_path / "go").touch()
        assert runs.result(60)["y"].tolist() == X
    assert starts() == X


def test_a_signal_that_comes_as_the_simulator_starts_ends_it(make_study, monkeypatch):
    runner, popen, started = make_study(GATED).runner(), subprocess.Popen, []

    def start_and_signal(*arguments, **options):
        started.append(popen(*arguments, **options))
        signal.raise_signal(signal.SIGTERM)
        return started[0]

    runner.prepare(DESIGN)
    monkeypatch.setattr(subprocess, "Popen", start_and_signal)
    with pytest.raises(SystemExit, match="143"):
        runner.run_one(3)
    assert started[0].returncode == -signal.SIGKILL and 3 in runner.prepare(DESIGN)


def test_a_simulator_is_ended_even_if_its_worker_died_before_naming_it(tmp_path):
    with (tmp_path / "stdout.log").open("wb") as log:
        abandoned = subprocess.Popen(["sleep", "60"], cwd=tmp_path, stdout=log, start_new_session=True)
    with subprocess.Popen(["cat"], cwd=tmp_path, stdin=subprocess.PIPE) as bystander:
        end_abandoned(tmp_path)
        assert abandoned.wait(30) == -signal.SIGKILL
    assert bystander.returncode == 0


def test_dask_says_when_it_has_no_workers_and_leaves_the_solver_its_threads(
    make_study, wait_until, tmp_path, monkeypatch, caplog
):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "_QUIET_SECONDS", 0.05)
    study = make_study('echo "${OMP_NUM_THREADS:-8}${MKL_NUM_THREADS:-8}"')
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    options = {"host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **options) as cluster, ThreadPoolExecutor(1) as driver:
        runs = driver.submit(study.runner(scheduler=cluster.scheduler_address), DESIGN.head(1))
        words = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--host=127.0.0.1"]
        words += ["--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        wait_until(lambda: "has no workers" in caplog.text)
        with subprocess.Popen(words, env=environment | {"MKL_NUM_THREADS": "1"}) as worker:
            try:
                assert runs.result(100)["y"].tolist() == [81]
            finally:
                worker.terminate()
