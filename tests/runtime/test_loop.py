import time
from itertools import islice

import numpy as np
import pytest
from pytest import approx

from goosesight.config import Config
from goosesight.core.errors import ConfigError
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.units import to_ns
from goosesight.detection.settings import DetectorSettings
from goosesight.mavlink import TargetReceiver
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import Source
from goosesight.sources.settings import CameraSettings
from tests.kit.command import free_port, wait_until
from tests.kit.models import constant_model, goose_model, yolov8_output
from tests.kit.scenes import lens_of, pose_of

BLACK, LENS = np.zeros((480, 640, 3), np.uint8), lens_of(640, 480, 400)
NADIR = CameraSettings(mount_rpy_deg=(0, -90, 0))


@pytest.fixture
def config(tmp_path):
    goose = DetectorSettings(model=goose_model(tmp_path / "goose.onnx", (315, 235, 325, 245)))
    return Config(camera=NADIR, detector=(goose,)).with_links()


def flying_north(count, pace="fast", newest_only=False):
    """The goose stays in the middle of the picture, so it too moves at 2 m/s."""
    frames = (Frame(index, to_ns(index / 30), BLACK, LENS) for index in range(count))
    return Source(frames, (640, 480), pace, newest_only, lambda time_ns: pose_of((2 * time_ns / 1e9, 0, -20)))


def run(config, source, inference_s=0.0):
    with Loop(config, source) as loop:
        infer = (backend := loop.detectors.each[0].backend).run
        backend.run = lambda: time.sleep(inference_s) or infer()
        return list(loop), loop


def test_replay_gives_the_same_results_however_slow_the_detector(config):
    quick, slow = ([o.result for o in run(config, flying_north(90), delay_s)[0]] for delay_s in (0.001, 0.1))
    assert [result.frame for result in slow] == list(range(90))
    assert slow[-1].exposure_ns / 1e9 == approx(2.967, abs=0.001)
    assert [result.targets for result in quick] == [result.targets for result in slow]
    assert len(slow[-1].targets) == 1


def test_a_slow_detector_gets_the_newest_frame_and_the_right_speed(config):
    outcomes, loop = run(config, flying_north(120, "realtime", newest_only=True), inference_s=0.2)
    assert len(outcomes) + loop.dropped == 120
    assert sum(not one.followed for o in outcomes for one in o.result.detections) <= 22
    assert outcomes[-1].frame.index == 119
    assert {target.id for outcome in outcomes for target in outcome.result.targets} == {1}
    assert outcomes[-1].result.targets[0].velocity_m_s == approx((2, 0, 0), abs=0.05)


def test_realtime_alone_drops_nothing(config):
    outcomes, loop = run(config, flying_north(10, "realtime"), inference_s=0.06)
    assert [(o.result.exposure_ns - loop.start_ns) for o in outcomes] == [
        to_ns(index / 30) for index in range(10)
    ]


def test_the_configured_delay_moves_the_pose_back(config):
    delayed = Config(camera=CameraSettings(mount_rpy_deg=(0, -90, 0), delay_ms=100), detector=config.detector)
    outcomes, loop = run(delayed.with_links(), flying_north(31))
    assert outcomes[-1].result.targets[0].position_m[0] == approx(1.8, abs=0.01)
    assert outcomes[-1].result.exposure_ns - loop.start_ns == to_ns(1)


def test_a_live_source_that_stalls_is_reported_blind(config):
    def frames():
        for index in range(10):
            yield Frame(index, time.monotonic_ns(), BLACK, LENS)
        while True:
            time.sleep(0.01)
            yield None

    address, source = (
        f"127.0.0.1:{free_port()}",
        Source(frames(), (640, 480), "live", faults=lambda: Fault.NONE),
    )
    with (
        TargetReceiver(f"udpin:{address}") as receiver,
        Loop(config.with_links(f"udpout:{address}"), source) as loop,
    ):
        assert list(islice(loop, 10))[-1].result.targets
        wait_until(
            lambda: (r := receiver.receive(1)).status.frame == 9 and r.status.faults.names == ["stalled"]
        )
        assert (receiver.sees(), receiver.targets()) == (False, [])


def test_each_detector_runs_at_its_own_rate_and_the_guard_is_reported(config, tmp_path):
    output = yolov8_output([((100, 100, 120, 140), 0.9, 0)], 1, 10)
    model = constant_model(tmp_path / "guard.onnx", output, shape=(1, 3, 480, 640), names=["person"])
    both = Config(
        camera=NADIR, detector=(*config.detector, DetectorSettings(model=model, rate_hz=10, guard=True))
    )
    results = [outcome.result for outcome in run(both.with_links(), flying_north(9))[0]]
    assert [len(result.detections) for result in results] == [2, 1, 1] * 3
    assert all(result.guarded and result.targets[0].label == "person" for result in results)


def test_a_guard_must_know_people(config):
    with pytest.raises(ConfigError, match="cannot be the guard"):
        Loop(config.with_detector(guard=True), flying_north(1))


def test_a_set_up_with_no_target_class_lists_the_classes(config):
    with pytest.raises(ConfigError, match=r"no target class.* heron"):
        Loop(config.with_detector(names=("heron",)), flying_north(1))


def test_a_broken_guard_is_blind_between_its_turns_too(config, tmp_path):
    model = constant_model(tmp_path / "nan.onnx", np.full((1, 5, 10), np.nan), names=["person"])
    both = Config(
        camera=NADIR, detector=(*config.detector, DetectorSettings(model=model, rate_hz=5, guard=True))
    )
    results = [outcome.result for outcome in run(both.with_links(), flying_north(12))[0]]
    assert {(result.health, result.guarded, result.targets) for result in results} == {("blind", False, ())}
