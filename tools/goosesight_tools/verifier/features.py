"""The candidate features, each as ONNX nodes: training and flight then run the very same arithmetic."""

from collections.abc import Callable, Mapping
from itertools import takewhile
from types import MappingProxyType

import numpy as np
import onnx
import onnxruntime as ort

from goosesight.core.units import Array
from goosesight.detection.model import read_model
from goosesight.detection.onnx_runtime import CPU
from goosesight.detection.verifier import BATCH, INPUT_PX
from goosesight_tools.verifier.graph import CROPS, Graph

FAR_VIEW_PX = 48  # a second, smaller view shows the network the shape where the first shows the texture
FOCUS = 0.17  # of the crop's side: the spread of the window over which a layer is averaged
GREY_PX = 32
HOG_BINS, HOG_CELL_PX = 8, 4
# Two, three and four rectangles: edges, lines and a chequer.
HAAR_PATTERNS = ([[1, -1]], [[1], [-1]], [[1, -2, 1]], [[1], [-2], [1]], [[1, -1], [-1, 1]])
HAAR_SIDES_PX = (12, 18)


def detector(graph: Graph) -> str:
    """What each layer of the bundled detector makes of the crop's middle, in two views."""
    model = read_model()
    recipe, network = model.recipe, onnx.load_from_string(model.graph)
    near = _planes(graph)
    if recipe.color_order == "rgb":
        near = graph("Gather", near, [2, 1, 0], axis=1)
    mean, std = (np.reshape(values, (3, 1, 1)) for values in (recipe.mean, recipe.std))
    near = graph("Add", graph("Mul", near, recipe.scale / std), -mean / std)
    graph.nodes.append(
        onnx.helper.make_node("Concat", [near, _far_view(graph, near)], [model.input.name], axis=0)
    )
    means = [_focus(graph, name, side) for name, side in _borrow_layers(graph, network).items()]
    table = graph("Unsqueeze", graph("Concat", *means, axis=1), [0])
    views = graph("Reshape", table, [2, -1, 0])
    # The root evens out channels that are mostly silent and now and then loud.
    return graph("Sqrt", graph("Flatten", graph("Transpose", views, perm=[1, 0, 2])))


def _far_view(graph: Graph, planes: str) -> str:
    """Smaller, mirrored, and padded to the same size, so that both views are one batch."""
    zoom, rim = FAR_VIEW_PX / INPUT_PX, (INPUT_PX - FAR_VIEW_PX) // 2
    small = graph("Resize", planes, "", [1, 1, zoom, zoom], mode="linear")
    mirrored = graph("Slice", small, [-1], [-FAR_VIEW_PX - 1], [3], [-1])
    return graph("Pad", mirrored, [0, 0, rim, rim] * 2, mode="edge")


def _borrow_layers(graph: Graph, network: onnx.ModelProto) -> dict[str, int]:
    """Copies the detector's body. Gives the tensors that its convolutions read, and their side in cells."""
    for dim, size in zip(
        network.graph.input[0].type.tensor_type.shape.dim, (1, 3, INPUT_PX, INPUT_PX), strict=True
    ):
        dim.dim_value = size
    # The heads are the first convolutions that no ReLU follows.
    rectified = {node.input[0] for node in network.graph.node if node.op_type == "Relu"}
    body = list(takewhile(lambda n: n.op_type != "Conv" or n.output[0] in rectified, network.graph.node))
    used = {name for node in body for name in node.input}
    graph.nodes += body
    graph.weights += [weight for weight in network.graph.initializer if weight.name in used]
    shapes = {
        v.name: v.type.tensor_type.shape for v in onnx.shape_inference.infer_shapes(network).graph.value_info
    }
    _image, *layers = (node.input[0] for node in body if node.op_type == "Conv")
    return {name: shapes[name].dim[3].dim_value for name in (*layers, body[-1].output[0])}


def _focus(graph: Graph, layer: str, side: int) -> str:
    """(N, channels): the mean under a Gaussian window, so that the ground counts for less than the object."""
    bell = np.exp(-0.5 * (((np.arange(side) + 0.5) / side - 0.5) / FOCUS) ** 2)
    window = np.outer(bell, bell).ravel() / bell.sum() ** 2
    rows = graph("Reshape", layer, [0, 0, -1])
    return graph("Flatten", graph("MatMul", rows, window[:, None]))


def hog(graph: Graph) -> str:
    """Histograms of oriented gradients, normalized over the whole crop (L1, then the root)."""
    angles = np.arange(HOG_BINS) * np.pi / HOG_BINS
    across = np.outer([0, 1, 0], [-1, 0, 1])
    kernels = np.cos(angles)[:, None, None] * across + np.sin(angles)[:, None, None] * across.T
    along = graph("Abs", graph("Conv", _grey(graph), kernels[:, None], pads=[1] * 4))
    # A gradient votes only for the two directions nearest its own.
    floor = graph("Mul", graph("ReduceMax", along, axes=[1]), np.cos(np.pi / HOG_BINS))
    votes = graph("Slice", graph("Relu", graph("Sub", along, floor)), [4, 4], [-4, -4], [2, 3])
    cell = [HOG_CELL_PX] * 2
    cells = graph("Flatten", graph("AveragePool", votes, kernel_shape=cell, strides=cell))
    return graph("Sqrt", graph("Div", cells, graph("Add", graph("ReduceMean", cells, axes=[1]), 1e-3)))


def haar(graph: Graph) -> str:
    """Differences between neighbouring rectangles, as Viola and Jones use them."""
    grey, parts = _grey(graph), []
    for side in HAAR_SIDES_PX:
        kernels = [np.kron(p, np.ones((side // len(p), side // len(p[0])))) / side**2 for p in HAAR_PATTERNS]
        parts.append(graph("Flatten", graph("Conv", grey, np.array(kernels)[:, None], strides=[2, 2])))
    return graph("Concat", *parts, axis=1)


def _planes(graph: Graph) -> str:
    return graph("Cast", graph("Transpose", CROPS, perm=[0, 3, 1, 2]), to=onnx.TensorProto.FLOAT)


def _grey(graph: Graph) -> str:
    """(N, 1, GREY_PX, GREY_PX), with the crop's own brightness and contrast taken out."""
    step = INPUT_PX // GREY_PX
    grey = graph("Conv", _planes(graph), np.full((1, 3, step, step), 1 / (3 * step**2)), strides=[step] * 2)
    return graph("InstanceNormalization", grey, [1.0], [0.0], epsilon=16.0)


FEATURES: Mapping[str, Callable[[Graph], str]] = MappingProxyType(
    {"detector": detector, "HOG": hog, "Haar-like": haar}
)


def extract(batch: Array) -> dict[str, Array]:
    """For each kind of feature, a table with a row for each crop of `batch`."""
    graph, options = Graph(), ort.SessionOptions()
    options.intra_op_num_threads = 1
    model = graph.model({name: build(graph) for name, build in FEATURES.items()})
    session = ort.InferenceSession(model.SerializeToString(), options, [CPU])
    parts = [session.run(None, {CROPS: batch[at : at + BATCH]}) for at in range(0, len(batch), BATCH)]
    return {name: np.concatenate(rows) for name, rows in zip(FEATURES, zip(*parts, strict=True), strict=True)}
