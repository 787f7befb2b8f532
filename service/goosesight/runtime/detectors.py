"""The config's detectors, each run at its own rate."""

import functools
import logging
import math
import operator
import time
from collections.abc import Sequence
from contextlib import ExitStack

import msgspec

from goosesight.core.detections import Detections
from goosesight.core.errors import ConfigError, DeviceError
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.units import NS_PER_S
from goosesight.detection.detector import Detector, Spent
from goosesight.detection.settings import DetectorSettings

log = logging.getLogger(__name__)

RELOAD_S = 2.0
EARLY_SHARE = 0.05  # of a period: 10 Hz of a 30 Hz camera is every third frame, though stamps jitter


class Detectors:
    """Use it in a `with`. `spent` is the last frame's time, summed over those that ran."""

    def __init__(self, settings: Sequence[DetectorSettings], picture_size: tuple[int, int]) -> None:
        self.each: list[Detector] = []
        self.spent = Spent()
        self._picture_size = picture_size
        self._faults = [Fault.NONE] * len(settings)
        self._due_ns = [-math.inf] * len(settings)
        self._sound_s = [time.monotonic()] * len(settings)  # when each was last unbroken, or loaded
        with ExitStack() as failing:
            failing.push(self)
            self.each.extend(Detector(one, picture_size) for one in settings)
            _check_roles(self.each)
            failing.pop_all()
        for detector in self.each:
            log.info("%s: %s", detector.model.path.name, detector.roles)
            log.info("%s: runs on %s", detector.model.path.name, detector.opened.choice)

    def __enter__(self) -> "Detectors":
        return self

    def __exit__(self, *_: object) -> None:
        while self.each:
            self.each.pop().__exit__()

    def mend(self) -> None:
        """Loads afresh a detector that has given only NaN for a while: its memory may be corrupt."""
        for index, detector in enumerate(self.each):
            if self._faults[index] != Fault.BROKEN_INFERENCE:
                self._sound_s[index] = time.monotonic()
            elif time.monotonic() - self._sound_s[index] > RELOAD_S:
                log.warning("%s: loading it again", detector.model.path.name)
                detector.__exit__()
                same = msgspec.structs.replace(detector.settings, backend=detector.opened.kind)
                try:
                    self.each[index] = Detector(same, self._picture_size)
                except ConfigError as error:  # it did run, so a restart may well help
                    raise DeviceError(str(error)) from error
                self._sound_s[index] = time.monotonic()

    @property
    def faults(self) -> Fault:
        """Of each detector's last run: one that runs seldom is no sounder between its turns."""
        return functools.reduce(operator.or_, self._faults, Fault.NONE)

    @property
    def guarded(self) -> bool:
        return any(
            detector.settings.guard and fault != Fault.BROKEN_INFERENCE
            for detector, fault in zip(self.each, self._faults, strict=True)
        )

    def detect(self, frame: Frame) -> tuple[Detections, ...]:
        found, self.spent = [], Spent()
        for index, detector in enumerate(self.each):
            if self._take_turn(index, frame.exposure_ns):
                found.append(detector.detect(frame.bgr))
                self._faults[index] = found[-1].fault
                self.spent.preprocess_ns += detector.spent.preprocess_ns
                self.spent.network_ns += detector.spent.network_ns
        return tuple(found)

    def _take_turn(self, index: int, time_ns: int) -> bool:
        if (rate_hz := self.each[index].settings.rate_hz) is None:
            return True
        period_ns, due_ns = NS_PER_S / rate_hz, self._due_ns[index]
        if time_ns < due_ns - EARLY_SHARE * period_ns:
            return False
        self._due_ns[index] = (due_ns if time_ns < due_ns + period_ns else time_ns) + period_ns
        return True


def _check_roles(detectors: Sequence[Detector]) -> None:
    for detector in detectors:
        if detector.settings.guard and "person" not in detector.roles.keep_clear:
            raise ConfigError(f"{detector.model.path}: has no class 'person', so it cannot be the guard")
    if detectors and not any(detector.roles.target for detector in detectors):
        model = detectors[0].model
        raise ConfigError(
            f"{model.path}: has no target class; set `target` in [[detector]] "
            f"to some of {', '.join(model.names)}"
        )
