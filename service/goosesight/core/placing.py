"""From a ray and a range to a point, with the covariance that the pose's errors give it."""

import math
from dataclasses import dataclass

import numpy as np

from goosesight.core.pose import Pose
from goosesight.core.ranging import GROUND, NONE, Ranged
from goosesight.core.units import Array
from goosesight.core.view import View

EYE = np.eye(3)
# A bearing is tracked as a point at a made-up range that no output ever shows.
BEARING_RANGE_M = 20.0
# The share of each error that changes from one frame to the next.
ATTITUDE_JITTER_RAD = math.radians(0.1)
POSITION_JITTER_M = 0.03


@dataclass(frozen=True)
class PoseAccuracy:
    """One sigma of the errors that wander slowly, the mount's included."""

    tilt_rad: float
    yaw_rad: float
    horizontal_m: float
    vertical_m: float
    timing_s: float


@dataclass(frozen=True)
class Points:
    position_m: Array  # (N, 3)
    noise: Array  # (N, 3, 3): the covariance that a filter can average away
    bias: Array  # (N, 3, 3): the covariance that it cannot
    range_bias: Array  # (N, 3, 3): the part of `bias` that belongs to the range's source


def place(ranged: Ranged, view: View, accuracy: PoseAccuracy) -> Points:
    rays, bearing = ranged.rays, ranged.source == NONE
    range_m = np.where(bearing, BEARING_RANGE_M, ranged.range_m)
    offsets_m = rays * range_m[:, None]
    along = _outer(rays)
    noise = (EYE - along) * _column((ranged.ray_sigma_rad * range_m) ** 2)
    bias = np.zeros_like(noise)
    if view.pose is not None:
        noise, bias = _with_pose_errors(noise, offsets_m, view.pose, accuracy)
        # A ray that is turned or moved slides along itself back to the ground: J = I - ray z' / ray_z.
        slide = np.zeros_like(noise)
        on_ground = ranged.source == GROUND
        slide[on_ground, :, 2] = rays[on_ground] / rays[on_ground, 2:]
        jacobian = EYE - slide
        noise, bias = (jacobian @ part @ jacobian.transpose(0, 2, 1) for part in (noise, bias))
        bias += EYE * (accuracy.horizontal_m**2, accuracy.horizontal_m**2, accuracy.vertical_m**2)
    range_bias = along * _column(np.where(bearing, BEARING_RANGE_M, ranged.bias_m) ** 2)
    noise += along * _column(np.where(bearing, 1.0, ranged.noise_m) ** 2) + POSITION_JITTER_M**2 * EYE
    return Points(view.position_m + offsets_m, noise, bias + range_bias, range_bias)


def _with_pose_errors(
    noise: Array, offsets_m: Array, pose: Pose, accuracy: PoseAccuracy
) -> tuple[Array, Array]:
    """A small rotation e moves a point by e x offset; an error of timing, by the motion during it."""
    crosses = (offsets_m @ _CROSS).reshape(-1, 3, 3)
    transposed = crosses.transpose(0, 2, 1)
    smear = _outer(pose.turn_ned_rad_s @ crosses + pose.velocity_ned_m_s)
    attitude = np.array([accuracy.tilt_rad, accuracy.tilt_rad, accuracy.yaw_rad]) ** 2
    # Timing counts in both: it is steady, but its effect turns round whenever the motion does.
    noise = (
        noise
        + ATTITUDE_JITTER_RAD**2 * crosses @ transposed
        + smear * (accuracy.timing_s**2 + pose.time_sigma_s**2)
    )
    return noise, (crosses * attitude) @ transposed + smear * accuracy.timing_s**2


# v @ _CROSS is the flattened matrix [v]x, for which [v]x w = v x w.
_CROSS = np.array(
    [[0, 0, 0, 0, 0, -1, 0, 1, 0], [0, 0, 1, 0, 0, 0, -1, 0, 0], [0, -1, 0, 1, 0, 0, 0, 0, 0]], float
)


def _outer(vectors: Array) -> Array:
    product: Array = vectors[:, :, None] * vectors[:, None, :]
    return product


def _column(values: Array) -> Array:
    return values[:, None, None]
