"""FP16 written into the ONNX graph, which is how a strongly typed TensorRT network is told of it.

ONNX Runtime's converter will not do: it rounds to FP16 even between two nodes that it leaves in FP32.
"""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WEIGHTED = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
# These follow their input into FP16. Softmax, norms and all else stay in FP32, where they cannot overflow.
FIRST_INPUT_IS_DATA = frozenset(
    {"AveragePool", "DepthToSpace", "GlobalAveragePool", "MaxPool", "Reshape", "Resize", "Slice", "Split"}
    | {"HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Relu", "Sigmoid", "Tanh", "Transpose"}
)
ALL_INPUTS_ARE_DATA = WEIGHTED | {"Add", "BatchNormalization", "Clip", "Concat", "Mul", "PRelu", "Sub"}
LARGEST = float(np.finfo(np.float16).max)


def name_nodes(model: onnx.ModelProto) -> None:
    """Gives a name of its own to each node that lacks one."""
    taken = set()
    for index, node in enumerate(model.graph.node):
        if not node.name or node.name in taken:
            node.name = f"{node.op_type}_at_{index}"
        taken.add(node.name)


def to_half(content: bytes, exempt: Collection[str] = ()) -> onnx.ModelProto:
    """Inputs, outputs and the nodes named in `exempt` stay in FP32.

    So does all that follows the last weights: in FP16 a coordinate beyond 1024 px has no fraction left.
    """
    name_nodes(model := onnx.load_from_string(content))
    graph, weights = model.graph, {tensor.name: tensor for tensor in model.graph.initializer}
    trunk = _trunk(graph).difference(exempt)
    nodes: list[onnx.NodeProto] = []
    halved: set[str] = set()  # tensors that have an FP16 twin
    owed: dict[str, None] = {}  # those of them that do not yet exist in FP32

    def as_half(name: str) -> str:
        if name not in halved and name in weights:
            values = numpy_helper.to_array(weights[name]).clip(-LARGEST, LARGEST).astype(np.float16)
            graph.initializer.append(numpy_helper.from_array(values, f"{name}/half"))
        elif name not in halved:
            nodes.append(helper.make_node("Cast", [name], [f"{name}/half"], to=TensorProto.FLOAT16))
        halved.add(name)
        return f"{name}/half"

    def restore(names: Collection[str]) -> None:
        for name in [name for name in dict.fromkeys(names) if name in owed]:
            nodes.append(helper.make_node("Cast", [f"{name}/half"], [name], to=TensorProto.FLOAT))
            del owed[name]

    for node in graph.node:
        count = (
            len(node.input) if node.op_type in ALL_INPUTS_ARE_DATA else node.op_type in FIRST_INPUT_IS_DATA
        )
        if node.name in trunk and (node.op_type in WEIGHTED or halved.intersection(node.input[:count])):
            node.input[:count] = [name and as_half(name) for name in node.input[:count]]
            results = node.output[: len(node.output) if node.op_type == "Split" else 1]
            halved.update(results)
            owed.update(dict.fromkeys(results))
            node.output[: len(results)] = [f"{name}/half" for name in results]
        # A branch or a loop may read any tensor.
        restore(list(owed) if any(a.HasField("g") for a in node.attribute) else node.input)
        nodes.append(node)
    restore([output.name for output in graph.output])
    _replace_nodes(graph, nodes, unneeded=halved.intersection(weights))
    model.ir_version = max(model.ir_version, 4)  # before that, every weight had to be listed as an input
    return model


def to_single(content: bytes) -> onnx.ModelProto:
    """An FP16 model in FP32 throughout."""
    model = onnx.load_from_string(content)
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    for tensor in [*model.graph.initializer, *(a.t for a in attributes if a.HasField("t"))]:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name)
            )
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
    for value in [*model.graph.input, *model.graph.output, *model.graph.value_info]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    return model


def _trunk(graph: onnx.GraphProto) -> set[str]:
    """The nodes that have weights, or lead to one that has."""
    needed, names = set[str](), set[str]()
    for node in reversed(graph.node):
        if node.op_type in WEIGHTED or needed.intersection(node.output):
            needed.update(node.input)
            names.add(node.name)
    return names


def _replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto], unneeded: set[str]) -> None:
    """Also drops those of the `unneeded` weights that no node reads."""
    unneeded = unneeded.difference(name for node in nodes for name in node.input)
    initializers = [tensor for tensor in graph.initializer if tensor.name not in unneeded]
    inputs = [value for value in graph.input if value.name not in unneeded]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, inputs, graph.output, initializers))
