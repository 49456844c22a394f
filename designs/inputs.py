"""The kinds of input. Each maps the unit interval to its values by its inverse distribution function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from emulate_support.errors import InputError

Kind = Literal["continuous", "integer", "category", "ordinal", "fixed"]
Level = str | bool | int | float


class Input(ABC):
    """One input of a simulator: the base of the kinds of input that a `Space` holds.

    Attributes:
        kind: "continuous", "integer", "category", "ordinal" or "fixed".
        low: The lower bound of a number, or minus infinity if there is none.
        high: The upper bound of a number, or infinity if there is none.
        levels: The values of a category or an ordinal.
        log: Whether ratios of the input matter rather than differences.
    """

    kind: Kind = "continuous"
    low: float
    high: float
    levels: tuple[Level, ...]
    log: bool = False

    @abstractmethod
    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """The inverse distribution function (quantile function).

        Args:
            unit: A vector of probabilities.

        Returns:
            The input's value at each.
        """

    @abstractmethod
    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """The distribution function.

        Args:
            values: A vector of the input's values.

        Returns:
            A probability for each: the middle of its share for a discrete value, and NaN for an impossible one.
        """

    def to_dict(self) -> dict[str, Any]:
        """Describe the input for a file.

        Returns:
            Plain data that JSON can hold.
        """
        return {"type": type(self).__name__, **asdict(self)}  # type: ignore[call-overload]


@dataclass(frozen=True)
class Range(Input):
    """Any number between two bounds, all equally likely. In a `Space`, a `(low, high)` tuple means the same.

    Args:
        low: The lower bound.
        high: The upper bound.

    Examples:
        >>> import numpy as np
        >>> import designs
        >>> designs.Range(10, 20).from_unit(np.array([0.0, 0.5]))
        array([10., 15.])
    """

    low: float
    high: float
    levels = ()

    def __post_init__(self) -> None:
        for bound in ("low", "high"):
            value = _plain(getattr(self, bound))
            if not _is_number(value):
                raise InputError(f"the bounds must be finite numbers, but {bound} is {value!r}")
            object.__setattr__(self, bound, value)
        if self.low > self.high:
            raise InputError(f"the bounds are reversed: write ({self.high}, {self.low}), the lower one first")
        if self.low == self.high:
            raise InputError(f"both bounds are {self.low}: widen them, or give that one number to hold the input fixed")

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.clip(self.low * (1 - unit) + self.high * unit, self.low, self.high)

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return (values - self.low) / (self.high - self.low)


class LogRange(Range):
    """A positive number between two bounds, with every decade equally likely (log-uniform).

    Args:
        low: The lower bound, above zero.
        high: The upper bound.

    Examples:
        >>> import numpy as np
        >>> import designs
        >>> designs.LogRange(1, 100).from_unit(np.array([0.0, 0.5]))
        array([ 1., 10.])
    """

    log = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise InputError(f"a log range must start above 0, not at {self.low}: raise it, or use a plain range")

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.clip(self.low ** (1 - unit) * self.high**unit, self.low, self.high)

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.where(values > 0, values, np.nan) / self.low) / math.log(self.high / self.low)


class Integer(Range):
    """A whole number between two bounds, all equally likely.

    Args:
        low: The smallest value.
        high: The largest value.

    Examples:
        >>> import numpy as np
        >>> import designs
        >>> designs.Integer(2, 5).from_unit(np.array([0.0, 1.0]))
        array([2, 5])
    """

    kind = "integer"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low % 1 or self.high % 1:
            raise InputError(f"an integer's bounds must be whole numbers, not ({self.low}, {self.high})")

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return int(self.low) + _share(unit, int(self.high - self.low) + 1)

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return (values - self.low + 0.5) / (self.high - self.low + 1)


@dataclass(frozen=True, init=False)
class Categories(Input):
    """One of several levels that have no order. In a `Space`, a list means the same.

    Args:
        levels: The levels, each of which is text, a number, True or False.

    Examples:
        >>> import numpy as np
        >>> import designs
        >>> designs.Categories(["steel", "pvc"]).from_unit(np.array([0.2, 0.8])).tolist()
        ['steel', 'pvc']
    """

    levels: tuple[Level, ...]
    kind: Kind = "category"
    low = -math.inf
    high = math.inf

    def __init__(self, levels: Iterable[Level]) -> None:
        if isinstance(levels, str | set | frozenset) or not isinstance(levels, Iterable):
            raise InputError(f"give the levels as a list, such as ['steel', 'pvc'], not {levels!r}")
        object.__setattr__(self, "levels", tuple(_level(level) for level in levels))
        if not self.levels:
            raise InputError("the list of levels is empty: name at least one")
        if len(set(self.levels)) < len(self.levels):
            repeated = next(level for level in self.levels if self.levels.count(level) > 1)
            raise InputError(f"the level {repeated!r} is listed twice: list each once")

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        alike = all(map(_is_number, self.levels)) or all(isinstance(level, bool) for level in self.levels)
        return np.array(self.levels, dtype=None if alike else object)[_share(unit, len(self.levels))]

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        import pandas as pd

        codes = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
        # A trip through a text file turns the level "1" into 1, or 1 into "1" if other levels are words.
        by_text = {str(level): code for code, level in enumerate(self.levels)}
        codes[codes < 0] = [by_text.get(str(value), -1) for value in values[codes < 0]]
        return np.where(codes < 0, np.nan, (codes + 0.5) / len(self.levels))

    def to_dict(self) -> dict[str, Any]:
        return {"type": type(self).__name__, "levels": list(self.levels)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.levels)})"


class Ordinal(Categories):
    """One of several levels that have an order.

    Args:
        levels: The levels, in their order.

    Examples:
        >>> import numpy as np
        >>> import designs
        >>> designs.Ordinal(["coarse", "medium", "fine"]).from_unit(np.array([0.5])).tolist()
        ['medium']
    """

    kind = "ordinal"


@dataclass(frozen=True)
class Fixed(Input):
    """An input held at one value. In a `Space`, a bare number or string means the same.

    Args:
        value: Text, a number, True or False.

    Examples:
        >>> import numpy as np
        >>> import designs
        >>> designs.Fixed(9.81).from_unit(np.array([0.2, 0.8]))
        array([9.81, 9.81])
    """

    value: Level
    kind = "fixed"
    levels = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", _level(self.value))
        object.__setattr__(self, "low", self.value if _is_number(self.value) else -math.inf)
        object.__setattr__(self, "high", self.value if _is_number(self.value) else math.inf)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.full(len(unit), self.value)

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return np.full(len(values), 0.5)


@dataclass(frozen=True)
class Fidelities(Input):
    """The setting that makes a run cheap or dear, such as its mesh.

    Designs and analyses hold it at the dearest level. Fits, `nested` designs and studies use all the levels.

    Args:
        values: The levels, the cheapest first.
        costs: What a run costs at each, in any one unit.

    Examples:
        >>> import numpy as np
        >>> import designs
        >>> designs.Fidelities(["coarse", "fine"], costs=[1, 20]).from_unit(np.array([0.2])).tolist()
        ['fine']
    """

    values: tuple[Level, ...]
    costs: tuple[float, ...]
    kind = "fixed"
    levels = ()
    low, high = -math.inf, math.inf

    def __post_init__(self) -> None:
        values, costs = Ordinal(self.values).levels, tuple(map(_plain, np.ravel(np.array(self.costs, dtype=object))))
        if len(values) < 2:
            raise InputError("there must be at least two fidelities, the cheapest first")
        if len(costs) != len(values) or not all(_is_number(cost) and cost > 0 for cost in costs):
            raise InputError(f"give a positive cost for each of the {len(values)} fidelities, not {list(costs)}")
        if list(costs) != sorted(costs):
            raise InputError(f"the fidelities go from the cheapest to the dearest, but their costs are {list(costs)}")
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "costs", costs)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.full(len(unit), self.values[-1])

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return Ordinal(self.values).to_unit(values) * 0 + 0.5


class Distribution(Input):
    """A number with a probability distribution. In a `Space`, the bare SciPy distribution means the same.

    Args:
        distribution: A frozen distribution such as `stats.norm(10, 2)`, or a random variable such as `stats.Normal()`.

    Examples:
        >>> import numpy as np
        >>> import designs
        >>> from scipy import stats
        >>> designs.Distribution(stats.norm(10, 2)).from_unit(np.array([0.5]))
        array([10.])
    """

    levels = ()

    def __init__(self, distribution: Any) -> None:
        from scipy import stats

        if not hasattr(distribution, "ppf"):
            distribution = _as_frozen(distribution)
        elif isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
            if distribution.numargs:
                raise InputError(f"give the distribution its parameters: {distribution.name}({distribution.shapes})")
            distribution = distribution()
        self.distribution = distribution
        low, high = distribution.support()
        if np.ndim(low) or not low < high or not np.isfinite(distribution.median()):
            raise InputError(f"{self!r} has no spread or is not valid: check each parameter, and give it as one number")
        self.low, self.high = float(low), float(high)
        self.kind = "integer" if isinstance(distribution.dist, stats.rv_discrete) else "continuous"
        self.log = distribution.dist.name in ("loguniform", "reciprocal", "lognorm") and self.low >= 0

    @classmethod
    def named(cls, name: str, /, *args: float, **keywords: float) -> "Distribution":
        """A distribution of `scipy.stats`, by its name. Nothing else can be looked up in this way.

        Args:
            name: The name, such as "norm".
            *args: Its parameters by position.
            **keywords: Its parameters by name.

        Returns:
            The input with that distribution.
        """
        family = _scipy_families().get(name)
        if family is None:
            raise InputError(f"{name!r} is not a distribution of scipy.stats: use a name such as 'norm' or 'lognorm'")
        try:
            return cls(family(*args, **keywords))
        except TypeError as error:
            expected = ", ".join(filter(None, [family.shapes, "loc", "scale" if hasattr(family, "pdf") else None]))
            raise InputError(f"the parameters of {name} are numbers called {expected}") from error

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        # At exactly 0 or 1, SciPy can give an infinity, a zero with no logarithm, or one below a discrete support.
        open_below = self.kind == "integer" or math.isinf(self.low) or (self.log and self.low == 0)
        tiny = 2.0**-53
        values = self.distribution.ppf(np.clip(unit, tiny * open_below, 1 - tiny * math.isinf(self.high)))
        return values.astype(np.int64) if self.kind == "integer" and not np.any(values % 1) else values

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        own_share = self.distribution.pmf(values) if self.kind == "integer" else 0.0
        return self.distribution.cdf(values) - own_share / 2

    def to_dict(self) -> dict[str, Any]:
        family = self.distribution.dist
        if type(family) not in map(type, _scipy_families().values()):
            raise InputError("only the named distributions of scipy.stats can be saved: use the nearest of those")
        return {
            "type": "Distribution",
            "name": family.name,
            "args": [_plain(value) for value in self.distribution.args],
            "keywords": {key: _plain(value) for key, value in self.distribution.kwds.items()},
        }

    def __repr__(self) -> str:
        frozen = self.distribution
        parameters = [*map(str, frozen.args), *(f"{key}={value}" for key, value in frozen.kwds.items())]
        return f"{frozen.dist.name}({', '.join(parameters)})"


def as_input(spec: Any) -> Input:
    """The input that an entry of a `Space` describes."""
    if isinstance(spec, Input):
        return spec
    if hasattr(spec, "ppf") or hasattr(spec, "icdf"):
        return Distribution(spec)
    if isinstance(spec, tuple):
        if len(spec) != 2 or any(isinstance(item, str | bool) for item in spec):
            raise InputError(f"a tuple is a range, (low, high), which {spec!r} is not; categories go in a list")
        return Range(*spec)
    spec = _plain(spec)
    if isinstance(spec, list):
        if len(spec) == 2 and all(isinstance(item, Real) and not isinstance(item, bool) for item in spec):
            raise InputError(
                f"{spec} could be a range or two levels: write ({spec[0]}, {spec[1]}) for the range, "
                f"or designs.Categories({spec}) for the levels"
            )
        return Categories(spec)
    if isinstance(spec, Level):
        return Fixed(spec)
    raise InputError(
        f"{spec!r} describes no input: give (low, high), a frozen scipy.stats distribution, a list of categories, "
        "one fixed value, or a designs.LogRange, Integer or Ordinal"
    )


def listed_values(item: Input) -> tuple[Level, ...]:
    """An input's levels, or its one fixed value. Nothing for a range or a distribution."""
    return (item.value,) if isinstance(item, Fixed) else item.values if isinstance(item, Fidelities) else item.levels


def input_from_dict(data: dict[str, Any]) -> Input:
    """The inverse of `Input.to_dict`."""
    if data["type"] == "Distribution":
        return Distribution.named(data["name"], *data["args"], **data["keywords"])
    types: dict[str, Any] = {
        cls.__name__: cls for cls in (Range, LogRange, Integer, Categories, Ordinal, Fixed, Fidelities)
    }
    return types[data["type"]](**{key: value for key, value in data.items() if key != "type"})


def _as_frozen(variable: Any) -> Any:
    """One of SciPy's newer random variables, such as `stats.Normal(mu=1, sigma=2)`, as a frozen distribution."""
    from scipy import stats

    if isinstance(variable, type):
        raise InputError(f"give the distribution its parameters: {variable.__name__}(...)")
    if isinstance(variable, stats.Normal):
        return stats.norm(variable.mu, variable.sigma)
    if isinstance(variable, stats.Uniform):
        return stats.uniform(variable.a, variable.b - variable.a)
    probe = math.sqrt(0.2)  # only a discrete variable's distribution function jumps past an arbitrary probability
    discrete = np.all(variable.cdf(variable.icdf(probe)) > probe + 1e-6)
    methods = {"_cdf": lambda _, x: variable.cdf(x), "_ppf": lambda _, q: variable.icdf(q)}
    family = type("Variable", (stats.rv_discrete if discrete else stats.rv_continuous,), methods)
    low, high = variable.support()
    return family(a=low, b=high, name=str(variable))()


def _scipy_families() -> dict[str, Any]:
    from scipy import stats

    return {
        name: item for name, item in vars(stats).items() if isinstance(item, stats.rv_continuous | stats.rv_discrete)
    }


def _share(unit: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` equal shares of the unit interval each number falls in."""
    return np.minimum((unit * count).astype(np.int64), count - 1)


def _plain(value: Any) -> Any:
    """Python's own version of a NumPy or pandas value, which JSON can hold."""
    return value.tolist() if hasattr(value, "tolist") else value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _level(value: Any) -> Level:
    value = _plain(value)
    if not (isinstance(value, str | bool) or _is_number(value)):
        raise InputError(f"{value!r} cannot be a value of an input: use text, a finite number, True or False")
    return value
