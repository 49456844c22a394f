import shutil

import numpy as np
import pandas as pd
import pytest
import typer

import emulate
from case_studies import common
from case_studies.amplifier import brute_force
from case_studies.amplifier import study as amplifier
from case_studies.call_centre import study as call_centre
from case_studies.climate import study as climate
from case_studies.epidemic import study as epidemic
from case_studies.heat_sink import study as heat_sink
from emulate.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")


@pytest.mark.parametrize("case", [climate, call_centre], ids=["climate", "call_centre"])
def test_the_quick_studies_agree_with_brute_force(case, tmp_path):
    assert [str(check) for check in case.study(tmp_path, 0) if not check.passed] == []
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_one_wave_rules_out_most_epidemics_and_keeps_the_true_one():
    observed = epidemic.observations(0)
    match = epidemic.matched(observed, waves=1, seed=0)
    assert match.share < 0.05
    assert match.plausible(epidemic.TRUTH).all()


def test_the_heat_sink_runs_as_a_program_and_says_why_it_fails(tmp_path):
    x = pd.DataFrame({"material": ["copper", "zinc"], "fins": [15, 6], "height": [30.0, 15.0]})
    x = x.assign(thickness=1.0, base=3.0, power=45.0, air_speed=2.0)
    runs = emulate.read_study(heat_sink.copy_of_study(tmp_path / "copy", 3)).runner(workers=1)(x)
    np.testing.assert_allclose(runs["temperature"], heat_sink.temperatures(x), atol=1e-5)
    assert runs["mass"].iloc[0] == pytest.approx(8.96e-3 * 60 * (60 * 3 + 15 * 30))
    assert "thermal runaway" in runs["failure"].iloc[1]


@pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")
@pytest.mark.parametrize("name", ["study.toml", "production.toml"])
def test_the_amplifiers_brute_force_agrees_with_its_study_files(name, tmp_path):
    study = emulate.read_study(shutil.copytree(amplifier.HERE, tmp_path / "copy") / name)
    x = study.space.sample(2)
    np.testing.assert_allclose(study.runner(workers=1)(x)[brute_force.OUTPUTS], brute_force.simulate(x), rtol=1e-6)


def test_the_amplifiers_page_gives_commands_that_exist():
    commands = typer.main.get_command(app).commands
    parsed = [commands[name].make_context(name, words).params for name, *words in amplifier.commands()]
    assert [str(each["plot"]) for each in parsed[1:5]] == ["yield.png", "rare.png", "front.png", "robust.png"]


@pytest.mark.skipif(not (shutil.which("ngspice") and shutil.which("cc")), reason="needs ngspice and a C compiler")
def test_the_amplifiers_program_in_c_prints_what_python_predicts(tmp_path):
    folder = shutil.copytree(amplifier.HERE, tmp_path / "copy")
    ranges, production = (emulate.read_study(folder / name).space for name in ("study.toml", "production.toml"))
    x = ranges.sample(24)
    emulator = emulate.fit(x, brute_force.simulate(x), space=ranges, kernel="matern52")
    emulator.save(folder / "model.emu")
    emulator.export(folder / "amplifier.c")
    assert amplifier.export_checks(folder, production)[0].passed
    assert amplifier.from_c(folder)["outside"].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(("found", "status"), [(0.5, 0), (1.5, 1), (np.nan, 1)])
def test_a_failed_check_fails_the_command(monkeypatch, tmp_path, found, status):
    monkeypatch.setattr("sys.argv", ["study", "-o", str(tmp_path)])
    with pytest.raises(SystemExit) as stop:
        common.main(lambda folder, seed: [common.Check("one", 0, 0, 1), common.Check("two", found, 0, 1)], "trial")
    assert stop.value.code == status
