"""Chances are tested against closed forms, on emulators that are all but exact unless a test says otherwise."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import designs
import emulate
from emulate.analysis.reliability.chances import thinned
from emulate.analysis.reliability.design_points import design_points
from emulate.analysis.reliability.wording import chance_with_interval
from emulate.analysis.smc.mixture import StudentMixture
from emulate.cli.common import json_text

N = stats.norm()
PLANE = {"a": N, "b": N}


def exact(simulator, box, runs=30, **options):
    x = designs.sobol(designs.Space(box), runs)
    return emulate.fit(x, simulator(x), **({"kernel": "gaussian", "trend": "quadratic"} | options))


@pytest.fixture(scope="module")
def plane():
    def simulator(x):
        return pd.DataFrame({"sum": x.a + x.b, "gap": x.a - x.b, "product": x.a * x.b, "bowl": x.a**2 + x.b**2})

    return exact(simulator, dict.fromkeys("ab", (-8, 8)), layout="separate")


def check(found, truth, within=0.04):
    assert found["estimate"] == pytest.approx(truth, rel=within)
    assert found["low"] <= truth <= found["high"] < (1 + 3 * within) * truth


def test_two_limits_share_a_chance_near_one_in_a_billion(plane):
    upper, lower = N.sf(6.0), N.sf(6.2)
    result = emulate.reliability(plane, PLANE, {"sum": (None, 6.0 * 2**0.5), "gap": (-6.2 * 2**0.5, None)})
    check(result.probability, upper + lower)
    assert result.by_limit["share"].tolist() == pytest.approx(np.array([upper, lower]) / (upper + lower), abs=0.02)
    expected = np.array([[6.0, 6.0], [-6.2, 6.2]]) / 2**0.5
    assert result.likeliest[["a", "b"]].to_numpy() == pytest.approx(expected, abs=0.02)
    assert result.index == pytest.approx(N.isf(upper + lower), abs=0.01)
    assert result.resolved and result.settled and not result.beyond_runs


def test_four_separate_regions_are_found_and_it_prints_plots_and_gives_json(plane, tmp_path):
    result = emulate.reliability(plane, PLANE, {"product": (-12.5, 12.5)})
    check(result.probability, 8.035e-7)  # twice the integral of K0(t) / pi from 12.5
    corners = result.likeliest[["a", "b"]].to_numpy()
    assert sorted(map(tuple, np.sign(corners))) == [(-1, -1), (-1, 1), (1, -1), (1, 1)]
    assert np.abs(corners) == pytest.approx(12.5**0.5, abs=0.05)
    assert result.likeliest["(share)"].tolist() == pytest.approx([0.25] * 4, abs=0.02)
    assert "1 in 1,200,000" in str(result) and "region 4" in str(result)
    assert len(json.loads(json_text(result.to_dict()))["likeliest"]) == 4
    result.plot().savefig(tmp_path / "plot.png", dpi=30)


def test_a_yield_counts_a_part_that_breaks_two_limits_once(plane):
    result = emulate.reliability(plane, PLANE, {"sum": (-2, 1), "gap": (None, 0.5)})
    check(result.passing, (N.cdf(1 / 2**0.5) - N.cdf(-(2**0.5))) * N.cdf(0.5 / 2**0.5), 0.02)
    assert result.by_limit["share"].sum() > 1.1


def test_correlations_are_kept_in_the_tail(plane):
    result = emulate.reliability(plane, PLANE, {"sum": (None, 8)}, correlation={("a", "b"): 0.6})
    check(result.probability, N.sf(8 / 3.2**0.5))


def test_a_constraint_conditions_the_chance(plane):
    space = designs.Space(PLANE, constraint=lambda x: x.a > x.b + 1)
    check(emulate.reliability(plane, space, {"gap": (None, 6)}).probability, N.sf(6 / 2**0.5) / N.sf(1 / 2**0.5))


def test_a_small_region_in_the_middle_is_found(plane):
    check(emulate.reliability(plane, PLANE, {"bowl": (1e-3, None)}).probability, stats.chi2(2).cdf(1e-3))


def test_a_sample_resolves_no_more_than_its_size_allows(plane):
    rows = designs.Space(PLANE).sample(2000)
    result = emulate.reliability(plane, sample=rows, limits={"sum": (-2, 7)})
    assert result.probability["estimate"] == pytest.approx((rows.a + rows.b < -2).mean())
    assert result.by_limit.loc["sum > 7", "high"] > 1 / 2000
    assert "unresolved, below" in str(result)


def test_many_inputs_of_which_few_drive_failure():
    names, slopes = [f"x{at}" for at in range(25)], np.r_[4.0, 2.0, np.full(23, 0.3)]
    em = exact(lambda x: (x @ slopes).rename("y"), dict.fromkeys(names, (-7, 7)), 64, trend="linear")
    result = emulate.reliability(em, dict.fromkeys(names, N), {"y": (None, 4.5 * np.linalg.norm(slopes))})
    check(result.probability, N.sf(4.5))
    assert result.drivers.index[:2].tolist() == ["x0", "x1"]
    assert result.drivers["importance"].iloc[:2].tolist() == pytest.approx(
        slopes[:2] ** 2 / (slopes @ slopes), abs=0.04
    )


def test_categories_and_counts():
    space = {"load": N, "metal": ["steel", "tin", "zinc"], "cracks": stats.poisson(1)}
    box = space | {"load": (-7, 7), "cracks": designs.Integer(0, 9)}
    em = exact(lambda x: (x.load + x.cracks / 4 + 2 * (x.metal == "tin")).rename("y"), box, 64, trend="constant")
    result, counts = emulate.reliability(em, space, {"y": (None, 6)}), np.arange(20)
    check(result.probability, stats.poisson(1).pmf(counts) @ (N.sf(4 - counts / 4) + 2 * N.sf(6 - counts / 4)) / 3)
    assert result.likeliest["metal"].tolist() == ["tin"] == [result.drivers.loc["metal", "failing"]]
    assert result.design(2)["cracks"].dtype.kind == "i"


def test_a_noisy_simulators_noise_counts_unless_it_is_left_out():
    x = pd.DataFrame({"a": np.linspace(-8, 8, 60)})
    noisy = x.a + np.random.default_rng(0).normal(0, 0.5, 60)
    em = emulate.fit(x, noisy.rename("y"), noise=0.5, kernel="gaussian", trend="linear")
    runs, means = (
        emulate.reliability(em, {"a": N}, {"y": (None, 3)}, noise=each).probability for each in (True, False)
    )
    assert means["low"] < N.sf(3) < means["high"] and runs["low"] < N.sf(3 / 1.25**0.5) < runs["high"]
    grid = pd.DataFrame({"a": np.linspace(-7, 7, 1401)})
    assert runs["estimate"] == pytest.approx(0.01 * N.pdf(grid.a) @ N.sf((3 - em.mean(grid)) / 0.5), rel=0.04)


def test_a_limit_on_every_point_of_a_curve():
    times = np.linspace(0, np.pi / 2, 20)

    def curve(x):
        return pd.DataFrame(np.outer(x.a, np.cos(times)) + np.outer(x.b, np.sin(times))).add_prefix("height_")

    em = exact(curve, dict.fromkeys("ab", (-7, 7)), layout="field")
    result = emulate.reliability(em, PLANE, dict.fromkeys(em.outputs, (None, 4)))
    check(result.probability, np.exp(-8) / 4 + N.sf(4))  # a quarter of a circle, and half of each end's half-plane


def test_a_limit_at_an_outputs_own_bound_is_never_broken():
    em = exact(lambda x: np.maximum(x.a, 0).rename("y"), {"a": (-1, 1)}, kernel="matern32", bounds=(0, None))
    result = emulate.reliability(em, {"a": (-1, 1)}, {"y": (0, None)})
    assert result.probability["high"] < 1e-9 and "is below" in str(result)
    result.plot()


def test_a_limit_that_always_holds_or_never_does():
    em = exact(lambda x: pd.DataFrame({"y": x.a, "flat": 1.0}), {"a": (0, 1)}, 8)
    assert emulate.reliability(em, {"a": (0, 1)}, {"flat": (0, 1)}).probability["high"] < 1e-9
    assert "so the yield is below" in str(emulate.reliability(em, {"a": (0, 1)}, {"y": (5, None)}))


def hyperbola(x):
    return (12.5 - abs(x.a * x.b)).rename("g")


@pytest.fixture(scope="module")
def near_the_centre():
    x = designs.maximin(designs.Space(PLANE), 12)
    return emulate.fit(x, hyperbola(x), kernel="matern52")


def test_failures_beyond_the_runs_are_not_given_a_figure(near_the_centre):
    with pytest.warns(emulate.EmulatorWarning) as warned:
        result = emulate.reliability(near_the_centre, PLANE, {"g": (0, None)})
    assert any("beyond the runs" in str(each.message) for each in warned)
    assert result.beyond_runs and not result.resolved and result.probability["high"] > 8e-7
    assert "not resolved" in str(result)
    design = result.design(6)
    assert len(design.drop_duplicates()) == 6 and (np.linalg.norm(design, axis=1) > 3).all()


def test_runs_find_the_regions_that_the_first_ones_gave_no_sign_of(near_the_centre):
    batches = []

    def simulator(x):
        batches.append(len(x))
        return hyperbola(x)

    result = emulate.reliability(near_the_centre, PLANE, {"g": (0, None)}, simulator=simulator, runs=37, batch=8)
    assert batches == [8, 8, 8, 8, 5] and result.new_runs == 37 and len(result.emulator.runs.x) == 49
    assert result.probability["estimate"] == pytest.approx(8.035e-7, rel=0.2)
    assert len(result.likeliest) == 4 and result.history.index.tolist() == [12, 20, 28, 36, 44, 49]


def test_runs_stop_once_the_chance_is_known_and_survive_crashes():
    def simulator(x):
        return np.where(x["x1"] < -3.5, np.nan, np.exp(x["x1"] / 3))

    x = np.linspace(-1.5, 1.5, 6)[:, None]
    em = emulate.fit(x, np.exp(x[:, 0] / 3), kernel="gaussian")
    with pytest.warns(emulate.EmulatorWarning):
        result = emulate.reliability(em, {"x1": N}, {"y": (None, np.exp(4 / 3))}, simulator=simulator)
    check(result.probability, N.sf(4))
    assert result.new_runs < 12 and result.settled and "gave no result in" in str(result)


def test_uncertainty_samples_its_tails_in_the_same_way(plane):
    spread = emulate.uncertainty(plane, PLANE, threshold=[-7, 7, 40], outputs="sum")
    check(spread.above.loc[7], N.sf(7 / 2**0.5))
    check(spread.below.loc[-7], N.sf(7 / 2**0.5))
    assert "below" in str(spread).split("P(> 40)")[1].splitlines()[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": None}, "at least one limit"),
        ({"limits": {"sum": (None, None)}}, "at least one limit"),
        ({"limits": (0, 1)}, "by output"),
        ({"limits": {"summ": (0, 1)}}, "no output 'summ'"),
        ({"limits": {"sum": (2, 1)}}, "must be below"),
        ({"limits": {"sum": 3}}, r"\(low, high\)"),
        ({"runs": 5}, "need a simulator"),
        ({"precision": 0}, "positive share"),
        ({"batch": 1000}, "at most 200"),
    ],
)
def test_bad_questions_are_refused(plane, options, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.reliability(plane, PLANE, **({"limits": {"sum": (0, 1)}} | options))


@pytest.mark.parametrize("seed", range(5))
def test_the_design_point_of_any_ellipsoid_is_the_end_of_its_shortest_axis(seed):
    rng = np.random.default_rng(seed)
    axes, lengths = stats.ortho_group.rvs(4, random_state=rng), np.r_[3.0, rng.uniform(4.5, 7, 3)]
    starts = rng.normal(0, 2, (6, 4))
    ends, on_boundary = design_points(
        lambda z: 1 - ((z @ axes / lengths) ** 2).sum(axis=1), starts, np.ones(4, bool), 90
    )
    assert on_boundary.all() and np.abs(ends @ axes[:, 0]) == pytest.approx(3, abs=0.02)


def test_thinning_keeps_sums_unbiased():
    rng = np.random.default_rng(0)
    priorities, weights = rng.lognormal(0, 1.5, 200), rng.random(200)
    totals = [thinned(priorities, weights * priorities, 30, rng)[1].sum() for _ in range(1000)]
    assert np.mean(totals) == pytest.approx(weights @ priorities, abs=3 * stats.sem(totals))


def test_the_student_mixtures_density_is_normalised():
    points, factor = np.random.default_rng(0).normal(size=(5, 2)), np.array([[2.0, 0], [1, 0.5]])
    found = StudentMixture(np.ones(1), np.ones((1, 2)), factor[None]).log_density(points)
    assert found == pytest.approx(stats.multivariate_t([1, 1], factor @ factor.T, 6).logpdf(points))


def test_only_resolved_chances_are_printed_as_figures():
    assert chance_with_interval(2e-5, 1e-5, 4e-5) == "2e-05 (1e-05 to 4e-05)"
    assert chance_with_interval(2e-5, 1e-7, 4e-5) == "unresolved, below 4e-05"
    assert chance_with_interval(1 - 2e-5, 1 - 4e-5, 1) == "unresolved, above 0.99996"
