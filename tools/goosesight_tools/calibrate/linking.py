"""Tells look-alike things apart from frame to frame, while the mount and the delay are still wrong.

Their errors shift everything in a picture alike, so that shift is found and taken out before matching.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from goosesight.core.assignment import linear_sum_assignment
from goosesight.core.lens import Lens
from goosesight.core.ranging import MIN_DIP
from goosesight.core.units import Array
from goosesight_tools.calibrate.sightings import Rig, Spots, unit
from goosesight_tools.calibrate.trajectory import Trajectory

GATE_RAD = 0.025  # 10 px at 640x480
MAX_UNSEEN_S = 0.5
MAX_CANDIDATES = 400  # for the common shift
FAR_M = 1000.0
THING = np.dtype([("pixel", float, 2), ("name", int), ("track", int), ("seen_s", float)])


def link(
    frames: Sequence[Spots], lens: Lens, trajectory: Trajectory, rig: Rig | None, max_shift_rad: float
) -> Iterator[Spots]:
    """The same spots, each named for its track. Without a rig, no motion is foreseen but the last frame's."""
    cameras = rig.cameras(trajectory, np.array([spots.stamp_s for spots in frames])) if rig else None
    things, count, shift_px = np.zeros(0, THING), 0, np.zeros(2)
    for index, spots in enumerate(frames):
        if cameras and index:
            turns, places_m = (part[index - 1 : index + 1] for part in cameras)
            things["pixel"] = _carried(things["pixel"], lens, turns, places_m, trajectory.ground_down_m)
        things = things[(things["seen_s"] >= spots.stamp_s - MAX_UNSEEN_S) & ~np.isnan(things["pixel"][:, 0])]
        shift_px = _common_shift_px(things, spots, np.zeros(2) if rig else shift_px, lens, max_shift_rad)
        things["pixel"] += shift_px
        old, new = _pairs(things, spots, GATE_RAD * lens.fx)
        found = np.zeros(len(spots.names), THING)
        found["pixel"], found["name"], found["seen_s"] = spots.pixels, spots.names, spots.stamp_s
        found["track"], count = count + np.arange(len(found)), count + len(found)
        found["track"][new] = things["track"][old]
        things = np.concatenate([np.delete(things, old), found])
        yield Spots(spots.stamp_s, spots.pixels, found["track"])


def _carried(pixels: Array, lens: Lens, turns: Array, places_m: Array, ground_down_m: float | None) -> Array:
    """Where things on the ground go in the picture, from the first of two cameras to the second."""
    rays = unit(lens.rays(pixels)) @ turns[0].T
    height_m = FAR_M if ground_down_m is None else max(ground_down_m - places_m[0, 2], 1.0)
    ranges_m = height_m / np.maximum(rays[:, 2:], MIN_DIP)
    return lens.project((places_m[0] + rays * ranges_m - places_m[1]) @ turns[1])


def _common_shift_px(things: Array, spots: Spots, expected_px: Array, lens: Lens, most_rad: float) -> Array:
    """The shift that most pairs of a thing and a spot agree on; between equals, the least surprising."""
    shifts_px = (spots.pixels - things["pixel"][:, None])[things["name"][:, None] == spots.names]
    surprise = np.linalg.norm(shifts_px - expected_px, axis=1) / (most_rad * lens.fx)
    near = np.argsort(surprise)[: min(np.count_nonzero(surprise < 1), MAX_CANDIDATES)]
    if not len(near):
        return expected_px
    agreement = np.exp(
        -2 * cdist(shifts_px[near], shifts_px[near], "sqeuclidean") / (GATE_RAD * lens.fx) ** 2
    )
    best = np.argmax(agreement.sum(axis=1) * (1 - surprise[near] / 2))
    shift_px: Array = np.average(shifts_px[near], axis=0, weights=agreement[best])
    return shift_px


def _pairs(things: Array, spots: Spots, gate_px: float) -> tuple[Array, Array]:
    apart_px = np.where(things["name"][:, None] == spots.names, cdist(things["pixel"], spots.pixels), np.inf)
    old, new = linear_sum_assignment(np.minimum(apart_px, gate_px))
    close = apart_px[old, new] < gate_px
    return old[close], new[close]
