"""Rotation matrices, Euler angles and quaternions (w, x, y, z), in the aerospace convention.

These run for every frame and every attitude message, where scipy's Rotation costs ten times as much.
"""

import math

import numpy as np

from goosesight.core.units import Array

Quaternion = tuple[float, float, float, float]


def quaternion_from_rpy(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Quaternion:
    """Yaw, then pitch, then roll."""
    cr, sr = math.cos(roll_rad / 2), math.sin(roll_rad / 2)
    cp, sp = math.cos(pitch_rad / 2), math.sin(pitch_rad / 2)
    cy, sy = math.cos(yaw_rad / 2), math.sin(yaw_rad / 2)
    return (
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    )


def matrix_from_quaternion(q: Quaternion) -> Array:
    """The (3, 3) rotation of a quaternion of any length but zero."""
    w, x, y, z = q
    s = 2 / (w * w + x * x + y * y + z * z)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)],
            [s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)],
            [s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)],
        ]
    )


def matrix_from_rpy(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Array:
    return matrix_from_quaternion(quaternion_from_rpy(roll_rad, pitch_rad, yaw_rad))


def rpy_from_matrix(rotation: Array) -> tuple[float, float, float]:
    return (
        math.atan2(rotation[2, 1], rotation[2, 2]),
        math.atan2(-rotation[2, 0], math.hypot(rotation[2, 1], rotation[2, 2])),
        math.atan2(rotation[1, 0], rotation[0, 0]),
    )
