import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest

from designs import Space
from emulate import EmulatorWarning
from emulate.study.roles import assign_roles
from emulate.study.runner import Runner, SimulatorChanged, Unfinished
from emulate.study.simulators import simulator as simulators
from emulate.study.tables import read_table, write_table
from emulate_support.errors import InputError


@pytest.fixture
def run():
    """Run values of x in threads, which start faster than processes."""
    with ThreadPoolExecutor(2) as pool:
        yield lambda study, *x, **options: study.runner()(pd.DataFrame({"x": x}), executor=pool, **options)


def test_values_pass_at_full_precision_and_stored_runs_are_not_repeated(make_study, run, starts):
    study = make_study()
    assert run(study, 1 / 3, 2).to_dict("list") == {"x": [1 / 3, 2], "y": [1 / 3, 2], "failure": [None, None]}
    again = run(study, 5, 0.333333333333333, 2, 2)  # reordered, rounded by a spreadsheet, and with a replicate
    assert again["y"].to_dict() == again["x"].to_dict() == {3: 5, 1: 1 / 3, 2: 2, 4: 2}
    assert starts() == [1 / 3, 2, 2, 5]


def test_designs_keep_their_own_ids_and_may_reuse_them(make_study):
    runner = make_study().runner()
    with ThreadPoolExecutor(1) as pool:
        for x in (1, 2):
            runs = runner(pd.DataFrame({"x": [x]}, pd.Index(["a"], name="case")), executor=pool)
            assert runs["y"].to_dict() == {"a": x}


def test_failures_are_recorded_with_reasons_and_the_table_is_ready_to_fit(make_study, run, starts, tmp_path):
    study = make_study("""
        case $1 in 1.0) echo diverged >&2; exit 3;; 2.0) kill -SEGV $$;; 3.0) echo hello;; *) echo "y = $1";; esac
    """)
    runs = run(study, 1, 2, 3, 4)
    assert runs["failure"][[1, 2]].tolist() == ["exit status 3: diverged", "crashed (Segmentation fault)"]
    assert runs["failure"][3].startswith("cannot read y from stdout.log")
    write_table(runs, tmp_path / "runs.csv")
    roles = assign_roles(read_table(tmp_path / "runs.csv"), outputs="y")
    assert (list(roles.x), roles.y["y"].dropna().to_dict()) == (["x"], {4: 4})
    run(study, 1, 4)
    assert starts() == [1, 2, 3, 4]
    run(study, 1, 4, retry_failed=True)
    assert starts() == [1, 1, 2, 3, 4]


def test_a_time_out_ends_the_whole_tree_and_more_time_tries_again(make_study, run, wait_until, tmp_path):
    script = """
        [ -e "$2/quick" ] && echo 7 && exit
        (sleep 60 & echo $! >> pids)
        setsid sleep 60 & echo $! >> pids
        wait
    """
    assert run(make_study(script, simulator="time_limit = 0.5"), 1)["failure"][1] == "timed out after 0.5 s"
    pids = [int(pid) for pid in (tmp_path / "study.runs/1/pids").read_text().split()]
    assert len(pids) == 2
    wait_until(lambda: all(p.info["status"] == "zombie" for p in psutil.process_iter(["status"]) if p.pid in pids))
    (tmp_path / "quick").touch()
    assert run(make_study(script, simulator="time_limit = 30"), 1)["y"][1] == 7


def test_a_killed_run_is_pending_and_its_files_are_not_taken_for_the_next_attempt_s(make_study, run, tmp_path):
    script = 'if [ $1 = 1.0 ]; then [ -e "$2/again" ] && exit; echo 9 > out; kill -KILL $$; fi; echo $1 > out'
    study = make_study(script, output='{file = "out"}')
    with pytest.raises(Unfinished, match="killed from outside") as stop:
        run(study, 1, 2)
    assert (list(stop.value.pending), stop.value.table["y"].to_dict()) == ([1], {2: 2})
    (tmp_path / "again").touch()
    assert "no such file" in run(study, 1, 2)["failure"][1]


def test_a_changed_simulator_does_not_reuse_runs_unless_told(make_study, run, starts):
    run(make_study("[ $1 = 1.0 ] && echo $1"), 1, 2)
    mended = make_study("echo $1")
    with pytest.raises(SimulatorChanged):
        run(mended, 3)
    mended.runner().keep_runs()
    assert run(mended, 1, 2)["y"].tolist() == [1, 2]
    assert starts() == [1, 2, 2]


def test_a_corrected_pattern_reads_again_without_running(make_study, run, starts, tmp_path):
    script = 'echo "Flow $1 of 50"'
    assert run(make_study(script, "{pattern = 'flow (.*)'}"), 1)["y"].isna().all()
    assert run(make_study(script, r"{pattern = 'of (\S+)'}"), 1)["y"][1] == 50
    assert run(make_study(script, r"{pattern = 'Flow (\S+)'}"), 1)["y"][1] == 1
    shutil.rmtree(tmp_path / "study.runs/1")
    assert run(make_study(script, "{pattern = 'x(.)'}"), 1)["y"].isna().all()
    assert run(make_study(script, r"{pattern = 'Flow (\S+)'}"), 1)["y"][1] == 1
    assert starts() == [1]


def test_a_truncated_curve_is_listed_and_not_padded(make_study, run):
    runs = run(make_study("echo t,y; echo 0,$1; [ $1 = 1.0 ] || echo 1,$1", "{along = 't'}"), 1, 2)
    assert runs["failure"].tolist() == ["it has 1 of 2 values, and no y_1", None]
    assert runs["y_1"].isna().tolist() == [True, False]


def test_templates_and_arguments_carry_text_as_it_is(tmp_path):
    (tmp_path / "deck.template").write_bytes(b"\xb5 {keep} {{x}} {kind}\r\ny = {x}")
    space = Space({"x": (0, 1), "kind": ["a b; $(c) {x}", "d"]})
    design = pd.DataFrame({"x": [0.1], "kind": ["a b; $(c) {x}"]})

    def runner():
        program = simulators.program(["echo", "{kind}"], templates=["deck.template"], output_file="deck", home=tmp_path)
        return Runner(program, space, "y", tmp_path / "runs")

    assert runner().prepare(design) == [1]
    assert (tmp_path / "runs/1/deck").read_bytes() == b"\xb5 {keep} {0.1} a b; $(c) {x}\r\ny = 0.1"
    assert runner().run_one(1) is None
    assert (tmp_path / "runs/1/stdout.log").read_text() == "a b; $(c) {x}\n"
    (tmp_path / "deck.template").write_text("y = 1{x}")
    with pytest.raises(SimulatorChanged):
        runner().collect()


def test_job_array(make_study, starts):
    runner = make_study().runner()
    design = pd.DataFrame({"x": [10, 20, 30]})
    assert runner.prepare(design) == [1, 2, 3]
    for number in (3, 1, 3):
        runner.run_one(number)
    with pytest.warns(EmulatorWarning, match="1 run still pending: 2"):
        assert runner.collect()["y"].to_dict() == {1: 10, 3: 30}
    assert (runner.prepare(design), starts()) == ([2], [10, 30])
    with pytest.raises(InputError, match="no run 0"):
        runner.run_one(0)


def test_a_python_callable_and_the_values_it_closes_over(tmp_path):
    def runner(scale):
        return Runner(lambda x: (scale / x, x), Space({"x": (0, 5)}), ["y", "z"], tmp_path, workers=1)

    runs = runner(6)([[2.0], [0.0]])
    assert runs.loc[1, ["y", "z"]].tolist() == [3, 2]
    assert "ZeroDivisionError" in runs["failure"][2]
    assert len(runner(6).collect()) == 2
    with pytest.raises(SimulatorChanged):
        runner(7).collect()


def test_results_are_never_paired_with_a_replaced_plan(make_study, run, tmp_path):
    run(make_study(), 1)
    (tmp_path / "study.runs/plan.json").unlink()
    with pytest.raises(InputError, match="for other inputs"):
        run(make_study(), 2)


def test_a_bad_design_or_command_stores_no_failure(make_study, run, tmp_path):
    with pytest.raises(InputError, match="Row 1 of the design has no 'x'"):
        run(make_study(), 1, None)
    runner = Runner(simulators.program("./absent {x}"), Space({"x": (0, 1)}), "y", tmp_path / "runs")
    with pytest.raises(InputError, match="Cannot start"):
        runner.run_one(*runner.prepare([[0.5]]))
    assert runner.prepare([[0.5]]) == [1]
