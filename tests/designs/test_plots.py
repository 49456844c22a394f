import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

import designs
from designs import InputError, Space


def test_the_plot_shows_every_run_in_the_users_units_and_names_stay_text():
    space = Space({"$^$": (5, 9), "rate": designs.LogRange(1e-6, 1), "kind": ["$_$", "q"], "g": 9.81})
    x, new = space.sample(10), space.sample(4, seed=1)
    figure = designs.plot_pairs(space, x, new)
    figure.savefig(io.BytesIO())  # fails if a name is parsed as mathematics
    plt.close(figure)
    assert len(figure.axes) == 6 and figure.axes[1].get_yscale() == "log"
    for points, runs in zip(figure.axes[1].collections, (x, new), strict=True):
        np.testing.assert_allclose(points.get_offsets(), runs.iloc[:, :2].to_numpy())
    assert [sum(bar.get_height() for bar in figure.axes[i].patches) for i in (0, 2, 5)] == [14, 14, 14]


def test_too_many_inputs_must_be_narrowed():
    with pytest.raises(InputError, match="names"):
        designs.plot_pairs(30, designs.sobol(30, 4))
