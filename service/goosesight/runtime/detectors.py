"""The config's detectors together."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import msgspec

from goosesight.core.errors import ConfigError
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.tracking import NOTHING_EXPECTED, Expected
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight.runtime.scout import Look, Scout

log = logging.getLogger(__name__)


class Detectors:
    """Use it in a `with`. Without a `frame_period_s` to keep up with, all run in turn and nothing is late."""

    def __init__(
        self,
        settings: Sequence[DetectorSettings],
        picture_size: tuple[int, int],
        frame_period_s: float | None = None,
    ) -> None:
        self._scouts: list[Scout] = []
        with ExitStack() as failing:
            failing.push(self)
            for one in settings:
                aside = bool(frame_period_s and one.rate_hz and len(settings) > 1)
                # Beside the loop, a pool of threads would take the cores from the detector that is on it.
                one = msgspec.structs.replace(one, threads=one.threads or 1) if aside else one
                self._scouts.append(Scout(one, picture_size, frame_period_s, aside))
            _check_roles(self.each)
            failing.pop_all()
        for detector in self.each:
            log.info("%s: %s", detector.model.path.name, detector.roles)
            log.info("%s: runs on %s", detector.model.path.name, detector.opened.choice)

    def __enter__(self) -> "Detectors":
        return self

    def __exit__(self, *_: object) -> None:
        while self._scouts:
            self._scouts.pop().close()

    @property
    def each(self) -> list[Detector]:
        return [scout.detector for scout in self._scouts]

    @property
    def about(self) -> list[dict[str, str | None]]:
        """What really runs, for a recording."""
        return [
            {
                "file": scout.detector.opened.model.path.name,
                "sha256": scout.detector.opened.model.sha256,
                "backend": scout.detector.backend.name,
                "verifier_sha256": scout.second_look.verifier.sha256 if scout.second_look else None,
            }
            for scout in self._scouts
        ]

    @property
    def faults(self) -> Fault:
        """Of each detector's last run: one that runs seldom is no sounder between its turns."""
        faults = Fault.NONE
        for scout in self._scouts:
            if scout.fault:
                faults |= scout.fault
            if scout.stuck and scout.detector.roles.target:
                faults |= Fault.STALLED
        return faults

    @property
    def guarded(self) -> bool:
        return any(scout.settings.guard and scout.watching for scout in self._scouts)

    @property
    def took_ns(self) -> int:
        """The last looks of those that seek targets, on the loop or off it."""
        return sum(scout.took_ns for scout in self._scouts if scout.detector.roles.target)

    @property
    def skips_frames(self) -> bool:
        """Whether a frame may go by on which nothing seeks targets."""
        seekers = (scout for scout in self._scouts if scout.detector.roles.target)
        return all(scout.aside or scout.settings.rate_hz for scout in seekers)

    def collect(self) -> list[Look]:
        """The looks at earlier frames that have ended since the last call."""
        return [look for scout in self._scouts if (look := scout.collect())]

    def detect(self, frame: Frame, expected: Callable[[], Expected] = lambda: NOTHING_EXPECTED) -> list[Look]:
        """The looks that were taken at once."""
        # Those on the loop first, so that the others work while it waits for the camera.
        in_order = sorted(self._scouts, key=lambda scout: scout.aside)
        return [look for scout in in_order if (look := scout.offer(frame, expected))]

    def mend(self) -> None:
        for scout in self._scouts:
            scout.mend()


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
