"""Pointing out runs that look wrong. Nothing here drops one."""

from collections.abc import Sequence

import numpy as np

from emulate import gp
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.block import Block
from emulate.gp.arrays import Array, Mask
from emulate.notices import listing

_MARKERS = (0.0, -1.0, -99.0, 999.0, -999.0, 9999.0, -9999.0, 99999.0, -99999.0, -999.9, -999.99, -9999.9)
_HUGE = 1e20
_COLUMNS_CHECKED = 12  # of a field
_NEIGHBOURS = 120


def suspicions(runs: Runs, blocks: Sequence[Block], is_plain: bool) -> list[str]:
    """A sentence for each likely marker of failure, and for each run that the others contradict.

    A model with a named kernel `is_plain`: it is not flexible enough to absorb an outlier. So a run that such a model
    predicts well from the others is not examined further. Nor is one that cheaper runs predict well.
    """
    markers: dict[tuple[float, str], list[str]] = {}
    outliers: dict[int, list[str]] = {}
    labels = runs.y.columns.tolist()
    for block in blocks:
        outputs, left_out = runs.y.to_numpy()[block.rows], block.leave_one_out()
        for position, column in list(enumerate(block.columns))[:: 1 + len(block.columns) // _COLUMNS_CHECKED]:
            has, name = ~np.isnan(outputs[:, column]), repr(labels[column])
            rows, points, y = block.rows[has], block.points[has], outputs[has, column]
            errors, variances = (each[has, position] for each in left_out)
            least_surprise = (
                min(len(rows) / 8, 16) if is_plain or block.structure.coupling else 0.0
            )  # a squared standardized error
            if (marked := _marked(y)).any():
                markers.setdefault((y[marked][0], runs.named(rows[marked])), []).append(name)
                continue
            values = _as_modelled(block, position, y)
            # A vast outlier can throw a neighbour's prediction further off than its own.
            for row in {int(np.abs(errors).argmax()), int(np.abs(y - np.median(y)).argmax())}:
                is_surprising = errors[row] ** 2 >= least_surprise * variances[row]
                if is_surprising and _is_outlier(points, values, row):
                    outliers.setdefault(int(rows[row]), []).append(name)
    # Among a field's many columns, some will look odd by chance.
    least = {repr(labels[at]): 0.2 * min(len(b.columns), _COLUMNS_CHECKED) for b in blocks for at in b.columns}
    markers = {key: names for key, names in markers.items() if len(names) > min(least[name] for name in names)}
    outliers = {row: names for row, names in outliers.items() if len(names) > min(least[name] for name in names)}
    return [
        f"The value {value:g} of {listing(names, 3)} in {where} is far from all others and may mark a failure. "
        "It was fitted as a result; if it is not one, name it as a failure value."
        for (value, where), names in markers.items()
    ] + [
        f"The other runs do not predict {listing(names, 3)} in {runs.named(row)}: it is an isolated outlier. "
        "It was kept; check it, and exclude it if it is wrong."
        for row, names in outliers.items()
    ]


def _as_modelled(block: Block, position: int, y: Array) -> Array:
    """On the scale of the heaviest member, where the top of a heavy tail is no outlier."""
    values, own = block.transform.column(position).forward(y), block.structure.ensemble.members[0].transform
    return own.column(0).forward(values) if own and len(block.columns) == 1 else values


def _marked(y: Array) -> Mask:
    """The runs at a customary marker of failure that lies clear of the other values."""
    for extreme in (y.min(), y.max()):
        marked = y == extreme
        others = np.sort(np.abs(y[~marked] - extreme))
        is_count = extreme == 0 and (y >= 0).all() and not (y % 1).any()
        if is_count and len(others) and others[0] <= np.ptp(others):  # zero is no further off than they are spread
            continue
        if (extreme in _MARKERS or abs(extreme) >= _HUGE) and len(np.unique(others)) >= 4:
            # An output that really reaches the value comes about as near it as its other values are to each other.
            usual_gap = (others[len(others) // 2] - others[0]) / (len(others) // 2)
            if others[0] > (8 if marked.sum() > 1 else 20) * usual_gap:
                return marked
    return np.zeros(len(y), dtype=bool)


def _is_outlier(points: Array, values: Array, row: int) -> bool:
    """Whether a plain model of a run's neighbours misses it by far more than it misses any of them.

    The emulator itself cannot tell, since its hyperparameters may have adapted to the run.
    """
    near = np.argsort(((points - points[row]) ** 2).sum(axis=1), kind="stable")[: _NEIGHBOURS + 1]
    near = near[near != row]
    if len(near) < 10 or not np.ptp(values[near]):
        return False
    x, y = points[near], values[near, None]
    lengths = gp.Parameter(np.ones(x.shape[1]), 0.03, 1e3)
    start = gp.Model(gp.Matern52(lengths), roughness=gp.Parameter(1e-4, 1e-10, 10.0))
    model = gp.maximize(start, gp.Exact().objective(x, y), tolerance=1.0, evaluations=30).best
    posterior = gp.Exact().posterior(model, x, y)
    mean, share = posterior.predict(points[[row]])
    miss = abs(values[row] - mean.item())
    usual = 8 * np.sqrt(share * posterior.variance).item(), 3 * np.abs(posterior.leave_one_out()[0]).max()
    return miss > max(*usual, 0.05 * np.ptp(y))
