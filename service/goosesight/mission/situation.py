"""All that a decision rests on.

On the map, a place or a velocity is one complex number, north + 1j * east. Its `abs` is then its length,
and its `phase` is its bearing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

Point = complex


def unit(vector: Point) -> Point:
    return vector / abs(vector) if vector else 1


def along(vector: Point, direction: Point) -> float:
    """The part of a vector that lies along a unit direction."""
    return (vector * direction.conjugate()).real


@dataclass(frozen=True)
class Aircraft:
    place_m: Point = 0
    down_m: float = 0.0
    agl_m: float = 0.0
    velocity_m_s: Point = 0
    heading: Point = 1  # a unit vector
    battery_percent: int | None = None


@dataclass(frozen=True)
class Body:
    """A bird, a person or a dog. By now it may be anywhere within `spread_m` of its place."""

    place_m: Point
    down_m: float = 0.0
    spread_m: float = 0.0
    flying: bool = False
    in_sight: bool = True
    velocity_m_s: Point = 0
    glimpsed: bool = False  # seen so briefly that it may be a stone: enough to stop for, but not to leave for


@dataclass(frozen=True)
class Fence:
    corners_m: tuple[Point, ...]

    def inside_m(self, place_m: Point) -> float:
        """How far within it a place lies; negative outside."""
        offset_m = place_m - self.corners_m[0]
        return cv2.pointPolygonTest(self._contour, (offset_m.real, offset_m.imag), measureDist=True)

    @cached_property
    def _contour(self) -> "cv2.typing.MatLike":
        offsets_m = np.array(self.corners_m, complex) - self.corners_m[0]
        return np.stack([offsets_m.real, offsets_m.imag], axis=1).astype(np.float32)


@dataclass(frozen=True)
class Situation:
    time_s: float
    aircraft: Aircraft
    fence: Fence
    people: tuple[Body, ...] = ()  # dogs and every other keep-clear class too, in sight or remembered
    birds: tuple[Body, ...] = ()
    clearance_m: float | None = None
    switch_on: bool | None = None  # None while the transmitter cannot be believed
    surveying: bool = False  # the autopilot is in AUTO
    takeover: str | None = None  # why the aircraft is not ours to steer
    blindness: str | None = None  # why perception cannot be relied on

    @cached_property
    def without_glimpses(self) -> "Situation":
        return replace(self, people=tuple(one for one in self.people if not one.glimpsed))


@dataclass(frozen=True)
class Setpoint:
    velocity_m_s: Point = 0
    climb_m_s: float = 0.0
    heading: Point | None = None  # None keeps the present one
