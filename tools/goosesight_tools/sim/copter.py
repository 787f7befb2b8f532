"""A multicopter in wind, with ArduCopter's flight modes. Its response is fitted to ArduCopter's in SITL."""

import math
from collections.abc import Sequence

import numpy as np

from goosesight.core.pose import Pose
from goosesight.core.units import Array, to_ns
from goosesight.mavlink.cockpit import AUTO, GUIDED
from goosesight_tools.sim.flight import DRAG_PER_S, Drift, leaning
from goosesight_tools.sim.habits import level_direction

LOITER, RTL = 5, 6
GUIDED_TIMEOUT_S = 3.0
ACCELERATION_M_S2, JERK_M_S3 = 2.5, 4.0
VELOCITY_GAIN_PER_S, LEAN_LAG_S = 1.6, 0.2
YAW_RAD_S, YAW_GAIN_PER_S = math.radians(60), 3.0
WAYPOINT_RADIUS_M = 2.0
RTL_HEIGHT_M = 15.0
MEAN_WIND_M_S, GUST_M_S = (1.0, 6.0), (1.5, 1.5, 0.4)
GUST_ANSWERED_S = 0.7  # a gust drags it along until the controller's integrator has caught up
FLIGHT_TIME_S = 1200.0


class Copter:
    """In AUTO it flies round its waypoints for ever. Its demand is the velocity that it is told to fly."""

    def __init__(self, waypoints_ned_m: Sequence[Array], speed_m_s: float, rng: np.random.Generator) -> None:
        self.mode, self.laps = AUTO, 0
        self.switch_on = self.failsafe = self.finished = False
        self.time_s, self.battery_share = 0.0, 1.0
        self.position_ned_m = np.array(waypoints_ned_m[0], float)
        self.velocity_ned_m_s, self.demand_ned_m_s = np.zeros(3), np.zeros(3)
        self._waypoints_ned_m, self._speed_m_s, self._next = waypoints_ned_m, speed_m_s, 1
        self._thrust_m_s2, self._turn_ned_rad_s = np.zeros(3), np.zeros(3)
        self._yaw_rad = self._yaw_goal_rad = _bearing_rad(waypoints_ned_m[1] - waypoints_ned_m[0])
        self._setpoint_ned_m_s, self._setpoint_s = np.zeros(3), -math.inf
        self._wind_ned_m_s = rng.uniform(*MEAN_WIND_M_S) * level_direction(rng.uniform(0, math.tau))
        self._gusts_m_s = Drift(GUST_M_S, (3.0, 20.0), rng)
        self._attitude = self._lean()

    @property
    def pose(self) -> Pose:
        place_m, time_ns = self.position_ned_m, to_ns(self.time_s)
        return Pose(
            time_ns, self._attitude, place_m, self.velocity_ned_m_s, -place_m[2], self._turn_ned_rad_s
        )

    def set_mode(self, mode: int) -> None:
        self.mode, self._setpoint_s, self._yaw_goal_rad = mode, -math.inf, self._yaw_rad

    def guide(self, velocity_ned_m_s: Array, yaw_rad: float | None) -> None:
        if self.mode == GUIDED:
            self._setpoint_ned_m_s, self._setpoint_s = velocity_ned_m_s, self.time_s
            self._yaw_goal_rad = self._yaw_goal_rad if yaw_rad is None else yaw_rad

    def step(self, dt_s: float) -> None:
        self.demand_ned_m_s = self._demand()
        error_m_s = self.demand_ned_m_s - self.velocity_ned_m_s
        wanted_m_s2 = _capped(VELOCITY_GAIN_PER_S * error_m_s, ACCELERATION_M_S2)
        jerk_m_s3 = _capped((wanted_m_s2 - self._thrust_m_s2) / LEAN_LAG_S, JERK_M_S3)
        self._thrust_m_s2 = self._thrust_m_s2 + jerk_m_s3 * dt_s
        unanswered_m_s = self._gusts_m_s.at(self.time_s) - self._gusts_m_s.at(self.time_s - GUST_ANSWERED_S)
        self.velocity_ned_m_s = (
            self.velocity_ned_m_s + (self._thrust_m_s2 + DRAG_PER_S * unanswered_m_s) * dt_s
        )
        self.position_ned_m = self.position_ned_m + self.velocity_ned_m_s * dt_s
        yaw_rad_s = YAW_GAIN_PER_S * math.remainder(self._yaw_goal_rad - self._yaw_rad, math.tau)
        self._yaw_rad += max(-YAW_RAD_S, min(yaw_rad_s, YAW_RAD_S)) * dt_s
        before, self._attitude = self._attitude, self._lean()
        spin = self._attitude @ before.T
        self._turn_ned_rad_s = (spin - spin.T)[(2, 0, 1), (1, 2, 0)] / (2 * dt_s)
        self.time_s += dt_s
        self.battery_share = max(self.battery_share - dt_s / FLIGHT_TIME_S, 0)

    def _demand(self) -> Array:
        if self.mode == GUIDED and self.time_s - self._setpoint_s <= GUIDED_TIMEOUT_S:
            return self._setpoint_ned_m_s
        if self.mode == RTL:
            return self._towards(self._waypoints_ned_m[0] * (1, 1, 0) - (0, 0, RTL_HEIGHT_M))
        if self.mode != AUTO:
            return np.zeros(3)
        if math.dist(self._waypoints_ned_m[self._next], self.position_ned_m) < WAYPOINT_RADIUS_M:
            self._next = (self._next + 1) % len(self._waypoints_ned_m)
            self.laps += not self._next
        return self._towards(self._waypoints_ned_m[self._next])

    def _towards(self, goal_ned_m: Array) -> Array:
        way_m = goal_ned_m - self.position_ned_m
        if math.hypot(*way_m[:2]) > WAYPOINT_RADIUS_M:
            self._yaw_goal_rad = _bearing_rad(way_m)
        return _capped(way_m, self._speed_m_s)

    def _lean(self) -> Array:
        airspeed_m_s = self.velocity_ned_m_s - self._wind_ned_m_s
        return leaning(self._thrust_m_s2 + DRAG_PER_S * airspeed_m_s, (0, 0, self._yaw_rad))


def _capped(vector: Array, most: float) -> Array:
    return vector * min(1, most / max(math.hypot(*vector), 1e-9))


def _bearing_rad(way_m: Array) -> float:
    return math.atan2(way_m[1], way_m[0])
