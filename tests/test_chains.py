import numpy as np
import pytest
from numpy.testing import assert_array_equal

from emulate import InputError, gp
from emulate.chains import plot_pairs, plot_traces, to_arviz, to_frame

DRAWS = np.random.default_rng(0).standard_normal((2, 50, 3))
DRAWS[..., 2] = np.exp(3 * DRAWS[..., 2])
CHAINS = gp.Chains(("a", r"$\b$", "c[0]"), DRAWS, np.arange(100).reshape(2, 50) == 57)


def test_frame():
    assert to_frame(CHAINS).loc[(1, 7), "c[0]"] == DRAWS[1, 7, 2]


def test_traces_mark_divergences():
    figure = plot_traces(CHAINS)
    assert r"$\b$" in figure.svg()
    assert [ax.get_yscale() for ax in figure.axes] == ["linear", "linear", "log"]
    assert_array_equal(figure.axes[0].lines[1].get_ydata(), DRAWS[1, :, 0])
    assert_array_equal(figure.axes[0].lines[2].get_xdata(), [7])


def test_pairs_mark_divergences():
    figure = plot_pairs(CHAINS, ["c[0]", "a"])
    assert len(figure.axes) == 3
    assert_array_equal(figure.axes[1].lines[1].get_xydata(), [DRAWS[1, 7, [2, 0]]])
    with pytest.raises(InputError, match="Did you mean"):
        plot_pairs(CHAINS, ["c0"])


def test_arviz():
    data = to_arviz(CHAINS)
    assert_array_equal(data.posterior["c[0]"], DRAWS[..., 2])
    assert_array_equal(data.sample_stats["diverging"], CHAINS.divergent)
