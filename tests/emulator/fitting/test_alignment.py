"""Curves whose features move from run to run."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline

import designs
import emulate
from emulate.emulator.model.registration.landmarks import Landmarks
from emulate.emulator.model.registration.warp import Warp, even_places
from emulate_support.errors import InputError

SPACE = designs.Space({"a": (0.0, 1.0), "b": (0.0, 1.0)})
X, NEW = designs.sobol(SPACE, 16), designs.sobol(SPACE, 128, seed=1)
T = np.linspace(0, 1, 61)


def centre(a, b):
    return 0.3 + 0.3 * a + 0.08 * np.sin(5 * b)


CURVES = {
    "peak": lambda a, b: (1 + b) / (1 + ((T - centre(a, b)) / 0.05) ** 2),
    "front": lambda a, b: (1 + b) * np.tanh((T - centre(a, b)) / (0.03 + 0.02 * a)),
    "onset": lambda a, b: -np.expm1(-np.maximum(T - centre(a, b), 0) / (0.1 + 0.1 * b)),
    "pulse": lambda a, b: (1 + b) * np.exp(-(((T - centre(a, b)) / 0.04) ** 2)),
    "tail": lambda a, b: (1 + b) / (1 + np.exp((T - 0.2 - 0.05 * a) / 0.012)),
    "far tail": lambda a, b: (1 + b) / (1 + np.exp((T - centre(a, b)) / 0.012)),
    "still": lambda a, b: (1 + a * b) * np.exp(-(((T - 0.5) / 0.1) ** 2)) + np.sin(2 * b) * T,
}


def curves(kind, x):
    return pd.DataFrame([CURVES[kind](*row) for row in x.to_numpy()], x.index, [f"v_{t:g}" for t in T])


def fitted(y, **options):
    return emulate.fit(X, y, space=SPACE, kernel="matern52", **options)


def error(emulator, kind):
    return np.sqrt(np.mean((emulator.mean(NEW, quiet=True) - curves(kind, NEW)).to_numpy() ** 2))


@pytest.fixture(scope="module")
def peak():
    return fitted(curves("peak", X))


AT_A_KINK = pytest.mark.xfail(strict=True, reason="A named kernel has no nugget for what the grid misses of a kink.")


@pytest.mark.parametrize(
    ("kind", "kernel"),
    [
        ("peak", "matern52"),
        ("front", "matern52"),
        ("onset", "auto"),
        pytest.param("onset", "matern52", marks=AT_A_KINK),
    ],
)
def test_alignment_halves_the_error_and_keeps_the_runs_and_the_error_bars(kind, kernel):
    aligned, truth = emulate.fit(X, curves(kind, X), space=SPACE, kernel=kernel), curves(kind, NEW).to_numpy()
    assert error(aligned, kind) < 0.5 * error(fitted(curves(kind, X), layout="field"), kind)
    np.testing.assert_allclose(aligned.mean(X), curves(kind, X), atol=1e-4)
    low, high = aligned.predict(NEW.to_numpy(), quiet=True).interval()
    held, near = (low <= truth) & (truth <= high), np.abs(T - centre(NEW.a, NEW.b).to_numpy()[:, None]) < 0.05
    assert held.mean() > 0.88 and held[near].mean() > 0.85
    assert "aligned by its" in str(aligned)


def test_a_curve_that_stays_in_place_is_not_aligned():
    default, unaligned = fitted(curves("still", X)), fitted(curves("still", X), index=False)
    pd.testing.assert_frame_equal(default.mean(NEW, quiet=True), unaligned.mean(NEW, quiet=True))


@pytest.mark.parametrize("seed", range(4))
def test_landmarks_are_found_between_the_points_of_the_grid(seed):
    steps, places = np.arange(80), np.random.default_rng(seed).uniform(25, 55, (6, 1))
    bump, kink = np.exp(-(((steps - places) / 3) ** 2)), np.maximum(steps - places, 0)
    for landmarks, values in [
        (Landmarks("peak", 1, False), bump),
        (Landmarks("dip", 1, False), -bump),
        (Landmarks("front", 1, True), np.tanh((steps - places) / 2)),
        (Landmarks("step", 1, True), -np.tanh((steps - places) / 2)),
        (Landmarks("bend", 1, False), kink),
    ]:
        np.testing.assert_allclose(landmarks.of(values), places, atol=0.05)
    assert np.isnan(Landmarks("peak", 2, False).of(bump)).all()


def test_a_warp_is_a_shift_and_a_cubic_spline():
    rng, places = np.random.default_rng(0), even_places(np.geomspace(1, 1e4, 41))
    np.testing.assert_allclose(places, np.arange(41), atol=1e-9)
    found = np.array([[15.0], [20.3], [26.1]])
    warp = Warp.of(Landmarks("peak", 1, False), places, found)
    coefficients = rng.normal(size=(3, warp.size))
    for row, own, landmark in zip(warp.restored(coefficients, found), coefficients, found, strict=True):
        spline = BSpline(np.arange(-2, warp.size + 2), own, 3)
        np.testing.assert_allclose(row, spline(places - landmark + found.max() + 2), atol=1e-9)


def test_draws_are_moved_peaks_with_the_stated_spread(peak):
    new = NEW.iloc[:3]
    draws, predicted = peak.sample(new, 4000), peak.predict(new, quiet=True)
    spread = np.sqrt(np.mean((draws - predicted.mean.to_numpy()) ** 2, axis=0))
    matters = predicted.sd.to_numpy() > 0.1 * predicted.sd.to_numpy().max(axis=1, keepdims=True)
    assert np.median(np.abs(spread / predicted.sd - 1).to_numpy()[matters]) < 0.05
    np.testing.assert_allclose(spread[matters], predicted.sd.to_numpy()[matters], rtol=0.35)
    top = int(predicted.mean.iloc[0].argmax())
    flanks = [peak.outputs[top - 2], peak.outputs[top + 2]]
    stated = peak.covariance(new, *flanks).iloc[0, 0] / predicted.sd[flanks].iloc[0].prod()
    assert stated < -0.5 and np.corrcoef(draws[:, 0, top - 2], draws[:, 0, top + 2])[0, 1] == pytest.approx(
        stated, abs=0.1
    )
    np.testing.assert_allclose(peak.paths(3)(X), np.tile(curves("peak", X), (3, 1, 1)), atol=5e-3)


def test_the_covariance_has_the_predicted_variances(peak):
    covariance = peak.covariance(NEW[:30], "v_0.45").to_numpy()
    np.testing.assert_allclose(covariance.diagonal(), peak.predict(NEW[:30], quiet=True).sd["v_0.45"] ** 2, rtol=1e-5)
    assert np.linalg.eigvalsh(covariance).min() > -1e-9 * covariance.max()


def test_gradients_match_differences(peak):
    points, column = NEW.to_numpy()[:5], peak.outputs.index("v_0.45")
    gradient = peak.gradient(points, "v_0.45")
    for at, step in enumerate(1e-4 * np.eye(2)):
        ahead, behind = (peak.predict(points + way, quiet=True) for way in (step, -step))
        for found, figure in zip(gradient, ("mean", "sd"), strict=True):
            expected = (getattr(ahead, figure) - getattr(behind, figure))[:, column] / 2e-4
            np.testing.assert_allclose(found[:, at], expected, rtol=1e-2, atol=1e-4)


def test_leave_one_out_is_like_leaving_a_run_out(peak):
    block = peak.blocks[0]
    errors = block.leave_one_out()[0][3] * block.transform.spread
    actual = (curves("peak", X) - peak.without([3], refit=False).mean(X, quiet=True)).iloc[3]
    assert np.abs(errors - actual).max() < 0.2 * np.abs(actual).max()


def test_validation_judges_a_pulse_where_it_is_and_not_where_it_is_nearly_zero():
    validation = emulate.validate(fitted(curves("pulse", X)), NEW[:30], curves("pulse", NEW[:30]))
    assert validation.field.explained[0] > 0.95 and validation.decision != "do not use"


def test_a_small_tail_that_is_predicted_well_is_not_given_up_for_the_front():
    default, aligned = (fitted(curves("tail", X), layout=layout) for layout in ("auto", "aligned"))
    truth = curves("tail", NEW)["v_1"]
    kept, lost = ((each.mean(NEW, quiet=True)["v_1"] - truth).std() / truth.std() for each in (default, aligned))
    assert error(aligned, "tail") < 0.5 * error(default, "tail") and kept < 0.1 and lost > 1


def test_a_small_tail_is_not_given_up_for_a_front_that_moves_far():
    truth = curves("far tail", NEW)["v_1"]
    assert (fitted(curves("far tail", X)).mean(NEW, quiet=True)["v_1"] - truth).std() < truth.std()


def test_saving_and_adding_runs(peak, tmp_path):
    peak.save(tmp_path / "peak.emu")
    loaded = emulate.load(tmp_path / "peak.emu")
    pd.testing.assert_frame_equal(loaded.predict(NEW, quiet=True).to_frame(), peak.predict(NEW, quiet=True).to_frame())
    more = curves("peak", NEW[:2])
    more.iloc[1] = 0.5  # This run has no peak at all.
    np.testing.assert_allclose(peak.update(NEW[:2], more, refit=False).mean(NEW[:2]), more, atol=2e-3)


def test_sensitivity_at_a_flank_matches_the_simulator(peak):
    grid = (np.arange(200) + 0.5) / 200
    values = (1 + grid) / (1 + ((0.45 - centre(grid[:, None], grid)) / 0.05) ** 2)
    found = emulate.sensitivity(peak, outputs="v_0.45").first_order["estimate"]
    np.testing.assert_allclose(found, [values.mean(axis=axis).var() / values.var() for axis in (1, 0)], atol=0.04)


def test_reliability_of_a_point_on_the_curve_and_of_a_single_output():
    emulator = fitted(curves("peak", X).assign(cost=X["a"] + X["b"] ** 2))
    many = designs.sobol(SPACE, 2048, seed=2)
    broken = (curves("peak", many)["v_0.45"] > 1.2) | (many["a"] + many["b"] ** 2 > 1.6)
    found = emulate.reliability(emulator, SPACE, limits={"v_0.45": (None, 1.2), "cost": (None, 1.6)}).probability
    assert found["low"] - 0.005 < broken.mean() < found["high"] + 0.005 and found["high"] - found["low"] < 0.06


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
def test_runs_that_end_early_still_come_back():
    y = curves("peak", X)
    y.iloc[2, 20:] = y.iloc[9, 45:] = np.nan
    emulator = fitted(y)
    assert error(emulator, "peak") < 0.5 * error(fitted(y, layout="field"), "peak")
    np.testing.assert_allclose(emulator.mean(X).where(y.notna()), y, atol=1e-3)
    assert np.array_equal(np.isnan(emulator.blocks[0].leave_one_out()[0]), y.isna())


def test_noise_is_averaged_away_and_counted():
    rng = np.random.default_rng(0)
    emulator = fitted(curves("peak", X) + rng.normal(0, 0.02, (16, 61)), noise="estimate")
    low, high = emulator.predict(NEW, quiet=True).interval()
    runs = curves("peak", NEW) + rng.normal(0, 0.02, (128, 61))
    assert emulator.blocks[0].structure.alignment and 0.9 < ((low < runs) & (runs < high)).to_numpy().mean() < 0.99


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (curves("peak", X).iloc[:, :10], "needs a curve of 21 outputs"),
        (pd.DataFrame({f"v_{t}": X["a"] + t**2 for t in range(30)}), "No peak, front or bend moves"),
    ],
)
def test_what_cannot_be_aligned(y, message):
    with pytest.raises(InputError, match=message):
        fitted(y, layout="aligned")


def test_a_curve_at_two_fidelities_is_linked_without_alignment():
    x = pd.concat([X.assign(mesh=0), X[:8].assign(mesh=1)], ignore_index=True)
    y = curves("peak", x[["a", "b"]]).mul(1 + 0.1 * x["mesh"], axis=0)
    emulator = emulate.fit(x, y, fidelity="mesh", kernel="matern52")
    np.testing.assert_allclose(emulator.mean(X), 1.1 * curves("peak", X), atol=1e-2)
    with pytest.raises(InputError, match="Several fidelities cannot go with"):
        emulate.fit(x, y, fidelity="mesh", layout="aligned")


def test_a_long_curve_whose_stretches_have_inputs_of_their_own_is_fitted_through_anchors(tmp_path):
    space, places = designs.Space(dict.fromkeys("abcde", (0.0, 1.0))), np.linspace(0, 4, 60)
    weights = np.maximum(1 - np.abs(places - np.arange(5)[:, None]), 0) ** 2

    def simulator(x):
        return pd.DataFrame(np.sin(5 * x.to_numpy()) @ weights, x.index, [f"v_{t:g}" for t in places])

    x, new = designs.sobol(space, 32), designs.sobol(space, 64, seed=1)
    fits = [emulate.fit(x, simulator(x), kernel="matern52", layout=layout) for layout in ("auto", "field")]
    fits[0].save(tmp_path / "anchored.emu")
    anchored = emulate.load(tmp_path / "anchored.emu")
    default, field = (np.std(each.mean(new, quiet=True).to_numpy() - simulator(new).to_numpy()) for each in fits)
    assert len(anchored.blocks[0].structure.basis.anchors) == 5 and default < 0.1 * field
    np.testing.assert_allclose(anchored.mean(x), simulator(x), atol=1e-4)
