"""The aircraft's path as a smooth function of time, so that any delay can be tried."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import binary_erosion, minimum_filter1d
from scipy.signal import savgol_filter
from scipy.spatial.transform import Rotation

from goosesight.core.pose import Pose
from goosesight.core.pose_history import GUESSED_SHARE
from goosesight.core.units import Array

STEP_S = 0.01
# Jitter would look like motion, and would draw the delay to where interpolation averages it best.
# This filter shifts nothing in time, and keeps 99.9% of a motion at 2 Hz.
SMOOTHED_SAMPLES, SMOOTHED_ORDER = 25, 4


class Trajectory:
    """From poses `STEP_S` apart, of which at least two in a row are not None."""

    def __init__(self, start_s: float, poses: Sequence[Pose | None]) -> None:
        # Positions from either side of a jump of the local frame cannot be compared.
        [(epoch, _)] = Counter(pose.epoch for pose in poses if pose).most_common(1)
        known = np.array([pose is not None and pose.epoch == epoch for pose in poses])
        kept = [pose for pose in poses if pose and pose.epoch == epoch]
        self._times_s = start_s + STEP_S * np.arange(len(poses))
        self._sound = binary_erosion(known, np.ones(SMOOTHED_SAMPLES), border_value=1)
        self.times_s: Array = self._times_s[self._sound]  # at which the path is known
        rows = _resampled(self._times_s[known], kept, self._times_s)
        self._spline = CubicSpline(
            self._times_s, savgol_filter(rows, SMOOTHED_SAMPLES, SMOOTHED_ORDER, axis=0)
        )
        levels_m = [pose.position_ned_m[2] + pose.agl_m for pose in kept if pose.agl_m is not None]
        self.ground_down_m = float(np.median(levels_m)) if levels_m else None

    def at(self, times_s: Array) -> tuple[Array, Array]:
        """(N, 3, 3) `ned_from_body` and (N, 3) positions; held still beyond the ends."""
        rows = self._spline(np.clip(times_s, self._times_s[0], self._times_s[-1]))
        return Rotation.from_quat(rows[:, :4]).as_matrix(), rows[:, 4:]

    def covers(self, times_s: Array) -> Array:
        covered: Array = np.interp(times_s, self._times_s, self._sound, left=0, right=0) == 1
        return covered

    def swing_deg(self) -> float:
        """Twice the furthest that the aircraft turns from its mean attitude."""
        attitudes = Rotation.from_matrix(self.at(self.times_s)[0])
        return 2 * float(np.degrees((attitudes.mean().inv() * attitudes).magnitude().max()))

    def departure_m(self, degree: int) -> float:
        """The furthest that it gets from one place (degree 0), or from a line at a steady speed (1)."""
        positions_m, powers = self.at(self.times_s)[1], np.vander(self.times_s, degree + 1)
        steady_m = powers @ np.linalg.lstsq(powers, positions_m, rcond=None)[0]
        return float(np.linalg.norm(positions_m - steady_m, axis=1).max())


def _resampled(times_s: Array, poses: Sequence[Pose], wanted_s: Array) -> Array:
    """A curve through the poses that lie nearest to the autopilot's own samples.

    The others are on chords, which cut the corners of a swing: at 10 Hz, by enough to tilt the fit 0.3 deg.
    """
    guessed_s = np.array([pose.time_sigma_s for pose in poses]) / GUESSED_SHARE
    near = guessed_s <= minimum_filter1d(guessed_s, 3) + STEP_S / 2
    near[[0, -1]] = True
    rows: Array = CubicSpline(times_s[near], _table(poses)[near])(np.clip(wanted_s, times_s[0], times_s[-1]))
    return rows


def _table(poses: Sequence[Pose]) -> Array:
    """(N, 7) quaternions and positions. Of q and -q, each row has the one nearer the row before."""
    quaternions = Rotation.from_matrix([pose.ned_from_body for pose in poses]).as_quat()
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0, -1, 1)
    quaternions[1:] *= np.cumprod(flips)[:, None]
    return np.hstack([quaternions, [pose.position_ned_m for pose in poses]])
