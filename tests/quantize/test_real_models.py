"""Real models through the command, and then through the real TensorRT parser and builder."""

from dataclasses import replace

import onnx
import pytest
from onnx import TensorProto, helper

from goosesight.core.errors import GoosesightError
from goosesight.detection.blueprint import Blueprint
from goosesight.detection.detector import Detector
from goosesight.detection.engine import build_plan, make_logger
from goosesight.detection.half import to_half, to_single
from goosesight.detection.model import bundled_model, read_model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.build import simulated_pictures
from goosesight_tools.quantize import comparison
from goosesight_tools.quantize.converters import Int8
from goosesight_tools.quantize.samples import read_pictures
from tests.kit.command import goosesight
from tests.kit.models import save

NAMES = ["yolox_nano", "yolox_nano_v8_480x640", "yolov5n"]


@pytest.fixture(scope="module")
def trt():
    return pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is for x86-64 only")


@pytest.fixture(scope="module", params=NAMES)
def models(request, shared, tmp_path_factory):
    """A float model, and what the command makes of it."""
    source, out = shared / f"models/{request.param}.onnx", tmp_path_factory.mktemp("int8") / "int8.onnx"
    done = goosesight(
        "model", "quantize", source, "--images", shared / "data/extra/coco_outdoor", "--out", out
    )
    assert done.returncode == 0, done.stderr
    return source, out


def int8_share(path):
    """Of the convolutions, those whose input and weights both come out of a DequantizeLinear."""
    nodes = onnx.load(path).graph.node
    dequantized = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    convolutions = [node for node in nodes if node.op_type == "Conv"]
    return sum(dequantized.issuperset(node.input[:2]) for node in convolutions) / len(convolutions)


def kept_share(source, quantized, pictures):
    model, outcomes = read_model(source), []
    for path in (source, quantized):
        with Detector(
            comparison.seeing_everything(model, DetectorSettings(model=path, backend="cpu"))
        ) as detector:
            outcomes.append(comparison.look(detector, pictures))
    row = comparison.compare(*outcomes, model)[0]
    assert row.detections > 100
    return row.kept / row.detections


def engine_as_the_service_would_build_it(trt, path, tmp_path):
    settings = DetectorSettings(model=path)
    blueprint = Blueprint.of(model := read_model(path), settings)
    width, height = model.input_size(640, 480)
    plan = build_plan(trt, make_logger(trt), blueprint.graph(), (1, 3, height, width), tmp_path / "timings")
    assert len(plan) > 100_000
    return blueprint.precision


def test_int8_keeps_the_detections_on_photos_that_it_never_saw(models, shared):
    assert int8_share(models[1]) >= 0.7
    assert kept_share(*models, read_pictures(shared / "data/extra/coco_people", 100)) >= 0.95


def test_tensorrt_builds_it_in_fp16_and_int8(models, trt, tmp_path):
    assert [engine_as_the_service_would_build_it(trt, path, tmp_path) for path in models] == ["fp16", "int8"]


def test_tensorrt_builds_the_bundled_detector_in_fp16_and_int8(trt, tmp_path):
    built = [engine_as_the_service_would_build_it(trt, path, tmp_path) for path in (bundled_model(), None)]
    assert built == ["fp16", "int8"]


def test_the_bundled_int8_file_is_made_from_the_bundled_detector():
    metadata = {entry.key: entry.value for entry in onnx.load(bundled_model(int8=True)).metadata_props}
    assert metadata["quantized_from"] == read_model().sha256
    assert int8_share(bundled_model(int8=True)) >= 0.7
    assert kept_share(bundled_model(), bundled_model(int8=True), simulated_pictures((640, 480))) >= 0.95


def test_tensorrts_refusal_names_the_node(trt, tmp_path):
    image, out = (helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, 3, 8, 8)) for name in "xy")
    graph = helper.make_graph([helper.make_node("Honk", ["x"], ["y"], "odd")], "g", [image], [out])
    content = save(graph, tmp_path / "m.onnx", {}).read_bytes()
    with pytest.raises(GoosesightError, match=r"refuses node odd \(Honk\)"):
        build_plan(trt, make_logger(trt), content, (1, 3, 8, 8), tmp_path / "timings")


def test_our_own_fp16_file_can_be_quantized_in_every_convolution():
    half = to_single(to_half(read_model().graph).SerializeToString())
    convert = Int8(replace(read_model(), graph=half.SerializeToString()), simulated_pictures((64, 64))[:1])
    assert len(convert.layers) == sum(node.op_type == "Conv" for node in half.graph.node)
