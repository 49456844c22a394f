import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import emulate
from emulate.emulator.classifier import model as classifier_model


def points(count, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).random((count, 3)), columns=["a", "b", "idle"])
    return table.set_axis(pd.Index(range(100, 100 + count), name="run"))


def regime(x):
    return pd.cut(x["a"] + 0.3 * np.sin(5 * x["b"]), [-9, 0.35, 0.75, 9], labels=["low", "mid", "high"]).rename("flow")


@pytest.fixture(scope="module")
def three():
    return emulate.classify(points(60), regime(points(60)))


def test_ocean_model_crashes(shared_data):
    train, test = (pd.read_csv(shared_data / "pop2_crashes" / f"{part}.csv") for part in ("train", "test"))
    classifier = emulate.classify(train.drop(columns=["Study", "Run", "outcome"]), train["outcome"])
    assert roc_auc_score(test["outcome"], classifier.probability(test)) >= 0.978


def test_several_classes_answer_in_kind(three):
    new = 0.1 + 0.8 * points(300, 1)
    chances = three.probability(new[["idle", "b", "a"]])
    assert list(chances.columns) == ["low", "mid", "high"]
    assert chances.index.equals(new.index)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(three.probability(new.to_numpy(), "mid"), chances["mid"])
    assert (three.predict(new) == regime(new).astype(str)).mean() > 0.9
    assert list(three.influence.index) == ["a", "b", "idle"]
    assert "labelled mid" in str(three)
    assert len(three.plot().axes) == 4


def test_a_saved_classifier_gives_the_same_answers(three, tmp_path):
    three.save(tmp_path / "flow.emu")
    pd.testing.assert_frame_equal(emulate.load(tmp_path / "flow.emu").to_frame(points(9)), three.to_frame(points(9)))


@settings(max_examples=5)
@given(st.sampled_from([(False, True), (0, 1), (-1.0, 1.0), ("no", "yes "), (2, 7)]), st.floats(0.01, 1e4))
def test_names_of_classes_and_units_of_inputs_change_nothing(names, unit):
    x = points(20).to_numpy()
    side = (x[:, 0] > 0.5).astype(int)
    chances = emulate.classify(unit * x, [names[each] for each in side]).probability(unit * x)
    np.testing.assert_allclose(chances, emulate.classify(x, side).probability(x), atol=0.01)
    assert ((chances > 0.5) == side).mean() > 0.9


@pytest.mark.parametrize("columns", [["a", "metal"], ["metal"]])
def test_categories_as_inputs(columns):
    x = points(45).assign(metal=["tin", "lead", "iron"] * 15)[columns]
    classifier = emulate.classify(x, x["metal"].eq("lead").rename("melts"))
    assert classifier.predict(x).tolist() == [False, True, False] * 15
    assert classifier.influence.index[0] == "metal"
    assert classifier.plot().axes


def test_excluding_a_whole_class_removes_it():
    x = points(30)
    labels = regime(x)
    assert emulate.classify(x, labels, exclude=x.index[labels == "mid"]).classes == ("low", "high")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["ok"] * 8, "Every run has the label 'ok'"),
        (["ok", "bad", None, "ok", "ok", " ", "bad", "ok"], "no label in runs 102 and 105"),
        (np.linspace(0, 1, 8), "emulate.fit"),
        (np.eye(8), "one column"),
        ([0, 1], "8 rows of inputs but 2"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.classify(points(8), labels)


def failing(x, fails, **options):
    with pytest.warns(emulate.EmulatorWarning, match="failed"):
        return emulate.fit(x, np.sin(3 * x.sum(axis=1)).mask(fails), kernel="matern52", **options)


def test_without_failed_runs_nothing_fails():
    em = emulate.fit(points(12), points(12).sum(axis=1) ** 2, kernel="matern52")
    assert em.failure_model is None
    assert em.failure_probability(points(3)).tolist() == [0, 0, 0]


def test_a_failing_corner_is_learned_and_warned_of():
    x, new = points(70), 0.05 + 0.9 * points(500, 1)
    em = failing(x, x["a"] + x["b"] > 1.4)
    chances = em.failure_probability(new)
    assert ((chances > 0.5) == (new["a"] + new["b"] > 1.4)).mean() > 0.95
    with pytest.warns(emulate.EmulatorWarning, match=f"probably fail at {(chances > 0.5).sum()} of 500"):
        np.testing.assert_array_equal(em.predict(new).near_failed, chances > 0.5)


@pytest.mark.parametrize("run", [100, 107, 121, 133])
def test_a_single_failure_is_expected_again_there_and_hardly_elsewhere(run):
    x = points(60)
    em = failing(x, x.index == run)
    assert (em.failure_probability(x) > 0.5).tolist() == (x.index == run).tolist()
    assert em.failure_probability(points(500, 1)).mean() < 0.06


def test_a_level_at_which_every_run_fails():
    x = points(30).assign(solver=["old", "new"] * 15)
    with pytest.warns(emulate.EmulatorWarning):
        em = emulate.fit(x, (x["a"] ** 2).rename("f").mask(x["solver"] == "old"), kernel="matern52")
    assert em.failure_probability(points(2, 1).assign(solver=["old", "new"])).round().tolist() == [1, 0]


def test_failures_are_not_fitted_for_folds_or_after_loading(monkeypatch, tmp_path):
    x = points(30)
    saved, fresh = (failing(x, x["a"] > 0.8) for _ in range(2))
    saved.save(tmp_path / "f.emu")
    with monkeypatch.context() as patch:
        patch.delattr(classifier_model.ClassModel, "fitted")
        emulate.validate(fresh, folds=3)
        loaded = emulate.load(tmp_path / "f.emu").failure_probability(x)
    pd.testing.assert_series_equal(loaded, fresh.failure_probability(x))


def test_thinning_very_many_runs_keeps_the_failure_rate(monkeypatch):
    monkeypatch.setattr(classifier_model, "MOST_RUNS", 80)
    x = points(300)
    em = failing(x, np.arange(300) % 10 == 0, noise="estimate")
    assert em.failure_probability(points(300, 1)).mean() == pytest.approx(0.1, abs=0.03)
