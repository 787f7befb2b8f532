import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from goosesight.core.pose import Mount, Pose
from goosesight.core.rotations import rpy_from_matrix
from goosesight_tools.sim.flight import Flight, PoseNoise
from goosesight_tools.sim.scenario import FLIGHTS, Scenario


def facing_east(flock_velocity=(0, 0, 0), **scenario):
    return Flight(
        Scenario(**scenario), math.pi / 2, np.array(flock_velocity, float), np.random.default_rng(0)
    )


def test_hover_stands_back_along_the_line_of_sight_and_follows_the_flock():
    flight = facing_east((0.6, 0, 0), flight="hover", slant_range_m=20, mount=Mount((0, -30, 0)))
    pose = flight.pose(10)
    assert pose.position_ned_m == pytest.approx([6, -17.3, -10], abs=0.5)
    assert pose.agl_m == -pose.position_ned_m[2]
    assert np.degrees(rpy_from_matrix(pose.ned_from_body)) == pytest.approx([0, 0, 90], abs=5)


def test_approach_closes_from_25_to_8_m_nose_down_and_then_nose_up():
    flight = facing_east(duration_s=8)
    ranges_m = [np.linalg.norm(flight.pose(t_s).position_ned_m) for t_s in (0, 8)]
    assert ranges_m == pytest.approx([25, 8], abs=0.5)
    speeding, braking = (math.degrees(rpy_from_matrix(flight.pose(t_s).ned_from_body)[1]) for t_s in (2.3, 6))
    assert speeding < -4
    assert braking > 4


def test_aircraft_leans_into_a_sideways_flight():
    # Facing east, south is to the right. Drag at 5 m/s needs atan(0.75 / 9.81) = 4.4 degrees.
    flight = facing_east((-5, 0, 0), flight="hover")
    rolls = [rpy_from_matrix(flight.pose(t_s).ned_from_body)[0] for t_s in range(60)]
    assert math.degrees(np.mean(rolls)) == pytest.approx(4.4, abs=0.3)


@pytest.mark.parametrize("rate_deg_s", [0, 20, 60])
def test_yaw_peaks_at_the_asked_rate_both_ways(rate_deg_s):
    flight = facing_east(flight="yaw", yaw_rate_deg_s=rate_deg_s)
    rates = np.degrees([flight.pose(t_s).turn_ned_rad_s[2] for t_s in np.arange(0, 6, 0.05)])
    assert (rates.min(), rates.max()) == pytest.approx((-rate_deg_s, rate_deg_s), abs=0.5)


@settings(max_examples=30)
@given(name=st.sampled_from(FLIGHTS), t_s=st.floats(-1, 14))
def test_velocity_and_turn_rate_predict_the_next_pose(name, t_s):
    flight = facing_east((0.3, 0.5, 0), flight=name)
    before, now, after = (flight.pose(t_s + dt_s) for dt_s in (-0.01, 0, 0.01))
    turned_rad = Rotation.from_matrix(after.ned_from_body @ before.ned_from_body.T).as_rotvec()
    assert turned_rad / 0.02 == pytest.approx(now.turn_ned_rad_s, abs=2e-3)
    assert (after.position_ned_m - before.position_ned_m) / 0.02 == pytest.approx(
        now.velocity_ned_m_s, abs=1e-3
    )


def noisy(noise, t_s):
    pose = noise.added_to(Pose(round(t_s * 1e9), np.eye(3), np.array([0, 0, -10.0]), agl_m=10))
    assert pose.agl_m == pytest.approx(-pose.position_ned_m[2])
    return np.array([*np.degrees(rpy_from_matrix(pose.ned_from_body)), *pose.position_ned_m])


def test_pose_noise_has_the_documented_sigmas():
    errors = np.array([noisy(PoseNoise(np.random.default_rng(seed)), 3) for seed in range(600)])
    assert errors.std(axis=0) == pytest.approx([0.5, 0.5, 1.5, 0.4, 0.4, 0.3], rel=0.1)


def test_pose_noise_wanders_slowly_and_depends_on_time_alone():
    noise = PoseNoise(np.random.default_rng(0))
    first, next_one, again = (noisy(noise, t_s) for t_s in (-0.1, -0.08, -0.1))
    assert 0 < np.abs(next_one - first).max() < 0.25
    assert (again == first).all()
