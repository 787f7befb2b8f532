"""What a depth image says: how far the thing in each box is, and how near the nearest surface."""

from functools import lru_cache

import cv2
import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.frame import Depth, Frame
from goosesight.core.lens import Lens
from goosesight.core.units import Array

NOISE_PER_M = 0.0019  # sigma = this x Z^2: a D455's 19 cm at 10 m
NO_READING = 65534  # counts less one, where 0 has wrapped round to join the saturated 65535

# An 11 x 11 grid over the middle of the box, as fractions of its size: the rim is mostly background.
GRID = np.linspace(-0.3, 0.3, 11)
MIN_READINGS = 12
# The object is the nearest surface with this share of the readings; less is a twig or speckle.
NEAR_SHARE = 0.2
BLOCK_PX, BLOCK_SAMPLES = 8, 4
BLOCK = np.ones((BLOCK_SAMPLES, BLOCK_SAMPLES), np.uint8)
SOLID = np.ones((3, 3), np.uint8)  # a surface fills this many samples; smaller patches are mismatches


def surface_depths(depth: Depth | None, boxes: Array) -> Array:
    """(N, 2): Z of the object round each box's centre or NaN, and the share of the grid that lies on it."""
    if depth is None or not len(boxes):
        return np.full((len(boxes), 2), (np.nan, 0))
    height, width = depth.counts.shape
    spots = (geometry.centres(boxes)[:, :, None] + geometry.sizes(boxes)[:, :, None] * GRID).astype(np.intp)
    columns, rows = np.minimum(spots[:, 0], width - 1), np.minimum(spots[:, 1], height - 1)
    counts = depth.counts[rows[:, :, None], columns[:, None, :]].reshape(len(boxes), -1) - np.uint16(1)
    counts.sort(axis=1)
    readings = (counts < NO_READING).sum(axis=1)
    z_m, each = (counts + 1.0) * depth.scale_m, np.arange(len(boxes))
    near_m = z_m[each, (readings * NEAR_SHARE).astype(np.intp)]
    thickness_m = 0.1 + near_m * (0.02 + 3 * NOISE_PER_M * near_m)
    first = (z_m < (near_m - thickness_m)[:, None]).sum(axis=1)
    last = np.minimum((z_m <= (near_m + thickness_m)[:, None]).sum(axis=1), readings)
    median_m = z_m[each, (first + last) // 2]
    return np.array([np.where(readings >= MIN_READINGS, median_m, np.nan), (last - first) / GRID.size**2]).T


def clearance_m(frame: Frame) -> float | None:
    """Distance to the nearest surface anywhere in view; None where there is no depth at all."""
    if (depth := frame.depth) is None or frame.lens is None:
        return None
    counts, lens = depth.raw or (depth.counts, frame.lens)
    rows, columns = lens.height // BLOCK_PX, lens.width // BLOCK_PX
    if not rows * columns:
        return None
    # Every second pixel is enough.
    size = (columns * BLOCK_SAMPLES, rows * BLOCK_SAMPLES)
    samples = cv2.resize(
        counts[: rows * BLOCK_PX, : columns * BLOCK_PX], size, interpolation=cv2.INTER_NEAREST
    )
    samples -= np.uint16(1)
    nearest = cv2.erode(cv2.dilate(samples, SOLID), BLOCK, anchor=(0, 0))
    blocks = nearest[::BLOCK_SAMPLES, ::BLOCK_SAMPLES]
    ranges = (blocks + np.float32(1)) * _range_per_depth(lens)
    least = float(ranges.min(initial=np.inf, where=blocks < NO_READING))
    return least * depth.scale_m if least < np.inf else None


@lru_cache(maxsize=4)
def _range_per_depth(lens: Lens) -> Array:
    rows, columns = (np.indices((lens.height // BLOCK_PX, lens.width // BLOCK_PX)) + 0.5) * BLOCK_PX
    rays = lens.rays(np.stack([columns.ravel(), rows.ravel()], axis=1))
    lengths: Array = np.linalg.norm(rays, axis=1).reshape(rows.shape).astype(np.float32)
    return lengths
