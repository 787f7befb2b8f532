"""What a report takes from the MAVLink traffic. Parsing every packet of a flight would take longer than all
the rest, so each kind is first recognized by its bytes."""

from collections.abc import Iterator
from dataclasses import dataclass

from goosesight.core.health import Fault
from goosesight.mavlink import codec
from goosesight.mavlink.wire import (
    LONGEST_PACKET_BYTES,
    MISSION,
    TUNNEL_FIELDS,
    TUNNEL_ID,
    Message,
    packets_in,
)
from goosesight.recording.reader import Traffic

LENGTH_AT, MESSAGE_ID = 1, slice(7, 10)  # in a packet of version 2
PAYLOAD_AT, CHECKSUM_BYTES = MESSAGE_ID.stop + TUNNEL_FIELDS.size, 2
MISSION_PREFIX = "mission: "
ECHO_S = 2.0  # the same words by another link within this time are the same transition


@dataclass(frozen=True)
class Transition:
    t_s: float
    state: str
    reason: str


class Statuses:
    """The service's own packets, which are recorded whole: one at a time by a link, several by a sortie."""

    def __init__(self) -> None:
        self.latency_ms: dict[str, list[tuple[float, float]]] = {}  # by link: times and values

    def add(self, t_s: float, traffic: Traffic) -> Fault | None:
        """The faults of the last status that begins in it, if any does."""
        faults = None
        for status in _statuses_in(traffic.data) if traffic.topic.endswith("/out") else ():
            # Between frames a blind status goes out, whose latency of 0 is no frame's.
            if status.latency_s or status.health != "blind":
                self.latency_ms.setdefault(traffic.topic, []).append((t_s, 1000 * status.latency_s))
            faults = status.faults
        return faults


def _statuses_in(data: bytes) -> Iterator[codec.Status]:
    while len(data) > MESSAGE_ID.stop:
        end = MESSAGE_ID.stop + data[LENGTH_AT]
        if data[MESSAGE_ID] == TUNNEL_ID:
            # The wire drops a payload's trailing zeros.
            header = data[PAYLOAD_AT:end][: codec.HEADER.size].ljust(codec.HEADER.size, b"\0")
            if (decoded := codec.decode(header)) and not decoded[1]:
                yield decoded[0]
        data = data[end + CHECKSUM_BYTES :]


class Mission:
    """The transitions that the mission announces as `mission: STATE, REASON`."""

    def __init__(self) -> None:
        self.transitions: list[Transition] = []
        self._unfinished: dict[str, bytes] = {}  # by topic: a serial port cuts packets anywhere
        self._heard: dict[str, tuple[str, float]] = {}  # by text: the topic and the time

    def add(self, t_s: float, traffic: Traffic) -> None:
        data, done = self._unfinished.get(traffic.topic, b"") + traffic.data, 0
        for _, end, message in packets_in(data) if MISSION_PREFIX.encode() in data else ():
            done = end
            if _is_announcement(message):
                self._hear(t_s, traffic.topic, message.text)
        self._unfinished[traffic.topic] = data[done:][-LONGEST_PACKET_BYTES:]

    def _hear(self, t_s: float, topic: str, text: str) -> None:
        if (heard := self._heard.get(text)) and heard[0] != topic and t_s - heard[1] < ECHO_S:
            return
        self._heard[text] = topic, t_s
        state, _, reason = text.removeprefix(MISSION_PREFIX).partition(",")
        self.transitions.append(Transition(t_s, state.strip(), reason.strip()))


def _is_announcement(message: Message) -> bool:
    from_mission = message.get_type() == "STATUSTEXT" and message.get_srcComponent() == MISSION
    return bool(from_mission and message.text.startswith(MISSION_PREFIX))
