import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import designs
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


def test_strict_and_the_stamp_follow_the_decision(wide):
    cases = {("check.csv",): "use", ("check.csv", "--tolerance", "1e-9"): "do not use", ("far.csv",): "do not use"}
    for words, decision in cases.items():
        done = wide("validate", "model.emu", *words, "--strict", "--json", "--report", "report.html")
        assert next(iter(json.loads(done.out).items())) == ("decision", decision)
        assert done.status == (decision != "use") == ("Failed under --strict: DO NOT USE." in done.err)
        assert f'class="decision {decision.replace(" ", "-")}"' in Path("report.html").read_text("utf-8")


def test_a_saved_emulator_has_learned_and_says_so(wide):
    wide("validate", "model.emu", "check.csv", "--tolerance", "1e-9", "--save", "new.emu")
    assert len(emulate.load("new.emu").runs.x) == 40
    for command in ("optimize", "sensitivity", "uncertainty"):
        done = wide(command, "new.emu")
        assert "Last validation, on 20 new runs: DO NOT USE." in done.out and "Warning: Last validation" in done.err
        assert json.loads(wide(command, "new.emu", "--json").out)["validation"]["failed"]
    assert wide("validate", "model.emu", "check.csv", "--save", "model.emu").status == 2


def test_an_untested_emulator_fails_and_gets_the_runs_that_would_settle_it(command):
    x = pd.DataFrame(designs.factorial(3, levels=2), columns=["a", "b", "c"])
    emulate.fit(x, (x["a"] + x["b"] * x["c"]).rename("f"), kernel="matern52").save("model.emu")
    done = command("validate", "model.emu", "--strict", "--design", "new.csv")
    assert done.status == 1 and done.out.startswith("UNTESTED.")
    new = pd.read_csv("new.csv")
    new.assign(f=new["a"] + new["b"] * new["c"]).to_csv("made.csv", index=False)
    assert len(new) == 20 and ((new[x.columns] > 0) & (new[x.columns] < 1)).all(axis=None)
    assert json.loads(command("validate", "model.emu", "made.csv", "--json").out)["decision"] != "untested"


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
