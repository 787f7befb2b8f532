import math

from pytest import approx

from goosesight.core.pose_history import PoseHistory
from goosesight.core.rotations import quaternion_from_rpy
from goosesight.core.units import to_ns
from tests.kit.scenes import box_at, depth_image, watch


def yawing(*samples):
    return PoseHistory.of(
        [
            (to_ns(t_s), (0, 0, 0), quaternion_from_rpy(0, 0, math.radians(yaw_deg)), None)
            for t_s, yaw_deg in samples
        ]
    )


def ten_metres_ahead(pose):
    return watch([box_at(640, 360)], depth=depth_image(10_000), pose=pose).targets[0].position_m


def test_a_frame_is_placed_with_the_pose_at_its_exposure():
    history = yawing((-0.07, -6.3), (0.03, 2.7), (0.1, 9))
    assert ten_metres_ahead(history.at(0)) == approx((10, 0, 0), abs=0.001)
    assert ten_metres_ahead(history.at(to_ns(0.1))) == approx((9.877, 1.564, 0), abs=0.001)


def test_yaw_is_interpolated_the_short_way_round():
    assert ten_metres_ahead(yawing((-0.05, 179), (0.05, -179)).at(0)) == approx((-10, 0, 0), abs=0.001)


def test_position_and_height_are_interpolated():
    level = (1, 0, 0, 0)
    pose = PoseHistory.of([(0, (0, 0, -10), level, 10), (to_ns(0.4), (4, 2, -12), level, 8)]).at(to_ns(0.1))
    assert (*pose.position_ned_m, pose.agl_m) == approx((1, 0.5, -10.5, 9.5))
    assert pose.velocity_ned_m_s == approx((10, 5, -5))


def test_past_the_last_sample_the_gyro_carries_it_a_little_way():
    history = PoseHistory()
    history.add_attitude(0, (1, 0, 0, 0), (0, 0, math.pi / 2))
    history.add_position(0, (0, 0, 0), (2, 0, 0))
    assert ten_metres_ahead(history.at(to_ns(0.1))) == approx((10.077, 1.564, 0), abs=0.001)
    assert history.at(to_ns(0.3)) is None


def test_a_long_gap_is_not_bridged():
    history = yawing(*[(t_s, 0) for t_s in (0, 0.1, 0.2, 5, 5.1, 5.2)])
    assert history.at(to_ns(2.5)) is None
