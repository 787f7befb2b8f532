"""A first fit, from any start: the mount and delay under which each track's rays best meet in a point."""

import itertools
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from goosesight.core.pose import Mount
from goosesight.core.units import Array
from goosesight_tools.calibrate.sightings import Rig, Sightings
from goosesight_tools.calibrate.trajectory import Trajectory

MAX_SIGHTINGS = 500
USUAL_MISS_RAD = 0.005  # beyond this a miss counts for less and less
DELAYS_S = np.arange(-0.5, 0.51, 0.05)
ROLLS_DEG, PITCHES_DEG, YAWS_DEG = (0, 90, 180, 270), (0, -30, -60, -85), range(0, 360, 45)
SEARCH_STARTS = 3
CLEARLY_BETTER = 0.7  # of the cost, for a mount far from the configured one to be believed
# What the flight leaves open stays where it began: a radian, or a second, costs as one miss of this size.
ANCHOR_RAD = 0.01


def rough_fit(trajectory: Trajectory, seen: Sightings, start: Rig) -> Rig:
    """From the start itself and from the best of all ways to mount a camera, in case it is far out."""
    seen = seen.thinned(MAX_SIGHTINGS)
    angles = itertools.product(ROLLS_DEG, PITCHES_DEG, YAWS_DEG)
    mounts = [replace(start, body_from_camera=Mount(rpy).body_from_camera) for rpy in angles]
    mounts.sort(key=lambda rig: _cost(trajectory, seen, rig))
    near, *far = (_descend(trajectory, seen, rig) for rig in (start, *mounts[:SEARCH_STARTS]))
    return min(
        near, *far, key=lambda rig: _cost(trajectory, seen, rig) * (CLEARLY_BETTER if rig is near else 1)
    )


def _descend(trajectory: Trajectory, seen: Sightings, start: Rig) -> Rig:
    delayed = [start, *(replace(start, delay_s=delay_s) for delay_s in DELAYS_S)]
    start = min(delayed, key=lambda rig: _cost(trajectory, seen, rig))

    def residuals(step: Array) -> Array:
        return np.append(start.moved(step).misses(trajectory, seen), ANCHOR_RAD * step)

    fit = least_squares(
        residuals, np.zeros(4), loss="cauchy", f_scale=USUAL_MISS_RAD, x_scale=0.1, ftol=1e-3, max_nfev=25
    )
    return start.moved(fit.x)


def _cost(trajectory: Trajectory, seen: Sightings, rig: Rig) -> float:
    return float(np.log1p((rig.misses(trajectory, seen) / USUAL_MISS_RAD) ** 2).sum())
