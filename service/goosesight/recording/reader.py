"""Reads a recording, whole or as a power cut left it."""

import io
import logging
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import cv2
import msgspec
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Header, McapRecord, Message, Metadata
from mcap.stream_reader import breakup_chunk, read_magic

from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Depth, Frame, no_pixels
from goosesight.core.result import Target
from goosesight.core.units import NS_PER_S
from goosesight.recording import ros, schema
from goosesight.recording.schema import StepRecord
from goosesight.recording.shelf import part_path, parts_of

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 2**28
RECORD_START = struct.Struct("<BQ")  # the opcode and the length
MESSAGE_START = struct.Struct("<BQH")  # those and the channel
CHUNK_START = struct.Struct("<8xQQ4x8s8x")  # the last stamp, the unpacked size, and the compression
ZSTD = b"\4\0\0\0zstd"
SIP_BYTES = 32_768  # read at a time from a chunk that is passed over
EARLY = 0.9  # of a period: stamps jitter, and a frame that is a hair early must not be passed over


class Box(msgspec.Struct, frozen=True, gc=False):
    """Of a recorded detection, what it takes to find a target in the picture."""

    target_id: int | None
    score: float
    box_xyxy_px: tuple[float, float, float, float]
    age_s: float = 0.0  # above 0 it is a box of an earlier picture


class _Outcome(msgspec.Struct):
    targets: tuple[Target, ...]
    detections: tuple[Box, ...]


# Every `stamp_ns` here is Unix time, by the clock of the computer that recorded.
class Traffic(msgspec.Struct, frozen=True, gc=False):
    """One packet that was sent, or whatever one read of a link gave."""

    topic: str
    stamp_ns: int
    data: bytes


@dataclass(frozen=True)
class Diagnosis:
    stamp_ns: int
    summary: str  # the health, then the faults' names
    figures: dict[str, str]


@dataclass(frozen=True)
class Loss:
    path: Path
    cause: str


@dataclass(frozen=True)
class Recorded:
    step: StepRecord
    targets: tuple[Target, ...]  # as they were sent in flight
    color: bytes | None
    depth: bytes | None
    boxes: tuple[Box, ...]
    stamp_ns: int

    def frame(self, exposure_ns: int, with_pixels: bool) -> Frame:
        """Without pixels, where the picture is not wanted or was not kept."""
        step, (width, height) = self.step, self.step.size
        bgr = (
            cv2.imdecode(ros.read_jpeg(self.color), cv2.IMREAD_COLOR) if with_pixels and self.color else None
        )
        if bgr is None:
            return Frame(step.frame, exposure_ns, no_pixels(width, height), step.lens)
        depth = (
            Depth(ros.read_depth_image(self.depth, height, width), step.depth_scale_m or 0)
            if self.depth
            else None
        )
        return Frame(step.frame, exposure_ns, bgr, step.lens, depth)


def read_about(path: Path) -> dict[str, str]:
    """The format, the config and the models' hashes."""
    if not path.is_file():
        raise GoosesightError(f"{path}: no such file")
    first = next(_records(path, _Skimmer(0)), None)
    about = first.metadata if isinstance(first, Metadata) and first.name == schema.METADATA else None
    if about is None:
        raise GoosesightError(f"{path}: is empty, cut off, or is not a goosesight recording")
    if about.get("format") != str(schema.FORMAT):
        raise GoosesightError(f"{path}: is in format {about.get('format')}, which needs a newer goosesight")
    return about


Event = Recorded | Traffic | Diagnosis | Loss


def read_steps(path: Path, warn: bool = True) -> Iterator[Recorded]:
    for event in read_events(path):
        if isinstance(event, Recorded):
            yield event
        elif warn and isinstance(event, Loss):
            log.warning("%s: %s", event.path, event.cause)


def read_events(path: Path, frame_rate_hz: float = math.inf) -> Iterator[Event]:
    """From this file and, if it is the first, the recording's other parts.

    The rate thins the frames with a picture, and apart from them those without. Nothing else is left out.
    """
    parts, period_ns = parts_of(path), EARLY * NS_PER_S / frame_rate_hz
    if gone := next((p for n in range(2, len(parts) + 1) if (p := part_path(path, n)) not in parts), None):
        yield Loss(gone, "is missing, so the flight has a gap")
    for part in parts:
        yield from _events(part, period_ns)


def _events(part: Path, period_ns: float) -> Iterator[Event]:
    skimmer, due_ns = _Skimmer(period_ns), 0
    held: dict[str, bytes] = {}
    for record in _records(part, skimmer):
        if isinstance(record, Loss):
            yield record
        elif isinstance(record, Message):
            topic, stamp_ns = skimmer.topics.get(record.channel_id, ""), record.log_time
            if topic.startswith("/mavlink/"):
                yield Traffic(topic, stamp_ns, ros.read_byte_array(record.data))
            elif topic == schema.HEALTH:
                yield Diagnosis(stamp_ns, *ros.read_diagnostics(record.data))
            else:
                held[topic] = record.data
            if topic == schema.STEP:  # a frame's last message
                if not period_ns or schema.COLOR in held or stamp_ns >= due_ns:
                    due_ns = stamp_ns + round(period_ns)
                    yield _recorded(part, held, stamp_ns)
                held = {}


def _recorded(path: Path, held: dict[str, bytes], stamp_ns: int) -> Recorded:
    try:
        step = msgspec.json.decode(ros.read_string(held[schema.STEP]), type=StepRecord)
        outcome = msgspec.json.decode(ros.read_string(held[schema.RESULT]), type=_Outcome)
    except (msgspec.MsgspecError, KeyError) as error:
        raise GoosesightError(f"{path}: a step cannot be read ({error}); was the file rewritten?") from error
    color, depth = held.get(schema.COLOR), held.get(schema.DEPTH)
    return Recorded(step, outcome.targets, color, depth, outcome.detections, stamp_ns)


class _Skimmer:
    """Opens one file's records, but a picture only once a period: pictures are nearly all of the work.

    A chunk holds the traffic since the last frame, then the pictures, then the result and the step. The
    library's own readers would copy all of each chunk, and parse every index.
    """

    def __init__(self, period_ns: float) -> None:
        self.topics: dict[int, str] = {}
        self._period_ns, self._due_ns = round(period_ns), 0
        self._zstd = zstandard.ZstdDecompressor()

    def read(self, opcode: int, length: int, file: BinaryIO) -> list[McapRecord]:
        """From the start of a record's body, to wherever it has seen enough. Indices are not read."""
        if opcode == Opcode.CHUNK:
            return self._read_chunk(length, file)
        if opcode == Opcode.HEADER and not Header.read(ReadDataStream(file)).library.startswith("goosesight"):
            self._period_ns = 0  # another writer puts many frames in a chunk
        if opcode in (Opcode.CHANNEL, Opcode.MESSAGE):  # or writes no chunks
            return self._unpacked(_plain_chunk(RECORD_START.pack(opcode, length) + file.read(length)), 0)
        return [Metadata.read(ReadDataStream(file))] if opcode == Opcode.METADATA else []

    def _read_chunk(self, length: int, file: BinaryIO) -> list[McapRecord]:
        end_ns, size, compression = CHUNK_START.unpack(start := file.read(CHUNK_START.size))
        if self._period_ns and end_ns < self._due_ns and compression == ZSTD:
            return self._unpacked(_plain_chunk(self._before_picture(file, size)), end_ns)
        body = io.BytesIO(start + file.read(max(0, length - len(start))))
        return self._unpacked(Chunk.read(ReadDataStream(body)), end_ns)

    def _before_picture(self, file: BinaryIO, size: int) -> bytes:
        stream, head = self._zstd.stream_reader(file, SIP_BYTES, closefd=False), bytearray()
        while len(head) < size:
            opcode, length, channel = MESSAGE_START.unpack(start := stream.read(MESSAGE_START.size))
            if opcode == Opcode.MESSAGE and self.topics.get(channel) == schema.COLOR:
                break
            head += start + stream.read(min(length, MAX_RECORD_BYTES) - 2)
        return bytes(head)

    def _unpacked(self, chunk: Chunk, end_ns: int) -> list[McapRecord]:
        records = breakup_chunk(chunk, validate_crc=True)
        for record in records:
            if isinstance(record, Channel):
                self.topics[record.id] = record.topic
            elif isinstance(record, Message) and self.topics.get(record.channel_id) == schema.COLOR:
                self._due_ns = end_ns + self._period_ns
        return records


def _plain_chunk(records: bytes) -> Chunk:
    return Chunk("", records, 0, 0, uncompressed_crc=0, uncompressed_size=len(records))


def _records(path: Path, skimmer: _Skimmer) -> Iterator[McapRecord | Loss]:
    with path.open("rb") as file:
        try:
            read_magic(ReadDataStream(file))
            while (start := RECORD_START.unpack(file.read(RECORD_START.size)))[0] != Opcode.FOOTER:
                opcode, length = start
                if not opcode or length > MAX_RECORD_BYTES:  # a power cut can leave zeros
                    raise EOFError
                end = file.tell() + length
                yield from skimmer.read(opcode, length, file)
                file.seek(end)
        except OSError:
            raise
        except Exception:  # damage shows as whatever the field that it fell in happens to raise
            yield Loss(path, "ends early or is damaged, as after a power cut; all before that is used")
