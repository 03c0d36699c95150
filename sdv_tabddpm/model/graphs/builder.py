"""An ONNX graph, node by node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

OPSET, IR_VERSION = 18, 10


class Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self.count = 0

    def constant(self, value: Any) -> str:
        array = np.asarray(value.detach() if isinstance(value, Tensor) else value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        elif array.dtype.kind == "i" and isinstance(value, int | list):
            array = array.astype(np.int64)  # numpy 1 on Windows would make it int32, which ONNX's axes may not be
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"c{len(self.constants)}")
        return self.constants[key].name

    def many(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Inputs are names of earlier outputs, or constants."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [f"v{self.count + index}" for index in range(count)]
        self.count += count
        self.nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def __call__(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.many(kind, 1, *inputs, **attributes)[0]

    def halved(self, weights: Tensor) -> str:
        """Stored in 16 bits, which halves a file. onnxruntime widens them once, on opening it."""
        return self.to_float(self.constant(weights.half()))

    def columns(self, matrix: str, count: int) -> list[str]:
        return self.many("Split", count, matrix, axis=1, num_outputs=count)

    def to_int(self, values: str) -> str:
        return self("Cast", values, to=TensorProto.INT64)

    def to_float(self, values: str) -> str:
        return self("Cast", values, to=TensorProto.FLOAT)

    def only_if(self, condition: str, first_node: int, result: str, otherwise: Any) -> str:
        """Move the nodes from `first_node` on into a branch that yields `result`."""

        def branch(nodes: list[onnx.NodeProto], output: str) -> onnx.GraphProto:
            return helper.make_graph(
                nodes, output, [], [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
            )

        self.nodes, then = self.nodes[:first_node], branch(self.nodes[first_node:], result)
        fallback = self("Identity", otherwise)
        return self("If", condition, then_branch=then, else_branch=branch([self.nodes.pop()], fallback))

    def step(self, tensors: Sequence[Mapping[str, Any]], states: Sequence[str]) -> onnx.ModelProto:
        """The graph of a chain's step, which gives the next `states` of those `tensors`."""

        def declare(prefix: str, tensor: Mapping[str, Any]) -> onnx.ValueInfoProto:
            dtype = helper.np_dtype_to_tensor_dtype(np.dtype(tensor["dtype"]))
            return helper.make_tensor_value_info(prefix + tensor["name"], dtype, ["rows", tensor["width"]])

        inputs = [
            helper.make_tensor_value_info("step", TensorProto.INT64, [1]),
            *(declare("", each) for each in tensors),
        ]
        outputs = [declare("next_", each) for each in tensors if each["role"] == "state"]
        ends = [helper.make_node("Identity", [state], [each.name]) for state, each in zip(states, outputs, strict=True)]
        graph = helper.make_graph(self.nodes + ends, "step", inputs, outputs, list(self.constants.values()))
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
