"""One MCAP file of a recording, as it is written."""

import contextlib
import errno
import os
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

import cv2
import msgspec
from mcap.writer import Writer

from goosesight.core.health import Fault
from goosesight.recording import ros, schema
from goosesight.recording.schema import Entry, StepRecord

NEVER_BY_SIZE = 2**40  # we end each chunk ourselves
DIAGNOSTIC_LEVELS = {"ok": 0, "degraded": 1, "blind": 2}


class Part:
    """Each frame is a chunk with its own checksum, so a cut costs only the frame that it falls in.

    The file takes its name at the first `sync`; until then a crash leaves only a hidden draft.
    """

    def __init__(self, path: Path, about: Mapping[str, str], jpeg_quality: int) -> None:
        self.path, self.chunks = path, 0
        self._draft: Path | None = path.with_name(f".{path.name}.draft")
        self._quality = jpeg_quality
        self._file = self._draft.open("wb")
        self._writer = Writer(self._file, chunk_size=NEVER_BY_SIZE)
        self._channels: dict[str, int] = {}
        self._schemas: dict[str, int] = {}
        self._writer.start("ros2", f"goosesight {metadata.version('goosesight')}")
        self._writer.add_metadata(schema.METADATA, {"format": str(schema.FORMAT), **about})

    @property
    def size_bytes(self) -> int:
        return self._file.tell()

    def add_entry(self, entry: Entry, stamp_ns: int) -> None:
        frame, result = entry.step.frame, entry.result
        if frame.has_pixels:
            jpeg = cv2.imencode(".jpg", frame.bgr, (cv2.IMWRITE_JPEG_QUALITY, self._quality))[1]
            self._add(schema.COLOR, ros.JPEG, stamp_ns, ros.jpeg(stamp_ns, jpeg.tobytes()))
            if frame.depth:
                self._add(schema.DEPTH, ros.IMAGE, stamp_ns, ros.depth_image(stamp_ns, frame.depth.counts))
            if frame.lens:
                self._add(
                    schema.CAMERA_INFO, ros.CAMERA_INFO, stamp_ns, ros.camera_info(stamp_ns, frame.lens)
                )
        seen = {"frame": result.frame, "health": result.health, "detections": result.detections}
        for topic, content in (
            (schema.RESULT, seen | {"targets": result.targets}),
            (schema.STEP, StepRecord.of(entry.step, entry.memory)),
        ):
            self._add(topic, ros.STRING, stamp_ns, ros.string(msgspec.json.encode(content)))
        self._end_chunk()

    def add_bytes(self, topic: str, stamp_ns: int, content: bytes) -> None:
        self._add(topic, ros.BYTES, stamp_ns, ros.byte_array(content))

    def add_health(self, stamp_ns: int, faults: Fault, figures: Mapping[str, object]) -> None:
        level, summary = DIAGNOSTIC_LEVELS[faults.health], " ".join([faults.health, *faults.names])
        self._add(
            schema.HEALTH, ros.DIAGNOSTICS, stamp_ns, ros.diagnostics(stamp_ns, level, summary, figures)
        )

    def sync(self) -> None:
        self._end_chunk()
        os.fsync(self._file.fileno())
        if not os.fstat(self._file.fileno()).st_nlink:
            raise OSError(errno.ENOENT, "the file was removed while it was being written")
        if self._draft:
            self._draft.rename(self.path)
            self._draft, folder = None, os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def finish(self) -> None:
        self.sync()
        self._writer.finish()  # type: ignore[no-untyped-call]
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()

    def abandon(self) -> None:
        """After a failed write. What reached the file stays readable."""
        with contextlib.suppress(OSError):
            self._file.close()
        with contextlib.suppress(OSError):
            if self._draft:
                self._draft.unlink()

    def _end_chunk(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]
        self.chunks += 1

    def _add(self, topic: str, kind: str, stamp_ns: int, data: bytearray) -> None:
        if kind not in self._schemas:
            self._schemas[kind] = self._writer.register_schema(kind, "ros2msg", ros.definition(kind))
        if topic not in self._channels:
            self._channels[topic] = self._writer.register_channel(topic, "cdr", self._schemas[kind])
        self._writer.add_message(self._channels[topic], stamp_ns, bytes(data), stamp_ns)
