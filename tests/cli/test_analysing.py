import base64
import json
import re
from pathlib import Path

import numpy as np
import pytest

import designs
import emulate

SPACE = designs.Space({"a": (0, 1), "b": (0, 1), "c": (0, 1)})


@pytest.fixture
def files(command):
    x = SPACE.sample(90, seed=0)
    runs = x.assign(y=x["a"] + 2 * x["b"] + 1e-3 * np.sin(5 * x["c"]))
    emulate.fit(x[:20], runs["y"][:20], kernel="matern52", trend="linear").save("model.emu")
    runs[20:].to_csv("check.csv", index=False)
    Path("study.toml").write_text("[inputs]\na = [0, 1]\nb = [0, 0.5]\nc = [0, 1]\n")
    return command


def test_sensitivity_under_a_study_file_with_a_group_and_a_plot(files):
    done = files(
        "sensitivity", "model.emu", "--space", "study.toml", "--group", "both=a,b", "--json", "--plot", "s.png"
    )
    result = json.loads(done.out)
    assert result["total"]["a"]["estimate"] == pytest.approx(0.5, abs=0.002)
    assert result["group_total"]["both"]["estimate"] == pytest.approx(1, abs=0.002)
    assert Path("s.png").read_bytes().startswith(b"\x89PNG")


def test_a_correlation_gives_shapley_effects(files):
    out = files("sensitivity", "model.emu", "--correlation", "a,b=0.5").out
    assert "Shapley" in out and "assumed from the runs" in out


def test_uncertainty_with_thresholds_or_a_sample(files):
    done = files(
        "uncertainty", "model.emu", "--space", "study.toml", "--threshold", "1", "--threshold", "y=1.5", "--json"
    )
    assert [row["estimate"] for row in json.loads(done.out)["above"]] == pytest.approx([0.5, 0.125], abs=0.002)
    assert "sample of 70 rows" in " ".join(files("uncertainty", "model.emu", "--sample", "check.csv").out.split())


def test_the_report_holds_validation_and_the_chosen_analyses_in_their_units(files):
    assert files("report", "model.emu", "check.csv", "--title", "Flow <1>", "--units", "y=kg").status == 0
    page = Path("report.html").read_text()
    assert all(text in page for text in ("Flow &lt;1&gt;", "Verdict", "Which inputs matter", "How much the output"))
    assert any(b"Average y (kg)" in base64.b64decode(svg) for svg in re.findall(r'base64,([^"]+)', page))
    files("report", "model.emu", "check.csv", "--analyses", "none")
    assert "Which inputs matter" not in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sensitivity", "--correlation", "a=0.5"], "two inputs"),
        (["sensitivity", "--group", "g=a,q"], "no column 'q'"),
        (["sensitivity", "--plot", "s.txt"], ".png"),
        (["uncertainty", "--threshold", "high"], "finite"),
        (["uncertainty", "-o", "model.emu"], "destroy"),
        (["report", "--analyses", "sensitivty"], "Did you mean 'sensitivity'"),
    ],
)
def test_bad_options_end_with_a_message(files, arguments, message):
    done = files(arguments[0], "model.emu", *arguments[1:])
    assert done.status == 2 and message in done.err
