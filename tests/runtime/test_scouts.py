"""Detectors off the loop, following, tiles, the verifier and drift, through the real loop."""

import time
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from goosesight.config import Config
from goosesight.core.errors import ConfigError
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.units import to_ns
from goosesight.detection.settings import DetectorSettings
from goosesight.pipeline.pipeline import Pipeline
from goosesight.recording.settings import RecorderSettings
from goosesight.recording.shelf import Shelf
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import Source
from goosesight.sources.settings import CameraSettings
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.scoring import horizontal_error_m, match
from goosesight_tools.sim.simulation import Simulation
from tests.kit.command import goosesight
from tests.kit.models import constant_model, goose_model, yolov8_output
from tests.kit.scenes import NADIR, box_at, lens_of, pose_of, step

LENS = lens_of(640, 480, 385)
GREY = np.full((480, 640, 3), 120, np.uint8)
CAMERA = CameraSettings(mount_rpy_deg=(0, -90, 0))


def slowed(loop, index, delay_s):
    infer = (backend := loop.detectors.each[index].backend).run
    backend.run = lambda: time.sleep(delay_s()) or infer()


def hovering(count):
    frames = (Frame(index, to_ns(index / 30), GREY, LENS) for index in range(count))
    return Source(frames, (640, 480), "realtime", True, lambda _: pose_of(), lambda: Fault.NONE)


def recorded(folder):
    return Shelf(RecorderSettings(picture_rate_hz=0, min_free_gb=0), folder / "f.mcap")


def assert_replays_exactly(folder, count):
    assert f"same as in flight in {count} of {count}" in goosesight("replay", folder / "f.mcap").stderr


@pytest.fixture
def guarded(tmp_path):
    output = yolov8_output([((100, 100, 120, 140), 0.9, 0)], 1, 10)
    model = constant_model(tmp_path / "guard.onnx", output, shape=(1, 3, 480, 640), names=["person"])
    goose = DetectorSettings(model=goose_model(tmp_path / "goose.onnx", (315, 235, 325, 245)))
    return Config(
        camera=CAMERA, detector=(goose, DetectorSettings(model=model, rate_hz=4, guard=True))
    ).with_links()


@pytest.fixture(scope="module")
def yawing():
    flight = Simulation(
        Scenario(
            2, 2.5, people=0, dogs=0, flight="yaw", slant_range_m=12, yaw_rate_deg_s=30, stereo_limit_m=0
        )
    )
    return flight, [flight.frame(index) for index in range(flight.frame_count)]


def played(flight, frames, pace="fast"):
    size = frames[0].bgr.shape[1::-1]
    return Source((frame for frame in frames), size, pace, pace == "realtime", flight.pose_history().at)


def test_a_slow_guard_does_not_stall_the_goose_detector_and_its_late_boxes_replay(guarded, tmp_path):
    with Loop(guarded, hovering(45), recorded(tmp_path)) as loop:
        slowed(loop, 1, lambda: 0.2)
        results = [outcome.result for outcome in loop]
    assert len(results) >= 42  # in turn with it there would be 16
    assert (results[0].guarded, results[-1].guarded) == (False, True)
    assert [target.label for target in results[-1].targets] == ["person", "goose"]
    assert min(one.age_s for r in results for one in r.detections if one.label == "person") >= 0.2
    assert_replays_exactly(tmp_path, len(results))


def test_a_guard_that_hangs_is_no_guard(guarded):
    delays_s = [1.5, 0]
    with Loop(guarded, hovering(36)) as loop:
        slowed(loop, 1, delays_s.pop)
        results = [outcome.result for outcome in loop]
    assert (results[5].guarded, results[-1].guarded, results[-1].health) == (True, False, "ok")


def test_a_guard_that_takes_over_a_second_is_no_guard(guarded):
    with Loop(guarded, hovering(45)) as loop:
        slowed(loop, 1, lambda: 1.1)
        assert not any(outcome.result.guarded for outcome in loop)


def test_a_guard_that_recovers_just_before_its_reload_goes_on_looking(guarded, monkeypatch):
    monkeypatch.setattr("goosesight.runtime.scout.RELOAD_S", 0.3)
    gains = iter([np.nan])
    with Loop(guarded, hovering(45)) as loop:
        infer = (backend := loop.detectors.each[1].backend).run
        backend.run = lambda: time.sleep(0.1) or [output * next(gains, 1) for output in infer()]
        results = [outcome.result for outcome in loop]
    assert any(one.label == "person" for result in results[-12:] for one in result.detections)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"input_size": (320, 160)}, "too small for `tiles`"),
        ({"guard": True, "rate_hz": 2}, "too long for a guard"),
    ],
)
def test_tiles_that_could_not_work_are_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        Loop(
            Config().with_detector(tiles=True, **settings).with_links(), Source(iter(()), (1280, 720), "fast")
        )


def test_a_late_box_is_placed_by_the_pose_of_its_own_frame():
    then = step([box_at(640, 360, 30)], "person", pose=pose_of((0, 0, -20)))
    now = replace(step([], pose=pose_of((3, 0, -20), (0, 0, 40)), t_s=0.3), detections=(), late=(then,))
    [person] = Pipeline(NADIR).update(now).targets
    assert (person.position_m[:2], person.age_s) == (approx((0, 0), abs=0.02), approx(0.3))


def test_behind_a_slow_detector_targets_go_out_at_the_cameras_rate(yawing, tmp_path):
    flight, frames = yawing
    config = flight.scenario.applied_to(Config()).with_detector(threads=1).with_links()
    with Loop(config, played(flight, frames, "realtime"), recorded(tmp_path)) as loop:
        slowed(loop, 0, lambda: 0.08)
        results = [outcome.result for outcome in loop]
    late = [result for result in results if result.frame >= 45]
    assert len(late) >= 27
    assert np.mean([target.followed for result in late for target in result.targets]) > 0.7
    pairs = [pair for result in late for pair in match(result.targets, flight.truth(result.frame), 1)]
    assert len(pairs) > 7 * len(late)
    assert np.median([horizontal_error_m(*pair) for pair in pairs]) < 0.2
    assert_replays_exactly(tmp_path, len(results))


def test_a_followed_box_stays_on_its_goose(yawing):
    flight, frames = yawing
    config = flight.scenario.applied_to(Config()).with_detector(rate_hz=6).with_links()
    with Loop(config, played(flight, frames)) as loop:
        followed = [(o.frame.index, one) for o in loop for one in o.result.detections if one.followed]
    errors_px = []
    for index, one in followed:
        truth = np.array([goose.box_xyxy_px for goose in flight.truth(index) if goose.box_xyxy_px])
        errors_px.append(np.abs((truth - one.box_xyxy_px).reshape(-1, 2, 2).mean(axis=1)).max(axis=1).min())
    assert len(errors_px) > 200
    assert np.percentile(errors_px, 90) < 4


def test_following_neither_confirms_a_track_nor_keeps_one_alive():
    seen, pipeline = step([box_at(640, 360)], "goose", pose=pose_of()), Pipeline(NADIR)

    def at(index, follows=None):
        found = replace(seen.detections[0], follows=follows and np.array(follows))
        return pipeline.update(
            replace(seen, frame=replace(seen.frame, exposure_ns=to_ns(index / 30)), detections=(found,))
        )

    at(0)
    assert [at(index, [0]).targets for index in range(1, 20)] == [()] * 19
    [goose] = [at(index) for index in range(20, 26)][-1].targets
    alive = [bool(at(index, [goose.id]).targets) for index in range(26, 130)]
    assert alive.index(False) == 90  # `coast_s` after the last detection


def test_tiles_reach_geese_that_the_small_mode_misses_and_replay_exactly(tmp_path):
    counts = []
    for size, tiles in (((640, 480), False), ((1280, 720), True)):
        scene = {
            "people": 0,
            "dogs": 0,
            "spacing_m": 3,
            "flight": "hover",
            "slant_range_m": 85,
            "stereo_limit_m": 0,
        }
        flight = Simulation(Scenario(1, 1, 30, *size, **scene))
        config = flight.scenario.applied_to(Config()).with_detector(tiles=tiles).with_links()
        source = played(flight, [flight.frame(index) for index in range(30)])
        with Loop(config, source, recorded(tmp_path) if tiles else None) as loop:
            counts.append(len(match(list(loop)[-1].result.targets, flight.truth(29), 2)))
    assert counts[0] <= 4 < 7 <= counts[1]
    assert_replays_exactly(tmp_path, 30)


@pytest.mark.parametrize(("budget_ms", "whole"), [(10_000, True), (0.1, False)])
def test_a_budget_chooses_between_the_whole_picture_and_tiles(budget_ms, whole):
    frames = (frame for frame in [Frame(0, 0, np.zeros((720, 1280, 3), np.uint8))])
    with Loop(
        Config().with_detector(budget_ms=budget_ms).with_links(), Source(frames, (1280, 720), "fast")
    ) as loop:
        [outcome] = loop
    assert (outcome.step.detections[0].regions == ((0, 0, 1280, 720),)) == whole


def test_a_flight_that_darkens_is_degraded_within_two_seconds(yawing):
    flight, frames = yawing
    dusk = [replace(frame, bgr=frame.bgr // 4) if frame.index >= 15 else frame for frame in frames]
    config = flight.scenario.applied_to(Config()).with_links()
    for pictures, faults in ((frames, []), (dusk, ["drift"])):
        with Loop(config, played(flight, pictures)) as loop:
            assert [outcome.result.faults.names for outcome in loop][-1] == faults


@pytest.mark.parametrize(
    ("speed_m_s", "size_px", "reported"), [(1.2, 30, True), (0, 30, False), (1.2, 12, False)]
)
def test_a_guards_doubtful_boxes_count_only_if_large_and_moving(speed_m_s, size_px, reported):
    pipeline = Pipeline(NADIR)
    for index in range(10):  # from 20 m, a metre is 32 px
        seen = step(
            [box_at(640 + 32 * speed_m_s * index / 10, 360, size_px)], "dog", pose=pose_of(), t_s=index / 10
        )
        result = pipeline.update(replace(seen, detections=(replace(seen.detections[0], sure_score=0.9),)))
    assert (len(result.targets), len(result.detections)) == (reported, reported)


def test_a_large_doubtful_box_at_the_pictures_edge_counts_at_first_sight():
    seen = step([(0, 340, 20, 380)], "dog", pose=pose_of())
    doubted = replace(seen, detections=(replace(seen.detections[0], sure_score=0.9),))
    assert len(Pipeline(NADIR).update(doubted).targets) == 1
