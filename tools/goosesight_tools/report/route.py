"""Where the aircraft flew and looked, on one map across every jump of the autopilot's local frame."""

import math
from dataclasses import dataclass

import numpy as np

from goosesight.core import boxes
from goosesight.core.geodesy import Geodetic
from goosesight.core.lens import Lens
from goosesight.core.pose import Mount, Pose
from goosesight.core.units import Array, Vector3
from goosesight.core.view import View

POINT_EVERY_S, VIEW_EVERY_S = 0.19, 0.45
GAP_S = 1.5  # without a pose for longer, the path is broken
MARGIN = 0.03  # of the picture: a bird on its very edge is not found


@dataclass
class _Epoch:
    offset_m: Array  # from its local frame to the map's
    origin: Geodetic | None = None


class Route:
    """The map's frame is the first epoch's. A later one is placed by its global fix where both have one, and
    otherwise so that the aircraft does not jump."""

    def __init__(self, mount: Mount | None) -> None:
        self._mount = mount
        self._epochs: dict[int, _Epoch] = {}
        self._legs: list[tuple[int, list[Array]]] = []  # an epoch, and rows of time, north, east and down
        self._views: list[tuple[float, int, View]] = []
        self._last: tuple[float, Pose] | None = None
        self._anchor: tuple[int, Geodetic] | None = None  # the first epoch with a fix, and the map's origin

    def add(self, t_s: float, pose: Pose, lens: Lens | None) -> None:
        """`lens` is None for a frame in which nothing could have been found."""
        if pose.epoch not in self._epochs:
            self._epochs[pose.epoch] = _Epoch(self._joining_offset_m(t_s, pose))
        if pose.origin and pose.origin != self._epochs[pose.epoch].origin:
            self._locate(pose.epoch, pose.origin)
        if not self._last or self._last[1].epoch != pose.epoch or t_s - self._last[0] > GAP_S:
            self._legs.append((pose.epoch, []))
        self._last, points = (t_s, pose), self._legs[-1][1]
        if len(points) > 1 and points[-1][0] - points[-2][0] < POINT_EVERY_S:
            points.pop()
        points.append(np.array([t_s, *pose.position_ned_m]))
        if lens and self._mount and (not self._views or t_s - self._views[-1][0] >= VIEW_EVERY_S):
            self._views.append((t_s, pose.epoch, View.of(lens, self._mount, pose)))

    @property
    def origin(self) -> Geodetic | None:
        return self._anchor[1] if self._anchor else None

    @property
    def resets(self) -> int:
        return max(0, len(self._epochs) - 1)

    @property
    def wholly_located(self) -> bool:
        return all(epoch.origin for epoch in self._epochs.values())

    def legs(self) -> list[Array]:
        """The unbroken stretches of the path, each (N, 4): time, then north, east and down on the map."""
        return [np.array(points) + np.r_[0, self._epochs[epoch].offset_m] for epoch, points in self._legs]

    def on_map(self, epoch: int, position_ned_m: Vector3) -> Array:
        place_m: Array = self._epochs[epoch].offset_m + position_ned_m
        return place_m

    def on_earth(self, epoch: int, position_ned_m: Vector3) -> Geodetic | None:
        """A fix that came late holds for all of its epoch."""
        origin = self._epochs[epoch].origin
        return origin.moved(position_ned_m) if origin else None

    def watched_s(self, places_m: Array, within_m: float) -> tuple[Array, Array]:
        """When each of (N, 3) places on the map was first and last in view; inf and -inf for never."""
        first_s, last_s = np.full(len(places_m), math.inf), np.full(len(places_m), -math.inf)
        for t_s, epoch, view in self._views:
            offset_m = self._epochs[epoch].offset_m
            from_camera_m = places_m - (view.position_m + offset_m)
            near = np.flatnonzero(np.einsum("ij,ij->i", from_camera_m, from_camera_m) <= within_m**2)
            inner = np.outer([MARGIN, 1 - MARGIN], [view.lens.width, view.lens.height]).reshape(1, 4)
            shown = near[boxes.inside(view.project(places_m[near] - offset_m), inner)]
            first_s[shown], last_s[shown] = np.minimum(first_s[shown], t_s), t_s
        return first_s, last_s

    def _joining_offset_m(self, t_s: float, pose: Pose) -> Array:
        if self._last is None:
            return np.zeros(3)
        last_s, last = self._last
        expected_m = last.after(min(t_s - last_s, GAP_S)).position_ned_m + self._epochs[last.epoch].offset_m
        offset_m: Array = expected_m - pose.position_ned_m
        return offset_m

    def _locate(self, number: int, origin: Geodetic) -> None:
        epoch = self._epochs[number]
        epoch.origin = origin
        if self._anchor is None or self._anchor[0] == number:
            self._anchor = number, origin.moved(tuple((-epoch.offset_m).tolist()))
        else:
            epoch.offset_m = np.array(self._anchor[1].offset_to(origin))
