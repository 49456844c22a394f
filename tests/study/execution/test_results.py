"""Whatever happens to the simulator between runs or during them, a table holds the results of one version."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import emulate
from designs import Space
from emulate.study.runner import Runner, SimulatorChanged, Unfinished
from emulate.study.simulators import program
from emulate_support.errors import InputError


def run(runner, *x, **options):
    with ThreadPoolExecutor(1) as pool:
        return runner(pd.DataFrame({"x": x}), executor=pool, **options)


@pytest.mark.parametrize("name", ["part.sh", "part.dat"])
def test_an_edited_file_is_named_and_can_be_kept_or_put_back(make_study, tmp_path, starts, name):
    (part := tmp_path / name).write_text("1")
    runner = make_study(f'cat "$2/{name}"').runner()
    run(runner, 1)
    part.write_text("2")
    with pytest.raises(SimulatorChanged, match=f"change is in {name}"):
        run(runner, 1, 2)
    part.write_text("1")
    assert run(runner, 1, 2)["y"].tolist() == [1, 1]
    part.write_text("1.0")
    runner.keep_runs()
    assert run(runner, 1, 2, 3)["y"].tolist() == [1, 1, 1] and starts() == [1, 2, 3]
    made_by = [runner.store.result(number, {"x": number}).version[name] for number in (1, 2, 3)]
    assert made_by[0] == made_by[1] != made_by[2]


def test_code_that_is_edited_during_a_run_stops_the_rest(make_study, tmp_path, starts):
    (tmp_path / "part.sh").write_text("echo 1")
    (tmp_path / "go").touch()
    study = make_study('sh "$2/part.sh"; [ $1 = 2.0 ] && rm "$2/go" && echo "echo 2" > "$2/part.sh"; true')
    with pytest.raises(SimulatorChanged, match=r"part\.sh"):
        run(study.runner(), 1, 2, 3)
    assert starts() == [1, 2]
    (tmp_path / "part.sh").write_text("echo 1")
    assert run(study.runner(), 1, 2, 3)["y"].tolist() == [1, 1, 1] and starts() == [1, 2, 2, 3]


def test_data_that_is_replaced_during_a_run_is_not_mixed(make_study, tmp_path):
    (tmp_path / "k.dat").write_text("1")
    study = make_study('cat "$2/k.dat"; [ $1 = 1.0 ] && echo 2 > "$2/k.dat"; true')
    with pytest.raises(Unfinished, match="changed while it ran") as stop:
        run(study.runner(), 1, 2)
    assert stop.value.table["y"].tolist() == [2] and run(study.runner(), 1, 2)["y"].tolist() == [2, 2]


def test_a_line_that_is_added_to_a_table_during_a_run_does_not_make_it_a_log(make_study, tmp_path):
    (tmp_path / "k.dat").write_text("1\n")
    study = make_study('tail -n 1 "$2/k.dat"; [ $1 = 2.0 ] && echo 2 >> "$2/k.dat"; true')
    with pytest.raises(SimulatorChanged, match=r"k\.dat"):
        run(study.runner(), 1, 2, 3)


def test_what_the_simulator_writes_beside_the_study_is_no_change(make_study, tmp_path, starts):
    study = make_study("""
        sleep 0.02; echo $1 > "$2/latest"; echo $((${1%.0} / 4)) > "$2/stage"
        [ $1 = 3.0 ] && echo odd >> "$2/odd.log"
        echo $1; : study.toml
    """)
    (tmp_path / "odd.log").touch()
    for last in range(1, 6):
        study.path.write_text(study.path.read_text() + "\n")
        run(study.runner(), *range(1, last + 1))
    assert starts() == [1, 2, 3, 4, 5]


def test_a_moved_study_keeps_its_runs(make_study, tmp_path, tmp_path_factory):
    run(make_study().runner(), 1)
    moved = shutil.copytree(tmp_path, tmp_path_factory.mktemp("elsewhere") / "study")
    assert len(emulate.read_study(moved / "study.toml").runner().collect()) == 1


def test_every_file_of_a_case_folder_counts_and_none_is_left_over(tmp_path):
    def runner():
        simulator = program(["sh", "-c", "cat case/*/* # {x}"], templates=["case"], home=tmp_path)
        return Runner(simulator, Space({"x": (0, 1)}), "y", tmp_path / "runs")

    (system := tmp_path / "case" / "system").mkdir(parents=True)
    (system / "a").write_text("y = 1\n")
    (system / "b").write_text("y = 2\n")
    runner().prepare([[1.0]])
    (system / "b").unlink()
    assert run(runner(), 1)["y"].tolist() == [1]
    (system / "a").write_text("y = 3\n")
    with pytest.raises(SimulatorChanged, match="template"):
        runner().collect()


def test_runs_without_a_version_are_tied_to_the_files_that_they_are_first_seen_with(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "study_0_1_0.zip", tmp_path)
    study = tmp_path / "study.toml"
    study.write_text(study.read_text().replace("[simulator]", '[simulator]\nwatch = "timber.dat"'))
    (tmp_path / "timber.dat").write_text("1")
    assert len(emulate.read_study(study).runner().collect())
    (tmp_path / "timber.dat").write_text("2")
    with pytest.raises(SimulatorChanged, match=r"timber\.dat"):
        emulate.read_study(study).runner().collect()


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(["a.sh", "b.dat"]), st.integers(1, 2), st.integers(1, 4)), max_size=5))
def test_any_history_of_edits_gives_the_present_results_or_an_error(tmp_path_factory, history):
    home, now = tmp_path_factory.mktemp("study"), {"a.sh": 1, "b.dat": 1}
    (home / "model.sh").write_text('echo "$(cat "$1/a.sh")$(cat "$1/b.dat")"')
    runner = Runner(program("sh model.sh {study} {x}", home=home), Space({"x": (0, 9)}), "y", home / "runs")
    first = None
    for name, value, count in history:
        now[name] = value
        for each, text in now.items():
            (home / each).write_text(str(text))
        first, found = first or dict(now), None
        with suppress(SimulatorChanged):
            found = set(run(runner, *range(count))["y"])
        assert found == ({10 * now["a.sh"] + now["b.dat"]} if now == first else None)


def test_a_run_that_is_always_killed_fails_at_the_second_command(make_study, starts):
    study = make_study("[ $1 = 1.0 ] || kill -KILL $$; echo $1")
    with pytest.raises(Unfinished):
        run(study.runner(), 1, 2)
    runs = run(study.runner(), 1, 2, 3)
    assert runs["failure"].str.contains("memory").tolist()[1:] == [True, True] and runs["y"][1] == 1
    assert starts() == [1, 2, 2, 2, 3, 3, 3]
    assert run(study.runner(), 2, retry_failed=True)["failure"].notna().all() and starts().count(2) == 4


def test_an_unknown_error_is_no_full_disk(make_study):
    assert "Unknown error" in run(make_study("echo Unknown error >&2; exit 1").runner(), 1)["failure"][1]


def test_a_changed_fixed_input_is_refused_by_the_study_the_runner_and_the_fit(tmp_path):
    def study(k):
        text = f"inputs = {{x = [0, 1], k = {k}}}\noutputs.y = {{}}\nstudy.budget = 15\n"
        (tmp_path / "study.toml").write_text(text + 'simulator.command = "echo {x}"')
        return emulate.read_study(tmp_path / "study.toml")

    runs = run(study(2.0).runner(), 0.1, 0.3, 0.5, 0.7, 0.9)
    for use in (
        lambda: emulate.run_study(study(5.0)),
        lambda: study(5.0).runner()(runs),
        lambda: emulate.fit(runs[["x", "k"]], runs["y"], space=study(5.0).space),
    ):
        with pytest.raises(InputError, match=r"k = 2\.0, but k is fixed at 5\.0"):
            use()
    varied = runs.assign(k=[1.0, 7.0, 3.0, 9.0, 4.0])
    assert emulate.fit(varied[["x", "k"]], varied["y"], space=study(5.0).space, kernel="matern52").inputs == ["x", "k"]
