import numpy as np
from scipy.spatial.distance import pdist

import designs


def test_maximin_is_latin_and_better_separated_than_chance():
    x = designs.maximin(3, 20)
    assert (np.arange(20) == np.sort(np.floor(x * 20), axis=0).T).all()
    assert pdist(x).min() > max(pdist(designs.latin_hypercube(3, 20, seed=seed)).min() for seed in range(200))
