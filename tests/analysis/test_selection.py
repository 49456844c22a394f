import numpy as np
import pytest

import designs
import emulate
from emulate.analysis.selection import Selection


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
@pytest.mark.parametrize(("count", "transform"), [(4, "auto"), (4, "log"), (60, "auto"), (60, "log")])
def test_some_outputs_are_predicted_as_among_all(count, transform):
    x, new = designs.sobol(2, 16), np.random.default_rng(0).uniform(0.2, 0.8, (7, 2))
    y = np.exp(np.sin(np.outer(x[:, 0], np.linspace(1, 5, count))) + x[:, 1:] ** 2)
    emulator, outputs = emulate.fit(x, y, kernel="matern52", transform=transform), np.array([3, 0, 2])
    assert emulator.blocks[0].is_field == (count > 4)
    selection = Selection(emulator, outputs)
    whole, points = emulator.predict(new), emulator.encode(new)
    np.testing.assert_allclose(selection.moments(points, True), [whole.mean[:, outputs], whole.sd[:, outputs]])
    medians = selection.moments(points, True, with_sd=False)[0]
    np.testing.assert_allclose(medians, whole.quantile(0.5)[:, outputs])
