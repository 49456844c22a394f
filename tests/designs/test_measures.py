import numpy as np
import pytest

import designs
from designs import InputError, Space


def test_measures_match_a_calculation_by_hand():
    space = Space({"a": (0, 10), "b": designs.LogRange(1, 1e4), "kind": ["p", "q"]})
    found = designs.quality(space, {"a": [0, 5, 10], "b": [10, 1e4, 100], "kind": ["p", "q", "p"]})
    # In the unit square the runs are (0, 1/4), (1/2, 1) and (1, 1/2).
    assert found.separation == pytest.approx(np.sqrt(0.5))
    assert found.maxpro == pytest.approx(np.sqrt((64 / 9 + 16 + 16) / 3))
    assert found.correlation == pytest.approx(np.sqrt(3 / 28))
    assert "0.7071" in repr(found) and "0.7071" in found._repr_html_()


def test_the_discrepancy_of_slice_middles_has_its_closed_form():
    found = designs.quality(1, designs.maximin(1, 10))
    assert (found.discrepancy, found.correlation) == pytest.approx((1 / (12 * 10**2), 0))


def test_shared_values_make_maxpro_infinite_and_one_run_cannot_be_measured():
    assert designs.quality(2, designs.factorial(2)).maxpro == np.inf
    with pytest.raises(InputError, match="two runs"):
        designs.quality(2, [[0.5, 0.5]])
