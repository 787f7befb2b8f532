"""The MAVLink side of a copter that can be steered: modes, setpoints, the RC switch and the battery."""

from collections.abc import Callable

import numpy as np

from goosesight.core.pose import Pose
from goosesight.mavlink.wire import Message, dialect
from goosesight_tools.sim.autopilot import Autopilot
from goosesight_tools.sim.copter import Copter

IGNORE_POSITION, IGNORE_VELOCITY, IGNORE_YAW = 0b111, 0b111 << 3, 1 << 10
CHANNELS = 16


class ArduCopter(Autopilot):
    def __init__(
        self, copter: Copter, pose_at: Callable[[int], Pose], booted_ns: int, system: int, switch_channel: int
    ) -> None:
        super().__init__(pose_at, booted_ns, system=system)
        self._copter, self._switch_channel, self._told_mode = copter, switch_channel, copter.mode
        self.streams |= {
            dialect.MAVLINK_MSG_ID_RC_CHANNELS: self._radio,
            dialect.MAVLINK_MSG_ID_SYS_STATUS: self._power,
            dialect.MAVLINK_MSG_ID_EXTENDED_SYS_STATE: self._landed,
            dialect.MAVLINK_MSG_ID_MISSION_CURRENT: self._progress,
        }

    def feed(self, data: bytes, now_ns: int) -> list[bytes]:
        return self._tell_mode(now_ns) + super().feed(data, now_ns) + self._tell_mode(now_ns)

    def _tell_mode(self, now_ns: int) -> list[bytes]:
        """A change of mode gets a heartbeat at once."""
        if self._told_mode == self._copter.mode:
            return []
        self._told_mode = self._copter.mode
        self.send_at_once(dialect.MAVLINK_MSG_ID_HEARTBEAT)
        return self.poll(now_ns)

    def answer(self, message: Message, now_ns: int) -> Message | None:
        kind = message.get_type()
        if kind == "SET_POSITION_TARGET_LOCAL_NED":
            self._guide(message)
        elif kind == "COMMAND_LONG" and message.command == dialect.MAV_CMD_DO_SET_MODE:
            self._copter.set_mode(int(message.param2))  # in a failsafe too, as the real one does
            return dialect.MAVLink_command_ack_message(message.command, dialect.MAV_RESULT_ACCEPTED)
        return super().answer(message, now_ns)

    def heartbeat(self, boot_ms: int, pose: Pose) -> Message:
        beat = super().heartbeat(boot_ms, pose)
        beat.custom_mode = self._copter.mode
        beat.system_status = dialect.MAV_STATE_CRITICAL if self._copter.failsafe else beat.system_status
        return beat

    def _guide(self, m: Message) -> None:
        """Of the kinds of setpoint, it flies only velocities in the local frame."""
        velocity_only = m.type_mask & IGNORE_POSITION and not m.type_mask & IGNORE_VELOCITY
        if velocity_only and m.coordinate_frame == dialect.MAV_FRAME_LOCAL_NED:
            self._copter.guide(np.array([m.vx, m.vy, m.vz]), None if m.type_mask & IGNORE_YAW else m.yaw)

    def _radio(self, boot_ms: int, pose: Pose) -> Message:
        pulses_us = [1500] * CHANNELS + [0, 0]
        pulses_us[self._switch_channel - 1] = 2000 if self._copter.switch_on else 1000
        return dialect.MAVLink_rc_channels_message(boot_ms, CHANNELS, *pulses_us, 255)

    def _power(self, boot_ms: int, pose: Pose) -> Message:
        percent = round(100 * self._copter.battery_share)
        return dialect.MAVLink_sys_status_message(0, 0, 0, 0, 12_600, -1, percent, *[0] * 6)

    def _landed(self, boot_ms: int, pose: Pose) -> Message:
        return dialect.MAVLink_extended_sys_state_message(0, dialect.MAV_LANDED_STATE_IN_AIR)

    def _progress(self, boot_ms: int, pose: Pose) -> Message:
        state = dialect.MISSION_STATE_COMPLETE if self._copter.finished else dialect.MISSION_STATE_ACTIVE
        return dialect.MAVLink_mission_current_message(1, 0, state, 0)
