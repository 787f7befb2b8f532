"""One exposure of the camera."""

from dataclasses import dataclass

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
