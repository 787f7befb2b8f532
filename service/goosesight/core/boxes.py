"""Whole-array geometry of (N, 4) boxes: x1, y1, x2, y2 in pixels."""

import numpy as np

from goosesight.core.units import Array


def centres(boxes: Array) -> Array:
    middle: Array = (boxes[:, :2] + boxes[:, 2:]) / 2
    return middle


def sizes(boxes: Array) -> Array:
    """(N, 2) widths and heights."""
    extent: Array = boxes[:, 2:] - boxes[:, :2]
    return extent


def areas(boxes: Array) -> Array:
    area: Array = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    return area


def from_centres(centres_px: Array, sizes_px: Array) -> Array:
    return np.concatenate([centres_px - sizes_px / 2, centres_px + sizes_px / 2], axis=1)


def clip(boxes: Array, within: tuple[float, float, float, float]) -> Array:
    x1, y1, x2, y2 = within
    clipped: Array = np.minimum(np.maximum(boxes, (x1, y1, x1, y1)), (x2, y2, x2, y2))
    return clipped


def intersections(a: Array, b: Array) -> Array:
    """(len(a), len(b)) shared areas."""
    across, down = (
        np.maximum(np.minimum(a[:, None, i + 2], b[:, i + 2]) - np.maximum(a[:, None, i], b[:, i]), 0)
        for i in (0, 1)
    )
    shared: Array = across * down
    return shared


def iou(a: Array, b: Array) -> Array:
    """(len(a), len(b)) intersections over unions."""
    shared = intersections(a, b)
    ratio: Array = shared / np.maximum(areas(a)[:, None] + areas(b)[None, :] - shared, 1e-12)
    return ratio


def inside(pixels: Array, boxes: Array) -> Array:
    """Whether each of (N, 2) pixels lies in any of the boxes."""
    if not len(boxes):
        return np.zeros(len(pixels), bool)
    beyond = np.maximum(boxes[:, :2] - pixels[:, None], pixels[:, None] - boxes[:, 2:])
    within: Array = beyond.max(axis=2).min(axis=1) <= 0
    return within
