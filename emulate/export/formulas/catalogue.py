"""Finding the formula of a part of a model."""

from collections.abc import Callable
from typing import Any, TypeVar

from emulate_support.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


class Formulas:
    """A function whose first argument is a part of a model, with a formula for each class of that kind of part.

    A subclass does not inherit its parent's formula, since it may compute anything. It is refused by name.
    """

    def __init__(self, kind: str, instead: str = "Call `emulate predict` from your program instead.") -> None:
        self._kind, self._instead = kind, instead
        self.by_class: dict[type, Callable[..., Any]] = {}

    def of(self, *classes: type) -> Callable[[Function], Function]:
        """A decorator that states the formula of these classes."""

        def stated(formula: Function) -> Function:
            self.by_class |= dict.fromkeys(classes, formula)
            return formula

        return stated

    def __call__(self, part: Any, *arguments: Any) -> Any:
        if type(part) not in self.by_class:
            function = getattr(part, "function", None)  # as a trend of the user's own has
            name = getattr(function, "__name__", type(function or part).__name__)
            raise InputError(
                f"The {self._kind} {name!r} cannot be exported, as it exists only as Python code. {self._instead}"
            )
        return self.by_class[type(part)](part, *arguments)
