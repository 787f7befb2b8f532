"""Poses from a ground station's telemetry log."""

import struct
from collections.abc import Iterator
from pathlib import Path

from goosesight.core.errors import GoosesightError
from goosesight.core.pose import Pose
from goosesight.core.pose_history import MAX_GAP_NS
from goosesight.core.units import to_ns
from goosesight.mavlink.vehicle import Vehicle
from goosesight.mavlink.wire import Message, packets_in

STAMP = struct.Struct(">Q")  # Unix microseconds, before each packet
MAX_STEP_US = 86_400 * 10**6  # a stamp further than this from the last is not a stamp
MAX_BYTES = 2**30


class TlogPoses:
    """The clip's time 0 is `offset_s` after the log's first message. Ask for times in rising order."""

    def __init__(self, path: Path, offset_s: float, system: int) -> None:
        if not path.is_file():
            raise GoosesightError(f"{path}: no such file")
        if path.stat().st_size > MAX_BYTES:
            raise GoosesightError(f"{path}: is over 1 GB; cut the log to the flight")
        self._messages = read_tlog(path.read_bytes())
        self._next = next(self._messages, None)
        if self._next is None:
            raise GoosesightError(f"{path}: is empty or is not a MAVLink telemetry log")
        self._start_ns = self._next[0] + to_ns(offset_s)
        self._vehicle = Vehicle(system)

    def at(self, time_ns: int) -> Pose | None:
        while self._next and self._next[0] - self._start_ns <= time_ns + MAX_GAP_NS:
            self._vehicle.handle(self._next[1], self._next[0] - self._start_ns)
            self._next = next(self._messages, None)
        return self._vehicle.pose_at(time_ns)


def read_tlog(data: bytes) -> Iterator[tuple[int, Message]]:
    """Each sound packet with its time in nanoseconds. After damage it hunts for the next one."""
    last_us = None
    for start, _, message in packets_in(data):
        if start >= STAMP.size:
            (stamp_us,) = STAMP.unpack_from(data, start - STAMP.size)
            if last_us is None or abs(stamp_us - last_us) < MAX_STEP_US:
                last_us = stamp_us
                yield stamp_us * 1000, message
