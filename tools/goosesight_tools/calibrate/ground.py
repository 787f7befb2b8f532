"""Corners in the ground's own texture, followed from frame to frame."""

import cv2
import numpy as np

from goosesight.core.lens import HALF_PIXEL
from goosesight.core.units import Array
from goosesight_tools.calibrate.sightings import Spots

CORNERS = 60
SPACING_SHARE = 0.06  # of the picture's width
REFILL_BELOW = 45
LEAST_CORNERS = 15  # fewer are the outlines of things on a blank ground, and an outline shifts with the view
WINDOW_PX, PYRAMID_LEVELS = 15, 4
MAX_ROUND_TRIP_PX = 0.3  # followed forward and then back, a true corner returns to where it was
LEAST_TRAVEL_PX = 2.0  # what stays put in the picture is landing gear, or dirt on the glass


class GroundFollower:
    def __init__(self) -> None:
        self._frames: list[Spots] = []
        self._last: Array | None = None
        self._corners = np.zeros((0, 2), np.float32)
        self._names = np.zeros(0, int)
        self._origins = np.zeros((0, 2))  # by name
        self._travel_px = np.zeros(0)

    def add(self, stamp_s: float, grey: Array) -> None:
        if self._last is not None and len(self._corners):
            self._follow(self._last, grey)
        if len(self._corners) < REFILL_BELOW:
            self._refill(grey)
        self._last = grey
        self._frames.append(Spots(stamp_s, self._corners + HALF_PIXEL, self._names))

    @property
    def frames(self) -> list[Spots]:
        moved = self._travel_px >= LEAST_TRAVEL_PX
        return [
            Spots(spots.stamp_s, spots.pixels[kept], spots.names[kept])
            for spots in self._frames
            if np.count_nonzero(kept := moved[spots.names]) >= LEAST_CORNERS
        ]

    def _follow(self, before: Array, after: Array) -> None:
        ahead = _flow(before, after, self._corners)
        kept = np.linalg.norm(_flow(after, before, ahead) - self._corners, axis=1) < MAX_ROUND_TRIP_PX
        kept &= ((ahead > WINDOW_PX / 2) & (ahead < np.subtract(after.shape[::-1], WINDOW_PX / 2))).all(
            axis=1
        )
        self._corners, self._names = ahead[kept], self._names[kept]
        travel_px = np.linalg.norm(self._corners - self._origins[self._names], axis=1)
        np.maximum.at(self._travel_px, self._names, travel_px)

    def _refill(self, grey: Array) -> None:
        spacing_px, free = round(SPACING_SHARE * grey.shape[1]), np.zeros_like(grey)
        free[WINDOW_PX:-WINDOW_PX, WINDOW_PX:-WINDOW_PX] = 255
        for x, y in self._corners:
            cv2.circle(free, (round(x), round(y)), spacing_px, (0,), cv2.FILLED)
        found = cv2.goodFeaturesToTrack(
            grey, CORNERS - len(self._corners), 0.002, spacing_px, mask=free, blockSize=7
        )
        new = np.reshape([] if found is None else found, (-1, 2)).astype(np.float32)
        self._corners = np.concatenate([self._corners, new])
        self._names = np.concatenate([self._names, len(self._origins) + np.arange(len(new))])
        self._origins = np.concatenate([self._origins, new])
        self._travel_px = np.pad(self._travel_px, (0, len(new)))


def _flow(before: Array, after: Array, corners: Array) -> Array:
    """Where each corner went; far outside the picture for one that was lost."""
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=(WINDOW_PX, WINDOW_PX), maxLevel=PYRAMID_LEVELS
    )
    return np.where(found.reshape(-1, 1), moved.reshape(-1, 2), np.float32(-1000))
