import itertools

import numpy as np
import pytest
from scipy import stats

import designs
from designs import InputError, Space


def test_a_factorial_takes_bounds_medians_and_every_level():
    space = Space({"rate": designs.LogRange(1, 100), "load": stats.norm(), "kind": list("pqrs"), "g": 9.81})
    x = designs.factorial(space, levels=3)
    assert len(x) == 36 and not x.duplicated().any()
    assert sorted(set(x.rate)) == pytest.approx([1, 10, 100])
    assert sorted(set(x.load)) == pytest.approx([-2.326348, 0, 2.326348])


def test_an_integer_with_few_values_repeats_no_run():
    assert designs.factorial(Space({"a": designs.Integer(0, 1)}), levels=5).a.tolist() == [0, 1]


@pytest.mark.parametrize(("d", "resolution", "runs"), [(7, 3, 8), (8, 4, 16), (5, 5, 16)])
def test_fractions_have_their_textbook_size_and_resolution(d, resolution, runs):
    coded = 2 * designs.fractional_factorial(d, resolution) - 1
    assert coded.shape == (runs, d)
    for order in range(1, resolution):
        assert not any(coded[:, word].prod(axis=1).sum() for word in itertools.combinations(range(d), order))


def test_screening_takes_two_level_categories_as_factors():
    space = Space({f"x{i}": (-1, 1) for i in range(10)} | {"kind": ["p", "q"]})
    x = designs.plackett_burman(space)
    coded = x.assign(kind=x.kind.map({"p": -1, "q": 1})).to_numpy(float)
    np.testing.assert_array_equal(coded.T @ coded, 12 * np.eye(11))


def test_response_surface_designs_lie_where_they_should():
    def radii(unit):
        assert unit.min() == 0 and unit.max() == 1
        return np.sort(np.sum((2 * unit - 1) ** 2, axis=1))

    assert radii(designs.box_behnken(3)).tolist() == [0] + [2] * 12
    assert radii(designs.central_composite(3)).tolist() == [0] + [1] * 6 + [3] * 8
    assert radii(designs.central_composite(2, inscribed=True)) == pytest.approx([0] + [1] * 8)


def test_infeasible_runs_are_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="3 of .* 9 runs"):
        x = designs.factorial(Space({"a": (0, 1), "b": (0, 1)}, lambda x: x.a + x.b <= 1), 3)
    assert len(x) == 6


def test_impossible_designs_are_refused():
    with pytest.raises(InputError, match="at least 3"):
        designs.box_behnken(2)
    with pytest.raises(InputError, match="limit"):
        designs.factorial(40)
    with pytest.raises(InputError, match="constraint"):
        designs.factorial(Space({"a": (0, 1)}, lambda x: x.a > 2))
