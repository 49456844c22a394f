import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.study import loop
from emulate.study.journal import Batch, Journal
from emulate.study.runner import Unfinished
from emulate.study.study_file import read_study

WAVE = """awk "BEGIN {printf \\"y = %.15g\\", sin($1 / 6) + $1 / 50}" """


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """Reports are slow to draw, and the command's tests look at one."""
    monkeypatch.setattr(loop, "write_report", lambda *_, **__: None)


@pytest.fixture
def planned(make_study):
    def plan(budget, accuracy=None, script=WAVE, **edits):
        path = make_study(script, f"{{accuracy = {accuracy}}}" if accuracy else "{}").path
        text = path.read_text().replace("[study]", f"[study]\nbudget = {budget}")
        path.write_text(text.replace("[0, 100]", edits.get("x", "[0, 100]")))
        return read_study(path)

    return plan


def run(study, **options):
    with ThreadPoolExecutor(1) as executor:
        return emulate.run_study(study, executor=executor, **options)


def test_a_study_stops_at_its_accuracy_on_runs_that_the_emulator_has_not_seen(planned, starts):
    study = planned(100, 0.002)
    outcome = run(study)
    assert outcome.reached and len(outcome.runs) == len(starts()) < 70
    assert str(outcome).startswith("USE. ") and outcome.to_dict()["decision"] == "use"
    saved, x = emulate.load(outcome.model), pd.DataFrame({"x": np.linspace(0, 100, 500)})
    assert np.sqrt(np.mean((saved.mean(x, quiet=True)["y"] - np.sin(x["x"] / 6) - x["x"] / 50) ** 2)) < 0.002
    assert len(outcome.validation.rows) == 20 and "firm verdict" not in str(outcome.validation)
    checks = outcome.validation.evidence.x["x"]
    assert not checks.isin(outcome.validation.emulator.runs.x["x"]).any() and checks.isin(saved.runs.x["x"]).all()
    assert saved.validation.decision == "use"
    assert run(study).to_dict()["rmse"] == outcome.measured and len(starts()) == len(outcome.runs)


def test_a_missed_accuracy_spends_the_budget_and_a_larger_one_goes_on(planned, starts):
    outcome = run(planned(16, 1e-9))
    assert outcome.reached is False and len(starts()) == 16 and "raise the budget" in str(outcome)
    more = run(planned(24, 1e-9))
    assert len(set(starts())) == len(starts()) == 24
    assert outcome.runs["x"].isin(more.emulator.runs.x["x"]).all()
    assert more.history["y found"].count() == 2


def test_a_begun_batch_is_finished_as_it_was_chosen(planned, starts, tmp_path):
    killed_once = f'[ "$(wc -l < "$2/starts")" -eq 13 ] && kill -9 $$\n{WAVE}'
    with pytest.raises(Unfinished):
        run(planned(24, script=killed_once))
    begun = set(starts())
    study = planned(24, script=killed_once)
    study.path.write_text(study.path.read_text().replace("[study]", "[study]\nseed = 5"))
    outcome = run(study.path)
    assert outcome.reached is None and begun <= set(outcome.runs["x"])
    assert len(outcome.runs) == 24 and len(starts()) == 25
    assert np.allclose(outcome.runs["y"], np.sin(outcome.runs["x"] / 6) + outcome.runs["x"] / 50)


def test_runs_made_outside_the_study_are_adopted(planned, starts):
    study = planned(20)
    earlier = study.runner()(study.space.sample(6))
    outcome = run(study)
    assert len(starts()) == 20 and earlier["x"].isin(outcome.emulator.runs.x["x"]).all()


def test_a_check_does_not_count_for_other_ranges(planned):
    assert run(planned(80, 0.1)).reached
    wider = run(planned(80, 0.1, x="[0, 150]"))
    assert wider.validation.evidence.x["x"].max() > 125


@pytest.mark.filterwarnings("ignore:.*few distinct points")
def test_a_space_of_few_points_ends_when_all_are_run(planned, starts):
    outcome = run(planned(30, 0.1, x="{integer = [1, 12]}"))
    assert starts() == list(range(1, 13)) and "No fresh runs" in str(outcome)


def test_a_constraint_added_later_keeps_the_finished_runs_and_stops_the_others(planned, starts):
    study = planned(24, script=f'[ "$(wc -l < "$2/starts")" -le 6 ] && [ "${{1%.*}}" -ge 50 ] && kill -9 $$\n{WAVE}')
    with pytest.raises(Unfinished) as stop:
        run(study)
    before = len([x for x in starts() if x >= 50])
    study.path.write_text(study.path.read_text().replace("[study]", "[study]\nconstraint = 'x < 50'"))
    outcome = run(study.path)
    assert len([x for x in starts() if x >= 50]) == before and len(outcome.runs) == 24
    assert stop.value.table["x"].max() > 50 and stop.value.table["x"].isin(outcome.emulator.runs.x["x"]).all()


def test_a_broken_simulator_stops_the_study_with_its_reason(planned):
    with pytest.raises(emulate.InputError, match="no licence"):
        run(planned(20, script="echo no licence >&2; exit 1"))
    assert run(planned(20)).runs["failure"].isna().all()
    with pytest.raises(emulate.InputError, match="budget of 15"):
        run(planned(5))


def test_the_first_process_to_choose_a_batch_settles_it(planned):
    journal = Journal(planned(20).runner().store)
    first = Batch("design", [{"x": 0.1 + 0.2, "n": 1, "on": True, "grade": "1"}], "")
    for batch in (first, Batch("design", [{"x": 2.0}], "")):
        journal.add(batch, after=0)
    assert repr(journal.batches()) == repr([first])


def test_another_seed_in_another_folder(planned, tmp_path):
    study = planned(16)
    first, second = (run(study, seed=seed, folder=tmp_path / f"seed{seed}") for seed in (1, 2))
    assert (first.table.parent.name, second.emulator.settings.seed) == ("seed1", 2)
    assert set(first.runs["x"]) != set(second.runs["x"])
    assert not (tmp_path / "study.runs").exists()


def test_a_folder_of_other_files_is_left_alone(planned, tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(emulate.InputError, match="holds other files"):
        run(planned(16), folder=tmp_path)
    assert (tmp_path / "runs.csv").read_text() == "mine"


def test_the_report_records_what_made_the_runs(planned, monkeypatch, tmp_path):
    written = {}
    monkeypatch.setattr(loop, "write_report", lambda *_, **options: written.update(options["sources"]))
    study = planned(16)
    outcome = run(study)
    [script] = tmp_path.glob("*.sh")
    for heading, path in {"Study file": study.path, "Simulator's files": script, "Saved model": outcome.model}.items():
        assert f"{path.name} ({hashlib.sha256(path.read_bytes()).hexdigest()[:16]})" in written[heading]
    assert script.name in written["Simulator"] and "16 runs, 16 have" in written["Stored runs"]


@pytest.fixture
def two_outputs(planned):
    """A study whose simulator gives z only below x = `limit`."""

    def plan(limit, setting=""):
        path = planned(
            30, script=WAVE + f"""\nawk "BEGIN {{if ($1 < {limit}) print \\"\\nz =\\", sqrt($1 + 9)}}" """
        ).path
        path.write_text(path.read_text().replace("[study]", f"z = {{}}\n[study]\n{setting}"))
        return read_study(path)

    return plan


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
def test_runs_that_give_only_some_outputs_count_for_those_and_are_checked(two_outputs):
    outcome = run(two_outputs(55))
    runs, x = outcome.runs, pd.DataFrame({"x": [70.0, 90.0]})
    assert runs["y"].notna().all() and runs["z"].isna().equals(runs["x"] >= 55) and "gave only some" in str(outcome)
    np.testing.assert_allclose(outcome.emulator.mean(x, quiet=True)["y"], np.sin(x["x"] / 6) + x["x"] / 50, atol=0.02)
    assert outcome.validation["y"].evidence.x["x"].max() > 70 > outcome.validation["z"].evidence.x["x"].max()


def test_a_study_stops_if_an_output_never_comes(two_outputs):
    with pytest.raises(emulate.InputError, match=r"Too few runs gave a result.*cannot read z"):
        run(two_outputs(-1))
