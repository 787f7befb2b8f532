"""Builds an ONNX graph one operator at a time, so that features and classifiers read as formulas."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from goosesight.core.units import Array
from goosesight.detection.verifier import INPUT_PX

OPSET, IR_VERSION = 17, 8  # as the bundled detector, whose layers are borrowed
CROPS = "crops"


class Graph:
    """Its input is CROPS: (N, INPUT_PX, INPUT_PX, 3) BGR bytes."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Appends a node and gives the name of its output. An input is such a name, or numbers."""
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        output = f"{operator.lower()}{len(self.nodes)}"
        outputs = [f"{output}_values", output] if operator == "TopK" else [output]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return output

    def _constant(self, value: Array) -> str:
        name = f"constant{len(self.weights)}"
        kind = np.float32 if value.dtype.kind == "f" else np.int64
        self.weights.append(numpy_helper.from_array(value.astype(kind), name))
        return name

    def model(self, outputs: Mapping[str, str]) -> onnx.ModelProto:
        """`outputs` gives public names to tables with a row for each crop."""
        nodes = [helper.make_node("Identity", [inner], [name]) for name, inner in outputs.items()]
        graph = helper.make_graph(
            self.nodes + nodes,
            "verifier",
            [helper.make_tensor_value_info(CROPS, onnx.TensorProto.UINT8, ("n", INPUT_PX, INPUT_PX, 3))],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ("n", None)) for name in outputs],
            self.weights,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
