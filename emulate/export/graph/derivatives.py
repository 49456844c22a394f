"""Forward-mode differentiation of a graph, so that a kernel's formula also gives its covariances with gradients."""

import numpy as np

from emulate.export.graph.expression import Expression, Value, as_expression, take
from emulate.export.graph.program import ancestors

_TINY = 1e-100  # stands in for a factor of zero, so that a product can be divided by any of its factors


def derivative(result: Value, variable: Expression, direction: Value) -> Value:
    """The rate at which `result` changes as `variable` moves along `direction`, which has the same shape.

    Examples:
        >>> from emulate.export.graph.program import evaluate, merged
        >>> x = Expression("input", (), (2,))
        >>> rate = derivative(np.square(x).sum(axis=0), x, np.array([1.0, 0.0]))
        >>> evaluate(merged({"rate": rate}), np.array([[3.0, 4.0]]))["rate"]
        array([6.])
    """
    result, rates = as_expression(result), {variable: direction}
    for step in ancestors([result]):
        if any(operand in rates for operand in step.operands):
            given = [rates.get(operand, np.zeros(operand.shape)) for operand in step.operands]
            rates[step] = _rate(step, given) + np.zeros(step.shape)
    return rates.get(result, np.zeros(result.shape))


def _rate(step: Expression, rates: list[Value]) -> Value:
    """The chain rule for one step, whose first and last operands a and b change at the rates da and db."""
    a, b, da, db = step.operands[0], step.operands[-1], rates[0], rates[-1]
    match step.operation:
        case "add":
            return da + db
        case "subtract":
            return da - db
        case "multiply":
            return da * b + a * db
        case "divide":
            return (da - step * db) / b
        case "minimum" | "maximum":
            return np.where(a < b, da, db) if step.operation == "minimum" else np.where(a < b, db, da)
        case "where":
            return np.where(a, rates[1], db)
        case "less" | "less_equal" | "equal":
            return 0.0
        case "absolute":
            return np.where(a < 0, -da, da)
        case "sqrt":  # A differentiable kernel is flat where a distance is zero.
            return da / (2 * step + _TINY)
        case "exp":
            return step * da
        case "log":
            return da / a
        case "sin":
            return np.sin(a + np.pi / 2) * da
        case "sum":
            return da.sum(axis=step.detail)
        case "prod":
            return (a + _TINY).prod(axis=step.detail or 0) * (da / (a + _TINY)).sum(axis=step.detail)
        case "reshape":
            return da.reshape(step.shape)
        case "take":
            return take(da, b)
        case "join":
            return np.concatenate(rates)
        case "matmul":
            return da @ b
    raise TypeError(f"The operation {step.operation!r} has no derivative.")
