import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import emulate

YEARS = np.arange(2000, 2120)
SHAPES = np.sin(np.outer([1, 2, 3], (YEARS - 2000) / 50))  # every curve starts at zero


@pytest.fixture(scope="module")
def curves():
    """An emulator of curves that were drawn from its own model, and new runs with their errors times `scale`."""
    rng = np.random.default_rng(0)
    x = rng.random((55, 2))
    r = np.sqrt(3) * np.linalg.norm(x[:, None] - x, axis=2) / 0.6
    y = np.linalg.cholesky((1 + r) * np.exp(-r)) @ rng.standard_normal((55, 3)) @ SHAPES
    y = pd.DataFrame(y, columns=[f"mass_{year}" for year in YEARS])
    em = emulate.fit(x[:35], y[:35], kernel="matern32", lengths=0.6, layout="field")
    mean = em.mean(x[35:], quiet=True)
    return em, lambda scale=1.0: (x[35:], mean + scale * (y[35:].reset_index(drop=True) - mean))


def test_a_sound_field_is_valid_and_told_briefly(curves):
    em, runs = curves
    v = emulate.validate(em, *runs())
    assert v.verdict == "valid"
    assert len(str(v).splitlines()) < 30
    assert len(v.to_dict()["outputs"]) == 5
    np.testing.assert_allclose(v.field.rmse, v.rmse)
    np.testing.assert_allclose(v.field.coverage, v.coverage)
    np.testing.assert_allclose(v.field.relative[1:], (v.rmse / em.runs.y.std(ddof=0))[1:])
    assert v["mass_2050"].rmse == v.rmse["mass_2050"]


@pytest.mark.parametrize(("scale", "words"), [(4.0, "Do not use"), (0.1, "too wide")])
def test_wrong_error_bars_are_caught(curves, scale, words):
    em, runs = curves
    verdict = emulate.validate(em, *runs(scale)).verdict
    assert verdict == "invalid"
    assert words in verdict.headline


def test_a_fault_in_one_stretch_is_named(curves):
    em, runs = curves
    v = emulate.validate(em, *runs(np.where((YEARS >= 2060) & (YEARS <= 2066), 30.0, 1.0)))
    assert v.verdict == "invalid"
    assert "7 outputs from mass_2060 to mass_2066" in v.verdict.headline
    assert "mass_2060" <= v.worst(1)[0] <= "mass_2066"


def test_a_cross_validated_field_has_a_short_report(curves, tmp_path):
    em = curves[0]
    v = emulate.validate(em, folds=3, tolerance={"mass_2070": 1e-9})
    assert v.failed
    emulate.write_report(tmp_path / "report.html", em, v)
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert page.select_one(".decision p").text.startswith("For mass_2070: the RMSE of")
    assert "above the tolerance" in page.select_one(".decision p").text
    assert len(page("img")) == 5


def test_a_field_that_is_predicted_exactly():
    x, new = np.linspace(0, 1, 8), np.array([0.2, 0.5, 0.9])
    em = emulate.fit(x, np.outer(x, YEARS), kernel="matern52", trend="linear", layout="field")
    v = emulate.validate(em, new, np.outer(new, YEARS))
    assert "exactly" in v.verdict.headline
    assert v.plot().axes
    assert v.plot_runs().axes
