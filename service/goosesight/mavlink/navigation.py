"""Gathers an autopilot's navigation messages into poses, on its own boot clock."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace

from goosesight.core.geodesy import Geodetic
from goosesight.core.pose import Pose
from goosesight.core.pose_history import PoseHistory
from goosesight.core.rotations import Quaternion, quaternion_from_rpy, turn_rate, turned
from goosesight.core.units import NS_PER_MS, NS_PER_S, Vector3
from goosesight.mavlink.wire import Message, dialect

log = logging.getLogger(__name__)

# Sources of the height above ground, best first, and what each adds to its sigma.
RANGEFINDER, TERRAIN, HOME = range(3)
HEIGHT_SIGMA_M = {RANGEFINDER: 0.0, TERRAIN: 1.0, HOME: 1.0}
PREFERRED_FOR_NS = 3 * NS_PER_S // 2  # a better stream keeps a worse one out for this long
ORIGIN_FRESH_NS = 3 * NS_PER_S
# A step that velocity and the gyros cannot explain is an estimator reset. The allowance grows with the gap.
RESET_M, RESET_M_PER_S = 0.5, 3.0
RESET_RAD, RESET_RAD_PER_S = math.radians(5), 1.5
MAX_COMPARED_GAP_S = 0.5
# ArduPilot's EKF_STATUS_REPORT and PX4's ESTIMATOR_STATUS share these bits.
ATTITUDE_GOOD = dialect.EKF_ATTITUDE
POSITION_GOOD = dialect.EKF_POS_HORIZ_REL | dialect.EKF_POS_HORIZ_ABS
MAX_VALUE = 1e7


class Navigation:
    def __init__(self, epoch: int = 0) -> None:
        self.epoch = epoch
        self._history = PoseHistory()
        self._now_ns = 0  # the newest stamp: some messages have none of their own
        self._attitude: tuple[int, Quaternion, Vector3] | None = None
        self._position: tuple[int, Vector3, Vector3] | None = None
        self._quaternion_ns = -math.inf
        self._height_ns = [-math.inf] * len(HEIGHT_SIGMA_M)
        self._origin: tuple[int, Geodetic] | None = None
        self._marks: dict[str, object] = {}
        self._estimator_good = True
        self._handlers: dict[str, Callable[[Message], None]] = {
            "ATTITUDE": self._on_euler,
            "ATTITUDE_QUATERNION": self._on_quaternion,
            "LOCAL_POSITION_NED": self._on_local,
            "GLOBAL_POSITION_INT": self._on_global,
            "DISTANCE_SENSOR": self._on_rangefinder,
            "TERRAIN_REPORT": lambda m: self._on_terrain(m.current_height if m.spacing else math.nan),
            "ALTITUDE": lambda m: self._on_terrain(m.bottom_clearance),
            "GPS_GLOBAL_ORIGIN": lambda m: self._on_mark(
                "a new origin", (m.latitude, m.longitude, m.altitude)
            ),
            "ODOMETRY": lambda m: self._on_mark("an estimator reset", m.reset_counter),
            "EKF_STATUS_REPORT": self._on_estimator,
            "ESTIMATOR_STATUS": self._on_estimator,
        }

    def handle(self, message: Message) -> None:
        if handler := self._handlers.get(message.get_type()):
            handler(message)

    def pose_at(self, time_ns: int) -> Pose | None:
        if not self._estimator_good or (pose := self._history.at(time_ns)) is None:
            return None
        origin = self._origin[1] if self._origin and time_ns - self._origin[0] < ORIGIN_FRESH_NS else None
        return replace(pose, origin=origin, epoch=self.epoch)

    def _reset(self, cause: str) -> None:
        log.warning("autopilot: %s; tracks start afresh", cause)
        self.epoch += 1
        self._history = PoseHistory()
        self._attitude = self._position = self._origin = None

    def _stamp(self, message: Message) -> int:
        time_ns = int(message.time_boot_ms) * NS_PER_MS
        self._now_ns = max(self._now_ns, time_ns)
        return time_ns

    def _on_quaternion(self, m: Message) -> None:
        self._quaternion_ns = self._stamp(m)
        self._add_attitude(m, (m.q1, m.q2, m.q3, m.q4))

    def _on_euler(self, m: Message) -> None:
        if self._stamp(m) - self._quaternion_ns > 100 * NS_PER_MS and _sound(m.roll, m.pitch, m.yaw):
            self._add_attitude(m, quaternion_from_rpy(m.roll, m.pitch, m.yaw))

    def _add_attitude(self, m: Message, q: Quaternion) -> None:
        time_ns, rate = self._stamp(m), (m.rollspeed, m.pitchspeed, m.yawspeed)
        if not _sound(*rate) or not abs(math.hypot(*q) - 1) < 0.1:
            return
        if self._attitude and 0 < (dt_s := (time_ns - self._attitude[0]) / NS_PER_S) <= MAX_COMPARED_GAP_S:
            expected = turned(turned(self._attitude[1], self._attitude[2], dt_s / 2), rate, dt_s / 2)
            if math.hypot(*turn_rate(expected, q, 1)) > RESET_RAD + RESET_RAD_PER_S * dt_s:
                self._reset("its attitude jumped")
        self._attitude = time_ns, q, rate
        self._history.add_attitude(time_ns, q, rate)

    def _on_local(self, m: Message) -> None:
        time_ns, position, velocity = self._stamp(m), (m.x, m.y, m.z), (m.vx, m.vy, m.vz)
        if not _sound(*position, *velocity):
            return
        if self._position and 0 < (dt_s := (time_ns - self._position[0]) / NS_PER_S) <= MAX_COMPARED_GAP_S:
            expected = [
                p + (v0 + v1) / 2 * dt_s for p, v0, v1 in zip(*self._position[1:], velocity, strict=True)
            ]
            if math.dist(expected, position) > RESET_M + RESET_M_PER_S * dt_s:
                self._reset("its position jumped")
        self._position = time_ns, position, velocity
        self._history.add_position(time_ns, position, velocity)

    def _on_global(self, m: Message) -> None:
        time_ns = self._stamp(m)
        self._add_height(HOME, time_ns, m.relative_alt / 1000)
        if (m.lat or m.lon) and abs(m.lat) < 89e7 and (motion := self._history.motion_at(time_ns)):
            north, east, down = motion[0].tolist()
            self._origin = (
                time_ns,
                Geodetic(m.lat / 1e7, m.lon / 1e7, m.alt / 1000).moved((-north, -east, -down)),
            )

    def _on_rangefinder(self, m: Message) -> None:
        looks_down = m.orientation == dialect.MAV_SENSOR_ROTATION_PITCH_270
        in_range = m.min_distance < m.current_distance < m.max_distance and m.signal_quality != 1
        if looks_down and in_range and (attitude := self._history.attitude_at(self._now_ns)):
            self._add_height(RANGEFINDER, self._now_ns, m.current_distance / 100 * float(attitude[0][2, 2]))

    def _on_terrain(self, height_m: float) -> None:
        # Before its first fix ArduPilot reports minus the ground's altitude.
        if -5 < height_m < MAX_VALUE:
            self._add_height(TERRAIN, self._now_ns, height_m)

    def _add_height(self, source: int, time_ns: int, agl_m: float) -> None:
        self._height_ns[source] = time_ns
        outranked = any(time_ns - better_ns < PREFERRED_FOR_NS for better_ns in self._height_ns[:source])
        if not outranked and (motion := self._history.motion_at(time_ns)):
            self._history.add_ground(time_ns, float(motion[0][2]) + agl_m, HEIGHT_SIGMA_M[source])

    def _on_mark(self, change: str, value: object) -> None:
        if self._marks.setdefault(change, value) != value:
            self._marks[change] = value
            self._reset(change)

    def _on_estimator(self, m: Message) -> None:
        self._estimator_good = bool(m.flags & ATTITUDE_GOOD and m.flags & POSITION_GOOD)


def _sound(*values: float) -> bool:
    return all(abs(value) < MAX_VALUE for value in values)
