"""Fits to runs of several fidelities."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import designs
import emulate
from emulate import InputError, gp
from emulate.emulator.model.fidelity.cheaper import Cheaper, gain_of
from emulate.emulator.model.fidelity.coupled import Coupled
from emulate.emulator.model.structure import Coupling, Ensemble, Member

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

SPACE = designs.Space({"a": (0, 1), "b": (0, 1), "mesh": designs.Fidelities(["coarse", "fine"], [1, 20])})
NEW = designs.sobol(SPACE.without("mesh"), 128, seed=5)
TIMES = np.linspace(0, 1, 30)


def simulate(x):
    fine = np.sin(7 * x["a"]) * np.exp(x["b"]) + 2 * x["b"] ** 2
    return fine.where(x.get("mesh", pd.Series("fine", x.index)) == "fine", 0.7 * fine + x["a"] - 1).rename("y")


def curves(x):
    lag = 0.3 * (x.get("mesh", pd.Series("fine", x.index)) == "coarse").to_numpy()[:, None]
    a, b = x[["a"]].to_numpy(), x[["b"]].to_numpy()
    values = (1 - lag * TIMES) * np.sin(6 * a + 3 * TIMES) * np.exp(b * TIMES) + lag * b
    return pd.DataFrame(values, x.index, [f"v_{time:.3f}" for time in TIMES])


def rmse(em, truth=simulate):
    return float(np.sqrt(np.mean((em.mean(NEW, quiet=True) - truth(NEW)).to_numpy() ** 2)))


def coverage(em, truth=simulate):
    low, high = em.predict(NEW, quiet=True).interval()
    return ((low <= truth(NEW)) & (truth(NEW) <= high)).to_numpy().mean()


@pytest.fixture(scope="module")
def x():
    return designs.nested(SPACE, [40, 7])


@pytest.fixture(scope="module")
def em(x):
    return emulate.fit(x, simulate(x), space=SPACE)


@pytest.fixture(scope="module")
def apart():
    """No dear run has a cheap one at its inputs, and the cheap runs are too few to leave no doubt."""
    x = pd.concat([designs.maxpro(SPACE, 16, 1).assign(mesh="coarse"), designs.maxpro(SPACE, 6, 2)], ignore_index=True)
    return emulate.fit(x, simulate(x), fidelity="mesh")


def test_cheap_runs_cut_the_error_and_the_summary_says_so(x, em):
    dear = x[x["mesh"] == "fine"]
    alone = emulate.fit(dear, simulate(dear), space=SPACE)
    assert alone.cheaper is None and em.inputs == alone.inputs == ["a", "b"]
    assert rmse(em) < 0.05 * rmse(alone)
    assert coverage(em) >= 0.9
    assert "also learns from 40 runs at mesh = coarse. Those cut" in " ".join(str(em).split())


def test_dear_runs_come_back(em, apart):
    for each in (em, apart):
        at = each.predict(each.runs.used_x)
        np.testing.assert_allclose(at.mean, simulate(each.runs.used_x), atol=1e-12)
        assert (at.sd == 0).all()


def test_a_dear_run_settles_the_cheap_error_near_it(apart):
    near = apart.runs.used_x + 1e-6
    assert apart.predict(near).sd.median() < 0.5 * apart.cheaper.predict(near).sd.median()


def test_a_coupled_member_is_the_cokriging_of_kennedy_and_ohagan():
    """On a nested design, conditioning level by level equals conditioning the joint process on all the runs."""
    cheap, new, gain = np.linspace(0, 1, 12)[:, None], np.array([[0.13], [0.52], [0.97]]), 1.7
    dear, low, high = cheap[::3], np.sin(8 * cheap), 2 * np.sin(8 * cheap[::3]) + cheap[::3] ** 2
    block = emulate.fit(cheap, low[:, 0], kernel="matern52", lengths=0.2).blocks[0]
    low, first, second = block.transform.forward(low), gp.Matern52(0.2), 0.3 * gp.Matern32(0.5)
    model = gp.Model(gp.Subset(second, (0,)), integrate_variance=False)
    coupling = Coupling(gain, Ensemble((Member(model),)))
    mean, variance = Coupled(coupling, Cheaper(block, 1), gp.Exact(), dear, high, gp.NoNoise()).predict(new)

    points, is_dear = np.vstack([cheap, dear, new]), np.r_[np.zeros(12), np.ones(7)]
    factors = np.where(is_dear, gain, 1.0)
    joint = np.outer(factors, factors) * (block.posteriors[0].variance * first(points) + 1e5)
    joint += np.outer(is_dear, is_dear) * (second(points) + 1e5)
    weights = np.linalg.solve(joint[:16, :16], joint[:16, 16:])
    np.testing.assert_allclose(mean, weights.T @ np.vstack([low, high]), atol=1e-5)
    np.testing.assert_allclose(variance[:, 0], (joint[16:, 16:] - joint[16:, :16] @ weights).diagonal(), rtol=1e-3)


@settings(max_examples=30, derandomize=True)
@given(st.floats(-1e3, 1e3), st.floats(-1e3, 1e3), st.integers(0, 99))
def test_an_exact_multiple_is_found_in_any_units(factor, offset, seed):
    cheap = np.random.default_rng(seed).random((5, 1))
    assert gain_of(cheap, factor * cheap + offset).item() == pytest.approx(factor, abs=1e-6)


def test_a_nonlinear_link_is_followed():
    x = designs.nested(1, [50, 14])
    wave = np.sin(8 * np.pi * x[:, 0])
    em = emulate.fit(x, np.where(x[:, 1], (x[:, 0] - 2**0.5) * wave**2, wave), fidelity=-1)
    new = np.linspace(0.02, 0.98, 200)
    truth = (new - 2**0.5) * np.sin(8 * np.pi * new) ** 2
    assert np.std(em.mean(new) - truth) < 0.15 * truth.std()


def test_misleading_cheap_runs_are_ignored():
    x = designs.nested(SPACE, [30, 24])
    dear, y = x["mesh"] == "fine", simulate(x)
    em = emulate.fit(x, y.where(dear, np.cos(9 * x["a"] * x["b"])), fidelity="mesh")
    assert rmse(em) < 1.1 * rmse(emulate.fit(x[dear], y[dear], space=SPACE))
    assert "little or nothing" in " ".join(str(em).split())


def test_points_with_the_column_are_answered_at_their_own_levels(x, em):
    mixed = x.sample(frac=1, random_state=0)
    prediction = em.predict(mixed)
    pd.testing.assert_series_equal(prediction.mean, simulate(mixed))
    np.testing.assert_allclose(em.mean(mixed.to_numpy()), simulate(mixed))
    np.testing.assert_allclose(prediction.interval()[0], simulate(mixed))
    assert not prediction.outside.any() and not prediction.near_failed.any()
    assert em.mean({"a": 0.5, "b": 0.5, "mesh": "coarse"}).item() == em.cheaper.mean([0.5, 0.5]).item()
    with pytest.raises(InputError, match="one fidelity"):
        em.sample(mixed, 2)
    with pytest.raises(InputError, match=r"is 'medium'\. The fidelities are coarse and fine"):
        em.predict(NEW.assign(mesh="medium"))


def test_gradients_covariances_and_draws_agree_with_the_prediction(apart):
    points, step = NEW.to_numpy()[:6], np.array([1e-4, 0])
    ahead, behind, gradient = apart.predict(points + step), apart.predict(points - step), apart.gradient(points)
    np.testing.assert_allclose(gradient.mean[:, 0], (ahead.mean - behind.mean) / 2e-4, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(gradient.sd[:, 0], (ahead.sd - behind.sd) / 2e-4, rtol=1e-2, atol=1e-3)
    np.testing.assert_allclose(apart.covariance(points).diagonal(), apart.predict(points).sd ** 2, rtol=1e-5)
    np.testing.assert_allclose(apart.paths(3000)(points).std(axis=0), apart.predict(points).sd, rtol=0.2)


def test_three_levels_with_three_dear_runs():
    x = designs.nested(SPACE.without("mesh"), [40, 12, 3])
    y = simulate(x) * (1 - 0.1 * (2 - x["fidelity"])) + 0.1 * (x["fidelity"] == 0) * x["a"]
    em = emulate.fit(x, y, fidelity="fidelity")
    assert rmse(em) < 0.05 and coverage(em) >= 0.9
    assert "too few for an emulator" in " ".join(str(em).split())


def test_curves_of_two_fidelities_some_of_which_end_early(x):
    y, dear = curves(x), x["mesh"] == "fine"
    y.iloc[-1, 24:] = y.iloc[20, 27:] = np.nan
    em = emulate.fit(x, y, space=SPACE)
    assert rmse(em, curves) < 0.25 * rmse(emulate.fit(x[dear], y[dear], space=SPACE), curves)
    assert coverage(em, curves) >= 0.9
    np.testing.assert_allclose(em.mean(x[dear], quiet=True).where(y[dear].notna()), y[dear], atol=1e-8)
    assert em.sample(NEW.iloc[:3], 2).shape == (2, 3, 30) and "cheaper fidelity" in str(em.details("v_0.000"))


def test_outputs_that_the_cheap_runs_get_right_take_no_error_from_the_others():
    x = designs.nested(SPACE, [40, 3])
    y = curves(x.assign(mesh="fine"))
    y.iloc[:40, 15:] += np.sin(9 * x[["b"]].to_numpy()[:40])
    em = emulate.fit(x, y, space=SPACE, kernel="gaussian", layout="field")
    np.testing.assert_allclose(em.mean(NEW).iloc[:, :15], em.cheaper.mean(NEW).iloc[:, :15], atol=1e-2)


@pytest.mark.parametrize("noise", ["estimate", 0.05])
def test_noisy_runs_are_smoothed(noise):
    x = designs.nested(SPACE, [80, 14])
    y = simulate(x) + 0.05 * np.random.default_rng(0).standard_normal(len(x))
    em = emulate.fit(x, y, fidelity="mesh", noise=noise, kernel="matern52")
    assert rmse(em) < 0.12 and coverage(em) >= 0.9 and 0.01 < em.details().noise < 0.15


def test_it_is_saved_updated_and_analysed_as_any_other(em, tmp_path):
    em.save(tmp_path / "model.emu")
    pd.testing.assert_frame_equal(
        emulate.load(tmp_path / "model.emu").predict(NEW).to_frame(), em.predict(NEW).to_frame()
    )
    more = NEW.iloc[:2].assign(mesh=["coarse", "fine"])
    updated = em.update(more, simulate(more), refit=False)
    assert (updated.runs.used.sum(), updated.cheaper.runs.used.sum()) == (8, 41)
    np.testing.assert_allclose(updated.mean(more), simulate(more))
    best = emulate.optimize(em, "y", space=SPACE)
    assert best.x["a"] == pytest.approx(1.5 * np.pi / 7, abs=0.02)
    assert emulate.sensitivity(em, SPACE).total.loc["a", "estimate"] > 0.6


def test_validation_holds_out_dear_runs_with_their_cheap_twins(em, x, tmp_path):
    v = emulate.validate(em, workers=1)
    assert v.evidence.x.index.equals(x.index[x["mesh"] == "fine"])
    row = int(v.evidence.rows[0])
    assert em.runs.with_twins(np.array([row]), {}).tolist() == [0, row]
    checks = NEW.iloc[:30].assign(mesh=["fine"] * 25 + ["coarse"] * 5)
    v = emulate.validate(em, checks, simulate(checks))
    assert len(v.evidence.x) == 25 and "only runs at mesh = fine can test it" in " ".join(v.evidence.notes)
    assert v.repaired().runs.used.sum() == 32


def test_next_runs_go_to_the_level_that_is_worth_its_cost(apart):
    assert set(emulate.next_runs(apart, 4)["mesh"]) == {"fine"}
    assert set(emulate.next_runs(apart, 4, costs={"coarse": 1, "fine": 1e4})["mesh"]) == {"coarse"}
    assert "fine" in set(emulate.next_runs(apart, 12, costs=[1, 1])["mesh"])
    first = emulate.next_runs(apart, 1, costs=[1, 1e4])
    second = emulate.next_runs(apart, 1, costs=[1, 1e4], pending=first)
    assert np.linalg.norm(first[["a", "b"]] - second[["a", "b"]]) > 0.05
    with pytest.raises(InputError, match="no cost for mesh = fine"):
        emulate.next_runs(apart, 1, costs={"coarse": 1})


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (["coarse"] * 9 + ["fine"], "Too few runs at mesh = fine: there is 1 usable run"),
        ([0] + [1] * 9, "Too few runs at mesh = 0"),
        (["coarse"] * 10, "no dear runs"),
        (pd.Categorical(["a"] * 10, ["a", "b"], ordered=True), "no runs at the dearest fidelity, mesh = b"),
        (["rans"] * 6 + ["les"] * 4, "not clear which of 'rans' and 'les'"),
        (["coarse"] * 5 + ["Coarse"] + ["fine"] * 4, "both 'coarse' and 'Coarse'"),
        ([0] * 5 + [np.nan] + [1] * 4, "'mesh' of row 5 is empty"),
    ],
)
def test_bad_fidelities_are_named(mesh, message):
    with pytest.raises(InputError, match=message):
        emulate.fit(NEW.iloc[:10].assign(mesh=mesh), NEW["a"].iloc[:10].to_numpy(), fidelity="mesh")


def test_levels_that_seem_to_be_in_the_wrong_order_are_pointed_out(x):
    sizes = x.assign(mesh=x["mesh"].map({"coarse": 0.4, "fine": 0.1}))
    em = emulate.fit(sizes, simulate(x), fidelity="mesh", kernel="matern52")
    assert any("mesh = 0.4 is taken to be dearer than mesh = 0.1" in note for note in em.notes)
