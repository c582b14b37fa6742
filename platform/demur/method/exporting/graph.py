"""Building an ONNX graph with Python's operators. All real numbers are doubles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSETS = {"": 18, "ai.onnx.ml": 2}
_IR_VERSION = 8
_ROWS = "rows"


def _operator(name: str, *, swapped: bool = False) -> Any:
    def apply(self: "Value", other: object) -> "Value":
        return self.graph.op(name, *((other, self) if swapped else (self, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor with a row for each case. One number for each case is a matrix of one column."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # So that an array on the left of an operator leaves it to this class.
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", swapped=True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__, __matmul__ = _operator("And"), _operator("Or"), _operator("MatMul")
    equals, maximum, minimum = _operator("Equal"), _operator("Max"), _operator("Min")

    def op(self, name: str, *others: object, **attributes: Any) -> "Value":
        return self.graph.op(name, self, *others, **attributes)

    def __neg__(self) -> "Value":
        return self.op("Neg")

    def __invert__(self) -> "Value":
        return self.op("Not")

    def __abs__(self) -> "Value":
        return self.op("Abs")

    def log(self) -> "Value":
        return self.op("Log")

    def log1p(self) -> "Value":
        return self.op("Add", 1.0).log()

    def exp(self) -> "Value":
        return self.op("Exp")

    def is_missing(self) -> "Value":
        return ~self.op("Equal", self)

    def cast(self, kind: type) -> "Value":
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def choose(self, if_true: object, if_false: object) -> "Value":
        return self.op("Where", if_true, if_false)

    def columns(self, *which: int) -> "Value":
        return self.op("Gather", np.array(which, np.int64), axis=1)

    def at(self, columns: "Value") -> "Value":
        """For each row, its own columns."""
        return self.op("GatherElements", columns, axis=1)

    def look_up(self, table: object) -> "Value":
        """The table's entry, or row, for each of these positions."""
        return self.graph.op("Gather", table, self, axis=0)

    def row_of(self, table: np.ndarray) -> "Value":
        """The same for one position in each row, which gives a matrix."""
        return self.flat().look_up(table)

    def flat(self) -> "Value":
        return self.op("Squeeze", [1])

    def total(self) -> "Value":
        """Each row's sum, added from left to right as Demur's kernels add."""
        return self.op("CumSum", 1).columns(-1)

    def largest(self) -> "Value":
        return self.op("ReduceMax", [1])

    def first_largest(self) -> "Value":
        return self.op("ArgMax", axis=1)

    def any(self) -> "Value":
        return self.cast(np.float64).largest().op("Greater", 0.0)

    def ascending(self, width: int) -> "Value":
        return self.graph.op("TopK", self, [width], outputs=2, axis=1, largest=0)

    def filled(self, row: object) -> "Value":
        """The same row for each case."""
        row, rows = np.atleast_2d(np.asarray(row)), self.op("Shape", end=1)
        return self.graph.op("Expand", row, self.graph.op("Concat", rows, [1], axis=0))


def joined(*parts: Value) -> Value:
    return parts[0].op("Concat", *parts[1:], axis=1)


def softmax(margins: Value) -> Value:
    odds = (margins - margins.largest()).exp()
    shares: Value = odds / odds.total()
    return shares


def sigmoid(log_odds: Value) -> Value:
    chance: Value = 1.0 / (1.0 + (-log_odds).exp())
    return chance


class Graph:
    def __init__(self, outputs: Sequence[str]) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._outputs, self._numbers = outputs, count()

    def input(self, name: str, kind: type, width: int | None = None) -> Value:
        """A matrix that is so wide, or a vector. A name that an output has gets a prefix."""
        name = f"input_{name}" if name in self._outputs else name
        shape: list[str | int] = [_ROWS] if width is None else [_ROWS, width]
        described = _described(name, kind, shape)
        while self._inputs.setdefault(name, described) != described:
            described = _described(name := f"input_{name}", kind, shape)
        return Value(self, name).op("Unsqueeze", [1]) if width is None else Value(self, name)

    def op(self, name: str, *inputs: object, outputs: int = 1, **attributes: Any) -> Value:
        results = [self._new_name() for _ in range(outputs)]
        names = [self.constant(each).name for each in inputs]
        self._nodes.append(helper.make_node(name, names, results, **attributes))
        return Value(self, results[0])

    def constant(self, value: object) -> Value:
        if isinstance(value, Value):
            return value
        array = np.asarray(value)
        array = array.astype(object) if array.dtype.kind == "U" else array
        self._constants.append(numpy_helper.from_array(array, name := self._new_name()))
        return Value(self, name)

    def to_bytes(
        self, results: Sequence[tuple[Value, type, int | None]], notes: Mapping[str, str]
    ) -> bytes:
        """Each result comes with its type, and with its width unless it is a vector."""
        outputs = []
        for name, (value, kind, width) in zip(self._outputs, results, strict=True):
            given = value if width else value.flat()
            self._nodes.append(helper.make_node("Identity", [given.name], [name]))
            outputs.append(_described(name, kind, [_ROWS, width] if width else [_ROWS]))
        nodes, used = self._needed()
        constants = [each for each in self._constants if each.name in used]
        model = helper.make_model(
            helper.make_graph(nodes, "demur", list(self._inputs.values()), outputs, constants),
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="demur",
            producer_version=version("demur"),
        )
        helper.set_model_props(model, dict(notes))
        return bytes(model.SerializeToString())

    def _needed(self) -> tuple[list[onnx.NodeProto], set[str]]:
        nodes, used = [], set(self._outputs)
        for node in reversed(self._nodes):
            if used.intersection(node.output):
                nodes.append(node)
                used.update(node.input)
        return nodes[::-1], used

    def _new_name(self) -> str:
        return f"/demur/{next(self._numbers)}"


def _described(name: str, kind: type, shape: Sequence[str | int]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(object if kind is str else kind))
    return helper.make_tensor_value_info(name, element, shape)
