from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulate


@pytest.fixture
def wide(command):
    """A model, and runs that are far closer to it than it expects."""
    x, new = (pd.DataFrame(np.random.default_rng(seed).random((20, 2)), columns=["a", "b"]) for seed in (0, 1))
    em = emulate.fit(x, np.sin(5 * x["a"] * x["b"]).rename("f"), kernel="matern32", lengths=0.4)
    em.save("model.emu")
    mean, draw = em.mean(new, quiet=True), em.joint(new).sample(1, np.random.default_rng(0))[0]
    new.assign(f=mean + 0.1 * (draw - mean)).to_csv("check.csv", index=False)
    new.assign(f=mean + 10 * (draw - mean)).to_csv("far.csv", index=False)
    return command


def test_strict_says_why_and_can_allow_wide_bars(wide):
    failed = wide("validate", "model.emu", "check.csv", "--strict")
    assert failed.status == 1 and "--allow-wide" in failed.err
    allowing = "validate", "model.emu", "--strict", "--allow-wide"
    assert wide(*allowing, "check.csv").status == 0
    assert wide(*allowing, "check.csv", "--tolerance", "1e-9").status == 1
    assert wide(*allowing, "far.csv").status == 1


def test_wide_bars_are_not_shown_in_red(wide):
    for table, colour in {"check.csv": "cautious", "far.csv": "unsafe"}.items():
        wide("report", "model.emu", table, "--analyses", "none")
        assert f'class="verdict {colour}"' in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "way_out"), [("validate -o r.html", "--report r.html"), ("report -o r.pdf", "Name it r.html")]
)
def test_a_file_is_not_given_contents_that_belie_its_name(wide, words, way_out):
    refused = wide(*words.split(), "model.emu")
    assert refused.status == 2 and way_out in refused.err


def test_a_report_takes_other_commands_with_their_own_options(wide):
    Path("seen runs.csv").write_text("f\n0.5\n")
    lines = "optimize --maximize f", "optimize --fix a=0.5", "match 'seen runs.csv' --observation-sd 0.1"
    done = wide("report", "model.emu", "check.csv", "--analyses", "none", *(f"--also={line}" for line in lines))
    assert (done.status, done.out) == (0, "")
    page = Path("report.html").read_text("utf-8")
    assert page.count("<h2>The best inputs") == 2 and "<h2>Inputs that can match" in page


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit", "--also takes"),
        ("match 'x", "--also takes"),
        ("optimize --max", "--max"),
        ("optimize --study s", "--save"),
    ],
)
def test_a_bad_further_command_is_refused(wide, line, cause):
    refused = wide("report", "model.emu", "--also", line)
    assert refused.status == 2 and cause in refused.err
