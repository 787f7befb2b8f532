"""One detector in service: its rate, its budget, and its own thread while the loop cannot wait for it."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

import msgspec
import numpy as np

from goosesight.core.detections import Detections
from goosesight.core.errors import ConfigError, DeviceError
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.tracking import NOTHING_EXPECTED, Expected
from goosesight.core.units import NS_PER_MS, NS_PER_S
from goosesight.detection.detector import Detector, Spent
from goosesight.detection.settings import DetectorSettings
from goosesight.detection.verifier import Verifier
from goosesight.pipeline.mosaic import Mosaic
from goosesight.pipeline.schedule import MOSAICS, USUAL_MOSAIC
from goosesight.pipeline.second_look import SecondLook

log = logging.getLogger(__name__)

RELOAD_S = 2.0
EARLY_SHARE = 0.05  # of a period: 10 Hz of a 30 Hz camera is every third frame, though stamps jitter
LOOKS_TO_SWITCH = 3  # that are slower than the camera, or well quicker again
QUICK_SHARE = 0.7
STUCK_S, HUNG_S, CLOSING_S = 0.35, 8.0, 0.5
WEAK_SHARE = 0.5  # of the threshold


def usual_input(settings: DetectorSettings) -> tuple[int, int] | None:
    """The mosaic's size, where that is known without timing the network."""
    return USUAL_MOSAIC if settings.tiles and not settings.budget_ms else None


@dataclass(frozen=True)
class Look:
    frame: Frame
    detections: Detections
    spent: Spent
    took_ns: int


class Scout:
    """With `aside` it never runs on the loop. With `frame_period_s` it leaves it while too slow."""

    def __init__(
        self,
        settings: DetectorSettings,
        picture_size: tuple[int, int],
        frame_period_s: float | None = None,
        aside: bool = False,
    ) -> None:
        self.settings, self.fault, self.took_ns = settings, Fault.NONE, 0
        self.aside = self._always_aside = aside
        self._picture_size, self._frame_period_s = picture_size, frame_period_s
        self._due_ns, self._disagreeing = -math.inf, 0
        self._job: Future[Look] | None = None
        self._started_s = self._sound_s = time.monotonic()
        self._looked = False
        self._mosaic: Mosaic | None = None
        self._input_size = usual_input(settings)
        verifier = settings.verifier and Verifier(settings.verifier)
        self.detector = self._open(settings)
        self.second_look = verifier and SecondLook(verifier, self.detector.roles.target)
        if settings.budget_ms and (size := self._affordable(settings.budget_ms)):
            self._input_size = size
            self._reopen()
        if self._mosaic:
            count, name = len(self._mosaic.schedule.tiles), self.detector.model.path.name
            log.info("%s: sweeps %d tiles, so sees every part once in so many looks", name, count)

    def close(self) -> None:
        """What a hung thread still uses is left to the process's end."""
        deadline_s = time.monotonic() + CLOSING_S
        while self._job and not self._job.done():
            if time.monotonic() > deadline_s:
                return
            time.sleep(0.005)
        self.detector.__exit__()

    @property
    def stuck(self) -> bool:
        period_s = 1 / self.settings.rate_hz if self.settings.rate_hz else 0
        return bool(self._job) and time.monotonic() - self._started_s > STUCK_S + period_s

    @property
    def watching(self) -> bool:
        return self._looked and self.fault != Fault.BROKEN_INFERENCE and not self.stuck

    def collect(self) -> Look | None:
        """What its thread has finished since the last call."""
        if not (job := self._job):
            return None
        if not job.done():
            if time.monotonic() - self._started_s > HUNG_S:
                raise DeviceError(f"{self.detector.model.path}: inference hangs")
            return None
        self._job = None
        return self._noted(job.result())

    def offer(self, frame: Frame, expected: Callable[[], Expected]) -> Look | None:
        """None if it is not due, or has taken the frame to its thread."""
        if self._job or not self._take_turn(frame.exposure_ns):
            return None
        tracks = expected() if self._mosaic or self.second_look else NOTHING_EXPECTED
        if not self.aside:
            return self._noted(self._look(frame, tracks))
        self._job, self._started_s = Future(), time.monotonic()
        threading.Thread(
            target=self._work, args=(self._job, frame, tracks), name="detector", daemon=True
        ).start()
        return None

    def mend(self) -> None:
        """Loads afresh a detector that has given only NaN for a while: its memory may be corrupt."""
        if self.fault != Fault.BROKEN_INFERENCE:
            self._sound_s = time.monotonic()
        elif time.monotonic() - self._sound_s > RELOAD_S:
            if self._job:  # it would otherwise be busy whenever it is asked
                self._due_ns = math.inf
                return
            log.warning("%s: loading it again", self.detector.model.path.name)
            try:
                self._reopen()
            except ConfigError as error:  # it did run, so a restart may well help
                raise DeviceError(str(error)) from error
            self._sound_s, self._due_ns = time.monotonic(), -math.inf

    def _open(self, settings: DetectorSettings) -> Detector:
        if not self._input_size:
            return Detector(settings, self._picture_size)
        detector = Detector(settings, self._input_size, WEAK_SHARE)
        self._mosaic = Mosaic(detector, self._picture_size, detector.model.fixed_size or self._input_size)
        return detector

    def _reopen(self) -> None:
        self.detector.__exit__()
        self.detector = self._open(msgspec.structs.replace(self.settings, backend=self.detector.opened.kind))

    def _affordable(self, budget_ms: float) -> tuple[int, int] | None:
        """The largest mosaic within the budget; None where the whole picture is, or is no larger."""
        width, height = self._picture_size
        grey = Frame(0, 0, np.full((height, width, 3), 128, np.uint8))
        affordable_px = (
            width * height * budget_ms * NS_PER_MS / min(self._look(grey).took_ns for _ in range(4))
        )
        size = next((size for size in MOSAICS if math.prod(size) <= affordable_px), MOSAICS[-1])
        gains = max(affordable_px, math.prod(size)) < width * height and not self.detector.model.fixed_size
        return size if gains or self.settings.tiles else None

    def _look(self, frame: Frame, expected: Expected = NOTHING_EXPECTED) -> Look:
        started_ns, mosaic = time.perf_counter_ns(), self._mosaic
        if mosaic and frame.bgr.shape[1::-1] != mosaic.picture_size:  # as on USB 2
            self._mosaic = mosaic = Mosaic(self.detector, frame.bgr.shape[1::-1], mosaic.input_size)
        found = mosaic.detect(frame.bgr, expected.boxes) if mosaic else self.detector.detect(frame.bgr)
        if self.second_look:
            found = self.second_look(frame.bgr, found, expected)
        return Look(frame, found, self.detector.spent, time.perf_counter_ns() - started_ns)

    def _work(self, job: "Future[Look]", frame: Frame, expected: Expected) -> None:
        try:
            job.set_result(self._look(frame, expected))
        except Exception as error:  # raised again on the loop
            job.set_exception(error)

    def _noted(self, look: Look) -> Look:
        self.fault, self.took_ns, self._looked = look.detections.fault, look.took_ns, True
        if self._frame_period_s and not self._always_aside:
            share = look.took_ns / NS_PER_S / self._frame_period_s
            disagrees = share < QUICK_SHARE if self.aside else share > 1
            self._disagreeing = self._disagreeing + 1 if disagrees else 0
            if self._disagreeing == LOOKS_TO_SWITCH:
                self.aside, self._disagreeing = not self.aside, 0
        return look

    def _take_turn(self, time_ns: int) -> bool:
        if (rate_hz := self.settings.rate_hz) is None:
            return time_ns >= self._due_ns
        period_ns, due_ns = NS_PER_S / rate_hz, self._due_ns
        if time_ns < due_ns - EARLY_SHARE * period_ns:
            return False
        self._due_ns = (due_ns if time_ns < due_ns + period_ns else time_ns) + period_ns
        return True
