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
    area: Array = sizes(boxes).prod(axis=1)
    return area


def from_centres(centres_px: Array, sizes_px: Array) -> Array:
    return np.concatenate([centres_px - sizes_px / 2, centres_px + sizes_px / 2], axis=1)


def clip(boxes: Array, within: tuple[float, float, float, float]) -> Array:
    x1, y1, x2, y2 = within
    clipped: Array = np.minimum(np.maximum(boxes, (x1, y1, x1, y1)), (x2, y2, x2, y2))
    return clipped


def intersections(a: Array, b: Array) -> Array:
    """(len(a), len(b)) shared areas."""
    low, high = np.maximum(a[:, None, :2], b[None, :, :2]), np.minimum(a[:, None, 2:], b[None, :, 2:])
    shared: Array = np.maximum(high - low, 0).prod(axis=2)
    return shared


def iou(a: Array, b: Array) -> Array:
    """(len(a), len(b)) intersections over unions."""
    shared = intersections(a, b)
    ratio: Array = shared / np.maximum(areas(a)[:, None] + areas(b)[None, :] - shared, 1e-12)
    return ratio
