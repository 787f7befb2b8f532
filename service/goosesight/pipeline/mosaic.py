"""Searches a schedule's patches in one run of the network, by laying them side by side."""

import time
from dataclasses import replace

import cv2
import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Detections, Region
from goosesight.core.units import Array
from goosesight.detection.detector import Detector
from goosesight.detection.preprocess import Letterbox
from goosesight.pipeline.schedule import Schedule

SEAM_PX = 1.5  # a box this near a seam may go on beyond it
LEAST_REDUCED_PX = 8.0  # in the reduced view, a smaller bird is only a reason to look closer
SAME_SHARE = 0.6  # of the smaller of two boxes from different patches
FIRST_TRACKS, FIRST_SUSPECTS = 12, 4
INNER_PX = 8  # only this far inside a patch is not being found evidence of absence


class Mosaic:
    """The detector must give its weak boxes too: they are where the next frame's spare crops go."""

    def __init__(
        self, detector: Detector, picture_size: tuple[int, int], input_size: tuple[int, int]
    ) -> None:
        self.picture_size, self.input_size = picture_size, input_size
        self.schedule = Schedule(picture_size, input_size)
        self._detector = detector
        self._canvas = np.full((input_size[1], input_size[0], 3), detector.model.recipe.pad_value, np.uint8)
        self._suspects: Array = np.zeros((0, 4))
        self._crops: tuple[Letterbox, ...] = ()

    def detect(self, bgr: Array, expected: Array) -> Detections:
        """`expected` are the (N, 4) boxes of the tracks, the most pressing first."""
        started_ns = time.perf_counter_ns()
        # Suspects take the places that the tracks leave, and a few even from a large flock.
        first = [expected[:FIRST_TRACKS], self._suspects[:FIRST_SUSPECTS]]
        plan = self.schedule.next(
            np.concatenate([*first, expected[FIRST_TRACKS:], self._suspects[FIRST_SUSPECTS:]])
        )
        patches = [plan.reduced, plan.tile, *plan.crops]
        for stale in self._crops[len(plan.crops) :]:
            _part(self._canvas, stale.window)[:] = self._detector.model.recipe.pad_value
        self._crops = plan.crops
        for patch in patches:
            _copy(_part(bgr, patch.region), _part(self._canvas, patch.window))
        laid_ns = time.perf_counter_ns() - started_ns
        found = self._gathered(self._detector.detect(self._canvas), patches)
        self._detector.spent.preprocess_ns += laid_ns
        return replace(found, regions=tuple(self._inner(patch.region) for patch in patches[1:]))

    def _gathered(self, found: Detections, patches: list[Letterbox]) -> Detections:
        """The boxes in camera pixels, each thing once."""
        windows, regions = np.array([(patch.window, patch.region) for patch in patches]).transpose(1, 0, 2)
        shared = geometry.intersections(found.boxes, windows)
        origin = shared.argmax(axis=1)
        window, region = windows[origin], regions[origin]
        zoom = np.tile(geometry.sizes(region) / geometry.sizes(window), 2)
        seen = np.clip(found.boxes, np.tile(window[:, :2], 2), np.tile(window[:, 2:], 2))
        boxes = region + (seen - window) * zoom
        cut = ((np.abs(seen - window) < SEAM_PX) & (region != (0, 0, *self.picture_size))).any(axis=1)
        inside = 2 * shared.max(axis=1) > geometry.areas(found.boxes)
        coarse = (origin == 0) & (geometry.sizes(seen).max(axis=1) < LEAST_REDUCED_PX)
        sure = inside & (found.scores >= self._detector.min_scores(found.keep_clear))
        # Half a person at a tile's edge is a person. Half a goose will be whole in a crop.
        sure &= np.where(found.keep_clear, ~cut | (origin == 1), ~cut & ~coarse)
        self._suspects = boxes[inside & ~sure]
        # Sure before doubtful, whole before cut, and sharp before reduced.
        rank = found.scores - (origin == 0) - 2 * cut - 4 * found.doubtful
        order = np.flatnonzero(sure)[np.argsort(-rank[sure], kind="stable")]
        return _each_once(replace(found, boxes=boxes).select(order), origin[order])

    def _inner(self, region: Region) -> Region:
        (x1, y1, x2, y2), (width, height) = region, self.picture_size
        return (
            x1 and x1 + INNER_PX,
            y1 and y1 + INNER_PX,
            x2 - INNER_PX * (x2 < width),
            y2 - INNER_PX * (y2 < height),
        )


def _each_once(found: Detections, origin: Array) -> Detections:
    """Less each box that an earlier one from another patch stands for. A dog never stands for its owner."""
    areas = geometry.areas(found.boxes)
    to_cover = np.where(found.keep_clear[:, None], areas[:, None], np.minimum(areas[:, None], areas))
    same = geometry.intersections(found.boxes, found.boxes) > SAME_SHARE * to_cover
    same &= (origin[:, None] != origin) & (found.keep_clear[:, None] == found.keep_clear)
    return found.select(np.flatnonzero(~np.tril(same).any(axis=1)))


def _part(image: Array, region: Region) -> Array:
    return image[region[1] : region[3], region[0] : region[2]]


def _copy(source: Array, target: Array) -> None:
    if source.shape == target.shape:
        target[:] = source
    else:  # linear, since averaging all of a large picture would cost a third of the network's time
        cv2.resize(source, target.shape[1::-1], target)
