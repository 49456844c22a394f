import numpy as np
import pandas as pd
import pytest

import designs
import emulate
from emulate.analysis.optimization.guide import Guide
from emulate.analysis.optimization.steering import refitted
from emulate.emulator.data.encoding import Encoding

SPACE = designs.Space(dict.fromkeys("abc", (0.02, 1.0)))


def springs(x):
    """The least cost with a stretch of at most 20 is (1 + 2 + 3)^2 / 20 = 1.8, by Cauchy and Schwarz."""
    return pd.DataFrame({"cost": x.a + x.b + x.c, "stretch": 1 / x.a + 4 / x.b + 9 / x.c})


def fitted(**options):
    x = designs.maxpro(SPACE, 15)
    return emulate.fit(x, springs(x), space=SPACE, **options)


def test_under_a_steep_limit_the_answer_is_a_run_that_kept_to_it():
    best = emulate.optimize(fitted(), "cost", limits={"stretch": (None, 20)}, simulator=springs, runs=14)
    truth = springs(best.point).iloc[0]
    assert best.feasible and best.shown and "in a run that kept to the limits" in str(best)
    assert truth.stretch <= 20 and truth.cost == pytest.approx(1.8, rel=0.01) and best.mean == pytest.approx(truth.cost)
    assert (best.guide.runs.x == best.x).all(axis=1).any()


def test_a_prediction_does_not_make_an_answer_feasible():
    """The emulator is sure that the limit can be met, but the simulator gives no result there."""
    x = pd.DataFrame({"a": np.linspace(0, 1, 6)})
    emulator = emulate.fit(x, pd.DataFrame({"cost": x.a**2, "size": x.a}), kernel="gaussian")
    limits = {"size": (0.45, 0.55)}
    assert emulate.optimize(emulator, "cost", limits=limits).feasible
    with pytest.warns(emulate.EmulatorWarning) as caught:
        best = emulate.optimize(emulator, "cost", limits=limits, simulator=lambda x: np.full((1, 2), np.nan), runs=1)
    assert not best.feasible and "NOT met" in str(best) and "No run has kept" in str(caught[0].message)


def test_the_guide_finds_a_power_law():
    x, new = designs.maxpro(SPACE, 20), SPACE.sample(200, seed=1)
    given = emulate.fit(x, springs(x), space=SPACE)
    guide = Guide.of(given, SPACE, ["cost", "stretch"], ["stretch"]).emulator
    np.testing.assert_allclose(guide.mean(new, quiet=True).stretch, springs(new).stretch, rtol=0.01)


def test_each_output_is_steered_by_the_rival_that_predicts_new_runs_better():
    def steep(x):
        return np.exp(-12 * x.a) + x.b**2

    x, new = designs.maxpro(SPACE, 25), SPACE.sample(200, seed=1)
    guide = Guide.of(emulate.fit(x, steep(x).rename("y"), space=SPACE), SPACE, ["y"], [])
    assert guide.emulator.blocks[0].structure is guide.rivals[0].blocks[0].structure
    guide = guide.updated(new[:6], steep(new[:6]).to_frame("y"))
    steering, stationary = (
        np.abs(each.mean(new, quiet=True) - steep(new)).mean() for each in (guide.emulator, guide.rivals[0])
    )
    assert steering < stationary / 2


def test_the_last_validation_is_still_told_after_new_runs():
    def simulator(x):
        return np.sin(5 * x["a"]).rename("y")

    x = designs.maximin({"a": (0, 1)}, 8)
    checked = emulate.validate(emulate.fit(x, simulator(x), kernel="matern52")).repaired()
    best = emulate.optimize(checked, "y", simulator=simulator, runs=1)
    assert str(best.emulator.validation) == str(checked.validation.after_refit())
    assert "fitted again since" in " ".join(str(best).split())


def test_runs_that_crowd_at_an_answer_do_not_make_an_input_logarithmic():
    x = pd.DataFrame({"a": np.linspace(0, 1, 6), "b": np.geomspace(1, 1e4, 6)[[3, 0, 5, 1, 4, 2]]})
    crowd = pd.DataFrame({"a": np.geomspace(0.002, 0.15, 24), "b": np.geomspace(2, 5e3, 24)[np.arange(24) * 7 % 24]})
    space = {"a": (0.0, 1.0), "b": designs.LogRange(1, 1e4)}
    given = emulate.fit(x, np.sin(3 * x.a) + np.log(x.b), space=space)
    guide = given.update(crowd, np.sin(3 * crowd.a) + np.log(crowd.b), refit=False)
    labels = refitted(given, guide).encoding.axes()["label"]
    assert labels.tolist() == ["a", "log(b)"] and Encoding.of(guide.runs, given.space, True).stretch.all()
