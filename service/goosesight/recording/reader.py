"""Reads a recording, whole or as a power cut left it."""

import logging
import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import msgspec
import zstandard
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Header, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader, breakup_chunk

from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Depth, Frame, no_pixels
from goosesight.core.result import Target
from goosesight.core.units import NS_PER_S
from goosesight.recording import ros, schema
from goosesight.recording.schema import StepRecord
from goosesight.recording.shelf import part_path, parts_of

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 2**28
RECORD_START = struct.Struct("<BQH")  # the opcode, the length and, of a message, its channel
EARLY = 0.9  # of a period: stamps jitter, and a frame that is a hair early must not be passed over


class Box(msgspec.Struct, frozen=True, gc=False):
    """Of a recorded detection, what it takes to find a target in the picture."""

    target_id: int | None
    score: float
    box_xyxy_px: tuple[float, float, float, float]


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
    records = _records(path, _Skimmer(0))
    about = next(
        (
            r.metadata
            for r, _ in zip(records, range(3), strict=False)
            if isinstance(r, Metadata) and r.name == schema.METADATA
        ),
        None,
    )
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
    """Opens one file's chunks, but a picture only once a period: unpacking depth is most of the work.

    A chunk holds the traffic since the last frame, then the pictures, then the result and the step.
    """

    def __init__(self, period_ns: float) -> None:
        self.topics: dict[int, str] = {}
        self._period_ns, self._due_ns = round(period_ns), 0
        self._zstd = zstandard.ZstdDecompressor()

    def opened(self, record: McapRecord) -> Iterable[McapRecord]:
        if isinstance(record, Header) and not record.library.startswith("goosesight"):
            self._period_ns = 0  # another writer puts many frames in a chunk
        if not isinstance(record, Chunk):
            records = [record]
        elif self._period_ns and record.message_end_time < self._due_ns and record.compression == "zstd":
            records = breakup_chunk(replace(record, compression="", data=self._before_picture(record)))
        else:
            records = breakup_chunk(record, validate_crc=True)
        for one in records:
            if isinstance(one, Channel):
                self.topics[one.id] = one.topic
            elif isinstance(one, Message) and self.topics.get(one.channel_id) == schema.COLOR:
                self._due_ns = getattr(record, "message_end_time", 0) + self._period_ns
        return records

    def _before_picture(self, chunk: Chunk) -> bytes:
        stream, head = self._zstd.stream_reader(chunk.data), bytearray()
        while start := stream.read(RECORD_START.size):
            opcode, length, channel = RECORD_START.unpack(start)
            if opcode == Opcode.MESSAGE and self.topics.get(channel) == schema.COLOR:
                break
            head += start + stream.read(min(length, MAX_RECORD_BYTES) - 2)
        return bytes(head)


def _records(path: Path, skimmer: _Skimmer) -> Iterator[McapRecord | Loss]:
    with path.open("rb") as file:
        try:
            for record in StreamReader(file, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES).records:
                yield from skimmer.opened(record)
                # Zeros read as endless empty records, which the library would crawl through.
                if file.peek(1)[:1] == b"\0":
                    raise EOFError
        except OSError:
            raise
        except Exception:  # damage shows as whatever the field that it fell in happens to raise
            yield Loss(path, "ends early or is damaged, as after a power cut; all before that is used")
