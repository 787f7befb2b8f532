"""The autopilot among a link's other senders, and its pose at any moment of our own clock."""

import logging
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from goosesight.core.pose import Pose
from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.mavlink.clock_sync import ClockSync
from goosesight.mavlink.navigation import Navigation
from goosesight.mavlink.streams import StreamRequests
from goosesight.mavlink.wire import AUTOPILOT, Message, dialect

log = logging.getLogger(__name__)

AUTOPILOTS = {dialect.MAV_AUTOPILOT_ARDUPILOTMEGA: "ArduPilot", dialect.MAV_AUTOPILOT_PX4: "PX4"}
STAMPED = frozenset({"ATTITUDE", "ATTITUDE_QUATERNION", "LOCAL_POSITION_NED", "GLOBAL_POSITION_INT"})
SILENCE_NS = 3 * NS_PER_S
# Its clock fell behind ours by more than any queue on the way explains.
REBOOT_STEP_NS, REBOOT_LAG_NS = NS_PER_S, 5 * NS_PER_S


class Vehicle:
    """Has no socket or clock, so a live link, a log and the simulator all drive it alike.

    `more_hz` are streams to ask for besides those that a pose needs.
    """

    def __init__(
        self, system: int, pose_rate_hz: float = 50.0, more_hz: Mapping[int, float] | None = None
    ) -> None:
        self.clock = ClockSync()
        self.armed = False  # as last heard: silence does not end a flight
        self.heard = Counter[str]()  # its messages, by type
        self._system = system
        self._pose_rate_hz, self._more_hz = pose_rate_hz, more_hz or {}
        self._navigation = Navigation()
        self._requests: StreamRequests | None = None  # None until its heartbeat is heard
        self._heard_ns = self._boot_ns = 0
        self.strangers: set[int] = set()

    @property
    def present(self) -> bool:
        return self._requests is not None

    @property
    def epoch(self) -> int:
        return self._navigation.epoch

    def handle(self, message: Message, now_ns: int) -> bool:
        """Returns whether the message came from our autopilot."""
        kind, system = message.get_type(), message.get_srcSystem()
        if message.get_srcComponent() != AUTOPILOT:
            return False
        if kind == "HEARTBEAT" and message.autopilot in AUTOPILOTS and not self.present:
            self._greet(system, message.autopilot, now_ns)
        if system != self._system or self._requests is None:
            return False
        self._heard_ns = now_ns
        self._requests.heard(message)
        self.heard[kind] += 1
        if kind == "HEARTBEAT":
            self.armed = bool(message.base_mode & dialect.MAV_MODE_FLAG_SAFETY_ARMED)
        elif kind == "TIMESYNC":
            self.clock.replied(message.tc1, message.ts1, now_ns)
        elif kind in STAMPED:
            self._follow_clock(message.time_boot_ms * NS_PER_MS, now_ns)
        self._navigation.handle(message)
        return True

    def poll(self, now_ns: int) -> list[Message]:
        """What to send to the autopilot now. None of it can make the aircraft move."""
        if self._requests and now_ns - self._heard_ns > SILENCE_NS:
            log.warning("autopilot: silent; targets are in the body frame until it is back")
            self._requests = None
        return [*self.clock.poll(now_ns), *self._requests.poll(now_ns)] if self._requests else []

    def pose_at(self, time_ns: int) -> Pose | None:
        if (offset_ns := self.clock.offset_ns) is None:
            return None
        if (pose := self._navigation.pose_at(time_ns + offset_ns)) is None:
            return None
        return replace(pose, time_ns=time_ns, time_sigma_s=math.hypot(pose.time_sigma_s, self.clock.sigma_s))

    def _greet(self, system: int, autopilot: int, now_ns: int) -> None:
        if system == self._system:
            log.info("autopilot: %s, system %d", AUTOPILOTS[autopilot], system)
            self._requests = StreamRequests(
                system, autopilot == dialect.MAV_AUTOPILOT_PX4, self._pose_rate_hz, self._more_hz, now_ns
            )
        elif system not in self.strangers:
            self.strangers.add(system)
            log.warning("autopilot: heard system %d, but `mavlink.system` is %d", system, self._system)

    def _follow_clock(self, boot_ns: int, now_ns: int) -> None:
        offset_ns = self.clock.offset_ns
        lag_ns = 0 if offset_ns is None else now_ns + offset_ns - boot_ns
        if boot_ns < self._boot_ns - REBOOT_STEP_NS or abs(lag_ns) > REBOOT_LAG_NS:
            log.warning("autopilot: rebooted; tracks start afresh")
            self.clock, self._navigation = ClockSync(), Navigation(self.epoch + 1)
            if self._requests:
                self._requests.start_over()
        self._boot_ns = boot_ns
        self.clock.heard(boot_ns, now_ns)
