"""An ArduCopter's instruments and controls. Nothing else that we send can move an aircraft."""

import math
from dataclasses import dataclass

from goosesight.core.errors import ConfigError
from goosesight.core.pose import Pose
from goosesight.core.units import NS_PER_MS, Vector3
from goosesight.mavlink.vehicle import Vehicle
from goosesight.mavlink.wire import AUTOPILOT, Message, dialect

AUTO, GUIDED, BRAKE = 3, 4, 17
COPTERS = {2, 3, 4, 13, 14, 15, 29, 35}  # the MAV_TYPEs of ArduCopter; its mode numbers are no other's
STREAMS_HZ = {
    dialect.MAVLINK_MSG_ID_HEARTBEAT: 5.0,
    dialect.MAVLINK_MSG_ID_RC_CHANNELS: 10.0,
    dialect.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: 2.0,
    dialect.MAVLINK_MSG_ID_SYS_STATUS: 1.0,
    dialect.MAVLINK_MSG_ID_MISSION_CURRENT: 5.0,
}
SILENCE_NS, POSE_NS = 600 * NS_PER_MS, 350 * NS_PER_MS  # a pose is itself carried on for 0.25 s
STALE_NS = 1500 * NS_PER_MS  # of a slow stream
SWITCHING_NS, REPEAT_NS = 900 * NS_PER_MS, 250 * NS_PER_MS
SWITCH_ON_US, PULSES_US = 1700, range(801, 2200)
VELOCITY_AND_YAW, VELOCITY_ONLY = 2503, 3527  # the masks of what a setpoint leaves out


@dataclass
class Request:
    """For a change of mode."""

    before: int | None
    after: int
    until_ns: int
    sent_ns: int
    crossed: int | None = None  # what the pilot or a failsafe chose while it was on its way
    undoes: bool = False


def mode_name(mode: int) -> str:
    known = dialect.enums["COPTER_MODE"].get(mode)
    return str(known.name).removeprefix("COPTER_MODE_") if known else str(mode)


class Cockpit:
    """Has no socket or clock. It believes the heartbeat, never an acknowledgement."""

    def __init__(self, system: int, pose_rate_hz: float, switch_channel: int) -> None:
        self.mode: int | None = None
        self.switch_on: bool | None = None
        self.battery_percent: int | None = None
        self._system, self._channel = system, switch_channel
        self._vehicle = Vehicle(system, pose_rate_hz, STREAMS_HZ)
        self._heard_ns: dict[str, float] = dict.fromkeys(("", "HEARTBEAT", "RC_CHANNELS"), -math.inf)
        self._pose: Pose | None = None
        self._failsafe = self._in_air = self._finished = False
        self._held: int | None = None  # the mode that we expect
        self._request: Request | None = None  # until it has been carried out
        self._overruled: str | None = None

    def hear(self, message: Message, now_ns: int) -> None:
        if not self._vehicle.handle(message, now_ns):
            return
        kind = message.get_type()
        self._heard_ns[kind] = self._heard_ns[""] = now_ns
        if kind == "HEARTBEAT":
            self._on_heartbeat(message, now_ns)
        elif kind == "RC_CHANNELS":
            pulse_us = getattr(message, f"chan{self._channel}_raw")
            sound = message.chancount >= self._channel and pulse_us in PULSES_US
            self.switch_on = pulse_us > SWITCH_ON_US if sound else None
        elif kind == "EXTENDED_SYS_STATE":
            self._in_air = message.landed_state == dialect.MAV_LANDED_STATE_IN_AIR
        elif kind == "MISSION_CURRENT":
            self._finished = message.mission_state == dialect.MISSION_STATE_COMPLETE
        elif kind == "SYS_STATUS":
            self.battery_percent = message.battery_remaining if message.battery_remaining >= 0 else None

    def poll(self, now_ns: int) -> list[Message]:
        """A request is repeated while heartbeats since it was sent still show the old mode."""
        messages, request = self._vehicle.poll(now_ns), self._request
        if request is None:
            return messages
        unheeded = self.mode == request.before and self._heard_ns["HEARTBEAT"] > request.sent_ns + REPEAT_NS
        if now_ns > request.until_ns:
            self._request = None
            self._overruled = self._overruled or (None if self._held is None else "mode change refused")
        elif unheeded and (request.undoes or not self._failsafe):
            request.sent_ns = now_ns
            messages.append(self._set_mode(request.after))
        return messages

    @property
    def switching(self) -> bool:
        return self._request is not None

    def pose(self, now_ns: int) -> Pose | None:
        self._pose = self._vehicle.pose_at(now_ns) or self._pose
        return self._pose if self._pose and now_ns - self._pose.time_ns < POSE_NS else None

    def silence(self, now_ns: int) -> str | None:
        silent = now_ns - self._heard_ns[""] > SILENCE_NS or now_ns - self._heard_ns["HEARTBEAT"] > STALE_NS
        return "autopilot silent" if silent else None

    def takeover(self, now_ns: int) -> str | None:
        """Why the aircraft is not ours to steer."""
        causes = {
            "failsafe": self._failsafe,
            "disarmed": not self._vehicle.armed,
            "not in level flight": not self._in_air,
            "survey finished": self._finished,  # handing that back would start it again
            "no RC": self.switch_on is None or now_ns - self._heard_ns["RC_CHANNELS"] > STALE_NS,
        }
        return self._overruled or self.silence(now_ns) or next(filter(causes.get, causes), None)

    def hold(self, mode: int, now_ns: int) -> list[Message]:
        """Asks for this mode. From now on any other is a takeover."""
        if self._request or mode == self._held:
            return []
        self._held = mode
        return [] if mode == self.mode else self._ask_for(mode, now_ns)

    def release(self, into: int | None, now_ns: int) -> list[Message]:
        self._held = self._overruled = None
        if self._request and not self._request.undoes:
            self._request.sent_ns = self._request.until_ns  # no longer wanted, so not repeated
        return [] if into is None else self._ask_for(into, now_ns)

    def fly(self, velocity_ned_m_s: Vector3, yaw_rad: float | None) -> list[Message]:
        """A velocity and never a position, so that if we die the aircraft stops."""
        if self.mode != GUIDED:
            return []
        address = (0, self._system, AUTOPILOT, dialect.MAV_FRAME_LOCAL_NED)
        mask, unused = VELOCITY_ONLY if yaw_rad is None else VELOCITY_AND_YAW, (0, 0, 0)
        fields = (*address, mask, *unused, *velocity_ned_m_s, *unused, yaw_rad or 0, 0)
        return [dialect.MAVLink_set_position_target_local_ned_message(*fields)]

    def _on_heartbeat(self, beat: Message, now_ns: int) -> None:
        if beat.autopilot == dialect.MAV_AUTOPILOT_PX4:
            raise ConfigError("the autopilot is PX4, which the mission cannot fly yet; it flies ArduCopter")
        if beat.type not in COPTERS:
            raise ConfigError("the autopilot is not ArduCopter, which is all that the mission flies")
        self.mode = beat.custom_mode
        self._failsafe = beat.system_status > dialect.MAV_STATE_ACTIVE
        self._follow_request(now_ns)
        # Judged at each heartbeat, so that a mode which came and went between two ticks counts too.
        if self._held is not None:
            expected = self.mode == self._held or (self._request and self.mode == self._request.before)
            if self._failsafe or not expected:
                self._overruled = self._overruled or (
                    "failsafe" if self._failsafe else f"mode is {mode_name(beat.custom_mode)}"
                )

    def _ask_for(self, mode: int, now_ns: int) -> list[Message]:
        before = self._request.after if self._request else self.mode
        self._request = Request(before, mode, now_ns + SWITCHING_NS, now_ns)
        return [self._set_mode(mode)]

    def _follow_request(self, now_ns: int) -> None:
        """ArduCopter obeys a request that has crossed a takeover on the wire, so the takeover is put back."""
        if (request := self._request) is None:
            return
        if self.mode == request.after and request.crossed is not None:
            self._request = Request(
                self.mode, request.crossed, now_ns + SWITCHING_NS, now_ns - SWITCHING_NS, undoes=True
            )
        elif self.mode == request.after:
            self._request = None
        elif self.mode not in (request.before, AUTO, GUIDED) and not request.undoes:
            request.crossed = self.mode

    def _set_mode(self, mode: int) -> Message:
        command = (dialect.MAV_CMD_DO_SET_MODE, 0, dialect.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode, *[0] * 5)
        return dialect.MAVLink_command_long_message(self._system, AUTOPILOT, *command)
