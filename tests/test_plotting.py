from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest

import emulate
from emulate.analysis.sensitivity.effects import MainEffects
from emulate.plotting import panels
from emulate_support import progress

NAMES = [r"$\cost$ in $", "<b>温度</b>", "a$b$c"]


def test_text_stays_literal_and_settings_are_left_alone():
    before = matplotlib.rcParams.copy()
    with panels(2) as (figure, (bars, curve)):
        bars.barh(NAMES, [1, 2, 3])
        curve.semilogy([1, 100])
    texts = {text.strip() for text in ElementTree.fromstring(figure.svg()).itertext()}
    assert {*NAMES, "10", "100"} <= texts
    assert matplotlib.rcParams.copy() == before


def test_a_figure_shows_in_a_notebook():
    with panels(4) as (figure, axes):
        axes[0].set_xticks([0, 1], [NAMES[0], NAMES[2]])
    assert len(figure.axes) == 4
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
@pytest.mark.parametrize(
    ("analyse", "label"),
    [
        (emulate.sensitivity, "a (mm)"),
        (emulate.uncertainty, "y (kPa)"),
        (lambda em: emulate.history_match(em, {"y": 2.0}, observation_sd=0.1), "a (mm)"),
        (lambda em: emulate.abc(em, {"y": 2.0}, threshold=0.3, draws=200), "a (mm)"),
        (lambda em: em, "a (mm)"),
        (emulate.optimize, "a (mm)"),
    ],
)
def test_plots_show_the_units_that_the_emulator_was_fitted_with(analyse, label):
    model = emulate.load(Path(__file__).parent / "emulator/storage/fixtures/format_2/units.emu")
    assert label in [ax.get_xlabel() for ax in analyse(model).plot().axes]


def test_a_validation_shows_those_units_too():
    model = emulate.load(Path(__file__).parent / "emulator/storage/fixtures/format_2/units.emu")
    assert "a (mm)" in [ax.get_xlabel() for ax in emulate.validate(model, folds="loo").plot_inputs().axes]


def test_the_work_behind_a_plot_shows_progress(monkeypatch):
    model = emulate.load(Path(__file__).parent / "emulator/storage/fixtures/format_2/textbook.emu")
    result, shown, joint = emulate.sensitivity(model), [], MainEffects.joint
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    monkeypatch.setattr(MainEffects, "joint", lambda *given: shown.append(bool(progress._line._tasks)) or joint(*given))
    result.plot_interactions()
    assert shown == [True]
