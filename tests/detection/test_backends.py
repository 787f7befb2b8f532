import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime as ort
import pytest
from onnx import TensorProto
from pytest import approx

from goosesight.core.errors import ConfigError, GoosesightError
from goosesight.detection.detector import Detector
from goosesight.detection.model import bundled_model
from goosesight.detection.settings import DetectorSettings
from goosesight.sources.open import open_clip
from tests.kit.models import brightness_model, constant_model, goose_model, yolov8_output

BLACK = np.zeros((480, 640, 3), np.uint8)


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
        assert detector.opened.choice == "tensorrt 10.3.0 (Orin sm_87, fp16)"


def test_tensorrt_and_the_cpu_give_the_same_boxes_for_a_real_model(gpu, shared):
    bgr = next(open_clip(shared / "data/rgbd/d435_airplane").frames).bgr
    settings = {"model": shared / "models/yolox_nano.onnx", "target": ("airplane",), "min_score": 0.1}
    with Detector(DetectorSettings(backend="cpu", **settings)) as detector:
        expected = detector.detect(bgr)
    assert len(expected)
    assert through_tensorrt(bgr=bgr, fp16=False, **settings).boxes == approx(expected.boxes, abs=0.01)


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
    settings = {}
    if change == "another tensorrt":
        gpu.trt.__version__ = "10.16.0"
    elif change == "another gpu":
        gpu.name = "Thor"
    elif change == "precision":
        settings["fp16"] = False
    else:
        engine.write_bytes(engine.read_bytes()[: engine.stat().st_size // 2])
    assert through_tensorrt(goose, **settings).scores == approx([0.9], abs=0.001)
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
        assert all(f"not {name}: " in detector.opened.choice for name in ("tensorrt", "cuda"))


def kinds_in(graph):
    return {node.op_type for node in graph.graph.node}, {
        tensor.data_type for tensor in graph.graph.initializer
    }


def test_the_default_is_the_bundled_int8_file(gpu):
    with Detector(DetectorSettings()) as detector:
        assert (detector.backend.name[-5:], detector.opened.model.path.name) == (
            "int8)",
            "detector_int8.onnx",
        )
    assert "QuantizeLinear" in kinds_in(gpu.graphs[0])[0]


def test_a_float_model_runs_in_fp16_and_the_log_says_so(gpu, caplog):
    caplog.set_level("INFO")
    through_tensorrt(bundled_model())
    assert TensorProto.FLOAT16 in kinds_in(gpu.graphs[0])[1]
    assert "runs in FP16" in caplog.text


def test_timings_are_kept_for_the_next_build_unless_damaged(gpu, goose, tmp_path):
    for score in (0.9, 0.8, 0.7):
        through_tensorrt(goose_model(goose, score=score))
        if score == 0.8:
            (tmp_path / "cache/timings.cache").write_bytes(b"cut")
    assert gpu.timings_given == [b"", b"+", b""]


def test_a_build_tells_of_its_progress(gpu, goose, caplog, monkeypatch):
    caplog.set_level("INFO")
    monkeypatch.setattr("goosesight.detection.engine.PROGRESS_PERIOD_S", 0)
    through_tensorrt(goose)
    assert "Computing costs 1/2" in caplog.text


@pytest.mark.parametrize("distort", [np.zeros_like, lambda answer: answer * np.nan])
def test_an_engine_that_answers_wrongly_is_neither_used_nor_cached(gpu, goose, tmp_path, distort):
    gpu.distort = distort
    with pytest.raises(ConfigError, match="disagrees with ONNX Runtime"):
        through_tensorrt(goose)
    assert list((tmp_path / "cache").glob("*.engine")) == []


def test_a_cache_that_cannot_be_written_costs_only_time(gpu, goose, caplog):
    assert len(through_tensorrt(goose, engine_cache=goose / "below a file")) == 1
    assert "made again at the next start" in caplog.text


def test_ctrl_c_ends_a_build_and_auto_does_not_go_on_to_the_cpu(gpu, goose):
    gpu.while_building = lambda: signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        Detector(DetectorSettings(model=goose))


def test_auto_passes_over_bindings_that_raise(gpu, goose):
    gpu.trt.Builder = lambda logger: int(None)
    with Detector(DetectorSettings(model=goose)) as detector:
        assert "not tensorrt: TensorRT failed" in detector.opened.choice


@pytest.mark.parametrize(
    "distort",
    [
        lambda answer: np.round(answer / 2.51) * 2.51,
        lambda answer: answer * np.array([1] * 4 + [0.1] * 3)[:, None],
    ],
    ids=["one scale for boxes and scores", "faint scores"],
)
def test_an_engine_with_right_boxes_that_finds_nothing_is_refused(gpu, distort):
    gpu.distort = distort
    with pytest.raises(ConfigError, match="int8 engine disagrees"):
        through_tensorrt(None)


def test_a_gpu_that_fails_to_start_is_worth_a_restart(gpu, goose):
    def fail():
        raise gpu.cuda.Error("not ready")

    gpu.cuda.init = fail
    with pytest.raises(GoosesightError, match="not ready") as failure:
        through_tensorrt(goose)
    assert failure.value.exit_status == 1
