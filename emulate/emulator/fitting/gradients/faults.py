"""Finding the columns of gradients that contradict the values.

Least squares proposes faults, but it also does so for right gradients of a function that the runs hardly resolve. So a
fault counts only if a plain model predicts held-out values clearly better once it is mended.
"""

from dataclasses import replace
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from emulate import gp
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.cross_validation import left_out_error
from emulate.emulator.fitting.automatic.recipes import Recipe, along_gradients, isotropic
from emulate.emulator.fitting.automatic.search import Trial, best_of
from emulate.emulator.fitting.gradients.proposals import corrected, is_near_one, proposed, secants
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.structure import GradientFault

Faults: TypeAlias = tuple[GradientFault, ...]


def find_faults(whole: Problem) -> Faults:
    """The faults of the problem's gradients, if it has any."""
    if whole.gradients is None:
        return ()
    check = _Check(whole.uncrowded(1).thinned(c.SEARCH_RUNS_WITH_GRADIENTS))
    if proposals := check.proposals():
        # A column that has nothing to do with the values cannot be mended, and spoils the others until it is left out.
        for options in proposals, [tuple(map(_unmended, each)) for each in proposals]:
            best = min(filter(check.trusts, options), key=check.error, default=())
            if check.clear * check.error(best) < min(check.error(()), check.alone):
                return _joined(check.refined(check.needed(best)))
    # The default fit has members that ignore useless gradients. One named model has nothing to fall back on.
    is_useless = not whole.settings.is_automatic and check.finds_no_use()
    return (GradientFault(tuple(range(whole.gradients.shape[1])), np.nan),) if is_useless else ()


class _Check:
    """Fits of a plain model to the gradients, as they would be with some faults mended.

    Attributes:
        alone: The leave-one-out error without gradients.
        clear: The least ratio of two such errors that is not put down to chance.
    """

    def __init__(self, problem: Problem) -> None:
        recipe, encoding = _of_values(replace(problem, gradients=None)), problem.encoding
        self._problem, self._recipe = problem.transformed(recipe.box_cox), replace(recipe, box_cox=None)
        assert self._problem.gradients is not None
        self._given, self._inputs = self._problem.gradients, encoding.numeric_count
        self._units = encoding.gradients(encoding.values_at(problem.points))[:, : self._inputs]
        self._fits: dict[str, tuple[float, Recipe]] = {}
        self.alone = left_out_error(self._problem, self._recipe)
        self.clear = max(c.FAULT_ERROR_RATIO, float(np.exp(c.FAULT_EVIDENCE / problem.size)))

    def proposals(self) -> list[Faults]:
        """Sets of faults, from the gradients of the model of the values and from the changes between the runs."""
        problem, given = self._problem, self._given
        expected = problem.predictor(self._recipe).mean_gradient(problem.points, np.ones(1))[:, : self._inputs]
        checks = (np.ravel, expected.ravel()), secants(problem.points, problem.values[:, 0], self._inputs)
        found = [faults for check in checks if (faults := tuple(proposed(given, self._units, expected, *check)))]
        for faults in found.copy():  # Where the runs are few, a wrong sign is plainer than its factor.
            if signs := tuple(GradientFault(each.columns, -1.0) for each in faults if (each.factor or 0.0) < 0):
                found.append(signs)
        zeros = self._doubtful_zeros()
        return found + [(GradientFault(zeros, np.nan), *each) for each in (*found, ()) if zeros]

    def error(self, faults: Faults) -> float:
        """The leave-one-out error with these faults mended."""
        return self._fitted(faults)[0]

    def needed(self, faults: Faults) -> Faults:
        """Without the faults that make little difference, and without a mending that does clear harm."""
        for fault in faults:
            others = tuple(each for each in faults if each is not fault)
            if others and self.error(others) < np.sqrt(self.clear) * self.error(faults):
                faults = others
            elif self.clear * self.error(left_out := (*others, _unmended(fault))) < self.error(faults):
                faults = left_out
        return faults

    def refined(self, faults: Faults) -> list[GradientFault]:
        """With the factors that the model still finds in the mended gradients."""
        error = self._fitted(faults)[1].gradient_error
        assert error
        left = [float(np.median(error.factor.value[list(fault.columns)])) for fault in faults]
        return [replace(each, factor=each.factor and each.factor / own) for each, own in zip(faults, left, strict=True)]

    def finds_no_use(self) -> bool:
        """Whether the gradients as they were given are largely error, and do not help."""
        return not self.trusts(()) and np.sqrt(self.clear) * self.error(()) > self.alone

    def trusts(self, faults: Faults) -> bool:
        """Whether the gradients' error seems small with these faults mended."""
        posterior = self._mended(faults).predictor(self._fitted(faults)[1]).posterior
        return not isinstance(posterior, gp.GradientPosterior) or posterior.relative_error() < c.UNTRUSTED_ERROR

    def _doubtful_zeros(self) -> tuple[int, ...]:
        """Columns of zeros for inputs that seem to matter. Solvers write them for what they were not asked for."""
        zeros = np.flatnonzero(np.isfinite(self._given).any(axis=0) & ~np.nan_to_num(self._given).any(axis=0))
        if not len(zeros):
            return ()
        left_out = (GradientFault(tuple(zeros.tolist()), np.nan),)
        model = self._mended(left_out).predictor(self._fitted(left_out)[1])
        sizes = np.linalg.norm(model.mean_gradient(self._problem.points, np.ones(1))[:, : self._inputs], axis=0)
        return tuple(zeros[sizes[zeros] > c.IDLE_DERIVATIVE * sizes.max()].tolist())

    def _mended(self, faults: Faults) -> Problem:
        return replace(self._problem, gradients=corrected(self._given, self._units, faults)).sketched()

    def _fitted(self, faults: Faults) -> tuple[float, Recipe]:
        if (key := repr(faults)) not in self._fits:  # Proposals from different checks are often the same.
            problem, error = self._mended(faults), gp.GradientError(factor=np.ones(self._inputs))
            if faults:
                error = replace(error, factor=replace(error.factor, prior=gp.LogNormal(1.0, c.PROPOSAL_LOG_SD)))
            plain = Recipe.plain(problem, np.full(self._inputs, max(c.STARTING_LENGTHS)))
            shapes = self._recipe, (_is_wide(problem) and along_gradients(plain, problem)) or plain
            trials = (Trial.fitted(problem, replace(each, gradient_error=error, curvature=None)) for each in shapes)
            fits = ((left_out_error(problem, trial.recipe), trial.recipe) for trial in trials)
            self._fits[key] = min(fits, key=itemgetter(0))
        return self._fits[key]


def _joined(faults: list[GradientFault]) -> Faults:
    """Those with much the same factor are one fault."""
    joined: list[GradientFault] = []
    for fault in sorted(faults, key=lambda fault: fault.columns):
        for at, earlier in enumerate(joined):
            if fault.factor and earlier.factor and is_near_one(fault.factor / earlier.factor):
                joined[at] = GradientFault(tuple(sorted({*earlier.columns, *fault.columns})), earlier.factor)
                break
        else:
            joined.append(fault)
    return tuple(joined)


def _unmended(fault: GradientFault) -> GradientFault:
    return GradientFault(fault.columns, np.nan)


def _is_wide(problem: Problem) -> bool:
    """Whether a length for each input could fit the values by coincidence, and make leave-one-out errors too small."""
    return problem.size < c.RUNS_PER_CHECKED_LENGTH * problem.encoding.numeric_count


def _of_values(problem: Problem) -> Recipe:
    """A plain model of the values, through a transform if one fits better."""
    inputs = problem.encoding.numeric_count
    starts = [Recipe.plain(problem, np.full(inputs, length)) for length in c.STARTING_LENGTHS]
    if _is_wide(problem) and (sturdy := isotropic(starts[0], problem)):
        starts = [sturdy]
    plain = best_of(Trial.fitted(problem, start) for start in starts)
    sides = problem.box_cox_starts() if problem.may_transform else []
    return best_of([plain, *(Trial.fitted(problem, replace(plain.recipe, box_cox=side)) for side in sides)]).recipe
