"""Normalizing on the host, against nodes in front of the network that take the picture's bytes.

python benchmarks/normalization.py MODEL [--provider CUDAExecutionProvider]
"""

import time
from pathlib import Path

import click
import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from goosesight.detection.model import read_model
from goosesight.runtime import hardware


def with_front(model, width, height):
    proto, recipe = onnx.load_from_string(model.graph), model.recipe
    constants = {
        "front_order": np.array([2, 1, 0] if recipe.color_order == "rgb" else [0, 1, 2]),
        "front_gain": np.float32(recipe.scale / np.array(recipe.std)).reshape(3, 1, 1),
        "front_offset": np.float32(-np.array(recipe.mean) / recipe.std).reshape(3, 1, 1),
    }
    nodes = [
        helper.make_node("Cast", ["bgr"], ["front_float"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Transpose", ["front_float"], ["front_planes"], perm=(0, 3, 1, 2)),
        helper.make_node("Gather", ["front_planes", "front_order"], ["front_ordered"], axis=1),
        helper.make_node("Mul", ["front_ordered", "front_gain"], ["front_scaled"]),
        helper.make_node("Add", ["front_scaled", "front_offset"], [model.input.name]),
    ]
    for node in reversed(nodes):
        proto.graph.node.insert(0, node)
    proto.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    proto.graph.input[0].CopyFrom(
        helper.make_tensor_value_info("bgr", onnx.TensorProto.UINT8, (1, height, width, 3))
    )
    return proto.SerializeToString()


@click.command(help=__doc__)
@click.argument("path", type=Path)
@click.option("--provider", default="CPUExecutionProvider")
def main(path, provider):
    model, options = read_model(path), ort.SessionOptions()
    options.intra_op_num_threads = 1
    width, height = model.input_size(640, 480)
    bgr = np.random.default_rng(0).integers(0, 256, (1, height, width, 3), np.uint8)
    tensor = np.empty((1, 3, height, width), np.float32)
    plain, fronted = (
        ort.InferenceSession(g, options, [provider]) for g in (model.graph, with_front(model, width, height))
    )

    def on_host():
        model.recipe.normalize(bgr[0], tensor[0])
        return plain.run(None, {model.input.name: tensor})

    ways = {"on the host": on_host, "in the graph": lambda: fronted.run(None, {"bgr": bgr})}
    np.testing.assert_allclose(*(way()[0] for way in ways.values()), atol=0.05)
    ways["the normalizing alone"] = lambda: model.recipe.normalize(bgr[0], tensor[0])
    times_ms = {name: [] for name in ways}
    for _ in range(20):
        for name, way in [
            pair for pair in ways.items() for _ in range(10)
        ]:  # in runs, so that caches are warm
            started = time.perf_counter()
            way()
            times_ms[name].append(1000 * (time.perf_counter() - started))
    print(f"{hardware.describe()}, {provider}, {width}x{height}")
    for name, times in times_ms.items():
        print(
            f"{name}: {np.median(times):.2f} ms, {np.median(times) / np.median(times_ms['on the host']):.3f}x"
        )


if __name__ == "__main__":
    main()
