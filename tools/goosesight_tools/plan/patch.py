"""The patch of level ground that one frame searches: in the picture, and near enough."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from goosesight.core.lens import Lens
from goosesight.core.pose import Mount
from goosesight.core.units import Array

TOLERANCE = 1e-7


def dip_rad(mount: Mount) -> float:
    """How far below the horizon the camera looks from a level aircraft."""
    forward, right, down = mount.body_from_camera[:, 2]
    return math.atan2(down, math.hypot(forward, right))


@dataclass(frozen=True)
class Patch:
    """Places are metres ahead of the camera and to its right, for a level aircraft."""

    edges: Array  # (5, 3): a place is inside where every row times (ahead, right, 1) is positive

    @classmethod
    def of(cls, lens: Lens, mount: Mount, height_m: float, reach_m: float) -> "Patch":
        """`reach_m` is along the optical axis, for that alone sets how large a pinhole draws a thing."""
        (left, top, _), (right, bottom, _) = lens.rays(np.array([[0, 0], [lens.width, lens.height]]))
        # The picture's four sides and the reach, as planes in the camera's frame.
        normals = np.array([[1, 0, -left], [-1, 0, right], [0, 1, -top], [0, -1, bottom], [0, 0, -1]])
        edges = normals @ mount.body_from_camera.T * (1, 1, height_m)
        edges[-1, -1] += reach_m
        return cls(edges)

    @property
    def corners_m(self) -> Array:
        """(N, 2), in order round the patch; none if no ground is both in view and within reach."""
        crossings = np.array([np.cross(*pair) for pair in itertools.combinations(self.edges, 2)])
        crossings = crossings[np.abs(crossings[:, 2]) > TOLERANCE]
        places = crossings / crossings[:, 2:]
        corners: Array = places[(places @ self.edges.T > -TOLERANCE).all(axis=1), :2]
        ahead, right = (corners - corners.sum(axis=0) / max(len(corners), 1)).T
        return corners[np.argsort(np.arctan2(right, ahead))]

    @property
    def swath_m(self) -> float:
        """The width that is searched on both sides of the track alike, as lines are flown both ways."""
        right_m = self.corners_m[:, 1]
        return 2 * float(min(right_m.max(initial=0), -right_m.min(initial=0)))

    def length_m(self, aside_m: float) -> float:
        """How far the aircraft flies with an animal in the patch, on the worse side at this offset."""
        slopes, lengths_m = self.edges[:, 0], []
        ends, starts = slopes < -TOLERANCE, slopes > TOLERANCE
        for right_m in (-aside_m, aside_m):
            room = self.edges[:, 1:] @ (right_m, 1)
            lengths_m.append((room[ends] / -slopes[ends]).min() - (room[starts] / -slopes[starts]).max())
        return float(min(lengths_m))
