import pytest

import designs
from designs import InputError, Space

SPACE = Space({"a": (0, 1), "b": (2, 3), "c": (-1, 1)})


def test_a_name_gives_its_design():
    assert designs.generate("latin-hypercube", SPACE, 6, seed=3).equals(designs.latin_hypercube(SPACE, 6, seed=3))
    assert len(designs.generate("factorial", SPACE, levels=3)) == 27


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("minimax", {"n": 5}, "choose from maximin"),
        ("sobol", {}, "number of runs"),
        ("box-behnken", {"n": 20}, "13 runs, not 20"),
        ("sobol", {"n": 4, "effort": 2}, "effort"),
    ],
)
def test_a_request_that_does_not_fit_the_method_is_refused(method, options, message):
    with pytest.raises(InputError, match=message):
        designs.generate(method, SPACE, **options)


def test_every_public_name_loads():
    assert all(getattr(designs, name) is not None for name in designs.__all__)
    assert {design.__name__ for design in designs.METHODS.values()} <= set(designs.__all__)
