from xml.etree import ElementTree

import matplotlib

from emulate.plotting import panels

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
