"""Scripted flights, and the errors of an autopilot's estimate of them. All are pure functions of time."""

import math
from dataclasses import replace

import numpy as np

from goosesight.core.pose import Pose
from goosesight.core.rotations import matrix_from_rpy, rpy_from_matrix
from goosesight.core.units import NS_PER_S, Array, Vector3, to_ns
from goosesight_tools.sim.habits import level_direction
from goosesight_tools.sim.scenario import Scenario

APPROACH_M = (25.0, 8.0)  # slant range at the start and the end
SHORTEST_APPROACH_S = 8.0  # any quicker and braking would tilt the flock out of view
APPROACH_ARC_RAD = math.radians(20)  # flown round the flock on the way in
YAW_SWING_RAD = math.radians(35)  # to each side
LEAST_DIP_RAD = math.radians(15)  # of the line to the flock, whatever the mount
DRIFT_M = (0.15, 0.15, 0.08)  # sigma of the aircraft's real wandering in gusts
GRAVITY_M_S2 = 9.81
DRAG_PER_S = 0.15  # a multicopter leans about 4 degrees to fly at 5 m/s
DIFFERENCE_S = 1e-3

# What a well-tuned multicopter with plain GPS, a compass and a barometer gets wrong, as sigmas.
# These are typical values, not measurements of one aircraft.
TILT_SIGMA_DEG = 0.5  # roll and pitch, each
YAW_SIGMA_DEG = 1.5
POSITION_SIGMA_M = 0.4  # north and east, each
HEIGHT_SIGMA_M = 0.3  # shared by down and the height above ground
ATTITUDE_PERIODS_S, POSITION_PERIODS_S = (8.0, 60.0), (30.0, 180.0)  # over which those errors wander
WHITE_ATTITUDE_DEG, WHITE_POSITION_M, WHITE_VELOCITY_M_S, WHITE_TURN_DEG_S = 0.05, 0.02, 0.05, 0.3


class Drift:
    """Three smooth random signals with the given sigmas: each a sum of sines."""

    WAVES = 6

    def __init__(self, sigmas: Vector3, periods_s: tuple[float, float], rng: np.random.Generator) -> None:
        self._amplitudes = np.array(sigmas) * math.sqrt(2 / self.WAVES)
        shortest, longest = np.log(periods_s)
        self._rates_rad_s = math.tau / np.exp(rng.uniform(shortest, longest, (3, self.WAVES)))
        self._phases_rad = rng.uniform(0, math.tau, (3, self.WAVES))

    def at(self, t_s: float) -> Array:
        values: Array = self._amplitudes * np.sin(self._rates_rad_s * t_s + self._phases_rad).sum(axis=1)
        return values


class Flight:
    """Keeps the camera on a flock that starts at the origin, leaning as a multicopter must to do so."""

    def __init__(
        self, scenario: Scenario, bearing_rad: float, flock_velocity_ned_m_s: Array, rng: np.random.Generator
    ) -> None:
        self._scenario, self._bearing_rad = scenario, bearing_rad
        self._flock_velocity_ned_m_s = flock_velocity_ned_m_s
        forward, right, down = scenario.mount.body_from_camera[:, 2]
        self._dip_rad = max(math.atan2(down, math.hypot(forward, right)), LEAST_DIP_RAD)
        self._mount_yaw_rad = math.radians(scenario.mount.rpy_deg[2])
        self._drift_m = Drift(DRIFT_M, (4.0, 14.0), rng)
        self._wobble_rad = Drift((0.004, 0.004, 0.0 if scenario.flight == "yaw" else 0.02), (1.5, 9.0), rng)

    def pose(self, t_s: float) -> Pose:
        times_s = t_s + DIFFERENCE_S * np.arange(-2, 3)
        places = np.array([self._position_ned_m(t) for t in times_s])
        velocities = (places[2:] - places[:-2]) / (2 * DIFFERENCE_S)
        leans = np.diff(places, 2, axis=0) / DIFFERENCE_S**2 + DRAG_PER_S * velocities
        before, now, after = map(self._attitude, times_s[1:-1], leans)
        spin = (after - before) / (2 * DIFFERENCE_S) @ now.T  # the cross-product matrix of the turn rate
        turn_ned_rad_s = np.array([spin[2, 1], spin[0, 2], spin[1, 0]])
        return Pose(to_ns(t_s), now, places[2], velocities[1], float(-places[2, 2]), turn_ned_rad_s)

    def _station(self, t_s: float) -> tuple[float, float]:
        """The slant range and the bearing to the flock."""
        if self._scenario.flight != "approach":
            return self._scenario.slant_range_m, self._bearing_rad
        share = min(max(t_s / max(self._scenario.duration_s, SHORTEST_APPROACH_S), 0), 1)
        # Velocity, acceleration and jerk are 0 at both ends, so attitude and turn rate have no step.
        left = 1 - share**4 * (35 - 84 * share + 70 * share**2 - 20 * share**3)
        far_m, near_m = APPROACH_M
        return near_m + (far_m - near_m) * left, self._bearing_rad + APPROACH_ARC_RAD * left

    def _position_ned_m(self, t_s: float) -> Array:
        range_m, bearing_rad = self._station(t_s)
        sight = level_direction(bearing_rad) * math.cos(self._dip_rad)
        sight[2] = math.sin(self._dip_rad)
        position: Array = self._flock_velocity_ned_m_s * t_s - range_m * sight + self._drift_m.at(t_s)
        return position

    def _attitude(self, t_s: float, lean_ned_m_s2: Array) -> Array:
        roll_rad, pitch_rad, yaw_rad = self._wobble_rad.at(t_s)
        yaw_rad += self._station(t_s)[1] - self._mount_yaw_rad
        if self._scenario.flight == "yaw":
            peak_rad_s = math.radians(self._scenario.yaw_rate_deg_s)
            yaw_rad += YAW_SWING_RAD * math.sin(t_s * peak_rad_s / YAW_SWING_RAD)
        return leaning(lean_ned_m_s2, (roll_rad, pitch_rad, yaw_rad))


def leaning(lean_ned_m_s2: Array, hovering_rpy_rad: Vector3) -> Array:
    """`ned_from_body` with the thrust along the acceleration that is needed, drag included."""
    roll_rad, pitch_rad, yaw_rad = hovering_rpy_rad
    forward, right, down = lean_ned_m_s2 @ matrix_from_rpy(0, 0, yaw_rad)
    pitch_rad -= math.atan2(forward, GRAVITY_M_S2 - down)
    roll_rad += math.atan2(right, math.hypot(forward, GRAVITY_M_S2 - down))
    return matrix_from_rpy(roll_rad, pitch_rad, yaw_rad)


class PoseNoise:
    def __init__(self, rng: np.random.Generator) -> None:
        self._attitude_deg = Drift((TILT_SIGMA_DEG, TILT_SIGMA_DEG, YAW_SIGMA_DEG), ATTITUDE_PERIODS_S, rng)
        self._position_m = Drift(
            (POSITION_SIGMA_M, POSITION_SIGMA_M, HEIGHT_SIGMA_M), POSITION_PERIODS_S, rng
        )
        self._seed = int(rng.integers(2**63))

    def added_to(self, pose: Pose) -> Pose:
        t_s = pose.time_ns / NS_PER_S
        # Seeded by the time, so that asking twice, or in any order, gives the same answer.
        white = np.random.default_rng([self._seed, pose.time_ns % 2**64]).standard_normal((4, 3))
        error_rad = np.radians(self._attitude_deg.at(t_s) + WHITE_ATTITUDE_DEG * white[0])
        error_m = self._position_m.at(t_s) + WHITE_POSITION_M * white[1]
        return replace(
            pose,
            ned_from_body=matrix_from_rpy(*(rpy_from_matrix(pose.ned_from_body) + error_rad)),
            position_ned_m=pose.position_ned_m + error_m,
            agl_m=None if pose.agl_m is None else pose.agl_m - float(error_m[2]),
            velocity_ned_m_s=pose.velocity_ned_m_s + WHITE_VELOCITY_M_S * white[2],
            turn_ned_rad_s=pose.turn_ned_rad_s + math.radians(WHITE_TURN_DEG_S) * white[3],
        )
