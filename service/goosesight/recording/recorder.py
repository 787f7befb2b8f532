"""The recorder's thread. The frame loop hands it work and never waits for the disk."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from goosesight.core.cadence import Cadence
from goosesight.core.health import Fault
from goosesight.recording.part import Part
from goosesight.recording.schema import Entry
from goosesight.recording.shelf import Shelf, part_path

log = logging.getLogger(__name__)

SYNC_S = 0.5  # so that with the queue, a power cut costs under a second
WAKE_S = 0.1
RETRY_S = 1.0
AFTER_DISARM_S = 5.0  # a crash disarms, and what follows may explain it
CLOSE_S = 0.7
STUCK_S = 2.0
# A slow disk costs pictures first; a step is small, and is what replay needs.
MAX_WAITING_PICTURES, MAX_WAITING_STEPS, MAX_WAITING_BYTES = 6, 900, 500_000
MAX_CHUNKS = 3600  # a file's index is held in memory until it is closed


@dataclass(frozen=True)
class Watch:
    """What the recorder asks of the rest of the service."""

    armed: Callable[[], bool]
    faults: Callable[[], Fault]
    figures: Callable[[], Mapping[str, float]]


class Recorder:
    """Call `start`, and in the end `close`. With `patient` nothing is dropped: `add` waits for the disk."""

    def __init__(self, shelf: Shelf, patient: bool, clock_ns: Callable[[], int] = time.monotonic_ns) -> None:
        self._clock_ns = clock_ns
        self.active = shelf.always
        self._failed = False
        self._turned_s = time.monotonic()
        self.dropped_pictures = self.dropped_steps = 0
        self._shelf, self._patient = shelf, patient
        self._changed = threading.Condition()
        self._entries: deque[tuple[int, int, Entry]] = deque()  # number, time and entry
        self._traffic: deque[tuple[str, int, bytes]] = deque()
        self._added = self._waiting_pictures = self._waiting_bytes = 0
        self._pictures = Cadence(shelf.settings.picture_rate_hz)
        self._closing = False
        self._thread: threading.Thread | None = None
        # Stamps follow that clock from the wall clock's reading now, so that they never step.
        self._wall_offset_ns = time.time_ns() - clock_ns()
        self._flight: Path | None = None
        self._part: Part | None = None
        self._parts = self._written = 0
        self._limit_bytes = self._sync_due_s = self._retry_at_s = 0.0

    @property
    def fault(self) -> Fault:
        """Judged here, as a thread that hangs on the disk cannot say so itself."""
        stuck = self._thread and self._thread.is_alive() and time.monotonic() - self._turned_s > STUCK_S
        return Fault.NOT_RECORDING if self._failed or stuck else Fault.NONE

    def start(self, about: Mapping[str, str], watch: Watch) -> None:
        self._about, self._watch, self._turned_s = about, watch, time.monotonic()
        self._thread = threading.Thread(target=self._serve, name="recorder", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        if self._thread:
            self._thread.join(None if self._patient else CLOSE_S)
        self.dropped_steps += len(self._entries)
        if self.dropped_pictures or self.dropped_steps:
            log.warning(
                "recorder: %d pictures and %d steps were dropped", self.dropped_pictures, self.dropped_steps
            )

    def add(self, entry: Entry, time_ns: int) -> None:
        """`time_ns` is on its clock."""
        with self._changed:
            self._changed.wait_for(lambda: not self._patient or len(self._entries) < MAX_WAITING_PICTURES)
            self._added += 1
            if len(self._entries) >= MAX_WAITING_STEPS:
                self.dropped_steps += 1
                return
            frame = entry.step.frame
            if frame.has_pixels and self._pictures_wanted(frame.exposure_ns):
                self._waiting_pictures += 1
            else:
                entry = replace(entry, step=replace(entry.step, frame=frame.without_pixels()))
            self._entries.append((self._added, time_ns, entry))
            self._changed.notify_all()

    def add_traffic(self, topic: str, content: bytes) -> None:
        with self._changed:
            if self.active and self._waiting_bytes < MAX_WAITING_BYTES:
                self._waiting_bytes += len(content)
                self._traffic.append((topic, self._clock_ns(), content))

    def _pictures_wanted(self, exposure_ns: int) -> bool:
        if self._shelf.settings.picture_rate_hz == 0 or not self._pictures.take(exposure_ns):
            return False
        if self._waiting_pictures >= MAX_WAITING_PICTURES:
            self.dropped_pictures += 1
            return False
        return True

    def _serve(self) -> None:
        armed_s = -math.inf
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._entries or self._closing, WAKE_S)
                waiting = self._entries.popleft() if self._entries else None
                traffic, self._traffic, self._waiting_bytes = self._traffic, deque(), 0
                self._waiting_pictures -= bool(waiting and waiting[2].step.frame.has_pixels)
                ending = self._closing and not waiting
                self._changed.notify_all()
            self._turned_s = time.monotonic()
            armed_s = time.monotonic() if self._watch.armed() else armed_s
            self.active = self._shelf.always or time.monotonic() - armed_s < AFTER_DISARM_S
            try:
                if (self.active or waiting) and time.monotonic() >= self._retry_at_s:
                    self._write(waiting, traffic)
                elif waiting:
                    self.dropped_steps += 1
                if ending or not (self.active or waiting):
                    self._end_flight(ending)
            except Exception as error:  # whatever it is, the flight must go on and the pilot must know
                self._fail(error)
            if ending:
                return

    def _write(self, waiting: tuple[int, int, Entry] | None, traffic: deque[tuple[str, int, bytes]]) -> None:
        if self._part is None and not waiting and (self._closing or self._patient):
            return
        part, now_s = self._part or self._open(), time.monotonic()
        for topic, time_ns, content in traffic:
            part.add_bytes(topic, time_ns + self._wall_offset_ns, content)
        if waiting:
            number, time_ns, entry = waiting
            follows, self._written = self._written and number == self._written + 1, number
            part.add_entry(replace(entry, memory=None) if follows else entry, time_ns + self._wall_offset_ns)
        if now_s >= self._sync_due_s:
            drops = {"dropped_pictures": self.dropped_pictures, "dropped_steps": self.dropped_steps}
            stamp_ns = self._clock_ns() + self._wall_offset_ns
            part.add_health(stamp_ns, self._watch.faults(), {**self._watch.figures(), **drops})
            part.sync()
            self._sync_due_s, self._failed = now_s + SYNC_S, False
            self._limit_bytes = min(
                self._limit_bytes, part.size_bytes + self._shelf.room_bytes(self._flight or part.path)
            )
        if part.size_bytes >= self._limit_bytes or part.chunks >= MAX_CHUNKS:
            self._close_part()

    def _open(self) -> Part:
        if self._flight is None:
            self._flight, self._parts = self._shelf.new_flight(), 0
            log.info("recorder: writing %s", self._flight)
        settings = self._shelf.settings
        self._limit_bytes = min(settings.max_file_mb * 1e6, self._shelf.room_bytes(self._flight))
        self._parts += not self._parts or part_path(self._flight, self._parts).exists()
        self._part = Part(part_path(self._flight, self._parts), self._about, settings.jpeg_quality)
        self._written, self._sync_due_s = 0, 0.0
        return self._part

    def _close_part(self) -> None:
        if self._part:
            self._part.finish()
            self._part = None

    def _end_flight(self, ending: bool) -> None:
        self._close_part()
        self._flight, self._failed = None, self._failed and ending

    def _fail(self, error: Exception) -> None:
        if not self._failed:
            log.warning(
                "recorder: %s: %s",
                self._flight or self._shelf.folder,
                getattr(error, "strerror", None) or repr(error),
            )
        if self._part:
            self._part.abandon()
        self._part, self._failed, self._retry_at_s = None, True, time.monotonic() + RETRY_S
