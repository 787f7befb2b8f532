"""Still things as the camera saw them, and where a mount and a delay would put them in the world."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from goosesight.core.lens import Lens
from goosesight.core.units import Array, Vector3
from goosesight_tools.calibrate.trajectory import Trajectory

MIN_TRACK_SIGHTINGS = 5


@dataclass(frozen=True)
class Spots:
    """What was found in one frame. Spots with different names are different things."""

    stamp_s: float
    pixels: Array  # (N, 2)
    names: Array  # (N,) integers


@dataclass(frozen=True)
class Sightings:
    """One row a sighting, in order of track and then of time. A track is one thing."""

    stamps_s: Array
    rays_camera: Array  # (N, 3) unit vectors
    tracks: Array  # counted from 0, with none left out

    @classmethod
    def of(cls, frames: Sequence[Spots], lens: Lens) -> "Sightings":
        """Each name is a track."""
        stamps_s = np.repeat([spots.stamp_s for spots in frames], [len(spots.names) for spots in frames])
        pixels = np.concatenate([np.zeros((0, 2)), *(spots.pixels for spots in frames)])
        names = np.concatenate([np.zeros(0, int), *(spots.names for spots in frames)])
        tracks = np.unique(names, return_inverse=True)[1]
        return cls(stamps_s, unit(lens.rays(pixels)), tracks).select(np.lexsort((stamps_s, tracks)))

    def __len__(self) -> int:
        return len(self.tracks)

    def select(self, rows: Array) -> "Sightings":
        """The rows picked by a mask or by indices, less the tracks that this leaves too short."""
        rows = np.arange(len(self))[rows]
        rows = rows[np.bincount(self.tracks[rows])[self.tracks[rows]] >= MIN_TRACK_SIGHTINGS]
        tracks = np.unique(self.tracks[rows], return_inverse=True)[1]
        return Sightings(self.stamps_s[rows], self.rays_camera[rows], tracks)

    def thinned(self, most: int) -> "Sightings":
        """About `most` of them: every few frames, and then if need be every few tracks."""
        if len(self) <= most:
            return self
        usual_length = int(np.median(self.lengths[self.tracks]))
        step = min(-(-len(self) // most), max(usual_length // (3 * MIN_TRACK_SIGHTINGS), 1))
        fewer = self.select(np.unique(self.stamps_s, return_inverse=True)[1] % step == 0)
        return fewer.select(fewer.tracks % max(round(len(fewer) / most), 1) == 0)

    @cached_property
    def lengths(self) -> Array:
        return np.bincount(self.tracks)

    @cached_property
    def firsts(self) -> Array:
        """The row at which each track begins."""
        return np.flatnonzero(np.diff(self.tracks, prepend=-1))

    def sums(self, values: Array) -> Array:
        """Over each track."""
        return np.add.reduceat(values, self.firsts)

    def offsets(self, positions_m: Array) -> Array:
        """Each of (N, 3) positions less the mean of its track's."""
        offsets_m: Array = positions_m - (self.sums(positions_m) / self.lengths[:, None])[self.tracks]
        return offsets_m


@dataclass(frozen=True)
class Rig:
    """A mount and a delay: what is fitted. The camera's place on the body is taken as configured."""

    body_from_camera: Array  # (3, 3)
    delay_s: float
    xyz_m: Vector3

    def moved(self, step: Array) -> "Rig":
        """By a turn in radians about the body's forward, right and down axes, and by a delay in seconds."""
        turned = Rotation.from_rotvec(step[:3]).as_matrix() @ self.body_from_camera
        return replace(self, body_from_camera=turned, delay_s=float(self.delay_s + step[3]))

    def step_to(self, other: "Rig") -> Array:
        """What `moved` would take to get there."""
        turn = Rotation.from_matrix(other.body_from_camera @ self.body_from_camera.T)
        return np.append(turn.as_rotvec(), other.delay_s - self.delay_s)

    def cameras(self, trajectory: Trajectory, stamps_s: Array) -> tuple[Array, Array]:
        """(N, 3, 3) `ned_from_camera` and (N, 3) positions, at the exposures that have these stamps."""
        stamps_s, rows = np.unique(stamps_s, return_inverse=True)
        ned_from_body, positions_m = trajectory.at(stamps_s - self.delay_s)
        return (ned_from_body @ self.body_from_camera)[rows], (positions_m + ned_from_body @ self.xyz_m)[rows]

    def rays(self, trajectory: Trajectory, seen: Sightings) -> tuple[Array, Array]:
        """Each sighting's direction in NED, and the camera's offset from its mean place over that track."""
        ned_from_camera, positions_m = self.cameras(trajectory, seen.stamps_s)
        return np.einsum("nij,nj->ni", ned_from_camera, seen.rays_camera), seen.offsets(positions_m)

    def misses(self, trajectory: Trajectory, seen: Sightings) -> Array:
        """(N, 3) in NED and in radians: how each ray passes the one point that suits its track best."""
        rays, offsets_m = self.rays(trajectory, seen)
        missed: Array = rays - unit(towards(triangulate(seen, rays, offsets_m)[seen.tracks], offsets_m))
        return missed


def triangulate(seen: Sightings, rays: Array, offsets_m: Array) -> Array:
    """(tracks, 4) points: a direction from the camera's mean place, and the inverse of the range.

    In that form a point is well defined even if the camera only turned, and so shows no range.
    """
    slopes = across(rays) @ point_slopes(offsets_m)
    ahead = np.pad(unit(seen.sums(rays)), ((0, 0), (0, 1)))
    normal = seen.sums(slopes.transpose(0, 2, 1) @ slopes) + np.diag([1e-9, 1e-9, 1e-9, 1e-5])
    points = np.linalg.solve(normal, ahead[:, :, None])[:, :, 0]
    points /= np.linalg.norm(points[:, :3], axis=1, keepdims=True)
    return np.where(points[:, 3:] > 0, points, ahead)  # rays that meet behind the camera do not meet


def point_slopes(offsets_m: Array) -> Array:
    """(N, 3, 4): the matrices that `towards` applies to its points."""
    return np.concatenate([np.tile(np.eye(3), (len(offsets_m), 1, 1)), -offsets_m[:, :, None]], axis=2)


def towards(points: Array, offsets_m: Array) -> Array:
    """From each camera to its point, in units of the point's range from the mean place."""
    vectors: Array = points[:, :3] - points[:, 3:] * offsets_m
    return vectors


def across(rays: Array) -> Array:
    """(N, 3, 3) projections that remove what lies along each unit ray."""
    projections: Array = np.eye(3) - rays[:, :, None] * rays[:, None, :]
    return projections


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled
