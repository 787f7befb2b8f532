"""One of our own recordings as a clip."""

from collections import deque
from pathlib import Path

from goosesight.core.pose import Pose
from goosesight.core.result import Target
from goosesight.core.units import NS_PER_S
from goosesight.recording.reader import read_about, read_steps
from goosesight.recording.schema import StepRecord
from goosesight.sources.clip import Clip, Frames

REMEMBERED_STEPS = 64  # the reader runs a few frames ahead of the loop


class Flight:
    """Its frames come first; what else was recorded with each can then be asked for by the frame's index."""

    def __init__(self, path: Path) -> None:
        self.about = read_about(path)
        self.without_pictures = 0
        self.longest_pause = (0.0, 0)  # in seconds, and the frame that ended it
        self._path = path
        self._recent: deque[tuple[StepRecord, tuple[Target, ...]]] = deque(maxlen=REMEMBERED_STEPS)
        self._start_ns: int | None = None

    def has_frames(self) -> bool:
        return next(read_steps(self._path, warn=False), None) is not None

    def clip(self, for_detecting: bool = True, with_pixels: bool = True) -> Clip:
        """For detecting, frames whose pictures were not kept are left out."""
        return Clip(self._frames(for_detecting, with_pixels), float(self.about["fps"]), poses=self._pose_at)

    def step(self, index: int) -> StepRecord:
        return next(step for step, _ in reversed(list(self._recent)) if step.frame == index)

    def targets(self, index: int) -> tuple[Target, ...]:
        return next((targets for step, targets in reversed(list(self._recent)) if step.frame == index), ())

    def _frames(self, for_detecting: bool, with_pixels: bool) -> Frames:
        last_ns = None
        for recorded in read_steps(self._path):
            pause_s = (recorded.step.exposure_ns - (last_ns or recorded.step.exposure_ns)) / NS_PER_S
            self.longest_pause = max(self.longest_pause, (pause_s, recorded.step.frame))
            last_ns = recorded.step.exposure_ns
            self.without_pictures += not recorded.color
            if recorded.color or not for_detecting:
                if self._start_ns is None:
                    self._start_ns = recorded.step.exposure_ns
                self._recent.append((recorded.step, recorded.targets))
                yield recorded.frame(recorded.step.exposure_ns - self._start_ns, with_pixels)

    def _pose_at(self, time_ns: int) -> Pose | None:
        """The flight's delay is already in its exposures, so it is put back: the config's may be another."""
        wanted_ns = time_ns + (self._start_ns or 0) + int(self.about["delay_ns"])
        step = min(
            (step for step, _ in list(self._recent)), key=lambda step: abs(step.exposure_ns - wanted_ns)
        )
        return step.pose.pose().after((wanted_ns - step.exposure_ns) / NS_PER_S) if step.pose else None
