"""Reads one colour or depth image."""

from pathlib import Path

import cv2
import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})


def read_bgr(path: Path) -> Array:
    return _decode(path, cv2.IMREAD_COLOR)


def read_depth(path: Path) -> Array:
    counts = _decode(path, cv2.IMREAD_UNCHANGED)
    if counts.dtype != np.uint16 or counts.ndim != 2:
        raise GoosesightError(f"{path}: is not a 16-bit image with one channel, as depth must be")
    return counts


def _decode(path: Path, flags: int) -> Array:
    try:
        # Unlike imread, imdecode refuses a cut-off JPEG and does not fill the rest with grey.
        content = np.fromfile(path, np.uint8)
        image = cv2.imdecode(content, flags) if content.size else None
    except OSError as error:
        raise GoosesightError(f"{path}: {error.strerror}") from error
    except cv2.error as error:
        raise GoosesightError(f"{path}: is too large to be a camera's picture") from error
    if image is None:
        raise GoosesightError(
            f"{path}: {'is cut off or is not an image' if content.size else 'the file is empty'}"
        )
    return image
