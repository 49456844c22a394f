from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.special import expit
from sklearn import metrics

import emulate


def runs(count, seed, edges=(0.6,)):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.random((count, 2)), columns=["a", "b"])
    return x.assign(kind=np.array(["calm", "rough", "wild"])[np.digitize(x["a"] + rng.normal(0, 0.1, count), edges)])


def fitted(table):
    return emulate.classify(table[["a", "b"]], table["kind"])


@pytest.mark.parametrize("edges", [(0.6,), (0.3, 0.7)])
def test_figures_agree_with_scikit_learn(edges):
    training, new = runs(50, 0, edges), runs(200, 1, edges)
    classifier = fitted(training)
    v, chances = emulate.validate(classifier, new), classifier.probability(new, quiet=True)
    assert v.auc == pytest.approx(metrics.roc_auc_score(new["kind"], chances, multi_class="ovr"))
    assert v.log_loss == pytest.approx(metrics.log_loss(new["kind"], chances))
    blind = np.tile(training["kind"].value_counts(normalize=True).sort_index(), (200, 1))
    assert v.bits == pytest.approx((metrics.log_loss(new["kind"], blind) - v.log_loss) / np.log(2))
    predicted = classifier.predict(new, quiet=True)
    np.testing.assert_array_equal(v.confusion, metrics.confusion_matrix(new["kind"], predicted))
    assert v.errors == (predicted != new["kind"]).sum()
    assert len(v.plot().axes) == 2


@pytest.mark.parametrize("count", [300, 2500])
def test_the_verdict_tells_honest_probabilities_from_bold_and_timid_ones(count):
    v, rng = emulate.validate(fitted(runs(30, 0)), runs(5, 1)), np.random.default_rng(0)

    def verdict(factor):
        odds = rng.normal(0, 2, count)
        codes, second = (rng.random(count) < expit(odds)).astype(int), expit(factor * odds)
        return replace(v, chances=pd.DataFrame({"calm": 1 - second, "rough": second}), codes=codes).verdict

    assert [verdict(1.0) for _ in range(12)].count("valid") >= 10
    assert [verdict(2.5), verdict(0.4)] == ["invalid", "suspect"]


def test_cross_validation_does_not_reward_learning_by_heart():
    table = runs(80, 0).assign(kind=np.random.default_rng(1).permutation(["calm", "rough"] * 40))
    v = emulate.validate(fitted(pd.concat([table] * 3, ignore_index=True)), folds=5)
    assert len(v.chances) == 240
    assert v.error_rate > 0.25
    assert "little better" in v.verdict.headline


def test_a_class_with_one_run_is_left_untested():
    table = runs(20, 0).assign(kind=["rough"] + ["calm"] * 19)
    v = emulate.validate(fitted(table), folds=3)
    assert len(v.chances) == 19
    assert "With 0 runs labelled rough" in str(v)


def test_runs_that_cannot_test_a_classifier():
    table = runs(20, 0)
    classifier = fitted(table)
    with pytest.raises(emulate.InputError, match="has not seen"):
        emulate.validate(classifier, table)
    with pytest.raises(emulate.InputError, match="Did you mean 'rough'"):
        emulate.validate(classifier, runs(2, 1), ["calm", "rouhg"])


@pytest.mark.parametrize(("failed", "words"), [("a > 0.75", "likelier at high a"), ("index == 4", "Too few")])
def test_the_report_says_where_the_simulator_fails(failed, words, tmp_path):
    x = runs(40, 0)[["a", "b"]]
    with pytest.warns(emulate.EmulatorWarning):
        em = emulate.fit(x, np.sin(4 * x.sum(axis=1)).mask(x.eval(failed)), kernel="matern52")
    emulate.write_report(tmp_path / "r.html", em, emulate.validate(em, folds="loo"))
    assert words in BeautifulSoup(Path(tmp_path / "r.html").read_text("utf-8"), "html.parser").text


def test_the_decision_on_a_classifier():
    x, new = np.random.default_rng(0).random((2, 60, 2))
    classifier = emulate.classify(x, x[:, 0] > 0.5)
    cases = {"use": new[:, 0] > 0.5, "do not use": new[:, 1] > 0.5}
    for decision, labels in cases.items():
        v = emulate.validate(classifier, new, labels)
        assert (v.decision, v.failed, v.to_dict()["decision"]) == (decision, decision != "use", decision)
    assert emulate.validate(classifier, folds="loo").decision == "use with care"
