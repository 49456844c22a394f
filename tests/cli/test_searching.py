import json
from pathlib import Path

import pandas as pd
import pytest

STUDY = """
[inputs]
a = [0, 1]
b = [0, 1]
[outputs]
f = {}
g = {}
[simulator]
command = ["awk", "BEGIN { print ({a} - 0.3) ^ 2 + ({b} - 0.6) ^ 2; print {a} + 2 * {b} }"]
"""


@pytest.fixture
def model(command):
    Path("study.toml").write_text(STUDY)
    Path("seen.csv").write_text("F;g\n0,05;1,2\n")
    command("design", "study.toml", "-n", 14, "--method", "sobol", "-o", "design.csv")
    runs = pd.read_csv("design.csv").eval("f = (a - 0.3) ** 2 + (b - 0.6) ** 2").eval("g = a + 2 * b")
    runs.to_csv("runs.csv", index=False)
    assert command("fit", "runs.csv", "--space", "study.toml", "--kernel", "gaussian", "-o", "m.emu").status == 0
    return "m.emu"


def test_optimize(command, model):
    found = command("optimize", model, "--minimize", "F", "--limit", "g=:1", "--json", "--design", "next.csv", "-n", 3)
    assert json.loads(found.out)["x"] == pytest.approx({"a": 0.2, "b": 0.4}, abs=0.01)
    assert pd.read_csv("next.csv")["run"].tolist() == [15, 16, 17]
    assert "g nearest to 2: 2" in command("optimize", model, "--target", "g=2", "--fix", "a=0.5", "--plot", "p.png").out
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_a_robust_design(command, model):
    asked = "--minimize", "f", "--limit", "g=:1", "--scatter", "a=0.03,b=0.02", "--reliability", 0.97725
    found = json.loads(command("optimize", model, *asked, "--json").out)
    assert found["x"] == pytest.approx({"a": 0.18, "b": 0.36}, abs=0.005)  # g has an sd of 0.05, and needs two of them


def test_pareto(command, model):
    asked = "pareto", model, "--minimize", "f,g", "--limit", "g=0.5:"
    found = json.loads(command(*asked, "--json", "--front", "front.csv", "--design", "next.csv", "-n", 2).out)
    front = pd.read_csv("front.csv")
    assert list(front) == ["a", "b", "f", "g"] and found["knee"] in found["front"]
    assert front.b.to_numpy() == pytest.approx(2 * front.a, abs=0.03)
    assert front.g.agg(["min", "max"]).tolist() == pytest.approx([0.5, 1.5], abs=0.02)
    assert len(pd.read_csv("next.csv")) == 2
    more = command(*asked, "--study", "study.toml", "-n", 2, "--batch", 2, "--report", "front.html")
    assert "2 new runs" in " ".join(more.out.split()) and "Its knee is at" in Path("front.html").read_text()
    assert "not 1 goal" in command("pareto", model, "--minimize", "f").err


def test_optimize_runs_a_studys_simulator(command, model):
    found = command(
        "optimize",
        model,
        "--minimize",
        "f",
        "--study",
        "study.toml",
        "-n",
        2,
        "--batch",
        2,
        "--save",
        "new.emu",
        "--json",
    )
    assert json.loads(found.out)["best_run"]["f"] < 1e-4
    assert len(list(Path("study.runs/results").glob("*.json"))) == 2
    assert Path("new.emu").exists()


def test_match_over_two_waves(command, model):
    command("fit", "runs.csv", "--inputs", "a,b", "--outputs", "g", "--kernel", "gaussian", "-o", "first.emu")
    files = ["--design", "next.csv", "--points", "left.csv"]
    found = command("match", model, "seen.csv", "--observation-sd", 0.01, "--earlier", "first.emu", "--json", *files)
    first, second = (wave["share left"] for wave in json.loads(found.out)["waves"])
    assert first == pytest.approx(1.5 * 0.03, rel=0.25)  # an early wave cuts leniently
    assert 0 < second < first / 2
    assert pd.read_csv("next.csv").eval("a + 2 * b").between(1.16, 1.24).all()
    assert len(pd.read_csv("left.csv")) == 1000


def test_calibrate(command, model):
    files = ["--points", "draws.csv", "--predictions", "outputs.csv", "--report", "report.html"]
    found = command(
        "calibrate", model, "seen.csv", "--observation-sd", "f=0.02,g=2%", "--level", 0.8, "--strict", *files
    )
    assert found.status == 0
    assert "with 80% intervals from low to high. The 4 chains have converged" in found.out
    assert pd.read_csv("draws.csv").eval("a + 2 * b").std() == pytest.approx(0.024, rel=0.15)
    assert pd.read_csv("outputs.csv")["g_mean"].item() == pytest.approx(1.2, abs=0.01)
    assert "Inputs calibrated" in Path("report.html").read_text(encoding="utf-8")


def test_bad_input(command, model):
    Path("set.csv").write_text("A,G,G_SD\n0.5,1.2,0.1\n")
    for arguments, message in [
        (["calibrate", model, "seen.csv"], "f has no error"),
        (["calibrate", model, "seen.csv", "--observation-sd", "-1"], "is negative"),
        (["match", model, "seen.csv", "--observation-sd", 1, "--points", "seen.csv"], "would destroy it"),
        (["optimize", model, "--minimize", "f", "--maximize", "g"], "only one of"),
        (["optimize", model, "--minimize", "f", "--fix", "0.5"], "INPUT=VALUE"),
        (["optimize", model, "--minimize", "f", "-n", 5], "--runs needs --study"),
        (["optimize", model, "--minimize", "f", "--save", "new.emu"], "--save needs --study"),
        (["match", model, "seen.csv", "--observation-sd", 1, "--waves", 2], "--waves needs --study"),
        (["optimize", model], "as in --minimize f"),
        (["calibrate", model, "set.csv", "--fix", "a=0.2"], "give 'a', so it cannot be fixed too"),
        (["match", model, "set.csv", "--fix", "a=0.2"], "give 'a', so it cannot be fixed too"),
    ]:
        found = command(*arguments)
        assert (found.status, message in found.err) == (2, True), found.err


def test_a_report_does_not_replace_a_table(command, model):
    runs = Path("runs.csv").read_text()
    assert "looks like a table" in command("optimize", model, "--minimize", "f", "--report", "runs.csv").err
    assert Path("runs.csv").read_text() == runs


def test_reliability(command, model):
    found = command("reliability", model, "--limit", "G=0.5:", "--json", "--design", "next.csv", "-n", 3)
    assert json.loads(found.out)["probability"]["estimate"] == pytest.approx(0.0625, rel=0.03)  # a triangle's area
    assert pd.read_csv("next.csv")["run"].tolist() == [15, 16, 17]
    ran = command("reliability", model, "--limit", "g=:2.9", "--study", "study.toml", "-n", 2, "--save", "new.emu")
    assert "made 2 new runs" in ran.out and Path("new.emu").exists()
    assert (
        "without --space"
        in command("reliability", model, "--limit", "g=:1", "--sample", "runs.csv", "--space", "study.toml").err
    )


def test_abc_and_reliability_join_the_report(command, model):
    found = command(
        "abc", model, "seen.csv", "--threshold", "0.1,0.02", "--draws", 200, "--points", "draws.csv", "--json"
    )
    draws = pd.read_csv("draws.csv")
    assert json.loads(found.out)["threshold"] == 0.02 and len(draws) == 200
    assert (draws.a + 2 * draws.b - 1.2).abs().max() < 0.025
    assert "as numbers" in command("abc", model, "seen.csv", "--threshold", "close").err
    assert "needs --study" in command("abc", model, "seen.csv", "--threshold", 1, "-n", 5).err
    also = ["--also", "abc seen.csv --threshold 0.1 --draws 200", "--also", "reliability --limit g=:2"]
    assert command("report", model, "--analyses", "none", "--folds", "loo", *also).status == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert "200 draws within a distance of 0.1" in page and "The chance that g &gt; 2 is 0.2" in page
