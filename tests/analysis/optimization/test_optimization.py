import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import designs
import emulate
from emulate.analysis.optimization import acquisition
from emulate.emulator.fitting.priors import ModerateLengths
from emulate.report.parts import ReportSection

SPACE = designs.Space({"a": (0, 1), "b": designs.LogRange(0.1, 10)})


def simulator(x):
    b = np.log10(x.b)
    return pd.DataFrame({"cost": 1 + (x.a - 0.7) ** 2 + (b - 0.5) ** 2, "stress": x.a + b})


@pytest.fixture(scope="module")
def emulator():
    x = designs.sobol(SPACE, 32)
    return emulate.fit(x, simulator(x), space=SPACE, kernel="gaussian")


@pytest.fixture(scope="module")
def rough():
    x = designs.sobol(SPACE, 8)
    return emulate.fit(x, simulator(x).cost, space=SPACE, kernel="matern32", transform="log")


@given(st.floats(0.5, 3), st.floats(0.05, 2), st.sampled_from([-1.0, 1.0]))
def test_slopes_agree_with_differences(mean, sd, sign):
    costs = [acquisition.utility_cost(name, sign, 0.7, 1.2) for name in acquisition.UTILITIES]
    costs += [
        acquisition.improvement_cost(1.0, sign),
        acquisition.closeness_cost(1.0, 0.3),
        acquisition.feasibility_cost(1.0, sign),
    ]
    for cost in costs:
        values = cost(mean + np.array([1e-6, -1e-6, 0, 0]), sd + np.array([0, 0, 1e-6, -1e-6]))[0]
        slopes = cost(np.array(mean), np.array(sd))[1:]
        assert (values[::2] - values[1::2]) / 2e-6 == pytest.approx(slopes, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("mean", [-50.0, -1.0, 0.5, 6.0, 60.0])
def test_log_expected_improvement_against_quadrature(mean):
    peak = stats.norm.logpdf(min(mean, 0), mean, 2)
    gain = integrate.quad(lambda y: -y * np.exp(stats.norm.logpdf(y, mean, 2) - peak), min(mean, 0) - 15, 0)[0]
    assert -acquisition.improvement_cost(0.0, 1.0)(np.array(mean), np.array(2.0))[0] == pytest.approx(
        np.log(gain) + peak
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("utility", [1, 2, 3, 4])
def test_each_utility_beats_a_fine_grid(rough, utility, sign):
    def value(x):
        prediction = rough.predict(x, quiet=True)
        y, s = prediction.mean, prediction.sd
        plain, doubt = [(y, s), (y, s**2 / 2), ((y - 1.5) ** 2, s**2), (np.log(y), s**2 / (2 * y**2))][utility - 1]
        return plain + sign * 2 * doubt

    target = 1.5 if utility == 3 else None
    best = emulate.optimize(rough, maximize=sign < 0, utility=utility, risk=2, target=target)
    assert best.utility == pytest.approx(value(best.point).item())
    assert sign * best.utility <= (sign * value(designs.factorial(SPACE, 70))).min() + 1e-9


def test_fixed_inputs_limits_and_constraints(emulator):
    assert emulate.optimize(emulator, "cost").x.to_dict() == pytest.approx({"a": 0.7, "b": 10**0.5}, rel=0.01)
    assert emulate.optimize(emulator, "cost", fixed={"a": 0.2}).mean == pytest.approx(1.25, abs=1e-3)
    limited = emulate.optimize(emulator, "cost", limits={"stress": (None, 0.6)})
    assert limited.x.to_dict() == pytest.approx({"a": 0.4, "b": 10**0.2}, rel=0.01)
    assert emulator.predict(limited.point).quantile(0.95).stress.item() <= 0.6
    assert limited.best_run.stress <= 0.6
    assert ReportSection.of("Optimum", limited).parts
    space = designs.Space({name: SPACE[name] for name in SPACE}, lambda x: x.a + np.log10(x.b) <= 0.6)
    assert emulate.optimize(emulator, "cost", space=space).mean == pytest.approx(1.18, abs=1e-3)


def test_what_cannot_be_had_is_said(emulator):
    with pytest.warns(emulate.EmulatorWarning, match="No point was found that keeps to the limits on stress"):
        assert not emulate.optimize(emulator, "cost", limits={"stress": (5, None)}).feasible
    with pytest.warns(emulate.EmulatorWarning, match="out of reach: the nearest value found is 1"):
        emulate.optimize(emulator, "cost", target=0.2)


def test_categories_and_whole_numbers():
    space = designs.Space({"t": (0, 1), "kind": ["p", "q", "r"], "n": designs.Integer(1, 6)})
    x = designs.sobol(space, 64)
    y = (x.t - 0.3) ** 2 + x.kind.map({"p": 0.3, "q": 0.0, "r": 0.5}) + 0.05 * (x.n - 3.8) ** 2
    emulator = emulate.fit(x, y, space=space, kernel="gaussian")
    best = emulate.optimize(emulator)
    assert best.x.to_dict() == {"t": pytest.approx(0.3, abs=0.02), "kind": "q", "n": 4}
    assert emulate.optimize(emulator, fixed={"kind": "r"}).mean == pytest.approx(0.502, abs=0.01)
    assert best.plot().axes


@pytest.mark.filterwarnings("ignore:Set aside")
def test_no_answer_from_where_the_simulator_fails():
    x = designs.sobol(SPACE, 64)
    emulator = emulate.fit(x, simulator(x).cost.where(x.a < 0.5), space=SPACE, kernel="gaussian")
    best = emulate.optimize(emulator)
    assert 0.35 < best.x.a < 0.5
    assert (best.design(3).a < 0.55).all()


def test_batches_find_the_optimum_within_limits():
    sizes, x = [], designs.sobol(SPACE, 8)

    def counted(design):
        sizes.append(len(design.drop_duplicates()))
        return simulator(design)

    first = emulate.fit(x, simulator(x), space=SPACE, kernel="matern52")
    best = emulate.optimize(first, "cost", limits={"stress": (None, 0.6)}, simulator=counted, runs=14, batch=4)
    assert sizes == [4, 4, 4, 2]
    assert best.best_run.cost == pytest.approx(1.18, abs=0.005)
    assert len(best.emulator.runs.x) == 22
    assert emulate.optimize(first, "cost", target=2, simulator=simulator, runs=6).best_run.cost == pytest.approx(
        2, abs=0.01
    )


def test_arrays_give_arrays_and_the_emulator_keeps_its_settings():
    def bowl(x):
        return (np.asarray(x)[:, 0] - 0.3) ** 2

    x = np.linspace(0, 1, 6)[:, None]
    best = emulate.optimize(emulate.fit(x, bowl(x)), simulator=bowl, runs=4)
    np.testing.assert_allclose(best.x, [0.3], atol=0.005)
    assert best.emulator.settings.is_automatic
    assert best.to_dict()["new_runs"] == 4
    assert best.plot().axes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "several outputs"),
        ({"output": "cost", "fixed": {"aa": 1}}, "Did you mean 'a'"),
        ({"output": "cost", "limits": {"stres": (0, 1)}}, "Did you mean 'stress'"),
        ({"output": "stress", "utility": "log"}, "not positive"),
        ({"output": "cost", "utility": 3}, "A target goes with"),
        ({"output": "cost", "runs": 5}, "need a simulator"),
        ({"output": "cost", "simulator": lambda x: x}, "no column 'cost'"),
    ],
)
def test_bad_questions_are_named(emulator, options, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.optimize(emulator, **options)


def test_the_printed_answer_has_the_level_and_its_limits_in_words(emulator):
    best = emulate.optimize(emulator, "cost", limits={"stress": (None, 0.8)}, level=0.975)
    low, high = emulator.predict(best.point).interval(0.975)
    np.testing.assert_allclose(best.outputs[["low", "high"]].T, pd.concat([low, high]))
    assert "97.5% interval" in str(best)
    assert "at most 0.8" in str(best)


@given(st.floats(0.01, 100))
def test_the_gradient_of_the_guides_prior_agrees_with_differences(length):
    prior = ModerateLengths(0.4)
    ahead, behind = (prior.log_density(np.array([length * (1 + way)]))[0] for way in (1e-6, -1e-6))
    assert prior.log_density(np.array([length]))[1] * length == pytest.approx((ahead - behind) / 2e-6, abs=1e-5)


def test_a_whole_number_at_the_end_of_its_range_is_pointed_out():
    space = designs.Space({"count": designs.Integer(1, 5), "shift": stats.norm(0, 1), "size": (0, 1)})
    x = designs.sobol(space, 32)
    emulator = emulate.fit(x, x["count"] + x["shift"] ** 2 - x["size"], space=space, kernel="gaussian")
    assert emulate.optimize(emulator).sections()[1]["note"].tolist() == ["at its lower end", "", "at its upper end"]


@pytest.mark.parametrize(("item", "low", "high"), [(stats.norm(7, 0.5), 5.8, 8.2), (designs.Integer(2, 8), 2, 8)])
def test_the_best_run_lies_in_the_space_that_was_given(item, low, high):
    x = pd.DataFrame({"a": np.arange(0.5, 10, 0.5)})
    best = emulate.optimize(emulate.fit(x, x["a"].rename("y"), kernel="matern52"), space={"a": item})
    assert low <= best.x["a"] <= best.best_run["a"] <= high and best.best_run["a"] == np.ceil(low)
    assert "Searched: a " in str(best)
