import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import designs
import emulate
from emulate.report.parts import ReportSection

SPACE = designs.Space({"a": (0, 1), "b": (0, 1), "c": (0, 1)})


def simulator(x):
    return pd.DataFrame({"f": np.sin(3 * x.a) + x.b**2, "g": x.a * x.c + np.cos(4 * x.b), "h": x.a + x.c})


@pytest.fixture(scope="module")
def rough():
    x = designs.sobol(SPACE, 12)
    return emulate.fit(x, simulator(x), space=SPACE, kernel="matern52")


@pytest.fixture(scope="module")
def exact():
    x = designs.sobol(SPACE, 16)
    y = pd.DataFrame({"f": x.a, "g": x.b, "h": x.c, "sum": x.a + x.b})
    return emulate.fit(x, y + 1e-6 * np.sin(9 * y), space=SPACE, kernel="matern52", trend="linear")


@pytest.mark.filterwarnings("ignore:.*beyond the runs")
@pytest.mark.parametrize("nth", [1, 2])
def test_implausibility_and_share_follow_the_definition(rough, nth):
    observed, x = pd.Series({"f": 1.0, "g": 0.2, "h": 0.9}), SPACE.sample(20_000)
    match = emulate.history_match(rough, observed, observation_sd=0.03, discrepancy_variance={"f": 0.01}, nth=nth)
    prediction = rough.predict(x, quiet=True)
    each = (prediction.mean - observed).abs() / np.sqrt(prediction.sd**2 + 0.03**2 + np.array([0.01, 0, 0]))
    expected = np.sort(each, axis=1)[:, -nth]
    np.testing.assert_allclose(match.implausibility(x), expected)
    assert match.share == pytest.approx((expected <= 3).mean(), rel=0.15)
    assert match.plausible(match.points).all()


@given(st.floats(0.05, 1.0))
def test_an_sd_a_variance_a_share_and_a_column_say_the_same(rough, sd):
    ways = [{"observation_sd": sd}, {"observation_variance": sd**2}, {"observation_sd": f"{sd * 125!r}%"}]
    matches = [emulate.history_match(rough, {"h": 0.8}, samples=100, **way) for way in ways]
    matches.append(emulate.history_match(rough, {"h": 0.8, "h_sd": sd}, samples=100))
    assert [match.measurements["observation sd"].item() for match in matches] == pytest.approx([sd] * 4)


def test_a_design_is_spread_over_a_millionth_of_the_space(exact):
    match = emulate.history_match(exact, {"f": 0.3, "g": 0.6, "h": 0.5}, observation_sd=0.005 / 3)
    assert match.share == pytest.approx(1e-6, rel=0.5)
    design = match.design(20)
    assert np.abs(design - [0.3, 0.6, 0.5]).max(axis=None) < 0.0051
    assert pdist(design).min() > 0.003


def test_waves_keep_earlier_cuts_and_the_truth(rough):
    truth = pd.DataFrame({"a": [0.3], "b": [0.6], "c": [0.7]})
    match = emulate.history_match(rough, simulator(truth), observation_sd=0.005, simulator=simulator, runs=12)
    assert match.shares[0] > match.shares[1] >= match.shares[2] > 0
    assert match.share < 1e-3
    assert match.plausible(truth).item()
    assert len(match.emulator.runs.x) == 36

    first = emulate.history_match(rough, {"f": 1.0}, observation_sd=0.02, cutoff=3)
    second = emulate.history_match(rough, {"h": 1.0}, observation_sd=0.02, previous=first)
    assert first.plausible(second.points).all()
    assert second.plausible(first.points).mean() == pytest.approx(second.share / first.share, rel=0.15)


def test_nothing_left_names_the_output_or_the_conflict(exact):
    with pytest.warns(emulate.EmulatorWarning, match="far outside anything simulated: g is 7"):
        alone = emulate.history_match(exact, {"f": 0.5, "g": 7.0}, observation_sd=0.01)
    assert (alone.share, alone.culprits) == (0, ["g"])
    together = emulate.history_match(exact, {"f": 0.1, "g": 0.1, "h": 0.5, "sum": 1.5}, observation_sd=0.01)
    assert {"f", "g", "sum"} <= set(together.culprits)
    assert "cannot be matched together" in str(together)
    assert together.plot().axes
    with pytest.raises(emulate.InputError, match="Nothing is left"):
        together.design(5)


def test_settings_categories_and_constraints():
    inputs = {"load": (0, 1), "k": designs.LogRange(0.1, 10), "kind": ["p", "q", "r"], "n": designs.Integer(1, 4)}
    space = designs.Space(inputs, lambda x: x["n"] < 4)
    x = designs.sobol(space, 64)
    y = (np.log(x.k) * x.load + x.kind.map({"p": 0, "q": 1, "r": 2})).rename("y")
    observed = pd.DataFrame({"load": [0.1, 0.9], "y": [1.1, 1.9]})
    match = emulate.history_match(emulate.fit(x, y, space=space, kernel="gaussian"), observed, observation_sd=0.02)
    assert match.to_dict()["levels"] == {"kind": ["q"]}
    assert set(match.points.n) == {1, 2, 3}
    assert match.ranges.loc["k", "low"] < np.e < match.ranges.loc["k", "high"] < 3.3
    assert set(match.design(10).load) == {0.1, 0.9}
    assert ReportSection.of("Match", match).parts


@pytest.mark.parametrize(
    ("observed", "options", "message"),
    [
        ({"ff": 1}, {"observation_sd": 1}, "'ff', which is no output or input. Did you mean 'f'"),
        ({"f": 1}, {"observation_sd": -1}, "observation_sd of 'f' is negative"),
        ({"f": 1, "f_variance": -1}, {}, "observation_variance of 'f' is negative"),
        ({"f": 1}, {"observation_sd": 1, "observation_variance": 1}, "both an sd and a variance"),
        ({"f": 1, "g": 1}, {"observation_sd": {"f": 1}}, "g has no error"),
        ({"f": 1}, {"observation_sd": {"F": 1}}, "names 'F', which is no output"),
        ({"f": "high"}, {"observation_sd": 1}, "holds the text 'high'"),
        ({"f": np.nan}, {"observation_sd": 1}, "no measurements"),
        ({"f": 1, "a": np.nan}, {"observation_sd": 1}, "'a' of row 0 is empty"),
        ({"f": 1}, {"observation_sd": 1, "nth": 2}, "nth cannot be 2"),
        ({"f": 1}, {"observation_sd": 1, "waves": 2}, "need a simulator"),
        ({"f": 1, "a": 0.5}, {"observation_sd": 1, "fixed": {"b": 0, "c": 0}}, "Leave at least one"),
    ],
)
def test_bad_measurements_are_named(rough, observed, options, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.history_match(rough, observed, **options)


def test_a_cut_that_rests_on_extrapolation_says_so(exact):
    with pytest.warns(emulate.EmulatorWarning, match="100% of what is left lies beyond the runs in c"):
        match = emulate.history_match(exact, {"f": 0.5, "g": 0.5, "sum": 1}, observation_sd=0.1, fixed={"c": 3}, nth=3)
    assert "beyond the runs" in match.to_dict()["notes"][0]
    assert "third largest implausibility" in match.sections()[0]


def test_waves_before_the_last_are_lenient_unless_a_cutoff_is_given():
    def plane(x):
        return (x["a"] + np.sin(3 * x["b"])).rename("y")

    space = designs.Space({"a": (0, 1), "b": (0, 1)})
    x = designs.maxpro(space, 12)
    emulator = emulate.fit(x, plane(x), space=space, kernel="matern52")
    options = {"observation_sd": 0.02, "simulator": plane, "runs": 5, "samples": 200}
    assert [wave.cutoff for wave in emulate.history_match(emulator, {"y": 1.2}, **options).waves] == [4.5, 4.5, 3]
    assert [wave.cutoff for wave in emulate.history_match(emulator, {"y": 1.2}, cutoff=2, **options).waves] == [2] * 3


@pytest.fixture(scope="module")
def disc():
    x = pd.DataFrame(designs.sobol(2, 64), columns=["a", "b"])
    return emulate.fit(x, ((x - 0.5) ** 2).sum(axis=1).rename("r"), kernel="matern52", trend="quadratic")


def test_a_wave_that_is_continued_by_hand_cuts_leniently(disc):
    first = emulate.history_match(disc, {"r": 0.0}, observation_sd=0.01)
    wider = emulate.history_match(disc, {"r": 0.0}, observation_sd=0.05, previous=first)
    assert [wave.cutoff for wave in wider.waves] == [4.5, 3.0]
    assert wider.share == pytest.approx(1.5 * first.share, rel=0.2)  # the disc's area is in proportion to the cutoff
    chosen = emulate.history_match(disc, {"r": 0.0}, observation_sd=0.01, cutoff=3)
    assert emulate.history_match(disc, {"r": 0.0}, observation_sd=0.05, previous=chosen).waves[0].cutoff == 3


@pytest.mark.parametrize("sd", [0.01, 0.0002])
def test_the_share_comes_with_its_monte_carlo_error(disc, sd):
    found = [emulate.history_match(disc, {"r": 0.0}, observation_sd=sd, samples=200, seed=seed) for seed in range(16)]
    scatter, stated = np.std([each.share for each in found]), np.mean([each.share_error for each in found])
    assert stated / 4 < scatter < 1.5 * stated
    assert " ± " in str(found[0])
