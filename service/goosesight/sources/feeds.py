"""Hands frames from the thread that makes them to the loop that works on them."""

import threading
import time
from collections import deque
from collections.abc import Generator
from dataclasses import replace

from goosesight.core.frame import Frame
from goosesight.core.units import NS_PER_S

# A producer yields None now and then while it has no frame, so that it can be stopped.
Producer = Generator[Frame | None, None, None]

READ_AHEAD_FRAMES = 2
JOIN_S = 0.2  # a driver that hangs in its stop call must not hold up our exit


class EndOfFrames(Exception):
    """The recording is over, which is no fault."""


class Feed:
    """With `newest_only` a waiting frame is replaced, and counted; otherwise the producer waits its turn."""

    def __init__(self, producer: Producer, newest_only: bool) -> None:
        self.dropped = 0
        self._producer = producer
        self._newest_only = newest_only
        self._waiting: deque[Frame] = deque()
        self._changed = threading.Condition()
        self._end: BaseException | None = None
        self._stopping = False
        self._heard_s = time.monotonic()
        self._thread = threading.Thread(target=self._pump, name="capture", daemon=True)

    def __enter__(self) -> "Feed":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self._thread.join(JOIN_S)

    @property
    def silent_s(self) -> float:
        """Since the producer last gave a frame or a sign of life."""
        return time.monotonic() - self._heard_s

    def take(self, timeout_s: float) -> Frame | None:
        """None if no frame came in time. After the last frame it raises what ended the producer."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._end, timeout_s)
            if self._waiting:
                self._changed.notify_all()
                return self._waiting.popleft()
            if self._end:
                raise self._end
            return None

    def _pump(self) -> None:
        end: BaseException = EndOfFrames()
        try:
            for frame in self._producer:
                self._heard_s = time.monotonic()
                if frame is not None:
                    self._put(frame)
                if self._stopping:
                    self._producer.close()
        except BaseException as error:
            end = error
        with self._changed:
            self._end = end
            self._changed.notify_all()

    def _put(self, frame: Frame) -> None:
        with self._changed:
            if self._newest_only:
                self.dropped += len(self._waiting)
                self._waiting.clear()
            self._changed.wait_for(lambda: len(self._waiting) < READ_AHEAD_FRAMES or self._stopping)
            self._waiting.append(frame)
            self._changed.notify_all()


def paced(frames: Producer, start_ns: int) -> Producer:
    """A recording as a camera would give it: moved to the monotonic clock, and each frame at its time."""
    for frame in frames:
        if frame:
            frame = replace(frame, exposure_ns=start_ns + frame.exposure_ns)
            while (early_s := (frame.exposure_ns - time.monotonic_ns()) / NS_PER_S) > 0:
                time.sleep(min(early_s, 0.1))
                yield None
        yield frame
