import numpy as np
import pytest
from numpy.testing import assert_allclose

import emulate
from emulate.emulator.model.ensemble.members import Transformed
from emulate.emulator.model.ensemble.memory import recalled, remembering


@pytest.fixture(scope="module")
def process():
    x = np.random.default_rng(0).random((25, 3))
    return emulate.fit(x, np.exp(3 * x[:, 0] * x[:, 1]) + x[:, 2]).blocks[0].processes[0]


def test_the_compiled_mean_is_the_weighted_mean_of_the_members(process):
    points = np.random.default_rng(1).uniform(-3, 4, (5000, 3))  # far enough to leave every transform's curved part
    assert process._compiled_mean
    assert any(isinstance(member, Transformed) for member in process.members)
    weights = [member.weight for member in process.ensemble.members]
    expected = np.average([member.mean(points) for member in process.members], axis=0, weights=weights)
    assert_allclose(process.mean(points), expected, rtol=1e-10, atol=1e-12)


def test_remembering_changes_no_answer_and_ends_with_its_context(process):
    points, others = np.random.default_rng(2).random((2, 9, 3))

    def answers():
        return [*process.predict(points, False), process.mean(points), process.covariance(points, others, np.ones(1))]

    with remembering():
        first, again = answers(), answers()
        assert recalled(process, points)
    assert not recalled(process, points)
    for one, two, three in zip(first, again, answers(), strict=True):
        assert np.array_equal(one, two)
        assert_allclose(one, three, rtol=1e-10)
