"""Interrupt a study again and again, resume it, and count the finished runs that were lost or mispaired.

python -m benchmarks.studies.interruptions kill|ctrl-c|dask|study [--times 50]
python -m benchmarks.studies.interruptions full-disk --small-disk FOLDER [--times 10]

FOLDER must be on a file system of its own, of under 100 MB, because it will be filled:
`mount -t tmpfs -o size=20m tmpfs FOLDER` makes one. The simulator logs each time that it finishes, so a run that
appears twice in that log was lost. `study` kills the whole loop, which must end with exactly its budget of runs.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import emulate
from emulate.study.runner import Unfinished
from emulate.study.study_file import Study, read_study

RUNS_PER_INTERRUPTION = 12
MODEL = 'sleep "0.$(($$ % 2))$(($$ % 9 + 1))"; echo "y = $1" && echo "$1" >> "$2/finished"\n'
STUDY = """
inputs.x = [0, 1]
outputs.y = {{}}
simulator.command = "sh model.sh {{x}} {{study}}"
study = {{workers = 2, budget = {runs}, batch = 8, folder = "{folder}"}}
"""


def signal_driver(work: Callable[[], object], times: int, whole_group: bool) -> None:
    def drive() -> None:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        work()

    for _ in range(times):
        driver = multiprocessing.get_context("fork").Process(target=drive)
        driver.start()
        time.sleep(random.uniform(0.01, 1.5))
        assert driver.pid and driver.is_alive(), "the study ended before the interruption"
        if whole_group:
            os.killpg(driver.pid, signal.SIGINT)
        else:
            driver.kill()
        driver.join()


def kill_dask_workers(study: Study, runs: int, times: int) -> None:
    import dask
    from distributed import LocalCluster

    # Otherwise the cluster retires, for good, a worker that is restarting again 15 s after an earlier kill.
    dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    private = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=private)
    with cluster, ThreadPoolExecutor(1) as thread, suppress(Unfinished):
        driver = thread.submit(study.runner(scheduler=cluster.scheduler_address), study.space.sample(runs))
        for _ in range(times):
            cluster.wait_for_workers(2, timeout=60)
            time.sleep(random.uniform(0.5, 1))
            assert not driver.done(), "the study ended before the interruption"
            os.kill(random.choice(list(cluster.workers.values())).pid, signal.SIGKILL)
            time.sleep(0.2)
        driver.result()


def fill_disk(study: Study, runs: int, times: int, disk: Path) -> None:
    def fill() -> None:
        # On a busy machine, a fixed wait would fill the disk before any run had begun.
        before, deadline = set(disk.glob("results/*.json")), time.monotonic() + 120
        while set(disk.glob("results/*.json")) == before and time.monotonic() < deadline:
            time.sleep(0.02)
        time.sleep(random.uniform(0, 0.5))
        with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(4096))

    for _ in range(times):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(fill)
            try:
                study.runner()(study.space.sample(runs))
                raise AssertionError("the study ended before the disk was full")
            except (Unfinished, OSError) as stop:
                assert "No space left" in str(stop), stop
        (disk / "ballast").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["kill", "ctrl-c", "dask", "full-disk", "study"])
    parser.add_argument("--times", type=int, default=50)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    if options.kind == "full-disk" and not (options.small_disk and shutil.disk_usage(options.small_disk).total < 1e8):
        parser.error("full-disk needs --small-disk, on a file system of under 100 MB")
    random.seed(0)
    runs = (4 if options.kind == "study" else RUNS_PER_INTERRUPTION) * options.times + 30
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory(dir=options.small_disk) as store:
        Path(home, "model.sh").write_text(MODEL)
        Path(home, "study.toml").write_text(STUDY.format(folder=Path(store).resolve(), runs=runs))
        study = read_study(Path(home, "study.toml"))
        whole = emulate.run_study if options.kind == "study" else None  # loaded once, before any fork

        def work():
            return whole(study).runs if whole else study.runner()(study.space.sample(runs))

        if options.kind == "dask":
            kill_dask_workers(study, runs, options.times)
        elif options.kind == "full-disk":
            fill_disk(study, runs, options.times, Path(store))
        else:
            signal_driver(work, options.times, whole_group=options.kind == "ctrl-c")
        early, table = len(list(Path(store, "results").glob("*.json"))), work()
        design = table if options.kind == "study" else study.space.sample(runs)
        finished = Counter(Path(home, "finished").read_text().split())
    lost = sum(finished.values()) - runs
    wrong = int((table[["x", "y"]].to_numpy() != design[["x", "x"]].to_numpy()).any(axis=1).sum())
    print(f"{options.kind} x {options.times}: {early} runs stored meanwhile, {len(table)} of {runs} after resuming")
    print(f"{lost} lost, {wrong} failed or mispaired")
    sys.exit(bool(lost or wrong))


if __name__ == "__main__":
    main()
