"""MAVLink 2 framing. pymavlink serves only as the codec: its connections block, and keep global state."""

import re
import struct
from collections.abc import Iterator
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

__all__ = ["AUTOPILOT", "MISSION", "SERVICE", "Message", "Wire", "dialect", "heartbeat", "packets_in"]

Message = Any

AUTOPILOT, MISSION, SERVICE = 1, 191, 192  # component ids
LONGEST_PACKET_BYTES = 280
TUNNEL_ID, TUNNEL_FIELDS = dialect.MAVLINK_MSG_ID_TUNNEL.to_bytes(3, "little"), struct.Struct("<HBBB")
# The header of version 2 or 1: the payload's length, for version 2 whether it is signed, and the message id.
HEADER = re.compile(rb"\xfd(.)([\0\1])....(..)\0|\xfe(.)...(.)", re.DOTALL)


def packets_in(data: bytes) -> Iterator[tuple[int, int, Message]]:
    """The start, end and message of each sound packet.

    pymavlink's own parser crawls through junk, and lets a cut packet destroy the next.
    """
    codec, at = dialect.MAVLink(None), 0
    while header := HEADER.search(data, at):
        length, signed, number = header.group(1, 2, 3) if header[1] else (header[4], b"\0", header[5])
        start, kind = header.start(), dialect.mavlink_map.get(int.from_bytes(number, "little"))
        end, at = header.end() + length[0] + 2 + 13 * signed[0], start + 1
        if kind and length[0] <= kind.unpacker.size + 16 * bool(header[1]) and end <= len(data):
            try:
                message = codec.decode(bytearray(data[start:end]))
            except dialect.MAVError:
                continue
            at = end
            yield start, end, message


class Wire:
    """One end of one link, with its own sequence numbers. One thread may pack while another parses."""

    def __init__(self, system: int, component: int) -> None:
        self._codec = dialect.MAVLink(None, system, component)
        self._unfinished = b""

    def pack(self, message: Message) -> bytes:
        packet = bytes(message.pack(self._codec))
        self._codec.seq = (self._codec.seq + 1) % 256
        return packet

    def pack_tunnel(self, address: tuple[int, int], payload_type: int, payload: bytes) -> bytes:
        """The bytes that `pack` would give, in a tenth of its time: a flock needs many of these a frame."""
        codec, kind = self._codec, dialect.MAVLink_tunnel_message
        body = (TUNNEL_FIELDS.pack(payload_type, *address, len(payload)) + payload).rstrip(b"\0")
        packet: bytes = (
            bytes((len(body), 0, 0, codec.seq, codec.srcSystem, codec.srcComponent)) + TUNNEL_ID + body
        )
        codec.seq = (codec.seq + 1) % 256
        checksum = int(dialect.x25crc(packet + bytes((kind.crc_extra,))).crc)
        return b"\xfd" + packet + checksum.to_bytes(2, "little")

    def parse(self, data: bytes) -> list[Message]:
        """The sound messages that these bytes complete; junk and unknown ids are passed over."""
        found = list(packets_in(data := self._unfinished + data))
        self._unfinished = data[found[-1][1] if found else 0 :][-LONGEST_PACKET_BYTES:]
        return [message for _, _, message in found]


def heartbeat(sees: bool = True) -> Message:
    """Never of the type GCS, which would mask the autopilot's ground-station failsafe."""
    state = dialect.MAV_STATE_ACTIVE if sees else dialect.MAV_STATE_CRITICAL
    return dialect.MAVLink_heartbeat_message(
        dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_AUTOPILOT_INVALID, 0, 0, state, 3
    )
