"""What a plan predicts, beside what the tracker, the sender and the detector do."""

import itertools

import numpy as np
import pytest
from pytest import approx

from goosesight.config import Config
from goosesight.core.detections import Detections
from goosesight.core.frame import Frame, no_pixels
from goosesight.core.pose import Mount, Pose
from goosesight.core.result import Result, Step, Target
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight.mavlink.settings import LinkSettings, MavlinkSettings
from goosesight.mavlink.station import Station
from goosesight.pipeline.pipeline import Pipeline
from goosesight_tools.plan.confirmation import Watch
from goosesight_tools.plan.survey import USUAL_MOUNT, Wishes, plan_survey
from goosesight_tools.plan.traffic import Traffic
from goosesight_tools.sim.sensor import d455_lens
from tests.kit.rehearsal import Field, rehearse


@pytest.mark.parametrize(("score", "revisit", "looks"), [(0.74, 1, 3), (0.1, 1, 6), (0.74, 6, 8)])
def test_a_sure_detector_needs_only_its_hits_and_the_wait_for_its_tile(score, revisit, looks):
    # From -2 to 2.5 is three hits of 1.8, or six of 0.8.
    assert Watch(1.0, score, 30, revisit).looks_needed() == looks


def test_at_one_look_a_second_a_miss_outlasts_a_tentative_track():
    # Three hits in a row, at 0.9 each: 0.729, 0.802, 0.875, 0.948 and 0.967 after 3 to 7 looks.
    assert Watch(0.9, 0.74, 1).looks_needed() == 7


def test_a_detector_that_hardly_ever_finds_never_confirms():
    assert Watch(0.02, 0.74, 30).looks_needed() is None


@pytest.mark.parametrize(("recall", "score", "rate_hz"), [(0.4, 0.74, 30), (0.7, 0.3, 30), (0.6, 0.74, 5)])
def test_the_real_tracker_confirms_95_percent_in_that_many_looks(recall, score, rate_hz):
    rng, lens, confirmed = np.random.default_rng(0), d455_lens(640, 480), 0
    corners = np.array(list(itertools.product(range(40, 600, 100), range(40, 440, 100))), float)
    boxes, count = np.hstack([corners, corners + 14]), len(corners)
    looked = ((0, 0, 640, 480),), frozenset({"goose"})
    geese = Detections(
        boxes, np.full(count, score), np.full(count, "goose", object), np.zeros(count, bool), *looked
    )
    for _ in range(15):
        pipeline, found = Pipeline(Mount((0, -90, 0))), set()
        for look in range(Watch(recall, score, rate_hz).looks_needed()):
            frame = Frame(look, look * 10**9 // rate_hz, no_pixels(640, 480), lens)
            pose = Pose(frame.exposure_ns, np.eye(3), np.array([0, 0, -15.0]), agl_m=15)
            result = pipeline.update(Step(frame, pose, (geese.select(rng.random(count) < recall),)))
            found |= {one.box_xyxy_px for one in result.detections if one.target_id}
        confirmed += len(found)
    assert confirmed / (15 * count) == approx(0.955, abs=0.03)


@pytest.mark.parametrize(
    ("animals", "link"),
    [(0, {}), (1, {"landing_target": True}), (7, {"rate_hz": 10}), (40, {"max_targets": 16})],
)
def test_the_load_is_what_the_station_sends(animals, link):
    link = LinkSettings(url="udpout:127.0.0.1:14550", **link)
    station, sent = Station(MavlinkSettings(link=(link,)), stream_id=1, wants_poses=False), []
    targets = tuple(Target(n + 1, "goose", "target", 1.0, "local_ned", (9.0, n, 1.0)) for n in range(animals))
    for frame in range(600):
        now_ns = frame * 10**9 // 30
        sent += station.publish(Result(frame, now_ns, targets=targets), now_ns, now_ns) + station.poll(now_ns)
    # MAVLink drops a payload's trailing zeros, which here are the faults of an empty packet.
    assert Traffic.of(link, 30, animals).bytes_per_s == approx(
        sum(len(packet) for _, packet in sent) / 20, rel=0.02 if animals else 0.05
    )


def test_a_survey_flown_to_the_plan_finds_nine_geese_in_ten():
    plan, field = plan_survey(Config(), Wishes()), Field(lines=2, length_m=12, geese=16, look_alikes=3)
    with Detector(DetectorSettings(backend="cpu", threads=1)) as detector:
        assert rehearse(plan, USUAL_MOUNT, detector, field, seed=2).found >= 0.9 * field.geese
