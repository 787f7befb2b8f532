"""Ray casting: what an ideal camera sees of a world, before blur and noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from goosesight.core import boxes
from goosesight.core.errors import GoosesightError
from goosesight.core.lens import Lens
from goosesight.core.pose import Mount, Pose
from goosesight.core.units import Array
from goosesight_tools.sim.ellipsoids import Ellipsoids, Outlines
from goosesight_tools.sim.world import Light, World

HORIZON_BGR, ZENITH_BGR = np.array([226.0, 216.0, 204.0]), np.array([215.0, 160.0, 110.0])
HAZE_FROM_M = 45.0  # of depth. Haze also hides the edge of the painted ground
SAMPLES_A_FIGURE = 1500  # a small figure gets up to 4 x 4 rays a pixel from this budget


@dataclass(frozen=True)
class View:
    bgr: Array  # (height, width, 3) uint8
    inverse_depth: Array  # (height, width) float32: 1 / Z in 1/m, which is 0 in the sky
    water: Array  # (height, width) bool


@dataclass(frozen=True)
class _Window:
    """The pixels round one figure, and a grid of rays through them."""

    pixels: tuple[slice, slice]
    size: tuple[int, int]  # width and height
    xs: Array
    ys: Array

    def average(self, samples: Array) -> Array:
        return cv2.resize(samples, self.size, interpolation=cv2.INTER_AREA)


class Renderer:
    """Draws through a pinhole: the lens's distortion coefficients must be zero."""

    def __init__(self, lens: Lens, mount: Mount) -> None:
        if any(lens.coeffs):
            raise ValueError("the renderer cannot draw through a lens with distortion")
        self.lens, self.mount = lens, mount
        first, right, below = lens.rays(np.array([[0.5, 0.5], [1.5, 0.5], [0.5, 1.5]]))
        self._ray_from_pixel = np.stack([right - first, below - first, first], axis=1)

    def render(self, world: World, pose: Pose) -> View:
        camera = pose.camera(self.mount)
        if camera[1][2] >= 0:
            raise GoosesightError(
                "the simulated camera is not above the ground; fly higher or raise the mount"
            )
        view = self._backdrop(world, *camera)
        figures = [animal.shape() for animal in world.animals] + world.scenery
        if figures:
            parts, starts = _runs(figures)
            shadows = parts.shadows(world.light.to_sun_ned).seen_from(*camera).outlines()
            for rows, window in self._windows(shadows, starts):
                _darken(view, window, shadows[rows], world.light)
            parts = parts.seen_from(*camera)
            outlines = parts.outlines()
            far_first = np.argsort(-parts.centres_m[starts[:-1], 2])
            for rows, window in self._windows(outlines, starts, far_first):
                _draw(view, window, parts[rows], outlines[rows], world.light, camera)
        cv2.transform(view.bgr, np.diag(world.light.gain_bgr), view.bgr)
        return view

    def boxes(self, figures: Sequence[Ellipsoids], pose: Pose) -> Array:
        """(N, 4) tight boxes of figures in NED, not clipped to the picture; NaN behind the camera."""
        if not figures:
            return np.zeros((0, 4))
        parts, starts = _runs(figures)
        return parts.seen_from(*pose.camera(self.mount)).outlines().boxes(self.lens, starts[:-1])

    def clip(self, boxes_px: Array) -> Array:
        """Boxes cut to the picture. One that is out of view is left with no area."""
        return boxes.clip(np.nan_to_num(boxes_px), (0, 0, self.lens.width, self.lens.height))

    def _backdrop(self, world: World, ned_from_camera: Array, camera_ned_m: Array) -> View:
        north_m, east_m, down_m = camera_ned_m
        ned_from_pixel = ned_from_camera @ self._ray_from_pixel
        # A ray r meets the ground at camera + r * height / r_down, which is a homography.
        ground_from_ray = np.array([[-down_m, 0, north_m], [0, -down_m, east_m], [0, 0, 1]])
        bgr, water = world.terrain.view(ground_from_ray @ ned_from_pixel, self.lens.width, self.lens.height)
        per_column, per_row, first = ned_from_pixel[2].tolist()
        columns, rows = (np.arange(count, dtype=np.float32) for count in (self.lens.width, self.lens.height))
        dip = per_column * columns + (per_row * rows + first)[:, None]
        view = View(bgr, np.maximum(dip, 0) / np.float32(-down_m), water)
        _add_sky(view, dip, world.light)
        return view

    def _windows(
        self, outlines: Outlines, starts: Array, order: Array | None = None
    ) -> Iterator[tuple[slice, _Window]]:
        """For each figure in view: its rows among the outlines, and its window."""
        in_view = self.clip(outlines.boxes(self.lens, starts[:-1]))
        areas = boxes.areas(in_view)
        corners = np.hstack([np.floor(in_view[:, :2]), np.ceil(in_view[:, 2:])]).astype(int)
        rays = self.lens.rays(corners.reshape(-1, 2)).reshape(-1, 6)
        for figure in np.flatnonzero(areas) if order is None else order[areas[order] > 0]:
            (x1, y1, x2, y2), (left, top, _, right, bottom, _) = corners[figure].tolist(), rays[figure]
            width, height = x2 - x1, y2 - y1
            fine = min(max(round(math.sqrt(SAMPLES_A_FIGURE / (width * height))), 1), 4)
            xs, ys = _midpoints(left, right, width * fine), _midpoints(top, bottom, height * fine)
            window = _Window((slice(y1, y2), slice(x1, x2)), (width, height), xs, ys)
            yield slice(starts[figure], starts[figure + 1]), window


def _runs(figures: Sequence[Ellipsoids]) -> tuple[Ellipsoids, Array]:
    """All the parts, and where each figure's begin, with the total at the end."""
    return Ellipsoids.join(figures), np.cumsum([0, *map(len, figures)])


def _midpoints(low: float, high: float, count: int) -> Array:
    return low + np.arange(0.5, count) * ((high - low) / count)


def _add_sky(view: View, dip: Array, light: Light) -> None:
    """Fade far ground into the horizon, and that into the sky. `dip` is how far down each ray points."""
    far_rows = np.flatnonzero(view.inverse_depth[:, [0, -1]].min(axis=1) < 1 / HAZE_FROM_M)
    if not len(far_rows):
        return
    rows = slice(far_rows[0], far_rows[-1] + 1)
    blueness = np.linspace(0, min(2 * light.sun_share, 1), 256)[:, None, None]
    palette = (HORIZON_BGR + blueness * (ZENITH_BGR - HORIZON_BGR)).astype(np.uint8)
    sky = cv2.applyColorMap(cv2.convertScaleAbs(np.minimum(dip[rows], 0), alpha=600), palette)
    haze = np.maximum(1 - view.inverse_depth[rows] * HAZE_FROM_M, 0) ** 3
    view.bgr[rows] = cv2.blendLinear(sky, view.bgr[rows], haze, 1 - haze)


def _darken(view: View, window: _Window, shadow: Outlines, light: Light) -> None:
    shaded = window.average(np.asarray(shadow.cover(window.xs, window.ys).any(axis=0), np.float32))
    view.bgr[window.pixels] = view.bgr[window.pixels] * (1 - light.sun_share * shaded)[:, :, None]


def _draw(
    view: View,
    window: _Window,
    parts: Ellipsoids,
    outlines: Outlines,
    light: Light,
    camera: tuple[Array, Array],
) -> None:
    ned_from_camera, camera_ned_m = camera
    count = len(window.xs) * len(window.ys)
    part, sample = np.divmod(np.flatnonzero(outlines.cover(window.xs, window.ys)), count)
    row, column = np.divmod(sample, len(window.xs))
    rays = np.stack([window.xs[column], window.ys[row], np.ones(len(row))], axis=1)
    depth_m, on_ball = parts.hits(part, rays)
    nearest_m = np.full(count, np.inf)
    np.minimum.at(nearest_m, sample, depth_m)
    above_ground = depth_m * (rays @ ned_from_camera[2]) < -camera_ned_m[2]
    seen = np.flatnonzero((depth_m == nearest_m[sample]) & above_ground)
    part, on_ball = part[seen], on_ball[seen]

    brightness = _lit(parts.normals(part, on_ball) @ ned_from_camera.T, light)
    brightness *= 1 + parts.mottle[part] * _pattern(on_ball)
    samples: Array = np.zeros((count, 5), np.float32)  # colour, 1 / Z and opacity
    samples[sample[seen]] = np.column_stack(
        [np.minimum(parts.bgr[part] * brightness[:, None], 255), 1 / depth_m[seen], np.ones(len(seen))]
    )
    samples = samples.reshape(len(window.ys), len(window.xs), 5)
    surface, opacity = window.average(samples[:, :, :4]), window.average(samples[:, :, 4])
    clear = 1 - opacity
    view.bgr[window.pixels] = view.bgr[window.pixels] * clear[:, :, None] + surface[:, :, :3]
    view.inverse_depth[window.pixels] = view.inverse_depth[window.pixels] * clear + surface[:, :, 3]
    view.water[window.pixels] &= clear > 0.5


def _lit(normals_ned: Array, light: Light) -> Array:
    """Lambert's law under a sun and a sky, scaled so that level ground gets about 1."""
    sun = np.maximum(normals_ned @ light.to_sun_ned, 0) / max(-light.to_sun_ned[2], 0.6)
    sky = 0.78 - 0.25 * normals_ned[:, 2]
    brightness: Array = light.sun_share * sun + (1 - 0.8 * light.sun_share) * sky
    return brightness


def _pattern(on_ball: Array) -> Array:
    """Irregular flecks from -1 to 1, fixed to a part's surface."""
    x, y, z = on_ball.astype(np.float32).T
    flecks: Array = np.sin(19 * x + 3 * np.sin(7 * y + 3 * z)) * np.sin(
        9 * y - 11 * z + 3 * np.sin(8 * x + 5 * z)
    )
    return flecks
