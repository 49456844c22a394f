import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_series_equal

import emulate
from emulate.emulator.model.transforms import BoxCox, OutputTransform


def test_moments_quantiles_covariance_and_draws_describe_one_distribution(skewed):
    new = np.array([[0.02, 0.97], [0.06, 0.95], [0.35, 0.9], [0.95, 0.05]])
    prediction, draws = skewed.predict(new), skewed.sample(new, 200_000, seed=1)
    assert_allclose((draws.mean(axis=0) - prediction.mean) / prediction.sd, 0, atol=0.015)
    assert_allclose(draws.std(axis=0), prediction.sd, rtol=0.02)
    assert_allclose((draws < prediction.quantile(0.1)).mean(axis=0), 0.1, atol=0.004)
    assert_allclose(skewed.covariance(new) / np.outer(prediction.sd, prediction.sd), np.corrcoef(draws.T), atol=0.02)
    assert_array_equal(skewed.mean(new), prediction.mean)


def test_moments_under_a_logarithm_are_the_lognormals():
    mean, sd = np.array([0.0, 1.0]), np.array([0.3, 1.0])
    got = OutputTransform(0.0, 1.0, BoxCox(0.0, 1.0, 0.0, 1e-9, 1e9)).moments(mean, sd, np.inf)
    assert_allclose(got, np.exp(mean + sd**2 / 2) * np.sqrt([[1, 1], np.expm1(sd**2)]), rtol=1e-4)


@given(st.floats(-1, 2), st.sampled_from([2.0, -2.0]), st.floats(-1e3, 1e3))
def test_a_curve_increases_over_the_whole_line(power, unit, y):
    curve, y = BoxCox(0.5, unit, power, 0.1, 10.0), np.array([y])
    assert curve.inverse(curve.forward(y)) == pytest.approx(y, abs=1e-8)
    assert (curve.forward(y + 1e-5) - curve.forward(y - 1e-5)) / 2e-5 == pytest.approx(curve.slope(y), rel=1e-3)
    assert curve.slope(y) > 0


def test_draws_pass_through_the_runs_and_repeat_with_their_points(skewed):
    run, value = skewed.runs.x.to_numpy()[4], skewed.runs.y.to_numpy()[4, 0]
    draws = skewed.sample([run, [0.5, 0.5], [0.5, 0.5]], 20, seed=0)
    assert_allclose(draws[:, 0], value)
    assert_allclose(draws[:, 1], draws[:, 2])
    assert draws[:, 1].std() > 0


def test_bounds_hold_for_means_intervals_and_draws(design):
    x, new = design(12, 2), design(200, 2, 1)
    y = np.clip(3 * x[:, 0] - x[:, 1] - 0.5, 0, 1)
    assert emulate.fit(x, y).predict(new, quiet=True).interval()[0].min() < 0
    emulator = emulate.fit(x, y, bounds=(0, 1))
    prediction = emulator.predict(new, quiet=True)
    for values in (prediction.mean, *prediction.interval(0.999), emulator.sample(new, 50)):
        assert values.min() >= 0 and values.max() <= 1
    assert_allclose(emulator.mean(x), y, atol=1e-12)
    with pytest.raises(emulate.InputError, match="outside its bounds"):
        emulate.fit(x, y, bounds=(0.1, None))


def test_answers_take_the_form_of_the_question(table):
    x, y = table
    one = emulate.fit(x, y, kernel="matern52")
    assert_series_equal(one.predict(x[["angle", "speed"]].assign(other="text")).mean, y)
    assert_allclose(one.mean(x.to_numpy()), y)
    for point in (x.iloc[2], x.iloc[2].to_dict(), x.iloc[2].tolist()):
        assert one.mean(point).item() == pytest.approx(y.iloc[2])
    assert one.predict(x[:0]).sd.shape == (0,)
    both = emulate.fit(x, pd.DataFrame({"lift": y, "drag": -2 * y}), kernel="matern52")
    new = x[:5] * 1.01
    assert_allclose(both.predict(new).sd, np.outer(one.predict(new).sd, [1, 2]), rtol=1e-3)
    assert list(both.mean(new)) == ["lift", "drag"]
    assert (one.sample(new, 3).shape, both.sample(new, 3).shape) == ((3, 5), (3, 5, 2))
    with pytest.raises(emulate.InputError, match="several outputs"):
        both.covariance(new)


def test_extrapolation_is_marked_and_named(table):
    emulator = emulate.fit(*table, kernel="matern52")
    with pytest.warns(emulate.EmulatorWarning, match="Outside the range of the runs in 'speed': 1 of 2") as caught:
        prediction = emulator.predict([[125, 5e-4], [200, 5e-4]])
    assert prediction.outside.tolist() == [False, True]
    assert caught[0].filename == __file__


def test_update_returns_a_new_emulator(design, wave):
    x, more = design(12, 2), design(8, 2, 1)
    first = emulate.fit(x, wave(x), kernel="matern52")
    before = first.mean(more, quiet=True)
    refitted, held = (first.update(more, wave(more), refit=refit) for refit in (True, False))
    both = np.vstack([x, more])
    assert_allclose(refitted.details().lengths, emulate.fit(both, wave(both), kernel="matern52").details().lengths)
    assert_allclose(held.details().lengths, first.details().lengths)
    assert_allclose(held.mean(both), wave(both), atol=1e-12)
    outputs = first.runs.y
    outputs.iloc[0] = 99.0
    assert_array_equal(first.mean(more, quiet=True), before)
    assert first.runs.y.iloc[0, 0] == wave(x)[0]


def test_update_takes_values_beyond_the_transforms_range(skewed):
    updated = skewed.update([[0.5, 0.5], [3.0, 0.2]], [-50.0, 1e6], refit=False)
    assert_allclose(updated.mean([[0.5, 0.5], [3.0, 0.2]]), [-50.0, 1e6])


def test_the_summary_shows_what_was_fitted_and_keeps_names_as_text(table):
    x, y = table
    emulator = emulate.fit(x, y.rename("<b>lift"), kernel="gaussian", trend="linear")
    for word in ("variance", "degrees of freedom 21", "jitter", "standard_error", "delta", "speed"):
        assert word in repr(emulator)
    assert "<b>" not in emulator._repr_html_() + emulator.predict(x)._repr_html_()


def test_plots_show_what_is_predicted(table):
    x, y = table
    emulator = emulate.fit(x.assign(flap=["up", "down", "half"] * 8), y, kernel="matern52", trend="linear")
    axes = emulator.plot().axes
    assert [ax.get_xlabel() for ax in axes] == ["speed", "angle", "flap"]
    (along, mean), (at_run, run) = axes[0].lines[0].get_data(), axes[0].lines[-1].get_data()
    assert np.interp(at_run, along, mean) == pytest.approx(run, abs=0.01)
    assert_allclose(emulator.predict(emulator.runs.x).plot().axes[0].lines[0].get_ydata(), np.sort(y))


def test_a_plot_of_predictions_keeps_curves_and_other_outputs_apart():
    x, hertz = np.linspace(1, 2, 8), np.geomspace(1, 1e4, 15).round(1)
    y = pd.DataFrame({f"{name}_{f}": size * x / f for name, size in (("gain", 1), ("phase", -90)) for f in hertz})
    emulator = emulate.fit(x, y.assign(power=x**2), kernel="matern52", units={"gain": "dB", "power": "mW"})
    gain, phase, power = emulator.predict(x[:2]).plot().axes
    assert [ax.get_ylabel() for ax in (gain, phase, power)] == ["gain (dB)", "phase", "power (mW)"]
    assert phase.get_xscale() == "log"
    assert_allclose(phase.lines[1].get_data(), [hertz, -90 * x[1] / hertz])
