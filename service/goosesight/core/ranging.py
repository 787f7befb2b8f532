"""How far away each box is: by stereo, else by the ground, else by its size, else not at all."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core import stereo
from goosesight.core.detections import Detections
from goosesight.core.result import RANGE_SOURCES
from goosesight.core.units import Array
from goosesight.core.view import View

NONE, STEREO, GROUND, SIZE = map(RANGE_SOURCES.index, ("none", "stereo", "ground", "size"))


class Build(NamedTuple):
    """A class's size in metres. A span is the longer side of its box."""

    centre_m: float  # height of the box's centre when it stands
    centre_sigma_m: float
    span_m: float = math.nan
    span_from_above_m: float = math.nan
    largest_standing_m: float = math.inf
    flies: bool = False
    impossible_below_m: float = 0.0
    impossible_above_m: float = math.inf


BUILDS = {
    # From a gosling to spread wings.
    "goose": Build(0.3, 0.08, 0.65, 0.65, 1.0, flies=True, impossible_below_m=0.12, impossible_above_m=2.0),
    "bird": Build(0.3, 0.12, 0.65, 0.65, 1.0, flies=True),
    "person": Build(0.9, 0.2, 1.7, 0.6, 2.3),
    "dog": Build(0.4, 0.15, 0.85, 0.85, 1.6),
}
UNKNOWN_BUILD = Build(0.0, 0.5)
_BUILD_ROWS = {name: row for row, name in enumerate(BUILDS)}
_BUILD_TABLE = np.array([*BUILDS.values(), UNKNOWN_BUILD], float).T

SPAN_SIGMA = 0.3  # as a share of the span: geese measure 0.3 to 1.0 m, by their age and the side seen
FLYING_SPAN_M, FLYING_SPAN_SIGMA = 1.0, 0.35
BOX_SLACK_PX = 2.0  # blur and a loose box make small things look this much larger
MIN_DIP = math.sin(math.radians(5))  # flatter than this, a degree of tilt moves the hit by tens of metres
STEREO_SCALE_SIGMA = 0.02  # the D455's calibration
SURFACE_TO_CENTRE_M = 0.15  # stereo sees an animal's near side
GOOD_SUPPORT = 0.4
AIRBORNE_ABOVE_M = 1.0
LEAST_DOUBTFUL_M = 0.65  # most weak boxes of people and dogs that span less are litter and stones


@dataclass(frozen=True)
class Ranged:
    """Parallel to the detections. Noise changes from frame to frame; bias does not, so it stays."""

    rays_camera: Array  # (N, 3) unit vectors
    rays: Array  # the same, in the view's frame
    ray_sigma_rad: Array
    range_m: Array  # NaN for a bearing
    source: Array  # indices into RANGE_SOURCES
    noise_m: Array  # along the ray
    bias_m: Array  # along the ray
    airborne: Array
    looks_airborne: Array  # by this box alone
    possible: Array  # False where its range gives a size that the class cannot have
    doubtful: Array  # must be seen to move before it counts


@dataclass(frozen=True)
class Ranger:
    stereo_trusted_m: float
    agl_sigma_m: float
    tilt_sigma_rad: float

    def __call__(self, detections: Detections, surfaces: Array, view: View, flapping: Array) -> Ranged:
        """`surfaces` is as `Measures` has it. `flapping` marks birds that are known to be in flight."""
        boxes, lens = detections.boxes, view.lens
        build = Build(*_BUILD_TABLE.take([_BUILD_ROWS.get(name, -1) for name in detections.labels], axis=1))
        rays_camera = lens.rays(geometry.centres(boxes))
        stretch = np.sqrt((rays_camera**2).sum(axis=1))  # range over Z
        rays_camera /= stretch[:, None]
        rays = rays_camera @ view.frame_from_camera.T
        span_px = geometry.sizes(boxes).max(axis=1)
        cut = ((boxes[:, :2] < 1) | (boxes[:, 2:] > (lens.width - 1, lens.height - 1))).any(axis=1)
        # Off the axis a box is stretched by up to `stretch` again, so these bracket its size at 1 m of range.
        most_per_m = span_px / lens.fx / stretch
        least_per_m = np.maximum(span_px - BOX_SLACK_PX, 0) / lens.fx / stretch**2

        z_m, support = surfaces.T
        stereo_m = z_m * stretch
        impossible = (stereo_m * least_per_m > build.impossible_above_m) | (
            (stereo_m * most_per_m < build.impossible_below_m) & ~cut
        )
        trusted = z_m <= self.stereo_trusted_m
        # Poor stereo that gives an impossible size has seen the background.
        has_stereo = (z_m > 0) & ~impossible

        ground_m, ground_bias_m, nearest_ground_m = self._ground(rays[:, 2], build, view)
        too_large = nearest_ground_m * least_per_m > build.largest_standing_m
        dip, flies, m_per_span = rays[:, 2], build.flies > 0, stretch**0.5 / most_per_m
        standing_m = (
            np.sqrt(build.span_m**2 + dip**2 * (build.span_from_above_m**2 - build.span_m**2)) * m_per_span
        )
        looks_aloft = flies & too_large
        if (groundless := flies & np.isnan(ground_m)).any():
            looks_aloft |= groundless & self._high(standing_m, SPAN_SIGMA * standing_m, dip, view)
        aloft = looks_aloft | (flies & flapping)
        size_m = np.where(aloft, FLYING_SPAN_M * m_per_span, standing_m)

        stereo_noise_m = 0.02 + stereo.NOISE_PER_M * z_m * stereo_m
        stereo_bias_m = np.hypot(STEREO_SCALE_SIGMA * stereo_m, SURFACE_TO_CENTRE_M)
        # Even poor stereo is believed where it is plainly nearer than the ground: a flier, or a bank.
        raised = (support >= GOOD_SUPPORT) & (
            stereo_m + 3 * stereo_noise_m + stereo_bias_m < nearest_ground_m
        )
        source = np.where(size_m > 0, SIZE, NONE)
        source[has_stereo] = STEREO
        source[(ground_m > 0) & ~(too_large | aloft | (has_stereo & (trusted | raised)))] = GROUND
        unknown, each = span_px * np.nan, np.arange(len(boxes))
        range_m, noise_m, bias_m = np.array(
            [
                [unknown, unknown, unknown],
                [stereo_m, stereo_noise_m, stereo_bias_m],
                [ground_m, 0.1 * ground_bias_m, ground_bias_m],
                [
                    size_m,
                    size_m * (0.1 + 0.3 * cut + 1 / span_px),
                    size_m * np.where(aloft, FLYING_SPAN_SIGMA, SPAN_SIGMA),
                ],
            ]
        )[source, :, each].T
        high = flies & self._high(range_m, noise_m + bias_m, dip, view)
        possible = ~(impossible & trusted & (support >= GOOD_SUPPORT))
        if (doubtful := detections.doubtful).any():
            small = range_m * most_per_m < LEAST_DOUBTFUL_M
            possible &= ~(doubtful & small & ~cut)
            doubtful = doubtful & (small | ~cut)  # what is coming into the picture cannot be watched first
        return Ranged(
            rays_camera=rays_camera,
            rays=rays,
            ray_sigma_rad=(0.6 + 0.06 * span_px) * (1 + 3 * cut) / lens.fx,
            range_m=range_m,
            source=source,
            noise_m=noise_m,
            bias_m=bias_m,
            airborne=high | (aloft & (source == SIZE)),
            looks_airborne=(high & (source == STEREO)) | (looks_aloft & (source == SIZE)),
            possible=possible,
            doubtful=doubtful,
        )

    def _ground(self, dip: Array, build: Build, view: View) -> tuple[Array, Array, Array]:
        """Range to where the ray is at the animal's height, its bias, and the least that it could be."""
        if view.pose is None or (height_m := view.height_m) is None:
            return dip * np.nan, dip * np.nan, dip * np.nan
        drop_m = height_m - build.centre_m
        sigma_m = np.hypot(math.hypot(self.agl_sigma_m, view.pose.agl_sigma_m), build.centre_sigma_m)
        dip = np.where((dip >= MIN_DIP) & (drop_m > sigma_m), dip, np.nan)
        return drop_m / dip, sigma_m / dip, (drop_m - 2 * sigma_m) / (dip + 2 * self.tilt_sigma_rad)

    def _high(self, range_m: Array, sigma_m: Array, dip: Array, view: View) -> Array:
        """Whether a point is clear of the ground even if its range is off."""
        if view.pose is None or (height_m := view.height_m) is None:
            return np.zeros(len(dip), bool)
        doubt_m = 2 * (np.abs(dip) * sigma_m + math.hypot(self.agl_sigma_m, view.pose.agl_sigma_m))
        high: Array = height_m - range_m * dip - doubt_m > AIRBORNE_ABOVE_M
        return high
