"""A recording of any kind, opened for replay."""

import logging
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Frame
from goosesight.core.pose import Pose

log = logging.getLogger(__name__)

Frames = Generator[Frame, None, None]
PoseLookup = Callable[[int], Pose | None]
MAX_NAMED = 20  # unreadable files that get a line each; the rest are only counted


@dataclass
class Skipped:
    """Files that could not be read and were left out."""

    count: int = 0

    def add(self, error: GoosesightError) -> None:
        self.count += 1
        if self.count <= MAX_NAMED:
            log.warning("%s; skipped", error)


@dataclass(frozen=True)
class Clip:
    frames: Frames  # exposure times count from the start of the clip
    fps: float
    frame_count: int | None = None  # for the progress bar: it may be an estimate
    poses: PoseLookup | None = None
    skipped: Skipped = field(default_factory=Skipped)
