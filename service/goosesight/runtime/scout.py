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

from goosesight.core.cadence import Cadence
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
from goosesight.pipeline.schedule import MOSAICS, SMALLEST_MOSAIC_PX, USUAL_MOSAIC
from goosesight.pipeline.second_look import SecondLook

log = logging.getLogger(__name__)

RELOAD_S = 2.0
LOOKS_TO_SWITCH = 3  # that are slower than the camera, or well quicker again
QUICK_SHARE = 0.7
STUCK_S, HUNG_S, CLOSING_S = 0.35, 8.0, 0.5
TOO_SLOW_S = 1.0  # a look that takes longer, or a guard's sweep, is no watch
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
        self._cadence, self._disagreeing = Cadence(settings.rate_hz), 0
        self._job: Future[Look] | None = None
        self._started_s = self._sound_s = time.monotonic()
        self._reloading = False
        self._mosaic: Mosaic | None = None
        self._input_size = usual_input(settings)
        verifier = settings.verifier and Verifier(settings.verifier)
        self.detector = self._open(settings)
        self.second_look = verifier and SecondLook(verifier, self.detector.roles.target)
        if settings.budget_ms and (size := self._affordable(settings.budget_ms)):
            self._input_size = size
            self._reopen()
        if self._mosaic:
            self._check_sweep(len(self._mosaic.schedule.tiles))
        elif settings.budget_ms:
            log.info(
                "%s: searches the whole picture: tiles would save nothing needed",
                self.detector.model.path.name,
            )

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
        """Its thread has been at a look for well longer than the last one took."""
        return bool(self._job) and time.monotonic() - self._started_s > min(
            STUCK_S + self.took_ns / NS_PER_S, TOO_SLOW_S
        )

    @property
    def watching(self) -> bool:
        prompt = 0 < self.took_ns < TOO_SLOW_S * NS_PER_S  # 0 until it has looked
        return prompt and not self.stuck and self.fault != Fault.BROKEN_INFERENCE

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
        if self._job or self._reloading or not self._cadence.take(frame.exposure_ns):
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
        self._reloading = time.monotonic() - self._sound_s > RELOAD_S  # takes no more frames meanwhile
        if self._reloading and not self._job:
            log.warning("%s: loading it again", self.detector.model.path.name)
            try:
                self._reopen()
            except ConfigError as error:  # it did run, so a restart may well help
                raise DeviceError(str(error)) from error
            self._sound_s, self._reloading = time.monotonic(), False

    def _check_sweep(self, tiles: int) -> None:
        path, period_s = self.detector.model.path, self._frame_period_s or 1 / 30
        sweep_s = tiles * max(1 / (self.settings.rate_hz or math.inf), period_s)
        if self.settings.guard and sweep_s > TOO_SLOW_S:
            self.close()
            raise ConfigError(
                f"{path}: would take {sweep_s:.1f} s to sweep its {tiles} tiles, too long for a guard; "
                "remove `tiles` and `budget_ms`, or raise its rate"
            )
        log.info("%s: sweeps %d tiles, so sees every part in %.1f s", path.name, tiles, sweep_s)

    def _open(self, settings: DetectorSettings) -> Detector:
        if not self._input_size:
            return Detector(settings, self._picture_size)
        detector = Detector(settings, self._input_size, WEAK_SHARE)
        if min(size := detector.model.fixed_size or self._input_size) < SMALLEST_MOSAIC_PX:
            detector.__exit__()
            raise ConfigError(
                f"{detector.model.path}: its input is under {SMALLEST_MOSAIC_PX} px, too small for `tiles`"
            )
        self._mosaic = Mosaic(detector, self._picture_size, size)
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
        self.fault, self.took_ns = look.detections.fault, look.took_ns
        if self._frame_period_s and not self._always_aside:
            share = look.took_ns / NS_PER_S / self._frame_period_s
            disagrees = share < QUICK_SHARE if self.aside else share > 1
            self._disagreeing = self._disagreeing + 1 if disagrees else 0
            if self._disagreeing == LOOKS_TO_SWITCH:
                self.aside, self._disagreeing = not self.aside, 0
        return look
