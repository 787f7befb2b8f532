"""Axes, mounts and the sources of range, against values worked out by hand."""

from dataclasses import replace

import pytest
from pytest import approx

from goosesight.core.geodesy import Geodetic
from goosesight.core.health import Fault
from goosesight.core.pose import Mount
from goosesight.pipeline.pipeline import Pipeline
from tests.kit.scenes import FORWARD, NADIR, OBLIQUE, box_at, depth_image, pose_of, step, watch

OFF_AXIS = {"boxes": [box_at(800, 440)], "depth": depth_image(4000)}


@pytest.mark.parametrize(
    ("rpy_deg", "expected"), [((0, 0, 90), (9, 24, -4.5)), ((20, -10, 90), (9.231, 23.798, -3.506))]
)
def test_attitude_is_yaw_then_pitch_then_roll(rpy_deg, expected):
    result = watch(**OFF_AXIS, pose=pose_of((10, 20, -5), rpy_deg))
    assert result.detections[0].position_camera_m == approx((1, 0.5, 4), abs=0.002)
    assert (result.targets[0].reference, result.targets[0].position_m) == (
        "local_ned",
        approx(expected, abs=0.002),
    )


@pytest.mark.parametrize(
    ("mount", "expected"),
    [
        (FORWARD, (4, 1, 0.5)),
        (Mount((0, -30, 0)), (3.214, 1, 2.433)),
        (NADIR, (-0.5, 1, 4)),
        (Mount((0, 0, 90), (0.1, 0.2, 0.3)), (-0.9, 4.2, 0.8)),
    ],
)
def test_without_a_pose_targets_are_in_the_body_frame(mount, expected):
    [target] = watch(**OFF_AXIS, mount=mount).targets
    assert (target.reference, target.position_m) == ("body_frd", approx(expected, abs=0.002))
    assert target.velocity_m_s is target.geodetic is None


def test_without_a_mount_there_are_no_world_positions():
    result = watch(**OFF_AXIS, mount=None, pose=pose_of())
    assert (result.health, result.faults, result.targets[0].reference) == (
        "degraded",
        Fault.NO_MOUNT,
        "body_frd",
    )


def test_without_a_lens_nothing_has_a_bearing_or_a_position():
    pipeline, seen = Pipeline(NADIR), step([box_at(800, 440)], "person", depth_image(4000), pose_of())
    result = pipeline.update(replace(seen, frame=replace(seen.frame, lens=None)))
    [detection], [target] = result.detections, result.targets
    assert (
        detection.bearing_camera is detection.position_camera_m is target.bearing is target.position_m is None
    )
    assert (result.faults, detection.range_source) == (Fault.NO_LENS, "none")


def test_goose_straight_below_lies_under_the_aircraft_at_its_own_height():
    [goose] = watch([box_at(640, 360)], NADIR, label="goose", pose=pose_of((5, 2, -20))).targets
    assert (goose.range_source, goose.position_m) == ("ground", approx((5, 2, -0.3), abs=0.002))


@pytest.mark.parametrize(("label", "north_m"), [("goose", 13.7), ("person", 13.1)])
def test_an_oblique_ray_stops_at_the_animals_height(label, north_m):
    [animal] = watch([box_at(640, 360)], OBLIQUE, label=label, pose=pose_of((0, 0, -14))).targets
    assert animal.position_m[0] == approx(north_m, abs=0.002)


def test_the_ground_is_where_the_height_says_and_not_at_the_origin():
    [goose] = watch([box_at(640, 360)], NADIR, label="goose", pose=pose_of((0, 0, -30), agl_m=20)).targets
    assert goose.position_m[2] == approx(-10.3, abs=0.002)


@pytest.mark.parametrize(("height_m", "source"), [(8, "stereo"), (18, "ground")])
def test_stereo_is_used_only_where_it_is_trustworthy(height_m, source):
    depth, pose = depth_image(1000 * height_m), pose_of((0, 0, -height_m))
    assert (
        watch([box_at(640, 360)], NADIR, label="goose", depth=depth, pose=pose).targets[0].range_source
        == source
    )


@pytest.mark.parametrize(
    ("pose", "range_m"), [(pose_of(), 24.615), (pose_of(agl_m=None), 16)], ids=["in the sky", "no height"]
)
def test_size_gives_the_range_where_the_ground_cannot(pose, range_m):
    [seen] = watch([box_at(640, 360, 26, 13)], FORWARD, label="goose", pose=pose).detections
    assert (seen.range_source, seen.range_m) == ("size", approx(range_m, abs=0.001))
    assert seen.range_sigma_m > 0.3 * range_m


@pytest.mark.parametrize(("span_m", "airborne"), [(0.3, False), (1.0, False), (2.0, True)])
def test_a_goose_is_airborne_only_when_no_size_fits_the_ground(span_m, airborne):
    [goose] = watch([box_at(640, 360, 640 * span_m / 19.7)], NADIR, label="goose", pose=pose_of()).targets
    assert goose.airborne == airborne
    assert goose.position_m[2] == approx(-10.15 if airborne else -0.3, abs=0.01)


@pytest.mark.parametrize(("span_m", "kept"), [(0.05, False), (0.3, True), (1.6, True), (2.5, False)])
def test_a_goose_of_impossible_size_by_good_stereo_is_dropped(span_m, kept):
    result = watch([box_at(640, 360, 640 * span_m / 4)], label="goose", depth=depth_image(4000))
    assert len(result.detections) == len(result.targets) == kept


def test_a_person_is_kept_whatever_the_size():
    assert len(watch([box_at(640, 360, 700)], label="person", depth=depth_image(9000)).targets) == 1


def test_sigma_on_the_ground_is_longest_along_a_flat_ray():
    [goose] = watch(
        [box_at(640, 360, 8)], Mount((0, -15, 0)), label="goose", pose=pose_of((0, 0, -10))
    ).targets
    # Height 0.31 m over tan 15 is 1.16 m; half a degree over sin^2 15, at 9.7 m, is 1.26 m; position 0.4 m.
    assert goose.sigma_m[0] == approx(1.76, abs=0.1)
    # Yaw of 1.5 degrees at 36.2 m is 0.95 m.
    assert goose.sigma_m[1] == approx(1.03, abs=0.05)


def test_latitude_and_longitude_follow_the_origin():
    pose = pose_of((10, 10, -20), origin=Geodetic(47.3977420, 8.5455940, 488))
    place = watch([box_at(640, 360)], NADIR, label="goose", pose=pose).targets[0].geodetic
    assert (place.lat_deg * 1e7, place.lon_deg * 1e7) == approx((473978319, 85457265), abs=2)
    assert place.alt_m == approx(488.3)


@pytest.mark.parametrize(("label", "side_px"), [("goose", 24), ("person", 60)])
def test_far_stereo_that_is_plainly_nearer_than_the_ground_is_believed(label, side_px):
    scene = {"label": label, "depth": depth_image(13_000), "pose": pose_of((0, 0, -16))}
    [animal] = watch([box_at(640, 360, side_px)], OBLIQUE, **scene).targets
    assert (animal.range_source, animal.range_m, animal.airborne) == ("stereo", approx(13), label == "goose")


@pytest.mark.parametrize(("mount", "span_m"), [(FORWARD, 1.7), (NADIR, 0.6)])
def test_a_persons_size_depends_on_the_side_that_is_seen(mount, span_m):
    [person] = watch([box_at(640, 360, 640 * span_m / 12)], mount, label="person").targets
    assert (person.range_source, person.range_m) == ("size", approx(12))
