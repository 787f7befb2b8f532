"""Whole-array geometry of ellipsoids: their outlines in a camera, their shadows, and where rays hit them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from goosesight.core.lens import Lens
from goosesight.core.units import Array

NEAR_M = 0.1  # an ellipsoid that comes nearer than this to the camera's plane has no bounded outline


@dataclass(frozen=True)
class Ellipsoids:
    """Ellipsoid k is the points `centres_m[k] + axes_m[k] @ u` for all u in the unit ball."""

    centres_m: Array  # (K, 3)
    axes_m: Array  # (K, 3, 3), a semi-axis a column
    bgr: Array  # (K, 3) in white light
    mottle: Array  # (K,) contrast of the feathers, fur or grain

    @staticmethod
    def join(groups: Sequence["Ellipsoids"]) -> "Ellipsoids":
        return Ellipsoids(
            np.concatenate([group.centres_m for group in groups]),
            np.concatenate([group.axes_m for group in groups]),
            np.concatenate([group.bgr for group in groups]),
            np.concatenate([group.mottle for group in groups]),
        )

    def __len__(self) -> int:
        return len(self.centres_m)

    def __getitem__(self, rows: slice) -> "Ellipsoids":
        return Ellipsoids(self.centres_m[rows], self.axes_m[rows], self.bgr[rows], self.mottle[rows])

    def mapped(self, matrix: Array, offset_m: Array | float = 0.0) -> "Ellipsoids":
        """Every point p taken to `matrix @ p + offset_m`."""
        return replace(self, centres_m=self.centres_m @ matrix.T + offset_m, axes_m=matrix @ self.axes_m)

    def seen_from(self, ned_from_camera: Array, camera_ned_m: Array) -> "Ellipsoids":
        return self.mapped(ned_from_camera.T, -ned_from_camera.T @ camera_ned_m)

    def shadows(self, to_sun_ned: Array) -> "Ellipsoids":
        """Flattened along the sunlight onto the ground at down = 0."""
        return self.mapped(np.eye(3) - np.outer(to_sun_ned, (0, 0, 1)) / to_sun_ned[2])

    def outlines(self) -> "Outlines":
        """The exact silhouettes of ellipsoids in the camera frame, from the dual conic A A' - c c'."""
        spread = self.axes_m @ self.axes_m.transpose(0, 2, 1)
        dual = spread - self.centres_m[:, :, None] * self.centres_m[:, None, :]
        ahead = self.centres_m[:, 2] - np.sqrt(spread[:, 2, 2]) > NEAR_M
        dual = dual / np.where(ahead, dual[:, 2, 2], np.nan)[:, None, None]
        centres = dual[:, :2, 2]
        return Outlines(centres, centres[:, :, None] * centres[:, None, :] - dual[:, :2, :2])

    def hits(self, rows: Array, rays: Array) -> tuple[Array, Array]:
        """Where each of (N, 3) rays from the origin enters the ellipsoid that `rows` (N,) pairs it with.

        Gives the multiple of the ray (N,) and the point on that ellipsoid's unit ball (N, 3).
        """
        ball_from_camera = np.linalg.inv(self.axes_m)
        centres = np.einsum("kij,kj->ki", ball_from_camera, self.centres_m)[rows]
        rays = np.einsum("nij,nj->ni", ball_from_camera[rows], rays)
        length2 = np.einsum("ni,ni->n", rays, rays)
        closest = np.einsum("ni,ni->n", rays, centres) / length2
        miss = rays * closest[:, None] - centres
        inside = np.sqrt(np.maximum(1 - np.einsum("ni,ni->n", miss, miss), 0) / length2)
        return closest - inside, miss - rays * inside[:, None]

    def normals(self, rows: Array, on_ball: Array) -> Array:
        """(N, 3) outward unit normals at points that `hits` gave."""
        normals = np.einsum("nji,nj->ni", np.linalg.inv(self.axes_m)[rows], on_ball)
        unit: Array = normals / np.sqrt(np.einsum("ni,ni->n", normals, normals))[:, None]
        return unit


@dataclass(frozen=True)
class Outlines:
    """Ellipses in the plane z = 1: (p - centre)' inverse(spread) (p - centre) <= 1. NaN behind the camera."""

    centres: Array  # (K, 2)
    spreads: Array  # (K, 2, 2)

    def __getitem__(self, rows: slice) -> "Outlines":
        return Outlines(self.centres[rows], self.spreads[rows])

    def boxes(self, lens: Lens, starts: Array) -> Array:
        """The tight, unclipped box in pixels of each run of outlines that begins at one of `starts`."""
        reach = np.sqrt(np.abs(np.diagonal(self.spreads, axis1=1, axis2=2)))
        with np.errstate(invalid="ignore"):  # NaN is meant to spread to the whole run
            low = np.minimum.reduceat(self.centres - reach, starts)
            high = np.maximum.reduceat(self.centres + reach, starts)
        return np.hstack([lens.project(np.c_[corner, np.ones(len(corner))]) for corner in (low, high)])

    def cover(self, xs: Array, ys: Array) -> Array:
        """(K, len(ys), len(xs)): whether each outline holds each point of a grid."""
        xx, xy, yy = self.spreads[:, 0, :1], self.spreads[:, 0, 1:], self.spreads[:, 1, 1:]
        # Each row of the grid cuts an ellipse in one chord, so only two comparisons are made for a point.
        dy = ys - self.centres[:, 1:]
        middle = self.centres[:, :1] + dy * xy / yy
        half = np.sqrt(np.maximum(1 - dy * dy / yy, 0) * np.abs(xx - xy * xy / yy))
        covered: Array = (xs > (middle - half)[:, :, None]) & (xs < (middle + half)[:, :, None])
        return covered
