"""A camera's intrinsics and distortion, and the one home of the half-pixel convention."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from goosesight.core.units import Array

# Boxes live in an image that spans 0..width, while calibrations put pixel centres on the integers.
HALF_PIXEL = 0.5


@dataclass(frozen=True)
class Lens:
    """A pinhole with Brown-Conrady distortion. Camera frame: x right, y down, z forward."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    coeffs: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.0)  # k1, k2, p1, p2, k3: OpenCV's order

    def rays(self, pixels: Array) -> Array:
        """(N, 2) image positions to (N, 3) rays with z = 1, so that a ray times a depth is a point."""
        rays = np.ones((len(pixels), 3))
        if len(pixels):
            distorted = np.asarray(pixels, np.float64).reshape(-1, 1, 2)
            rays[:, :2] = cv2.undistortPoints(distorted, self._matrix, self._coeffs).reshape(-1, 2)
        return rays

    def project(self, points_camera_m: Array) -> Array:
        """(N, 3) points to (N, 2) image positions; NaN for a point behind the camera or far out of view."""
        depth = points_camera_m[:, 2:]
        flat = points_camera_m[:, :2] / np.where(depth > 0, depth, np.nan)
        if any(self.coeffs):
            (k1, k2, p1, p2, k3), (x, y) = self.coeffs, flat.T
            r2 = x * x + y * y
            # Far outside the picture the polynomial turns round and would fold points back into it.
            r2[r2 > 2 * self._corner_r2] = np.nan
            shared = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
            flat = flat * shared[:, None] + r2[:, None] * (p2, p1)
        pixels: Array = flat @ self._matrix[:2, :2] + self._matrix[:2, 2]
        return pixels

    @cached_property
    def _matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx + HALF_PIXEL], [0, self.fy, self.cy + HALF_PIXEL], [0, 0, 1]])

    @cached_property
    def _coeffs(self) -> Array:
        return np.array(self.coeffs, np.float64)

    @cached_property
    def _corner_r2(self) -> float:
        x = max(self.cx, self.width - self.cx) / self.fx
        y = max(self.cy, self.height - self.cy) / self.fy
        return x * x + y * y
