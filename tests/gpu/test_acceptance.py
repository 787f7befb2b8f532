"""`pytest -m gpu`: what only a GPU can show. On a Jetson a missing back end fails; elsewhere it skips."""

import importlib.util
from concurrent.futures import ThreadPoolExecutor

import onnxruntime as ort
import pytest
from pytest import approx

from goosesight.detection.detector import Detector
from goosesight.detection.model import bundled_model, read_model
from goosesight.detection.settings import DetectorSettings
from goosesight.runtime import hardware
from goosesight_tools.build import build_and_check, simulated_pictures
from goosesight_tools.quantize import comparison

pytestmark = pytest.mark.gpu
SIZE = (640, 480)


def require(present, what):
    if not present:
        (pytest.fail if hardware.is_jetson() else pytest.skip)(f"{what} is not installed")


@pytest.fixture
def tensorrt():
    for package in ("tensorrt", "pycuda"):
        require(importlib.util.find_spec(package), package)


@pytest.fixture(scope="module")
def pictures():
    return simulated_pictures(SIZE)


@pytest.mark.parametrize(
    "settings",
    [
        DetectorSettings(),
        DetectorSettings(model=bundled_model()),
        DetectorSettings(model=bundled_model(), fp16=False),
    ],
    ids=["int8", "fp16", "fp32"],
)
def test_tensorrt_sees_what_the_cpu_sees(tensorrt, pictures, settings):
    report = build_and_check(settings, SIZE, pictures)
    print(hardware.describe(), report, sep="\n")
    assert "passed" in report


def test_tensorrt_gives_each_of_1000_frames_its_own_answer_on_another_thread(tensorrt, pictures):
    frames = [pictures[0].load()[0], pictures[-1].load()[0]]
    with Detector(DetectorSettings(backend="tensorrt"), SIZE) as detector, ThreadPoolExecutor(1) as worker:
        expected = [detector.detect(bgr).boxes for bgr in frames]
        for index, found in enumerate(worker.map(detector.detect, frames * 500)):
            assert found.boxes == approx(expected[index % 2], abs=0.01)
    assert all(map(len, expected))


def test_onnx_runtimes_cuda_sees_what_the_cpu_sees(pictures):
    require("CUDAExecutionProvider" in ort.get_available_providers(), "onnxruntime-gpu")
    model, outcomes = read_model(), []
    for backend in ("cpu", "cuda"):
        with Detector(
            comparison.seeing_everything(model, DetectorSettings(backend=backend)), SIZE
        ) as detector:
            outcomes.append(comparison.look(detector, pictures))
    rows = comparison.compare(*outcomes, model)
    print(detector.backend.name, comparison.as_table(rows, "CPU", "CUDA"), sep="\n")
    assert rows[0].kept >= 0.99 * rows[0].detections > 100
