"""What a D455 makes of an ideal view: blur and noise in colour; noise, holes and a range limit in depth."""

import itertools
import math

import cv2
import numpy as np

from goosesight.core.frame import Depth
from goosesight.core.lens import Lens
from goosesight.core.pose import Mount, Pose
from goosesight.core.units import Array
from goosesight_tools.sim.renderer import View

SOFTNESS_PX = 0.5  # sigma of the optics and demosaicing
BLUR_TILES = 4  # a side: yaw moves the parts of a tilted picture in different directions
LONGEST_BLUR_PX = 40.0
NOISE_LEVELS = 2.5  # sigma, of 255

# Stereo errs evenly in 1 / Z, so the error in Z is this times Z squared: 19 cm at 10 m, 75 cm at 20 m.
INVERSE_DEPTH_SIGMA_PER_M = 0.001_88
BASELINE_M = 0.095
MATCH_WINDOW_PX = 3  # smears a small animal into the ground behind it
NOISE_CELL_PX = 8  # errors and holes come in blobs of about this size
HOLE_SIGMAS = 2.3  # near the camera, 1% of pixels are holes; at the range limit, 16%
NEAREST_M = 0.4
DEPTH_SCALE_M = 0.001
FARTHEST_M = 65.0  # that 16 bits of millimetres can hold


def d455_lens(width: int, height: int) -> Lens:
    """The colour camera in any mode: its 1280x800 sensor, scaled to fill the picture and then cropped."""
    focal_px = 642 * max(width / 1280, height / 800)
    return Lens(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)


def motion_blur(view: View, lens: Lens, mount: Mount, pose: Pose, shutter_s: float) -> Array:
    """The picture smeared, tile by tile, by the camera's own motion while the shutter is open."""
    xs = np.linspace(0, lens.width, BLUR_TILES + 1).astype(int)
    ys = np.linspace(0, lens.height, BLUR_TILES + 1).astype(int)
    tiles = np.array(
        [(x1, y1, x2, y2) for (x1, x2), (y1, y2) in itertools.product(*map(itertools.pairwise, (xs, ys)))]
    )
    middles = (tiles[:, :2] + tiles[:, 2:]) // 2
    inverse_depth = view.inverse_depth[middles[:, 1], middles[:, 0]]
    camera_from_ned = pose.camera(mount)[0].T
    rays = lens.rays(middles)
    # A still point p moves at -(w x p) - v in the camera's frame; a ray is p / Z.
    drift = np.cross(camera_from_ned @ pose.turn_ned_rad_s, rays)
    drift = drift + np.outer(inverse_depth, camera_from_ned @ pose.velocity_ned_m_s)
    streaks_px = np.nan_to_num(lens.project(rays - drift * shutter_s) - middles)
    out = np.empty_like(view.bgr)
    for (x1, y1, x2, y2), streak_px in zip(tiles.tolist(), streaks_px, strict=True):
        kernel = _streak_kernel(streak_px)
        left, top = max(x1 - kernel.shape[1] // 2, 0), max(y1 - kernel.shape[0] // 2, 0)
        padded = view.bgr[top : y2 + kernel.shape[0] // 2, left : x2 + kernel.shape[1] // 2]
        out[y1:y2, x1:x2] = cv2.filter2D(padded, -1, kernel)[y1 - top : y2 - top, x1 - left : x2 - left]
    return out


def add_noise(bgr: Array, rng: np.random.Generator, levels: float = NOISE_LEVELS) -> Array:
    """Noise with a sigma of `levels` in each channel."""
    # Random bytes cost a tenth of what normal deviates do, and look the same at this strength.
    noise = rng.bit_generator.random_raw(bgr.size // 8 + 1).view(np.uint8)[: bgr.size].reshape(bgr.shape)
    gain = levels * math.sqrt(12) / 256
    return cv2.addWeighted(bgr, 1, noise, gain, -127.5 * gain)


def stereo_depth(view: View, lens: Lens, limit_m: float, rng: np.random.Generator) -> Depth:
    """Depth as a stereo matcher reports it, aligned to colour. Readings beyond `limit_m` are dropped."""
    limit_m = min(limit_m, FARTHEST_M)
    matched = cv2.blur(view.inverse_depth, (MATCH_WINDOW_PX, MATCH_WINDOW_PX))
    measured = cv2.scaleAdd(_blobs(lens, rng), INVERSE_DEPTH_SIGMA_PER_M, matched)
    nearness = np.maximum(matched * np.float32(limit_m), 1e-3)
    valid = (measured > 1 / limit_m) & (measured < 1 / NEAREST_M) & ~view.water
    valid &= _blobs(lens, rng) < HOLE_SIGMAS - (HOLE_SIGMAS - 1) / (nearness * nearness)
    # Ground just left of a nearer thing is hidden from the right-hand imager.
    step_px = (matched[:, 2:] - matched[:, :-2]) * np.float32(lens.fx * BASELINE_M)
    valid[:, :-2] &= step_px < 0.5
    counts = np.float32(1 / DEPTH_SCALE_M) / np.maximum(measured, 1 / limit_m) * valid + np.float32(0.5)
    return Depth(counts.astype(np.uint16), DEPTH_SCALE_M)


def _streak_kernel(streak_px: Array) -> Array:
    """A soft line centred on the pixel, so that blur shifts nothing."""
    length_px = float(np.hypot(*streak_px))
    half_px = streak_px / 2 * min(1, LONGEST_BLUR_PX / max(length_px, 1e-9))
    points = np.linspace(-1, 1, 2 * min(math.ceil(length_px), 40) + 1)[:, None] * half_px
    across, down = (
        np.exp(-0.5 * ((np.arange(-reach, reach + 1) - along[:, None]) / SOFTNESS_PX) ** 2)
        for reach, along in zip(np.round(np.abs(half_px)) + 1, points.T, strict=True)
    )
    kernel = down.T @ across
    unit: Array = (kernel / kernel.sum()).astype(np.float32)
    return unit


def _blobs(lens: Lens, rng: np.random.Generator) -> Array:
    """Smooth noise of unit variance over the picture."""
    coarse = rng.standard_normal(
        (lens.height // NOISE_CELL_PX + 1, lens.width // NOISE_CELL_PX + 1), np.float32
    )
    # Linear interpolation keeps two thirds of the variance along each axis.
    return cv2.resize(coarse * np.float32(1.5), (lens.width, lens.height), interpolation=cv2.INTER_LINEAR)
