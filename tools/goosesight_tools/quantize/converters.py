"""Float graphs to INT8 or FP16, as TensorRT takes them, with any chosen convolutions left in float."""

from collections.abc import Collection, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from goosesight.core.errors import ConfigError
from goosesight.core.units import Array
from goosesight.detection.half import name_nodes, to_half
from goosesight.detection.model import Model
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.quantize.calibration import INT8_MAX, SMALLEST_PEAK, int8_scales, peaks

PER_CHANNEL_OPSET, UPGRADED_OPSET = 13, 17
SAFE_IN_FP16 = 65504 / 4  # leaves room for brighter scenes than the calibration's


class Int8:
    """Q/DQ pairs on each convolution's input and weights: symmetric, and for the weights per channel.

    Nothing else is quantized, so an output that holds both coordinates and scores is never given one scale.
    """

    def __init__(self, model: Model, pictures: Sequence[Picture]) -> None:
        self._graph = _upgraded(model)
        self._weights = _constants(self._graph)
        convolutions = [
            n for n in self._graph.graph.node if n.op_type == "Conv" and n.input[1] in self._weights
        ]
        self.layers = [node.name for node in convolutions]
        if not convolutions:
            raise ConfigError(f"{model.path}: has no convolution to quantize; use --precision fp16")
        self._scales = int8_scales(model, self._graph, sorted({n.input[0] for n in convolutions}), pictures)

    def __call__(self, exempt: Collection[str]) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self._graph)
        chosen = set(self.layers).difference(exempt)
        activations = {node.input[0] for node in model.graph.node if node.name in chosen}
        nodes: list[onnx.NodeProto] = []
        paired: set[str] = set()

        def through_int8(name: str, scale: Array) -> str:
            if name not in paired:
                paired.add(name)
                constants = {f"{name}/scale": scale, f"{name}/zero": np.zeros(scale.shape, np.int8)}
                model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
                for kind, source, result in (
                    ("Quantize", name, "int8"),
                    ("Dequantize", f"{name}/int8", "float"),
                ):
                    inputs, label = [source, *constants], f"{name}/{kind}"
                    nodes.append(
                        helper.make_node(f"{kind}Linear", inputs, [f"{name}/{result}"], label, axis=0)
                    )
            return f"{name}/float"

        for node in model.graph.node:
            # With its skip connection in INT8 too, a residual block need write no float tensor.
            count = 1 if node.name in chosen else len(node.input) if node.op_type == "Add" else 0
            for index, name in enumerate(node.input[:count]):
                if name in activations:
                    node.input[index] = through_int8(name, np.array(self._scales[name], np.float32))
            if node.name in chosen:
                weights = numpy_helper.to_array(self._weights[node.input[1]]).astype(np.float32)
                largest = np.abs(weights).reshape(len(weights), -1).max(axis=1)
                node.input[1] = through_int8(
                    node.input[1], np.maximum(largest, SMALLEST_PEAK) / np.float32(INT8_MAX)
                )
            nodes.append(node)
        model.graph.ClearField("node")
        model.graph.node.extend(nodes)
        return model


class Fp16:
    """A CPU computes FP16 layers in FP32 and would hide an overflow, so the tensors' peaks must show it."""

    def __init__(self, model: Model, pictures: Sequence[Picture]) -> None:
        name_nodes(graph := onnx.load_from_string(model.graph))
        nodes = [node for node in graph.graph.node if node.op_type != "Constant"]
        peak = peaks(model, graph, [name for node in nodes for name in node.output if name], pictures)
        large = {name for name, value in peak.items() if value > SAFE_IN_FP16}
        self.layers = [node.name for node in nodes if node.op_type == "Conv"]
        self.overflowing = [node.name for node in nodes if large.intersection([*node.input, *node.output])]
        self._graph = graph.SerializeToString()

    def __call__(self, exempt: Collection[str]) -> onnx.ModelProto:
        return to_half(self._graph, [*exempt, *self.overflowing])


Converter = Int8 | Fp16


def _upgraded(model: Model) -> onnx.ModelProto:
    graph = onnx.load_from_string(model.graph)
    if (
        max(opset.version for opset in graph.opset_import if opset.domain in ("", "ai.onnx"))
        < PER_CHANNEL_OPSET
    ):
        try:
            graph = onnx.version_converter.convert_version(graph, UPGRADED_OPSET)
        except (RuntimeError, onnx.version_converter.ConvertError) as error:
            raise ConfigError(
                f"{model.path}: its opset is too old for INT8; export it with opset 17"
            ) from error
    graph.ir_version = max(graph.ir_version, 7)  # before 4, every weight had to be listed as an input
    name_nodes(graph)
    return graph


def _constants(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    found = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            found[node.output[0]] = node.attribute[0].t
        elif node.op_type in ("Identity", "Cast") and node.input[0] in found:
            found[node.output[0]] = found[node.input[0]]
    return found
