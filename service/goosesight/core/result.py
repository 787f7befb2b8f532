"""What goes into the pipeline for one frame, and what comes out."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from goosesight.core.detections import Detections, Rejection
from goosesight.core.frame import Frame
from goosesight.core.geodesy import Geodetic
from goosesight.core.health import Fault, Health
from goosesight.core.pose import Pose
from goosesight.core.units import Array, Vector3

Role = Literal["target", "keep_clear"]
Reference = Literal["local_ned", "body_frd"]
RangeSource = Literal["none", "stereo", "ground", "size", "fused"]
# By their numbers on the wire.
RANGE_SOURCES: tuple[RangeSource, ...] = ("none", "stereo", "ground", "size", "fused")


@dataclass(frozen=True)
class Measures:
    """All that the pipeline takes from a depth image."""

    surfaces: tuple[Array, ...]  # for each detector (N, 2): the Z of each box or NaN, and its support
    clearance_m: float | None


@dataclass(frozen=True)
class Step:
    frame: Frame
    pose: Pose | None  # at the exposure
    detections: tuple[Detections, ...]  # one for each detector that ran
    faults: Fault = Fault.NONE
    guarded: bool = False  # a detector trusted to see people is running
    measures: Measures | None = None  # None until they have been taken
    late: tuple["Step", ...] = ()  # earlier frames whose detections have only now arrived


# These two are made by the hundred for each frame, and a Struct is ten times as quick to make as a dataclass.
class Detection(msgspec.Struct, frozen=True, gc=False):
    """One box of one frame. What is unknown is None."""

    label: str
    role: Role
    score: float
    box_xyxy_px: tuple[float, float, float, float]
    bearing_camera: Vector3 | None  # a unit vector
    position_camera_m: Vector3 | None
    range_m: float | None  # along the ray
    range_source: RangeSource
    range_sigma_m: float | None
    target_id: int | None  # the target that it belongs to
    age_s: float = 0.0  # above 0 for a slow detector's box in an earlier frame
    followed: bool = False  # by correlation, which is then its score


class Target(msgspec.Struct, frozen=True, gc=False):
    """A tracked animal or person, as sent and as received. What is unknown is None."""

    id: int
    label: str
    role: Role
    confidence: float
    reference: Reference
    position_m: Vector3 | None
    velocity_m_s: Vector3 | None = None
    sigma_m: Vector3 | None = None
    sigma_velocity_m_s: float | None = None
    bearing: Vector3 | None = None  # a unit vector in `reference`, given when there is no position
    geodetic: Geodetic | None = None
    range_m: float | None = None  # from the camera
    range_source: RangeSource = "none"
    age_s: float = 0.0  # since it was last detected
    ttl_s: float = 0.0  # it is void this long after the exposure
    coasting: bool = False
    airborne: bool = False
    followed: bool = False  # placed in this frame by correlation, and not by a detector


@dataclass(frozen=True)
class Result:
    frame: int
    exposure_ns: int
    detections: tuple[Detection, ...] = ()
    targets: tuple[Target, ...] = ()  # keep-clear first, then the best
    faults: Fault = Fault.NONE
    clearance_m: float | None = None  # to the nearest surface in raw depth
    pose: Pose | None = None  # that the targets were placed with
    guarded: bool = False
    bad_rows: int = 0
    rejected: tuple[Rejection, ...] = ()

    @property
    def health(self) -> Health:
        return self.faults.health
