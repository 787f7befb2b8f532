"""Keeps the whole frames that are most worth labelling, no two of them alike."""

from dataclasses import dataclass

import cv2
import numpy as np

from goosesight.core.result import Detection
from goosesight.core.units import NS_PER_S, Array
from goosesight_tools.review.sightings import Sightings, difference, thumbnail

SHOT_NS = 2 * NS_PER_S  # frames this close teach the same lesson, unless the view has changed
NEW_VIEW_LEVELS, ALIKE_LEVELS = 30.0, 0.5
JPEG_QUALITY = 95
SPARSE = 4  # a frame's thumbnail needs only every fourth pixel


@dataclass(frozen=True)
class Picked:
    frame: int
    doubt: float
    size: tuple[int, int]  # width and height
    jpeg: bytes
    thumbnail: Array
    detections: list[Detection]


class Frames:
    """Holds the hardest frame of the current shot, and the best `limit` of those before as JPEG."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: list[Picked] = []
        self._shot: tuple[int, Array] | None = None  # when it began, and how it looked
        self._best: tuple[Sightings, Array] | None = None

    def add(self, seen: Sightings) -> None:
        if seen.bgr is None or not (seen.detections or seen.coasting):
            return
        small = thumbnail(seen.bgr[::SPARSE, ::SPARSE])
        if (
            self._shot is None
            or seen.exposure_ns - self._shot[0] >= SHOT_NS
            or difference(self._shot[1], small) > NEW_VIEW_LEVELS
        ):
            self._end_shot()
            self._shot = seen.exposure_ns, small
        if self._best is None or seen.doubt > self._best[0].doubt:
            self._best = seen, small

    def chosen(self) -> list[Picked]:
        """Ends the flight."""
        self._end_shot()
        return sorted(self._kept, key=lambda picked: picked.frame)

    def _end_shot(self) -> None:
        if self._best is None:
            return
        (seen, small), self._best = self._best, None
        if seen.bgr is None or any(difference(one.thumbnail, small) < ALIKE_LEVELS for one in self._kept):
            return
        jpeg = np.asarray(cv2.imencode(".jpg", seen.bgr, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1])
        height, width = seen.bgr.shape[:2]
        self._kept.append(
            Picked(seen.frame, seen.doubt, (width, height), jpeg.tobytes(), small, seen.detections)
        )
        self._kept.sort(key=lambda picked: -picked.doubt)
        del self._kept[self._limit :]
