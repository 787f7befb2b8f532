"""Tiny ONNX detectors whose answer is known."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def constant_model(path, *outputs, shape=(1, 3, 640, 640), dtype=np.float32, names=None, **metadata):
    """Gives these outputs for any picture, though by way of it, so that no optimizer drops the input."""
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [
        helper.make_node("ReduceMax", ["images"], ["brightest"], keepdims=0),
        helper.make_node("Mul", ["brightest", "zero"], ["nothing"]),
    ]
    weights = [numpy_helper.from_array(np.zeros((), dtype), "zero")]
    for index, output in enumerate(outputs):
        weights.append(numpy_helper.from_array(np.asarray(output, dtype), f"answer{index}"))
        nodes.append(helper.make_node("Add", [f"answer{index}", "nothing"], [f"output{index}"]))
    graph = helper.make_graph(
        nodes,
        "constant",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info(f"output{i}", kind, np.shape(out)) for i, out in enumerate(outputs)],
        weights,
    )
    return save(graph, path, metadata | ({"names": str(dict(enumerate(names)))} if names else {}))


def save(graph, path, metadata):
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def yolov8_output(rows, classes, count=8400):
    """`rows` are corner boxes, each with a score and a class."""
    table = np.zeros((1, 4 + classes, count), np.float32)
    for index, ((x1, y1, x2, y2), score, kind) in enumerate(rows):
        table[0, :4, index] = ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1)
        table[0, 4 + kind, index] = score
    return table


def goose_model(path, box=(300, 220, 340, 260), score=0.9):
    """Sees one goose at this place in every 640x480 picture."""
    output = yolov8_output([(box, score, 0)], 1, 10)
    return constant_model(path, output, shape=(1, 3, 480, 640), names=["goose"])


def brightness_model(path):
    """One goose whose score is the picture's brightest value: shows whether an answer is this frame's."""
    base, mask = yolov8_output([((10, 10, 20, 20), 0, 0)], 1, 10), np.zeros((1, 5, 10), np.float32)
    mask[0, 4, 0] = 1
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMax", ["images"], ["brightest"], keepdims=0),
            helper.make_node("Mul", ["mask", "brightest"], ["score"]),
            helper.make_node("Add", ["base", "score"], ["output"]),
        ],
        "brightness",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, (1, 3, "height", "width"))],
        [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, base.shape)],
        [numpy_helper.from_array(base, "base"), numpy_helper.from_array(mask, "mask")],
    )
    return save(graph, path, {"names": "['goose']"})
