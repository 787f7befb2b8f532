"""One exposure of the camera."""

from dataclasses import dataclass, replace

import numpy as np

from goosesight.core.health import Fault
from goosesight.core.lens import Lens
from goosesight.core.units import Array


@dataclass(frozen=True)
class Depth:
    """Distance along the optical axis, in counts of `scale_m`. 0 and 65535 mean no reading."""

    counts: Array  # (height, width) uint16, aligned to the colour image
    scale_m: float = 0.001
    # The stereo sensor's own image and lens, where the source has them: it sees wider than colour does.
    raw: tuple[Array, Lens] | None = None


@dataclass(frozen=True)
class Frame:
    """Owns its pixels: no driver reuses them."""

    index: int
    exposure_ns: int  # mid-exposure, on the monotonic clock or, in a recording, from its start
    bgr: Array  # (height, width, 3) uint8
    lens: Lens | None = None
    depth: Depth | None = None
    faults: Fault = Fault.NONE  # of the camera, as it took this frame

    @property
    def has_pixels(self) -> bool:
        return any(self.bgr.strides)

    def without_pixels(self) -> "Frame":
        """Keeps only the picture's size, and so takes no memory."""
        return replace(self, bgr=no_pixels(self.bgr.shape[1], self.bgr.shape[0]), depth=None)


def no_pixels(width: int, height: int) -> Array:
    return np.broadcast_to(np.uint8(0), (height, width, 3))
