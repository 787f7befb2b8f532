"""Letterbox and normalize to NCHW. Flight, training and quantization all come through here."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from goosesight.core.detections import Region
from goosesight.core.units import Array, Vector3

ColorOrder = Literal["rgb", "bgr"]
Padding = Literal["center", "corner", "stretch"]


@dataclass(frozen=True)
class Recipe:
    """How the model was trained to see: each plane is (pixel * scale - mean) / std."""

    color_order: ColorOrder = "rgb"
    scale: float = 1 / 255
    mean: Vector3 = (0.0, 0.0, 0.0)
    std: Vector3 = (1.0, 1.0, 1.0)
    padding: Padding = "center"
    pad_value: int = 114

    def normalize(self, bgr: Array, out: Array, scratch: Array | None = None) -> None:
        """Write a (H, W, 3) uint8 image into `out` (3, H, W). `scratch` is a reusable (3, H, W) uint8."""
        planes = np.empty(out.shape, np.uint8) if scratch is None else scratch
        cv2.split(bgr, list(planes[::-1] if self.color_order == "rgb" else planes))
        for plane, result, mean, std in zip(planes, out, self.mean, self.std, strict=True):
            if result.dtype == np.float32:
                # One pass in SIMD; numpy takes two, through a cast buffer.
                gain = self.scale / std
                cv2.addWeighted(plane, gain, plane, 0.0, -mean / std, dst=result, dtype=cv2.CV_32F)
            else:
                levels = (np.arange(256) * self.scale - mean) / std
                np.take(levels.astype(result.dtype), plane, out=result, mode="clip")


@dataclass(frozen=True)
class Letterbox:
    """Crop and resize as one transform: `region` of the camera image fills `window` of the model input."""

    region: Region
    window: Region

    @classmethod
    def fit(
        cls, region: Region, width: int, height: int, padding: Padding, enlarge: bool = True
    ) -> "Letterbox":
        if padding == "stretch":
            return cls(region, (0, 0, width, height))
        region_width, region_height = region[2] - region[0], region[3] - region[1]
        zoom = min(width / region_width, height / region_height, math.inf if enlarge else 1)
        w, h = max(1, round(region_width * zoom)), max(1, round(region_height * zoom))
        left, top = ((width - w) // 2, (height - h) // 2) if padding == "center" else (0, 0)
        return cls(region, (left, top, left + w, top + h))

    def to_camera(self, boxes: Array) -> Array:
        """(N, 4) boxes from model pixels to camera pixels, with the very rounding that was applied."""
        x1, y1, x2, y2 = self.region
        left, top, right, bottom = self.window
        across, down = (x2 - x1) / (right - left), (y2 - y1) / (bottom - top)
        moved: Array = (boxes - (left, top, left, top)) * (across, down, across, down) + (x1, y1, x1, y1)
        return moved


class Preprocessor:
    """Fills one (1, 3, H, W) tensor again and again, allocating nothing while the geometry holds."""

    def __init__(self, recipe: Recipe, tensor: Array, enlarge: bool = True) -> None:
        self._recipe = recipe
        self._enlarge = enlarge
        self._planes = tensor[0]
        self._window: Region | None = None

    def __call__(self, bgr: Array, region: Region | None = None) -> Letterbox:
        x1, y1, x2, y2 = region = region or (0, 0, bgr.shape[1], bgr.shape[0])
        _, height, width = self._planes.shape
        letterbox = Letterbox.fit(region, width, height, self._recipe.padding, self._enlarge)
        if letterbox.window != self._window:
            self._lay_out(letterbox.window)
        picture = bgr[y1:y2, x1:x2]
        if picture.shape != self._resized.shape:
            picture = cv2.resize(picture, self._resized.shape[1::-1], self._resized)
        self._recipe.normalize(picture, self._picture, self._scratch)
        return letterbox

    def _lay_out(self, window: Region) -> None:
        """Padding is written here, once; each frame then touches only the picture."""
        left, top, right, bottom = self._window = window
        pad = np.empty((3, 1, 1), self._planes.dtype)
        self._recipe.normalize(np.full((1, 1, 3), self._recipe.pad_value, np.uint8), pad)
        self._planes[:] = pad
        self._picture = self._planes[:, top:bottom, left:right]
        self._resized = np.empty((bottom - top, right - left, 3), np.uint8)
        self._scratch = np.empty(self._picture.shape, np.uint8)
