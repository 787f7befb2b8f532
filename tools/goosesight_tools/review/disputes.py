"""Where the detectors of one frame contradict each other."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Detections
from goosesight.core.units import Array
from goosesight.detection.roles import DEFAULT_TARGETS

SAME_IOU = 0.3  # two models box a goose of 10 px very differently
NEAR = 1.0  # box sides: a slow detector's answer may be of an earlier frame, and lie a little off


def disputed(boxes: Array, detections: Sequence[Detections]) -> Array:
    """Mask of the `boxes` that one detector found, and another looked for and missed or gave another role."""
    sound = [found for found in detections if not found.broken]
    denied = [mine.boxes[_denied(mine, theirs)] for mine, theirs in permutations(sound, 2)]
    overlaps = geometry.iou(boxes, np.concatenate([np.zeros((0, 4)), *denied]))
    mask: Array = overlaps.max(axis=1, initial=0) >= SAME_IOU
    return mask


def _denied(mine: Detections, theirs: Detections) -> Array:
    same_place = geometry.iou(mine.boxes, theirs.boxes) >= SAME_IOU
    same_role = mine.keep_clear[:, None] == theirs.keep_clear
    # One model's goose is another's bird.
    known = theirs.classes | DEFAULT_TARGETS if theirs.classes & DEFAULT_TARGETS else theirs.classes
    sought = np.array([label in known for label in mine.labels], bool)
    sought &= geometry.inside(geometry.centres(mine.boxes), np.reshape(theirs.regions, (-1, 4)))
    apart_px = np.linalg.norm(geometry.centres(mine.boxes)[:, None] - geometry.centres(theirs.boxes), axis=2)
    near = same_place | (apart_px <= NEAR * geometry.sizes(mine.boxes).max(axis=1)[:, None])
    denied: Array = (sought | same_place.any(axis=1)) & ~(near & same_role).any(axis=1)
    return denied
