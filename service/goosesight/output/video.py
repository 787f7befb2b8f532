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
        self._shape: tuple[int, ...] = ()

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
            self._shape, self._writer = bgr.shape, self._open(bgr.shape[1], bgr.shape[0])
        self._writer.write(bgr if bgr.shape == self._shape else self._fitted(bgr))

    def _open(self, width: int, height: int) -> cv2.VideoWriter:
        self._path.open("ab").close()  # raises the reason, which OpenCV would not give
        codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
        writer = cv2.VideoWriter(str(self._path.resolve()), cv2.CAP_FFMPEG, codec, self._fps, (width, height))
        if not writer.isOpened():
            raise GoosesightError(f"{self._path}: cannot encode {width}x{height} at {self._fps:g} Hz")
        return writer

    def _fitted(self, bgr: Array) -> Array:
        canvas = np.zeros(self._shape, np.uint8)
        zoom = min(self._shape[0] / bgr.shape[0], self._shape[1] / bgr.shape[1])
        height, width = (max(1, int(side * zoom)) for side in bgr.shape[:2])
        canvas[:height, :width] = cv2.resize(bgr, (width, height), interpolation=cv2.INTER_AREA)
        return canvas
