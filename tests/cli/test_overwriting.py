import shutil
from pathlib import Path

import pandas as pd
import pytest

STUDY = 'inputs.a = [0, 1]\noutputs.y = {}\nsimulator.command = "sh model.sh {a}"\nstudy = {workers = 1, budget = 15}'
WRITERS = {
    "design": "design study.toml -n 5 -o out.csv",
    "run": "run study.toml design.csv -o out.csv",
    "next": "next m.emu -n 2 -o out.csv",
    "predict": "predict m.emu design.csv -o out.csv",
    "text": "validate m.emu --folds loo -o out.txt",
    "model": "fit runs.csv --outputs y --kernel matern52 -o out.emu",
    "report": "validate m.emu --folds loo --report out.html",
    "plot": "uncertainty m.emu --plot out.pdf",
}


@pytest.fixture
def do(command):
    Path("study.toml").write_text(STUDY)
    Path("model.sh").write_text('awk "BEGIN {print sin(5 * $1)}"')
    return lambda line: command(*line.split())


@pytest.fixture
def fitted(do):
    do("design study.toml -n 8 -o design.csv")
    do("run study.toml design.csv -o runs.csv")
    assert do("fit runs.csv --outputs y --kernel matern52 -o m.emu").status == 0


@pytest.mark.parametrize("line", WRITERS.values(), ids=WRITERS)
def test_a_command_replaces_its_own_file_but_a_person_s_only_if_forced(do, fitted, line):
    (file := Path(line.split()[-1])).write_text("a\n0.5\n")
    refused = do(line)
    assert refused.status == 2 and "--force" in refused.err and file.read_text() == "a\n0.5\n"
    assert do(f"{line} --force").status == 0 and file.read_bytes() != b"a\n0.5\n"
    assert do(line).status == 0


@pytest.mark.parametrize("name", ["design", "run", "next"])
def test_a_table_that_was_edited_is_kept(do, fitted, name):
    do(WRITERS[name])
    pd.read_csv("out.csv").assign(a=0.5).to_csv("out.csv", index=False)
    assert "edited" in do(WRITERS[name]).err and set(pd.read_csv("out.csv")["a"]) == {0.5}


@pytest.mark.parametrize("name", ["model.sh", "runs.csv", "m.emu", "study.runs/plan.json"])
def test_a_design_replaces_nothing_of_another_kind(do, fitted, name):
    before = Path(name).read_bytes()
    assert do(f"design study.toml -o {name}").status == 2 and Path(name).read_bytes() == before


def test_tables_from_before_the_ledger_are_replaced_if_they_can_be_made_again(command):
    shutil.unpack_archive(Path(__file__).parents[1] / "study" / "study_0_1_0.zip")
    pd.read_csv("runs.csv", dtype=str).assign(sag="1.5").to_csv("measured.csv", index=False)
    assert command("run", "study.toml", "design.csv", "-o", "measured.csv").status == 2
    assert command("run", "study.toml", "design.csv", "-o", "runs.csv").status == 0
    assert command("design", "study.toml", "-o", "design.csv").status == 0


def test_a_study_writes_beside_a_table_that_was_edited(do):
    do("study study.toml")
    (table := Path("study.runs/runs.csv")).write_text("my notes")
    again = do("study study.toml")
    assert again.status == 0 and "runs-2.csv" in again.err and table.read_text() == "my notes"
    assert len(pd.read_csv("study.runs/runs-2.csv")) == 15


def test_wildcards_that_the_shell_left_are_expanded_for_files_alone(do, fitted):
    shutil.copy("design.csv", "y.csv")
    assert do("design study.toml -n 2 --extend des*.csv").out.splitlines()[1].startswith("9,")
    assert do("fit run*.csv --outputs y* --kernel matern52 -o m.emu").status == 0
