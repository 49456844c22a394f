import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import designs
import emulate
from emulate.sklearn import EmulatorRegressor

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")


@parametrize_with_checks([EmulatorRegressor()])
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def runs():
    x = designs.latin_hypercube(2, 20)
    return x, np.exp(np.sin(4 * x[:, 0]) + x[:, 1])


def test_it_answers_as_the_emulator_does(runs):
    new = designs.sobol(2, 8)
    mean, sd = EmulatorRegressor(kernel="matern32", output_transform="log").fit(*runs).predict(new, return_std=True)
    expected = emulate.fit(*runs, kernel="matern32", transform="log").predict(new)
    np.testing.assert_array_equal([mean, sd], [expected.mean, expected.sd])


def test_noise_is_estimated_only_if_repeats_disagree(runs):
    x, y = np.vstack([runs[0], runs[0][:1]]), np.append(runs[1], runs[1][0])
    np.testing.assert_allclose(EmulatorRegressor(kernel="matern52").fit(x, y).predict(x), y)
    y[-1] += 0.2
    assert EmulatorRegressor(kernel="matern52").fit(x, y).emulator_.settings.noise == "estimate"
    with pytest.raises(emulate.InputError, match="are the same"):
        EmulatorRegressor(noise=None).fit(x, y)


def test_a_search_over_a_pipeline_prefers_the_smooth_kernel(runs):
    pipeline = make_pipeline(StandardScaler(), EmulatorRegressor())
    search = GridSearchCV(pipeline, {"emulatorregressor__kernel": ["matern12", "matern52"]}, cv=4).fit(*runs)
    assert search.best_estimator_[-1].kernel == "matern52"
