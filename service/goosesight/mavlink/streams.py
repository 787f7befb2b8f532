"""Asks the autopilot for the messages that a pose is made of, and again whenever it forgets."""

from collections import Counter
from collections.abc import Mapping

from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.mavlink.wire import AUTOPILOT, Message, dialect

ACK_NS = 500 * NS_PER_MS
ATTEMPTS = 3
CHECK_NS = 2 * NS_PER_S
LONGEST_CHECK_NS = 16 * NS_PER_S
SLOW_SHARE = 0.5

ATTITUDE = dialect.MAVLINK_MSG_ID_ATTITUDE_QUATERNION
POSITION = dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED
COMMON_HZ = {
    dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: 10.0,
    dialect.MAVLINK_MSG_ID_DISTANCE_SENSOR: 10.0,
    dialect.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN: 0.2,
}
ARDUPILOT_HZ = {dialect.MAVLINK_MSG_ID_TERRAIN_REPORT: 2.0, dialect.MAVLINK_MSG_ID_EKF_STATUS_REPORT: 2.0}
PX4_HZ = {
    dialect.MAVLINK_MSG_ID_ALTITUDE: 2.0,
    dialect.MAVLINK_MSG_ID_ODOMETRY: 10.0,
    dialect.MAVLINK_MSG_ID_ESTIMATOR_STATUS: 2.0,
}


class StreamRequests:
    """One request is in flight at a time, because an acknowledgement does not name its message."""

    def __init__(
        self, system: int, px4: bool, pose_rate_hz: float, more_hz: Mapping[int, float], now_ns: int
    ) -> None:
        self._system, self._more_hz = system, more_hz
        self._rates_hz = {
            ATTITUDE: pose_rate_hz,
            POSITION: pose_rate_hz,
            **COMMON_HZ,
            **(PX4_HZ if px4 else ARDUPILOT_HZ),
            **more_hz,
        }
        self._queue = list(self._rates_hz)
        self._attempts = 0
        self._sent_ns = self._counting_since_ns = now_ns
        self._check_ns = CHECK_NS
        self._counts = Counter[int]()

    def start_over(self) -> None:
        self._queue, self._attempts = list(self._rates_hz), 0

    def heard(self, message: Message) -> None:
        self._counts[message.get_msgId()] += 1
        is_ack = (
            message.get_type() == "COMMAND_ACK" and message.command == dialect.MAV_CMD_SET_MESSAGE_INTERVAL
        )
        if is_ack and self._attempts:
            self._next()

    def poll(self, now_ns: int) -> list[Message]:
        if not self._queue:
            self._check_rates(now_ns)
        if not self._queue or (self._attempts and now_ns - self._sent_ns < ACK_NS):
            return []
        if self._attempts == ATTEMPTS:
            self._next()
            return []
        self._attempts += 1
        self._sent_ns = self._counting_since_ns = now_ns
        self._counts.clear()
        interval_us = 1e6 / self._rates_hz[self._queue[0]]
        command = (dialect.MAV_CMD_SET_MESSAGE_INTERVAL, 0, self._queue[0], interval_us, 0, 0, 0, 0, 0)
        return [dialect.MAVLink_command_long_message(self._system, AUTOPILOT, *command)]

    def _next(self) -> None:
        self._queue, self._attempts = self._queue[1:], 0

    def _check_rates(self, now_ns: int) -> None:
        """A ground station that shares the link overwrites ArduPilot's rates with its own."""
        if (elapsed_ns := now_ns - self._counting_since_ns) < self._check_ns:
            return
        # No position at all is no sign: autopilots send none until they have an estimate.
        slow = any(
            self._counts[stream] * NS_PER_S / elapsed_ns < SLOW_SHARE * self._rates_hz[stream]
            for stream in (ATTITUDE, POSITION)
            if self._counts[stream] or stream == ATTITUDE
        ) or not all(self._counts[stream] for stream in self._more_hz)
        self._queue = list(self._rates_hz) if slow else []
        self._check_ns = min(2 * self._check_ns, LONGEST_CHECK_NS) if slow else CHECK_NS
        self._counting_since_ns = now_ns
        self._counts.clear()
