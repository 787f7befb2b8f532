"""Random geometry and light: what a camera on a drone does to a scene."""

import math

import cv2
import numpy as np

from goosesight.core.units import Array

TILT_RAD = 0.12  # the spread of a side view's roll
STRETCH = 0.12  # the spread of the log of the aspect ratio
LUMA = np.array([0.114, 0.587, 0.299])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def random_linear(rng: np.random.Generator, zoom: float, any_way_up: bool, tilt: bool = True) -> Array:
    """A 2x2 map: mirror, stretch, turn and zoom."""
    angle = rng.normal(0, TILT_RAD) if tilt else 0.0
    if any_way_up:
        angle = rng.uniform(0, 2 * math.pi) if tilt else int(rng.integers(4)) * math.pi / 2
    stretch = math.exp(rng.normal(0, STRETCH) / 2)
    across, down = zoom * stretch * (1 if rng.random() < 0.5 else -1), zoom / stretch
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos * across, -sin * down], [sin * across, cos * down]])


def recolor(bgr: Array, rng: np.random.Generator, strength: float = 1.0) -> Array:
    """Exposure, white balance, saturation and haze, as one matrix."""
    exposure, saturation, contrast, *balance = np.exp(
        rng.normal(size=6) * strength * (0.16, 0.22, 0.13, 0.035, 0.035, 0.035)
    )
    matrix = np.empty((3, 4))
    matrix[:, :3] = (saturation * np.eye(3) + (1 - saturation) * LUMA) * (exposure * contrast) * balance
    matrix[:, 3] = 110 * exposure * (1 - contrast)
    return cv2.transform(bgr, matrix)


def disguise(bgr: Array, rng: np.random.Generator) -> Array:
    """Other colours altogether, often drab. A few hundred target-free photos then stand for many more."""
    saturation = rng.uniform(0.1, 1.1)
    mix = saturation * np.eye(3)[rng.permutation(3)] + (1 - saturation) * LUMA
    warmth = np.exp(rng.normal(0.06, 0.1) * np.array([[-1], [0], [1]]))
    return cv2.transform(bgr, mix * warmth)


def degrade(bgr: Array, rng: np.random.Generator) -> Array:
    """Blur or sharpening, sensor noise and compression."""
    lot = rng.random()
    if lot < 0.15:
        bgr = cv2.GaussianBlur(bgr, (3, 3), rng.uniform(0.3, 0.9), sigmaY=rng.uniform(0.3, 0.9))
    elif lot < 0.5:
        amount = rng.uniform(0.2, 1.0)
        bgr = cv2.addWeighted(bgr, 1 + amount, cv2.blur(bgr, (3, 3)), -amount, 0)
    if rng.random() < 0.25:
        noise, gain = np.frombuffer(rng.bytes(bgr.size), np.uint8).reshape(bgr.shape), rng.uniform(0.01, 0.08)
        bgr = cv2.addWeighted(bgr, 1, noise, gain, -127.5 * gain)
    if rng.random() < 0.3:
        _, packed = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))))
        bgr = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return bgr
