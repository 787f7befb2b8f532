import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper
from pytest import approx

from goosesight.core.errors import ConfigError, GoosesightError
from goosesight.detection.detector import Detector
from goosesight.detection.engine import build_plan, make_logger
from goosesight.detection.model import read_model
from goosesight.detection.settings import DetectorSettings
from goosesight.sources.open import open_clip
from tests.kit.cuda import Gpu
from tests.kit.models import brightness_model, constant_model, goose_model, save, yolov8_output

BLACK = np.zeros((480, 640, 3), np.uint8)


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    gpu = Gpu()
    for name, module in gpu.modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    yield gpu
    gpu.check_released()


@pytest.fixture
def cpu_only(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycuda", None)
    if "CUDAExecutionProvider" in ort.get_available_providers():
        pytest.skip("this machine has a GPU")


@pytest.fixture
def goose(tmp_path):
    return goose_model(tmp_path / "goose.onnx")


def through_tensorrt(model, bgr=BLACK, **settings):
    with Detector(DetectorSettings(model=model, backend="tensorrt", **settings)) as detector:
        return detector.detect(bgr)


def test_auto_takes_tensorrt_where_it_works(gpu, goose):
    with Detector(DetectorSettings(model=goose)) as detector:
        assert detector.backend_choice == "tensorrt 10.3.0 (Orin sm_87, fp32)"


def test_tensorrt_and_the_cpu_give_the_same_boxes_for_a_real_model(gpu, shared):
    bgr = next(open_clip(shared / "data/rgbd/d435_airplane").frames).bgr
    settings = {"model": shared / "models/yolox_nano.onnx", "target": ("airplane",), "min_score": 0.1}
    with Detector(DetectorSettings(backend="cpu", **settings)) as detector:
        expected = detector.detect(bgr)
    assert len(expected)
    assert through_tensorrt(bgr=bgr, **settings).boxes == approx(expected.boxes, abs=0.01)


def test_class_names_and_half_precision_survive_in_an_engine(gpu, tmp_path):
    output = yolov8_output([((100, 240, 200, 340), 0.9, 1)], 3)
    model = constant_model(tmp_path / "m.onnx", output, dtype=np.float16, names=["pad", "person", "car"])
    assert list(through_tensorrt(model).labels) == ["person"]


def test_another_thread_infers_a_thousand_frames_without_allocating(gpu, tmp_path):
    levels = [120 + index % 130 for index in range(1000)]
    with Detector(DetectorSettings(model=brightness_model(tmp_path / "m.onnx")), (64, 64)) as detector:
        allocations = gpu.allocations
        with ThreadPoolExecutor(1) as worker:
            found = list(
                worker.map(lambda level: detector.detect(np.full((64, 64, 3), level, np.uint8)), levels)
            )
        assert gpu.allocations == allocations == 2
    assert [one.scores[0] * 255 for one in found] == approx(levels)


def test_a_new_picture_size_gets_its_own_engine_and_frees_the_old(gpu, tmp_path):
    with Detector(DetectorSettings(model=brightness_model(tmp_path / "m.onnx")), (64, 64)) as detector:
        assert detector.detect(np.full((96, 128, 3), 255, np.uint8)).scores == approx([1])
        assert (gpu.builds, len(gpu.memory)) == (2, 2)


def test_a_failed_launch_is_an_error_and_not_the_last_frames_answer(gpu, goose):
    with Detector(DetectorSettings(model=goose)) as detector:
        gpu.fail_next_run = True
        with pytest.raises(GoosesightError, match="could not run the engine"):
            detector.detect(BLACK)


def test_an_unchanged_set_up_is_not_rebuilt(gpu, goose):
    through_tensorrt(goose)
    through_tensorrt(goose)
    assert gpu.builds == 1


def test_new_weights_are_noticed_though_name_size_and_time_are_the_same(gpu, goose, caplog):
    caplog.set_level("INFO")
    through_tensorrt(goose)
    before = goose.stat()
    goose_model(goose, score=0.6)
    os.utime(goose, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert goose.stat().st_size == before.st_size
    assert through_tensorrt(goose).scores == approx([0.6])
    assert "is for another model" in caplog.text


@pytest.mark.parametrize("change", ["another tensorrt", "another gpu", "precision", "cut off"])
def test_a_stale_engine_is_rebuilt_and_the_log_says_why(gpu, goose, tmp_path, caplog, change):
    caplog.set_level("INFO")
    through_tensorrt(goose)
    [engine] = (tmp_path / "cache").glob("*.engine")
    if change == "another tensorrt":
        gpu.trt.__version__ = "10.16.0"
    elif change == "another gpu":
        gpu.name = "Thor"
    elif change == "precision":
        engine.write_bytes(engine.read_bytes().replace(b'"precision":"', b'"precision":"x', 1))
    else:
        engine.write_bytes(engine.read_bytes()[: engine.stat().st_size // 2])
    assert through_tensorrt(goose).scores == approx([0.9], abs=0.001)
    assert gpu.builds == 2
    assert change in caplog.text


def test_the_double_is_strict(gpu):
    with pytest.raises(AssertionError, match="no current context"):
        gpu.cuda.mem_alloc(4)


@pytest.mark.parametrize("backend", ["tensorrt", "cuda"])
def test_a_back_end_asked_for_by_name_never_falls_back(cpu_only, goose, backend):
    with pytest.raises(ConfigError, match=f'cannot run on {backend}: .*"cpu"'):
        Detector(DetectorSettings(model=goose, backend=backend))


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_listed_but_does_not_load_is_caught(cpu_only, goose, monkeypatch):
    monkeypatch.setattr(
        ort, "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    with pytest.raises(ConfigError, match="CUDAExecutionProvider is listed, but the model loaded on CPU"):
        Detector(DetectorSettings(model=goose, backend="cuda"))


def test_auto_says_what_it_took_and_why(cpu_only, goose):
    with Detector(DetectorSettings(model=goose)) as detector:
        assert "(CPU, " in detector.backend.name
        assert all(f"not {name}: " in detector.backend_choice for name in ("tensorrt", "cuda"))


@pytest.fixture(scope="module")
def real_tensorrt():
    trt = pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is for x86-64 only")
    return trt, make_logger(trt)


@pytest.mark.parametrize("name", ["yolox_nano", "yolov5n", "bundled"])
def test_the_real_tensorrt_parses_and_builds(real_tensorrt, shared, name):
    model = read_model(None if name == "bundled" else shared / f"models/{name}.onnx")
    width, height = model.input_size(640, 480)
    assert len(build_plan(*real_tensorrt, model.graph, (1, 3, height, width))) > 100_000


def test_the_real_tensorrts_refusal_names_the_node(real_tensorrt, tmp_path):
    image, out = (helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, 3, 8, 8)) for name in "xy")
    graph = helper.make_graph([helper.make_node("Honk", ["x"], ["y"], "odd")], "g", [image], [out])
    with pytest.raises(GoosesightError, match=r"refuses node odd \(Honk\)"):
        build_plan(*real_tensorrt, save(graph, tmp_path / "m.onnx", {}).read_bytes(), (1, 3, 8, 8))
