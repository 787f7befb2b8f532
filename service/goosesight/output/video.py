"""Writes pictures as a video file."""

from pathlib import Path

import cv2
import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array

# The encoders that OpenCV's wheels hold; H.264 is not among them.
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}


class VideoFile:
    """The first picture sets the size; others are shrunk to fit it. Use it in a `with`."""

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in CODECS:
            raise GoosesightError(f"{path}: a video's name must end in {', '.join(CODECS)}")
        self._path, self._fps = path, fps
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)

    def __enter__(self) -> "VideoFile":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._writer is None:
            return
        self._writer.release()
        # The writer tells of no error, such as a full disk, so ask the file.
        if failure is None and not cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG).grab():
            raise GoosesightError(f"{self._path}: the video could not be finished; is the disk full?")

    def write(self, bgr: Array) -> None:
        if self._writer is None:
            self._size = (bgr.shape[1], bgr.shape[0])
            self._writer = self._open(*self._size)
        self._writer.write(fitted(bgr, *self._size))

    def _open(self, width: int, height: int) -> cv2.VideoWriter:
        self._path.open("ab").close()  # raises the reason, which OpenCV would not give
        codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
        writer = cv2.VideoWriter(str(self._path.resolve()), cv2.CAP_FFMPEG, codec, self._fps, (width, height))
        if not writer.isOpened():
            raise GoosesightError(f"{self._path}: cannot encode {width}x{height} at {self._fps:g} Hz")
        return writer


def fitted(bgr: Array, width: int, height: int) -> Array:
    """The picture at this size, in the top left corner of a black one if its shape differs."""
    if bgr.shape[:2] == (height, width):
        return bgr
    canvas = np.zeros((height, width, 3), np.uint8)
    zoom = min(height / bgr.shape[0], width / bgr.shape[1])
    rows, columns = (max(1, int(side * zoom)) for side in bgr.shape[:2])
    canvas[:rows, :columns] = cv2.resize(bgr, (columns, rows), interpolation=cv2.INTER_AREA)
    return canvas
