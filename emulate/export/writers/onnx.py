"""An ONNX model in float64. Each step becomes a tensor with a first axis for the points.

It keeps to operators for which runtimes have long had a float64 kernel.
"""

from functools import reduce
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from emulate.export.description import Description
from emulate.export.graph.expression import ELEMENTWISE, Constant, Expression, Shape
from emulate.export.graph.program import ancestors
from emulate.export.writers.text import wrapped
from emulate.version import __version__

_OPSET, _IR_VERSION = 13, 7  # of 2020, so that the runtimes inside other products can read it
_OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "minimum": "Min", "maximum": "Max"}
_OPERATORS |= {"absolute": "Abs", "sqrt": "Sqrt", "exp": "Exp", "log": "Log", "sin": "Sin"}
# A step of more numbers than this for one point, such as a cell's factor, would take gigabytes for a thousand points.
_LARGEST_BATCHED = 50_000
_COMPARISONS = {"less": "Less", "less_equal": "LessOrEqual"}


def write(description: Description, name: str) -> list[bytes]:
    steps = ancestors(description.results.values())
    is_large = max(step.size for step in steps if not isinstance(step, Constant)) > _LARGEST_BATCHED
    graph = _Graph("point" if is_large else "inputs")
    for step in steps:
        graph.add(step)
    results = {key: graph.for_each_point(result) for key, result in description.results.items()}
    used = {operand for node in graph.nodes for operand in node.input}  # a table of positions was replaced by integers
    tables = [table for key, table in graph.tables.items() if key in used]
    if is_large:
        graph.nodes, results = _point_by_point(graph.nodes, results, description)
    outputs = []
    for key, result in description.results.items():
        kind = TensorProto.BOOL if key == "outside" else TensorProto.DOUBLE
        graph.nodes.append(helper.make_node("Cast", [results[key]], [key], key, to=kind))
        outputs.append(helper.make_tensor_value_info(key, kind, ["points", *result.shape]))
    inputs = helper.make_tensor_value_info("inputs", TensorProto.DOUBLE, ["points", len(description.inputs)])
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, [inputs], outputs, tables),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="emulate",
        producer_version=__version__,
        doc_string="\n".join(wrapped(description.paragraphs())),
    )
    helper.set_model_props(model, description.metadata())
    return [model.SerializeToString()]


def _point_by_point(
    nodes: list[onnx.NodeProto], results: dict[str, str], description: Description
) -> tuple[list[onnx.NodeProto], dict[str, str]]:
    """A loop that gives these nodes each point as a batch of one, and the names of its results.

    A Scan would be shorter, but ONNX Runtime fails on one over no points.
    """

    def node(operator: str, inputs: list[str], name: str, **attributes: Any) -> onnx.NodeProto:
        return helper.make_node(operator, inputs, [name], name, **attributes)

    declared = helper.make_tensor_value_info
    body = helper.make_graph(
        [
            node("Identity", ["going"], "still_going"),
            node("Constant", [], "first_axis", value_ints=[0]),
            node("Gather", ["inputs", "place"], "row"),
            node("Unsqueeze", ["row", "first_axis"], "point"),
            *nodes,
            *(node("Squeeze", [name, "first_axis"], f"row_of_{key}") for key, name in results.items()),
        ],
        "one_point",
        [declared("place", TensorProto.INT64, []), declared("going", TensorProto.BOOL, [])],
        [
            declared("still_going", TensorProto.BOOL, []),
            *(declared(f"row_of_{key}", TensorProto.DOUBLE, each.shape) for key, each in description.results.items()),
        ],
    )
    stacked = {key: f"rows_of_{key}" for key in results}
    return [
        node("Shape", ["inputs"], "sizes"),
        node("Constant", [], "axis_of_points", value_int=0),
        node("Gather", ["sizes", "axis_of_points"], "count"),
        helper.make_node("Loop", ["count", ""], [*stacked.values()], "loop", body=body),
    ], stacked


class _Graph:
    def __init__(self, inputs: str) -> None:
        self._inputs = inputs
        self.nodes: list[onnx.NodeProto] = []
        self.tables: dict[str, TensorProto] = {}
        self._names: dict[Expression, str] = {}

    def add(self, step: Expression) -> None:
        self._names[step] = self._tensor(step)

    def for_each_point(self, step: Expression) -> str:
        """Also a constant is given the axis of points."""
        if not isinstance(step, Constant):
            return self._names[step]
        points = self._node("Gather", self._node("Shape", self._inputs), self._whole([0]))
        return self._node("Expand", self._names[step], self._node("Concat", points, self._whole(step.shape), axis=0))

    def _tensor(self, step: Expression) -> str:
        if isinstance(step, Constant):
            return self._table(f"table_{len(self.tables)}", step.value)
        names = [self._names[operand] for operand in step.operands]
        match step.operation:
            case "input":
                return self._inputs
            case "reshape":
                return self._shaped(names[0], step.shape)
            case "join":
                return self._node("Concat", *map(self.for_each_point, step.operands), axis=1)
            case "matmul":  # ONNX Runtime would fold a factor into a MatMul, in single precision.
                return self._node("Gemm", *names)
            case "take":
                return self._taken(step)
            case operation if operation in ELEMENTWISE:
                return self._elementwise(operation, [self._aligned(operand, step.ndim) for operand in step.operands])
            case operation:
                return self._reduced(operation, names[0], step.operands[0].shape, step.detail or 0)

    def _elementwise(self, operation: str, names: list[str]) -> str:
        if operation == "where":
            return self._node("Where", self._node("Cast", names[0], to=TensorProto.BOOL), *names[1:])
        if operation == "trunc":
            return self._node("Cast", self._node("Cast", *names, to=TensorProto.INT64), to=TensorProto.DOUBLE)
        if operation == "equal":
            return self._node(
                "Mul", self._elementwise("less_equal", names), self._elementwise("less_equal", names[::-1])
            )
        if operation in _COMPARISONS:
            return self._node("Cast", self._node(_COMPARISONS[operation], *names), to=TensorProto.DOUBLE)
        return self._node(_OPERATORS[operation], *names)

    def _reduced(self, operation: str, name: str, shape: Shape, axis: int) -> str:
        if operation == "sum":
            return self._node("ReduceSum", name, self._whole([axis + 1]), keepdims=0)
        if operation == "prod":
            factors = (self._node("Gather", name, self._whole(at), axis=axis + 1) for at in range(shape[axis]))
            return reduce(lambda first, second: self._node("Mul", first, second), factors)
        return self._node(f"Reduce{operation.title()}", name, axes=[axis + 1], keepdims=0)

    def _taken(self, step: Expression) -> str:
        table, positions = step.operands
        if isinstance(positions, Constant):
            rows = self._table(f"rows_{len(self.tables)}", positions.value.astype(np.int64))
            return self._node("Gather", self._names[table], rows, axis=1)
        name, zero = self._names[positions], self._table("zero", np.array(0.0))
        end = self._table(f"length_{len(table)}", np.array(float(len(table))))
        is_inside = self._node("And", self._node("LessOrEqual", zero, name), self._node("Less", name, end))
        rows = self._node("Cast", self._node("Where", is_inside, name, zero), to=TensorProto.INT64)
        if isinstance(table, Constant):
            return self._node("Gather", self._names[table], rows, axis=0)
        taken = self._node("GatherND", self._names[table], self._shaped(rows, (positions.size, 1)), batch_dims=1)
        return self._shaped(taken, step.shape)

    def _aligned(self, step: Expression, axes: int) -> str:
        """Broadcasting adds axes in front, and here that means behind the axis of points."""
        if isinstance(step, Constant) or step.ndim == axes:
            return self._names[step]
        return self._shaped(self._names[step], (1,) * (axes - step.ndim) + step.shape)

    def _shaped(self, name: str, shape: Shape) -> str:
        return self._node("Reshape", name, self._whole([0, *shape]))  # a zero keeps that axis as it is

    def _whole(self, numbers: Any) -> str:
        array = np.array(numbers, dtype=np.int64)
        return self._table("_".join(map(str, ["list" if array.ndim else "number", *array.flat])), array)

    def _table(self, name: str, array: np.ndarray) -> str:
        if name not in self.tables:
            self.tables[name] = numpy_helper.from_array(array, name)
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"step_{len(self.nodes)}"  # Nameless nodes make the optimiser of ONNX Runtime 1.20 fail.
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name
