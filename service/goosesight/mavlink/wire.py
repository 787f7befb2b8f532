"""MAVLink 2 framing. pymavlink serves only as the codec: its connections block, and keep global state."""

from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

__all__ = ["AUTOPILOT", "MISSION", "SERVICE", "Message", "Wire", "dialect", "heartbeat"]

Message = Any

AUTOPILOT, MISSION, SERVICE = 1, 191, 192  # component ids


class Wire:
    """One end of one link, with its own sequence numbers. Not for two threads at once."""

    def __init__(self, system: int, component: int) -> None:
        self._codec = dialect.MAVLink(None, system, component)
        self._codec.robust_parsing = True

    def pack(self, message: Message) -> bytes:
        packet = bytes(message.pack(self._codec))
        self._codec.seq = (self._codec.seq + 1) % 256
        return packet

    def parse(self, data: bytes) -> list[Message]:
        """The sound messages that these bytes complete; junk and unknown ids are passed over."""
        return [message for message in self._codec.parse_buffer(data) or () if message.get_msgId() >= 0]


def heartbeat(sees: bool = True) -> Message:
    """Never of the type GCS, which would mask the autopilot's ground-station failsafe."""
    state = dialect.MAV_STATE_ACTIVE if sees else dialect.MAV_STATE_CRITICAL
    return dialect.MAVLink_heartbeat_message(
        dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_AUTOPILOT_INVALID, 0, 0, state, 3
    )
