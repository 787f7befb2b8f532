"""Whether a live camera's frames can be believed."""

import numpy as np

from goosesight.core.frame import Frame
from goosesight.core.health import Fault

# Auto-exposure has had its say by now: a lens cap leaves only noise, and the sun only white.
BLACK, WHITE = 20, 245
MIN_USABLE_SHARE = 0.05
UNPAIRED_FRAMES = 5  # in a row; a single one is usual


class Sight:
    def __init__(self) -> None:
        self._unpaired = 0

    def faults(self, frame: Frame) -> Fault:
        """A depth image with no readings is no fault: that is what the camera sees from any height."""
        self._unpaired = 0 if frame.depth else self._unpaired + 1
        pixels = frame.bgr[4::16, 4::16]
        usable = np.mean((pixels.max(axis=2) > BLACK) & (pixels.min(axis=2) < WHITE))
        blocked = Fault.LENS_BLOCKED if usable < MIN_USABLE_SHARE else Fault.NONE
        return blocked | (Fault.DEPTH_UNPAIRED if self._unpaired >= UNPAIRED_FRAMES else Fault.NONE)
