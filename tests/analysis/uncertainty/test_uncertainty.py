import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import designs
import emulate
from emulate.cli.common import json_text

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

NORMAL = designs.Space({"a": stats.norm(1, 0.3), "b": stats.norm(0, 0.4)})
X = designs.maxpro(designs.Space({"a": (-0.5, 2.5), "b": (-2, 2)}), 25, seed=0)
SUM = X["a"] + X["b"]  # normal, with mean 1 and sd 0.5


@pytest.fixture(scope="module")
def plane():
    return emulate.fit(X, SUM.rename("y"), kernel="gaussian", trend="linear")


def test_the_published_mucm_analysis(shared_data):
    runs = pd.concat([pd.read_csv(shared_data / "mucm_ebm_2d" / f"{part}.csv") for part in ("train", "test")])
    x = runs[["solar_constant", "albedo"]].reset_index(drop=True)
    em = emulate.fit(x, runs["temperature"].to_numpy(), kernel="gaussian", trend="linear", prior="flat")
    space = dict.fromkeys(x, stats.norm(0.5, 0.02**0.5))
    found, shares = emulate.uncertainty(em, space), emulate.sensitivity(em, space)
    assert found.mean["estimate"] == pytest.approx(16.9857, abs=0.01)
    assert found.mean["sd"] ** 2 == pytest.approx(0.0015, abs=0.0002)
    assert found.variance["estimate"] == pytest.approx(29.9588, abs=0.06)
    # The toolkit prints 0.54, but its closed forms give 0.530 on the runs as it prints them.
    np.testing.assert_allclose(shares.main_effect_variances, [0.530, 29.40], rtol=0.003)


def test_a_lognormal_output_matches_its_formulas():
    em = emulate.fit(X, np.exp(SUM), kernel="gaussian", trend="linear", transform="log")
    found, exact = emulate.uncertainty(em, NORMAL, threshold=[3, 12, 1e4]), stats.lognorm(0.5, scale=np.e)
    assert found.mean["estimate"] == pytest.approx(exact.mean(), rel=1e-4)
    assert found.sd["estimate"] == pytest.approx(exact.std(), rel=2e-3)
    np.testing.assert_allclose(found.quantiles["estimate"], exact.ppf([0.05, 0.5, 0.95]), rtol=2e-3)
    np.testing.assert_allclose(found.distribution["estimate"], exact.ppf(found.distribution.index), rtol=0.02)
    np.testing.assert_allclose(found.above["estimate"], exact.sf([3, 12, 1e4]), rtol=0.05, atol=1e-9)
    assert (found.above["low"] <= exact.sf([3, 12, 1e4])).all() and (exact.sf([3, 12, 1e4]) < found.above["high"]).all()
    np.testing.assert_allclose(found.below["high"], 1 - found.above["low"])


def test_intervals_agree_with_brute_force_on_paths():
    em = emulate.fit(X, np.sin(4 * X["a"]) + X["b"] ** 2, kernel="matern52")
    space = designs.Space({"a": (0.3, 1.7), "b": (-1, 1)})
    found = emulate.uncertainty(em, space, threshold=0.8, quantiles=0.9)
    y = em.paths(600)(space.from_unit(stats.qmc.Sobol(2, rng=0).random(2**14)))
    figures = [y.mean(axis=1), y.std(axis=1), np.quantile(y, 0.9, axis=1), (y > 0.8).mean(axis=1)]
    for (_, row), brute in zip(found.to_frame().iterrows(), figures, strict=True):
        assert row["estimate"] == pytest.approx(brute.mean(), abs=0.25 * brute.std())
        assert row["sd"] == pytest.approx(brute.std(), rel=0.2)
        assert row["high"] == pytest.approx(np.quantile(brute, 0.975), abs=0.5 * brute.std())


def test_correlated_inputs_and_a_sample_of_them(plane):
    sd = np.sqrt(0.25 + 2 * 0.7 * 0.3 * 0.4)
    assert emulate.uncertainty(plane, NORMAL, correlation={("a", "b"): 0.7}).sd["estimate"] == pytest.approx(
        sd, rel=1e-3
    )
    sample = NORMAL.sample(2000, seed=1)
    mean = emulate.uncertainty(plane, sample).mean
    assert mean["estimate"] == pytest.approx(sample.sum(axis=1).mean())
    assert mean["sd"] == pytest.approx(0.5 / np.sqrt(2000), rel=0.35)


def test_noise_is_included_unless_it_is_not_wanted():
    x = designs.Space({"a": (-0.5, 2.5), "b": (-2, 2)}).sample(200, seed=0)
    y = x["a"] + x["b"] + np.random.default_rng(0).normal(0, 0.5, 200)
    em = emulate.fit(x, y, kernel="gaussian", noise="estimate")
    assert emulate.uncertainty(em, NORMAL).variance["estimate"] == pytest.approx(0.5, rel=0.15)
    assert emulate.uncertainty(em, NORMAL, noise=False).variance["estimate"] == pytest.approx(0.25, rel=0.15)


def test_it_says_how_much_of_the_distribution_fails():
    space = designs.Space({"a": (0, 1), "b": (0, 1)})
    x = designs.maxpro(space, 50, seed=0)
    em = emulate.fit(x, (x["a"] + x["b"] ** 2).where(x["a"] < 0.75), kernel="gaussian")
    with pytest.warns(emulate.EmulatorWarning, match="would fail"):
        assert emulate.uncertainty(em, space).failure_probability == pytest.approx(0.25, abs=0.05)


def test_an_offset_hides_no_digits_and_it_plots_and_gives_json():
    found = emulate.uncertainty(emulate.fit(X, SUM + 1e6, kernel="gaussian", trend="linear"), NORMAL, threshold=1e6 + 1)
    assert "1000001.82" in str(found) and "P(> 1000001)" in str(found)
    assert json.loads(json_text(found.to_dict()))["above"][0]["estimate"] == pytest.approx(0.5, abs=0.002)
    assert len(found.plot().axes) == 2


def test_several_outputs_with_their_own_thresholds():
    em = emulate.fit(X, pd.DataFrame({"y": SUM, "z": 2 * SUM, "flat": 0.1}), kernel="gaussian", trend="linear")
    found = emulate.uncertainty(em, NORMAL, threshold={"z": 3})
    assert found["z"].above["estimate"][3] == pytest.approx(stats.norm.sf(1), abs=0.001)
    assert found["y"].above.empty
    assert found["flat"].mean.tolist() == pytest.approx([0.1, 0.1, 0.1, 0])
    np.testing.assert_allclose(found.by_output()["sd"], [0.5, 1, 0], atol=1e-3)
    assert len(found.plot().axes) == 3 and "P(> 3)" in str(found)


def test_a_curve_has_figures_all_along_it():
    t = np.linspace(0, 2, 60)
    em = emulate.fit(X, np.outer(X["a"], t) + np.outer(X["b"], t**2), kernel="gaussian", trend="linear", layout="field")
    found, sd = emulate.uncertainty(em, NORMAL, threshold=1), np.hypot(0.3 * t, 0.4 * t**2)
    table = found.by_output()
    np.testing.assert_allclose(table[["mean", "sd"]], np.c_[t, sd], atol=0.005)
    np.testing.assert_allclose(table["P(> 1)"][1:], stats.norm.sf(1, t[1:], sd[1:]), atol=0.01)
    assert found[found.outputs[1]].sd["estimate"] == pytest.approx(sd[1], rel=1e-3)
    assert len(str(found).splitlines()) < 60 and len(found.plot().axes) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"quantiles": [5, 95]}, "probabilities"), ({"threshold": "high"}, "finite"), ({"threshold": {"q": 1}}, "'q'")],
)
def test_bad_questions_are_refused(plane, arguments, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.uncertainty(plane, NORMAL, **arguments)


def test_a_chance_near_one_is_not_printed_as_certain(plane):
    printed = emulate.uncertainty(plane, NORMAL, threshold=1 + 0.5 * stats.norm.ppf(0.0004)).sections()[1]
    assert printed["y"].iloc[-1].startswith("0.999")
