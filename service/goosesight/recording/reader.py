"""Reads a recording, whole or as a power cut left it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
from mcap.records import Channel, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader

from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Depth, Frame, no_pixels
from goosesight.core.result import Target
from goosesight.recording import ros, schema
from goosesight.recording.schema import StepRecord
from goosesight.recording.shelf import part_path, parts_of

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 2**28


class _Outcome(msgspec.Struct):
    targets: tuple[Target, ...]


@dataclass(frozen=True)
class Recorded:
    step: StepRecord
    targets: tuple[Target, ...]  # as they were sent in flight
    color: bytes | None
    depth: bytes | None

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
    records = _records(path, warn=False)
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


def read_steps(path: Path, warn: bool = True) -> Iterator[Recorded]:
    """From this file and, if it is the first, the recording's other parts."""
    parts = parts_of(path)
    if warn and (
        gone := next((p for n in range(2, len(parts) + 1) if (p := part_path(path, n)) not in parts), None)
    ):
        log.warning("%s: is missing, so the flight has a gap", gone)
    for part in parts:
        topics: dict[int, str] = {}
        held: dict[str, bytes] = {}
        for record in _records(part, warn):
            if isinstance(record, Channel):
                topics[record.id] = record.topic
            elif isinstance(record, Message):
                held[topics.get(record.channel_id, "")] = record.data
                if schema.STEP in held:  # a frame's last message
                    yield _recorded(part, held)
                    held = {}


def _recorded(path: Path, held: dict[str, bytes]) -> Recorded:
    try:
        step = msgspec.json.decode(ros.read_string(held[schema.STEP]), type=StepRecord)
        outcome = msgspec.json.decode(ros.read_string(held[schema.RESULT]), type=_Outcome)
    except (msgspec.MsgspecError, KeyError) as error:
        raise GoosesightError(f"{path}: a step cannot be read ({error}); was the file rewritten?") from error
    return Recorded(step, outcome.targets, held.get(schema.COLOR), held.get(schema.DEPTH))


def _records(path: Path, warn: bool = True) -> Iterator[McapRecord]:
    with path.open("rb") as file:
        try:
            # Zeros read as endless empty records, which the library would crawl through.
            records = StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records
            for record in records:
                yield record
                if file.peek(1)[:1] == b"\0":
                    raise EOFError
        except OSError:
            raise
        except Exception:  # damage shows as whatever the field that it fell in happens to raise
            if warn:
                log.warning(
                    "%s: ends early or is damaged, as after a power cut; all before that is used", path
                )
