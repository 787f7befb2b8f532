"""The fit, on points projected along simulated flights, with no picture rendered."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from goosesight.config import Config
from goosesight.core.pose import Mount, Pose
from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import to_ns
from goosesight.sources.settings import CameraSettings
from goosesight_tools.calibrate.noise import TrackNoise
from goosesight_tools.calibrate.outcome import rpy_near
from goosesight_tools.calibrate.sightings import Sightings, triangulate, unit
from goosesight_tools.calibrate.solve import solve
from goosesight_tools.calibrate.survey import Undetermined
from goosesight_tools.calibrate.trajectory import Trajectory
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation
from tests.kit.calibration import errors, sampler, survey_of_points, turn_deg, weaving

FLOWN = Scenario(fps=10, geese=0, slant_range_m=12, mount=Mount((3, -48, 3)), delay_ms=100)
POINTS_M = np.array([(0, 0, 0), (2, 1, 0), (-3, 2, -0.3), (1, -3, 0), (-2, -2, 0), (3, 3, -0.2)], float)
GRID_M = 1.2 * np.array([(north, east, 0) for north in range(-2, 2) for east in range(-2, 2)])


def config(rpy_deg=(0, -45, 0), **others):
    return Config(camera=CameraSettings(mount_rpy_deg=rpy_deg, **others))


def assert_found(scenario, answer):
    wrong = errors(scenario, answer.fit.rig)
    assert np.linalg.norm(wrong[:3]) < 0.25
    assert abs(wrong[3]) < 2
    assert answer.within_tolerance


def scripted(pose_at, scenario=FLOWN):
    """A simulation whose aircraft has this position and heading at each time."""
    simulation = Simulation(scenario)

    def true_pose(t_s):
        position_m, yaw_rad = pose_at(t_s)
        return Pose(to_ns(t_s), matrix_from_rpy(0, 0, yaw_rad), np.array(position_m), agl_m=-position_m[2])

    simulation.true_pose = true_pose
    return simulation


@pytest.mark.parametrize(
    ("changes", "configured", "points_m"),
    [
        ({"delay_ms": -100}, (0, -45, 0), POINTS_M[:1]),
        ({"yaw_rate_deg_s": 120}, (0, -45, 0), GRID_M),
        ({"mount": Mount((3, -93, -3))}, (0, -90, 0), POINTS_M),
        ({"mount": Mount((178, -30, 92))}, None, POINTS_M),
        ({"mount": Mount((0, -70, 0))}, (0, -20, 0), POINTS_M),
        ({"pose_rate_hz": 5, "yaw_rate_deg_s": 90}, (0, -45, 0), POINTS_M),
    ],
    ids=["one thing", "a grid in fast yaw", "nadir", "no mount set", "a wrong mount", "slow poses"],
)
def test_the_mount_and_the_delay_are_found_among_false_boxes(changes, configured, points_m):
    scenario = replace(FLOWN, **changes)
    survey = survey_of_points(weaving(scenario), points_m, false_per_frame=1)
    assert_found(scenario, solve(survey, config(configured)))


def test_the_delay_is_the_whole_one_whatever_is_configured_and_the_lever_arm_counts():
    scenario = replace(FLOWN, mount=Mount((3, -48, 3), (0.6, -0.4, 0.2)))
    survey = survey_of_points(weaving(scenario), POINTS_M)
    assert_found(scenario, solve(survey, config(delay_ms=-60, mount_xyz_m=(0.6, -0.4, 0.2))))


def test_things_that_walk_do_not_pull_the_answer():
    velocities_m_s = np.array([(0.3, 0, 0), (0.3, 0.1, 0), *[(0, 0, 0)] * 4])
    survey = survey_of_points(weaving(FLOWN), POINTS_M, velocities_m_s=velocities_m_s)
    assert_found(FLOWN, solve(survey, config()))


def test_wandering_poses_widen_the_interval_to_hold_the_truth():
    held = []
    for seed in range(4):
        scenario = replace(FLOWN, seed=seed, pose_noise=True)
        answer = solve(survey_of_points(weaving(scenario), POINTS_M), config())
        assert not answer.within_tolerance
        held += list(np.abs(errors(scenario, answer.fit.rig)) < answer.margins)
    assert sum(held) >= 15


@pytest.mark.parametrize(
    ("pose_at", "cause"),
    [
        (lambda t: ((-8, 0, -8), 0), "a hover does not"),
        (lambda t: ((t - 16, 0, -8), 0), "a straight line at one speed does not"),
        # A turn of the mount about the vertical only moves the things round the aircraft.
        (lambda t: ((-8, 0, -8), 0.5 * math.sin(2 * t)), r"does not determine yaw \([^)]*\); fly"),
        # In a steady orbit every moment is like every other.
        (
            lambda t: ((-8 * math.cos(t / 4), -8 * math.sin(t / 4), -8), t / 4),
            "does not determine .*the delay",
        ),
    ],
    ids=["hover", "line", "yaw on the spot", "orbit"],
)
def test_a_flight_that_leaves_the_answer_open_is_refused_with_what_to_fly(pose_at, cause):
    with pytest.raises(Undetermined, match=cause) as refused:
        solve(survey_of_points(scripted(pose_at), POINTS_M), config())
    assert "to each side" in str(refused.value)


@pytest.mark.parametrize("noisy", [False, True])
def test_a_gusty_hover_is_refused(noisy):
    simulation = Simulation(replace(FLOWN, flight="hover", pose_noise=noisy))
    with pytest.raises(Undetermined, match="a hover"):
        solve(survey_of_points(simulation, POINTS_M), config())


def test_a_hover_is_refused_though_the_compass_wanders_as_if_it_had_turned():
    survey = survey_of_points(scripted(lambda t: ((-8, 0, -8), 0)), POINTS_M)
    believed = scripted(lambda t: ((-8, 0.3 * math.sin(t / 2), -8), math.radians(t - 6) * 1.2))
    with pytest.raises(Undetermined, match="a hover"):
        solve(replace(survey, trajectory=sampler(believed).trajectory()), config())


def test_a_wrong_frame_rate_is_refused_not_fitted():
    survey = survey_of_points(weaving(FLOWN), POINTS_M)
    hurried = [replace(spots, stamp_s=spots.stamp_s / 2) for spots in survey.spots["detector"]]
    with pytest.raises(Undetermined, match="frame rate"):
        solve(replace(survey, spots={"detector": hurried}), config())


def test_poses_are_not_trusted_in_a_gap_or_across_a_jump_of_the_local_frame():
    def pose(index):
        jumped = index >= 500
        return Pose(0, np.eye(3), np.array([index / 100 + 50 * jumped, 0, 0]), epoch=int(jumped))

    trajectory = Trajectory(0, [None if 200 <= index < 300 else pose(index) for index in range(600)])
    assert trajectory.covers(np.array([-0.1, 1, 2.5, 4, 4.95, 5.5])).tolist() == [0, 1, 0, 1, 0, 0]
    assert trajectory.at(np.array([1.005, 4]))[1][:, 0] == approx([1.005, 4])


def test_rays_meet_at_their_point():
    offsets_m = np.array([(0, east, 0) for east in (-2, -1, 0, 1, 2)], float)
    rays = unit((6, 0, 8) - offsets_m)
    [point] = triangulate(Sightings(np.arange(5), rays, np.zeros(5, int)), rays, offsets_m)
    assert point == approx([0.6, 0, 0.8, 0.1], abs=1e-4)


def test_whitening_undoes_jitter_plus_a_random_walk_in_each_track():
    seen = Sightings(np.arange(5.0), np.zeros((5, 3)), np.array([0, 0, 0, 1, 1]))
    covariance = np.diag([1.0, 2, 3, 4, 5])
    covariance[1:3, 1:3] += [[10, 10], [10, 30]]
    covariance[4, 4] += 7
    noise = TrackNoise(np.array([1.0, 2, 3, 4, 5]), np.array([0.0, 10, 20, 0, 7]))
    whitener = noise.whiten(seen, np.eye(5))[0]
    assert whitener @ covariance @ whitener.T == approx(np.eye(5))


angles = st.floats(-180, 180)


@given(st.tuples(angles, st.one_of(angles, st.floats(-91, -89)), angles), st.sampled_from([-90, -45]))
def test_the_printed_angles_spell_the_fitted_mount(rpy_deg, near_pitch_deg):
    mount = Mount(rpy_deg).body_from_camera
    assert np.linalg.norm(turn_deg(rpy_near(mount, (0, near_pitch_deg, 0)), mount)) < 0.05


@pytest.mark.parametrize(
    ("fitted", "configured", "printed"),
    [
        ((1, -92, 2), (0, -90, 0), (1, -92, 2)),
        ((70, -90, -68), (0, -90, 0), (1, -90, 1)),
        ((-179, -45, 0), (180, -45, 0), (181, -45, 0)),
    ],
)
def test_the_printed_angles_stay_near_the_users_own(fitted, configured, printed):
    assert rpy_near(Mount(fitted).body_from_camera, configured) == approx(printed, abs=0.02)
