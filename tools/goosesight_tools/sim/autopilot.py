"""The MAVLink side of an autopilot that reports a simulated flight. It has no socket or clock."""

import math
from collections.abc import Callable

from goosesight.core.geodesy import Geodetic
from goosesight.core.pose import Pose
from goosesight.core.rotations import quaternion_from_rpy, rpy_from_matrix
from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.mavlink.wire import AUTOPILOT, Message, Wire, dialect

ORIGIN = Geodetic(47.397742, 8.545594, 488.0)
RANGEFINDER_CM = (10, 10_000)
# What it sends unasked, as a ground station's telemetry defaults would be.
DEFAULT_HZ = {
    dialect.MAVLINK_MSG_ID_HEARTBEAT: 1.0,
    dialect.MAVLINK_MSG_ID_ATTITUDE: 4.0,
    dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 2.0,
}


class Autopilot:
    """Speaks as ArduPilot does. `pose_at` takes the host's time, and `booted_ns` is on that clock too."""

    def __init__(
        self, pose_at: Callable[[int], Pose], booted_ns: int, max_rate_hz: float = 50.0, system: int = 1
    ) -> None:
        self._pose_at = pose_at
        self._max_rate_hz = max_rate_hz
        self._system = system
        self.armed = True
        self.streams = STREAMS | {dialect.MAVLINK_MSG_ID_HEARTBEAT: self.heartbeat}
        self.reboot(booted_ns)

    def reboot(self, now_ns: int) -> None:
        """Its clock starts again, and it forgets the rates that it was asked for."""
        self._booted_ns = now_ns
        self._wire = Wire(self._system, AUTOPILOT)
        self.rates_hz: dict[int, float] = dict(DEFAULT_HZ)
        self._due_ns: dict[int, float] = {}

    def feed(self, data: bytes, now_ns: int) -> list[bytes]:
        """Its answers."""
        answers = (self.answer(message, now_ns) for message in self._wire.parse(data))
        return [self._wire.pack(answer) for answer in answers if answer]

    def poll(self, now_ns: int) -> list[bytes]:
        """The streams that are due."""
        due = [stream for stream in self.rates_hz if now_ns >= self._due_ns.get(stream, -math.inf)]
        if not due:
            return []
        for stream in due:
            period_ns = NS_PER_S / self.rates_hz[stream]
            self._due_ns[stream] = max(self._due_ns.get(stream, now_ns) + period_ns, now_ns + period_ns / 2)
        boot_ms = (now_ns - self._booted_ns) // NS_PER_MS
        pose = self._pose_at(self._booted_ns + boot_ms * NS_PER_MS)
        return [self._wire.pack(self.streams[stream](boot_ms, pose)) for stream in due]

    def send_at_once(self, stream: int) -> None:
        self._due_ns.pop(stream, None)

    def heartbeat(self, boot_ms: int, pose: Pose) -> Message:
        mode = dialect.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | dialect.MAV_MODE_FLAG_SAFETY_ARMED * self.armed
        kind = dialect.MAV_TYPE_QUADROTOR, dialect.MAV_AUTOPILOT_ARDUPILOTMEGA
        return dialect.MAVLink_heartbeat_message(*kind, mode, 0, dialect.MAV_STATE_ACTIVE, 3)

    def answer(self, message: Message, now_ns: int) -> Message | None:
        kind = message.get_type()
        if kind == "TIMESYNC" and not message.tc1:
            return dialect.MAVLink_timesync_message(now_ns - self._booted_ns, message.ts1)
        if kind != "COMMAND_LONG" or message.target_system != self._system:
            return None
        verdict = dialect.MAV_RESULT_UNSUPPORTED
        if message.command == dialect.MAV_CMD_SET_MESSAGE_INTERVAL:
            verdict = dialect.MAV_RESULT_DENIED
            if message.param1 in self.streams and message.param2 > 0:
                self.rates_hz[int(message.param1)] = min(1e6 / message.param2, self._max_rate_hz)
                self.send_at_once(int(message.param1))
                verdict = dialect.MAV_RESULT_ACCEPTED
        return dialect.MAVLink_command_ack_message(message.command, verdict)


def _attitude(boot_ms: int, pose: Pose) -> Message:
    rates = pose.turn_ned_rad_s @ pose.ned_from_body
    return dialect.MAVLink_attitude_message(boot_ms, *rpy_from_matrix(pose.ned_from_body), *rates)


def _quaternion(boot_ms: int, pose: Pose) -> Message:
    q = quaternion_from_rpy(*rpy_from_matrix(pose.ned_from_body))
    return dialect.MAVLink_attitude_quaternion_message(boot_ms, *q, *pose.turn_ned_rad_s @ pose.ned_from_body)


def _local(boot_ms: int, pose: Pose) -> Message:
    return dialect.MAVLink_local_position_ned_message(boot_ms, *pose.position_ned_m, *pose.velocity_ned_m_s)


def _global(boot_ms: int, pose: Pose) -> Message:
    north, east, down = pose.position_ned_m.tolist()
    place, yaw_rad = ORIGIN.moved((north, east, down)), rpy_from_matrix(pose.ned_from_body)[2]
    fields = (place.lat_deg * 1e7, place.lon_deg * 1e7, place.alt_m * 1000, -down * 1000)
    return dialect.MAVLink_global_position_int_message(
        boot_ms, *map(round, (*fields, *pose.velocity_ned_m_s * 100)), int(math.degrees(yaw_rad) % 360 * 100)
    )


def _rangefinder(boot_ms: int, pose: Pose) -> Message:
    slant_cm = round(100 * (pose.agl_m or 0) / max(float(pose.ned_from_body[2, 2]), 0.01))
    laser, down = dialect.MAV_DISTANCE_SENSOR_LASER, dialect.MAV_SENSOR_ROTATION_PITCH_270
    return dialect.MAVLink_distance_sensor_message(
        boot_ms, *RANGEFINDER_CM, max(0, min(slant_cm, RANGEFINDER_CM[1])), laser, 0, down, 0
    )


STREAMS: dict[int, Callable[[int, Pose], Message]] = {
    dialect.MAVLINK_MSG_ID_ATTITUDE: _attitude,
    dialect.MAVLINK_MSG_ID_ATTITUDE_QUATERNION: _quaternion,
    dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED: _local,
    dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: _global,
    dialect.MAVLINK_MSG_ID_DISTANCE_SENSOR: _rangefinder,
}
