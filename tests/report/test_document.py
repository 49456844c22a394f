import base64
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import emulate
from emulate.display import Printable
from emulate.plotting import panels

INPUTS, OUTPUT = ["<script>x</script>", "温度 $T$", "casing"], r"cost in $ & \$"


def runs(count, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(dict(zip(INPUTS, [*rng.random((2, count)), np.resize(["<b>", "$a$", "c"], count)], strict=True)))
    return x, (np.sin(4 * x[INPUTS[0]]) + x[INPUTS[1]] + (x["casing"] == "c")).rename(OUTPUT)


def read(path):
    page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    plots = [ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2])) for image in page("img")]
    return page, [{text.strip() for text in plot.itertext()} for plot in plots]


@dataclass(repr=False)
class Analysis(Printable):
    def sections(self):
        return ["A <finding>.", pd.DataFrame({"share": [0.25]}, [("a", "b")])]

    def plot(self):
        with panels() as (figure, (ax,)):
            ax.set_title("its own plot")
        return figure


@pytest.fixture(scope="module")
def em():
    return emulate.fit(*runs(30, 0), kernel="matern52")


def test_one_output(em, tmp_path):
    v, path = emulate.validate(em, *runs(12, 1), tolerance=1.0), tmp_path / "report.html"
    emulate.write_report(path, em, v, {"More": Analysis()}, title="<i>Title", units={OUTPUT: "<€>"})
    page, plots = read(path)
    titles = ["Decision", "Diagnostics", "More", "The design", "What was fitted", "How to read this report"]
    assert [heading.text for heading in page("h2")] == titles
    assert page.select_one(".decision strong").text == v.decision
    findings = [text.replace("`", "") for text in v.verdict.findings.values()]
    assert all(text in page.text for text in [*findings, *INPUTS, "<i>Title", "A <finding>."])
    assert not page(["script", "b", "i", "link"])
    assert all(link["href"].startswith("#") for link in page("a"))
    assert f"simulated {OUTPUT} (<€>)" in plots[0]
    assert {*INPUTS, "<b>", "$a$"} <= plots[1]
    assert "its own plot" in plots[2]


def test_many_outputs_get_a_summary_and_pages_for_the_worst(tmp_path):
    x, new = np.linspace(0, 1, 12), np.linspace(0.03, 0.95, 10)
    curves, checks = (
        pd.DataFrame({f"t{t}{chr(97 + t % 7)}": np.sin(t / 9 * at) for t in range(30)}) for at in (x, new)
    )
    checks["t17d"] += 5
    em = emulate.fit(x, curves, kernel="matern32", lengths=1.0, layout="separate")
    emulate.write_report(tmp_path / "report.html", em, emulate.validate(em, new, checks))
    page = read(tmp_path / "report.html")[0]
    assert "t17d" in page.select_one(".decision p").text
    assert "t17d" in [heading.text for heading in page("h2")]
    assert len(page("h2")) == 8


def test_a_constant_output_without_a_joint_test(tmp_path):
    em = emulate.fit(np.linspace(0, 1, 6), np.full(6, 2.0), kernel="matern52")
    emulate.write_report(tmp_path / "report.html", em)
    text = read(tmp_path / "report.html")[0].text
    assert "reproduces these runs exactly" in text
    assert "nan" not in text.split()


def test_a_misspelt_unit_is_refused(em, tmp_path):
    with pytest.raises(emulate.InputError, match="Did you mean 'casing'"):
        emulate.write_report(tmp_path / "report.html", em, units={"casings": "m"})


@pytest.mark.parametrize(("points", "layout"), [(6, "separate"), (14, "separate"), (24, "field")])
def test_a_curve_is_shown_as_a_curve_however_it_was_fitted(tmp_path, points, layout):
    x, hertz = np.linspace(1, 2, 12), np.geomspace(1, 1e6, points)
    y = pd.DataFrame({"power": x**2} | {f"gain_{at:g}": np.log(x + at / 100) for at in hertz})
    em = emulate.fit(x, y, kernel="matern52", layout=layout, bounds=(0, None), units={"power": "W"})
    labels = {"units": {"gain": "dB"}, "along": {"gain": "frequency"}}
    emulate.write_report(tmp_path / "report.html", em, emulate.validate(em, folds="loo"), **labels)
    page, plots = read(tmp_path / "report.html")
    assert any(
        {"gain (dB)", "frequency", "simulated", "1000"} <= plot or {"gain (dB)", "frequency", "100"} <= plot
        for plot in plots
    )
    assert "power" in [heading.text for heading in page("h2")] and "power at least 0 W" in page.text
