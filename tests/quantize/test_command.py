import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

from goosesight.detection.detector import Detector
from goosesight.detection.model import read_model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.build import build
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.evaluate.scoring import Outcome
from goosesight_tools.quantize.calibration import tensors_on
from goosesight_tools.quantize.comparison import Limits, compare, first_fault
from goosesight_tools.quantize.samples import Samples, read_pictures
from tests.kit.command import goosesight, refusal
from tests.kit.folders import write_clip, write_image
from tests.kit.models import goose_model, save, yolov8_output

TWENTY_GEESE = yolov8_output([((30 * n, 100, 30 * n + 20, 120), 0.9, 0) for n in range(20)], 1, 20)


def chain(path, *gains, mixed_from):
    """Twenty geese, behind 1 x 1 convolutions. From `mixed_from` on, one tensor holds boxes and scores."""
    constants = {"geese": TWENTY_GEESE[..., None], "zero": np.float32(0), "shape": np.array([1, 5, 20])}
    nodes = [
        helper.make_node("ReduceMax", ["images"], ["peak"], keepdims=0),
        helper.make_node("Mul", ["peak", "zero"], ["nothing"]),
    ]
    constants["ones"], last = np.ones((1, 5, 20, 1), np.float32), "x0"
    nodes.append(helper.make_node("Add", ["ones", "nothing"], [last]))
    for index, gain in enumerate(gains):
        if index == mixed_from:
            nodes.append(helper.make_node("Mul", [last, "geese"], [last := "mixed"]))
        constants[f"w{index}"] = gain * np.eye(5, dtype=np.float32)[..., None, None]
        nodes.append(helper.make_node("Conv", [last, f"w{index}"], [last := f"x{index + 1}"], f"conv{index}"))
    nodes.append(helper.make_node("Reshape", [last, "shape"], ["output"]))
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, (1, 3, 480, 640))],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, (1, 5, 20))],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return save(graph, path, {"names": "['goose']"})


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip", 2, depth=False)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def scores_of(path):
    with Detector(DetectorSettings(model=path)) as detector:
        return detector.detect(np.zeros((480, 640, 3), np.uint8)).scores


def test_a_build_that_would_find_nothing_is_rejected_and_nothing_is_written(tmp_path, clip, out):
    done = goosesight(
        "model", "quantize", chain(tmp_path / "m.onnx", 1, mixed_from=0), "--images", clip, "-o", out
    )
    assert (done.returncode, out.exists()) == (1, False)
    assert "keeps 0 of 20 detections, so nothing was written" in done.stderr


def test_the_sensitive_layer_is_found_named_and_left_in_float(tmp_path, clip, out):
    done = goosesight(
        "model", "quantize", chain(tmp_path / "m.onnx", *[1] * 10, mixed_from=9), "--images", clip, "-o", out
    )
    assert "9 of 10 convolutions are in int8.\nLeft in float, most sensitive first: conv9\n" in done.stdout
    assert (read_model(out).precision, read_model(out).names) == ("int8", ("goose",))
    assert scores_of(out) == approx([0.9] * 20, abs=0.01)


def test_layers_that_would_overflow_fp16_stay_in_fp32(tmp_path, clip, out):
    model = chain(tmp_path / "m.onnx", 1, 1e5, 1e-5, 1, mixed_from=3)
    done = goosesight("model", "quantize", model, "--images", clip, "--precision", "fp16", "-o", out)
    assert "2 of 4 convolutions are in fp16" in done.stdout
    kinds = {tensor.name: tensor.data_type for tensor in onnx.load(out).graph.initializer}
    assert [kinds.get(f"w{index}/half") == TensorProto.FLOAT16 for index in range(4)] == [
        True,
        False,
        False,
        True,
    ]
    assert scores_of(out) == approx([0.9] * 20, abs=0.01)


@pytest.mark.parametrize("content", [[], ["notes.txt", "color/.DS_Store"]])
def test_a_folder_without_pictures_is_refused_by_name(tmp_path, out, content):
    (empty := tmp_path / "calibration").mkdir()
    for name in content:
        (empty / name).parent.mkdir(exist_ok=True)
        (empty / name).touch()
    assert f"{empty}: holds no " in refusal(
        "model", "quantize", goose_model(tmp_path / "m.onnx"), "--images", empty, "-o", out
    )


def test_a_quantized_model_is_refused_by_name(shared, clip, out):
    line = refusal(
        "model", "quantize", shared / "models/yolov8n_int8.onnx", "--images", clip, "-o", out, status=78
    )
    assert "yolov8n_int8.onnx: is already quantized" in line


def test_pictures_in_which_the_model_finds_nothing_prove_nothing(tmp_path, clip, out):
    assert "proves nothing" in refusal(
        "model", "quantize", goose_model(tmp_path / "m.onnx", score=0), "--images", clip, "-o", out
    )


def test_an_existing_file_is_not_overwritten(tmp_path, clip, out):
    out.write_text("precious")
    assert "already exists" in refusal(
        "model", "quantize", goose_model(tmp_path / "m.onnx"), "--images", clip, "-o", out
    )
    assert out.read_text() == "precious"


def test_calibration_is_fed_the_very_tensor_that_flight_is(tmp_path):
    path, photo = (
        goose_model(tmp_path / "m.onnx"),
        write_image(tmp_path / "photos/a.png", (0, 128, 255), (720, 1280, 3)),
    )
    [picture] = read_pictures(photo.parent, 9)
    graph = onnx.load(path)
    graph.graph.node.append(helper.make_node("Identity", ["images"], ["fed"]))
    [tensors] = tensors_on(read_model(path), graph, ["fed"], [picture])
    with Detector(DetectorSettings(model=path)) as detector:
        detector.detect(picture.load()[0])
        assert np.array_equal(tensors["fed"], detector.backend.input_buffer(640, 480))
    assert tensors["fed"][0, :, 240, 320] == approx((1, 0.502, 0), abs=0.001)


def test_a_recording_is_checked_on_other_stretches_than_it_is_calibrated_on(tmp_path):
    pictures = read_pictures(write_clip(tmp_path, 60, depth=False), 12)
    samples = Samples.split([pictures])
    levels = [
        [picture.load()[0][0, 0, 0] for picture in part] for part in (samples.calibration, samples.check)
    ]
    assert (len(levels[0]), len(levels[1]), set(levels[0]) & set(levels[1])) == (4, 8, set())
    assert max(levels[1]) > 50


def test_build_checks_the_engine_and_leaves_it_for_the_service(gpu):
    done = CliRunner().invoke(build, [], catch_exceptions=False)
    assert "int8), on 40 pictures: passed" in done.output
    with Detector(DetectorSettings()):
        assert gpu.builds == 1


def test_an_engine_that_build_rejects_stays_rejected_until_it_passes(gpu):
    gpu.distort = lambda answer: answer * np.array([1, 1, 1, 1, 0.4, 0.4, 0.4])[:, None]
    assert "it will not be used" in str(CliRunner().invoke(build, []).exception)
    with Detector(DetectorSettings()) as detector:
        assert "not tensorrt: `goosesight model build` rejected" in detector.opened.choice
    gpu.distort = lambda answer: answer
    assert CliRunner().invoke(build, []).exit_code == 0


def test_a_flock_does_not_hide_the_loss_of_every_person():
    boxes, labels = (
        np.array([[n, 0, n + 1, 1] for n in range(500)]) * 20,
        np.array(["goose"] * 490 + ["person"] * 10, object),
    )
    before, after = (
        [Outcome(Picture("", np.zeros(0)), np.zeros((0, 4)), boxes[:n], np.ones(n), labels[:n])]
        for n in (500, 490)
    )
    assert first_fault(compare(before, after, read_model()), Limits()) == "keeps 0 of 10 detections (person)"


def test_build_without_tensorrt_is_one_line(tmp_path):
    assert "cannot run on tensorrt" in refusal("model", "build", goose_model(tmp_path / "m.onnx"), status=78)
