"""Start SLURM on this machine alone, and complete a study by job array and by dask-jobqueue, cancelling a job in each.

python -m benchmarks.studies.slurm [array] [dask]

It needs Debian's slurm-wlm, the package dask-jobqueue, and root. The daemons run without authentication, so the script
first moves into a network namespace of its own, which has a loopback interface and nothing else.
"""

import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import emulate

CONFIGURATION = """
ClusterName=trial
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser=root
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=all Nodes=ALL Default=YES State=UP
"""
STUDY = """
inputs = {a = [0, 1], b = [0, 1]}
outputs = {y = {accuracy = 0.05}}
simulator.command = "sh model.sh {a} {b} {run} {study}"
study.budget = 24
"""
# Run 3 hangs the first time, so that its job can be cancelled while the solver is at work.
MODEL = """
echo "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}" > job
echo "${OMP_NUM_THREADS:-unset}" > threads
[ "$3" = 3 ] && mkdir "$4/hung" 2> /dev/null && sleep 600
awk "BEGIN {printf \\"y = %.15g\\", sin(3 * $1) + $2 * $2}" && echo "$3" >> "$4/finished"
"""


def shell(line: str) -> str:
    return subprocess.run(line, shell=True, check=True, text=True, stdout=subprocess.PIPE).stdout.strip()


def wait_until(condition: Callable[[], object], seconds: float = 900) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)


@contextmanager
def slurm(folder: Path) -> Iterator[None]:
    (folder / "spool").mkdir(parents=True)
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=socket.gethostname().split(".")[0], folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    daemons = [subprocess.Popen([name, "-D"], stderr=subprocess.DEVNULL) for name in ("slurmctld", "slurmd")]
    try:
        wait_until(lambda: shell("sinfo --noheader --format=%t || true") == "idle", 60)
        print(shell("sinfo --version"))
        try:
            yield
        finally:
            shell("scancel --partition=all")
            wait_until(lambda: not shell("squeue --noheader"), 120)
    finally:
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


def cancel_the_hung_job() -> None:
    wait_until(Path("hung").exists)
    shell(f"scancel {Path('study.runs/3/job').read_text()}")
    print("  cancelled the job of run 3")


def submit(design: str, cancelling: bool = False) -> str:
    """The manual's recipe for a job array. It gives the indexes that had work to do."""
    if indexes := shell(f"emulate run study.toml {design} --tasks"):
        shell(f"sbatch --array={indexes} --wrap 'emulate run study.toml {design} --task $SLURM_ARRAY_TASK_ID'")
        if cancelling:
            cancel_the_hung_job()
        wait_until(lambda: not shell("squeue --noheader"))
    return indexes


def by_job_array() -> pd.DataFrame:
    shell("emulate design study.toml -n 16 -o design.csv")
    assert [submit("design.csv", cancelling=True), submit("design.csv"), submit("design.csv")] == ["1-16", "3", ""]
    shell("emulate run study.toml design.csv --collect -o runs.csv && emulate fit runs.csv --space study.toml -o m.emu")

    # With a thousand more runs in the folder, the next ones have numbers that SLURM refuses as indexes.
    shell("emulate design study.toml -n 1000 --method halton -o unmade.csv")
    shell("emulate run study.toml unmade.csv --prepare")
    shell("emulate design study.toml -n 6 --validation design.csv -o more.csv")
    numbers = shell("emulate run study.toml more.csv --prepare")
    assert numbers == "1017-1022" and shell(f"sbatch --array={numbers} --wrap true || echo refused") == "refused"
    assert submit("more.csv") == "1-6"
    shell("emulate run study.toml more.csv --collect -o check.csv && emulate validate m.emu check.csv")
    return pd.concat(map(pd.read_csv, ["runs.csv", "check.csv"]))


def by_dask() -> pd.DataFrame:
    from dask_jobqueue import SLURMCluster

    told: list[str] = []
    logging.getLogger("emulate").addFilter(lambda record: told.append(record.getMessage()) or True)
    study = emulate.read_study("study.toml")
    local = {
        "scheduler_options": {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "worker_extra_args": ["--host", "127.0.0.1", "--no-dashboard"],
    }
    # One job takes the whole node, so the cluster is left with no worker until `adapt` has replaced it.
    with SLURMCluster(cores=1, job_cpu=2, memory="4GB", walltime="01:00:00", **local) as cluster:
        cluster.adapt(minimum_jobs=1, maximum_jobs=1)
        threading.Thread(target=cancel_the_hung_job, daemon=True).start()
        outcome = emulate.run_study(study, runner=study.runner(scheduler=cluster.scheduler_address), tell=print)
    assert len({path.read_text() for path in Path("study.runs").glob("*/job")}) == 2
    assert {path.read_text().strip() for path in Path("study.runs").glob("*/threads")} == {"unset"}
    assert outcome.reached and any("no workers" in message for message in told)
    return outcome.runs


def main(ways: list[str]) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv])
    # SLURM resolves no IPv4 address, even its own, on a machine whose only one is 127.0.0.1.
    shell("ip link set lo up && ip address add 127.0.0.2/8 dev lo")
    os.environ.pop("OMP_NUM_THREADS", None)
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    with tempfile.TemporaryDirectory() as scratch, slurm(Path(scratch, "slurm")):
        for way in ways:
            (home := Path(scratch, way)).mkdir()
            (home / "study.toml").write_text(STUDY)
            (home / "model.sh").write_text(MODEL)
            with chdir(home):
                runs = {"array": by_job_array, "dask": by_dask}[way]()
            twice = sum(count > 1 for count in Counter((home / "finished").read_text().split()).values())
            wrong = (~np.isclose(runs["y"], np.sin(3 * runs["a"]) + runs["b"] ** 2)).sum()
            print(f"{way}: {len(runs)} runs, {twice} finished twice, {wrong} failed or mispaired")
            assert (home / "hung").exists() and not twice and not wrong


if __name__ == "__main__":
    main(sys.argv[1:] or ["array", "dask"])
