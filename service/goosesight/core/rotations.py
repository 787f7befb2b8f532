"""Rotation matrices, Euler angles and quaternions (w, x, y, z), in the aerospace convention.

These run for every frame and every attitude message, where scipy's Rotation costs ten times as much.
"""

import math

import numpy as np

from goosesight.core.units import Array, Vector3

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


def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation `b`, then `a`."""
    aw, ax, ay, az = a
    bw, bx, by, bz = b
    return (
        aw * bw - ax * bx - ay * by - az * bz,
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
    )


def turned(q: Quaternion, rate_rad_s: Vector3, duration_s: float) -> Quaternion:
    """The attitude after turning at a steady rate about the body's own axes."""
    x, y, z = rate_rad_s
    speed = math.hypot(x, y, z)
    s = math.sin(speed * duration_s / 2) / speed if speed else 0.0
    return multiply(q, (math.cos(speed * duration_s / 2), s * x, s * y, s * z))


def turn_rate(start: Quaternion, end: Quaternion, duration_s: float) -> Vector3:
    """The steady body rate that leads from one attitude to the other the short way round."""
    w, x, y, z = multiply((start[0], -start[1], -start[2], -start[3]), end)
    sine = math.hypot(x, y, z)
    s = math.copysign(2 * math.atan2(sine, abs(w)), w) / sine / duration_s if sine else 0.0
    return s * x, s * y, s * z
