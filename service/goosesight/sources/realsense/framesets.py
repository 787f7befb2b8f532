"""From the SDK's framesets to frames: each colour image once, with depth only from the same instant."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pyrealsense2 as rs

from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Depth, Frame
from goosesight.core.lens import Lens
from goosesight.core.units import Array

TO_BGR = {
    rs.format.rgb8: cv2.COLOR_RGB2BGR,
    rs.format.rgba8: cv2.COLOR_RGBA2BGR,
    rs.format.bgra8: cv2.COLOR_BGRA2BGR,
    rs.format.yuyv: cv2.COLOR_YUV2BGR_YUYV,
}
# The SDK's three Brown-Conrady variants differ from OpenCV's by under 0.1 px on a D400 lens.
KNOWN_DISTORTIONS = (
    rs.distortion.none,
    rs.distortion.brown_conrady,
    rs.distortion.inverse_brown_conrady,
    rs.distortion.modified_brown_conrady,
)


@dataclass(frozen=True)
class Pair:
    frameset: Any
    arrival_ns: int
    matched: bool  # its depth is of the same instant as its colour

    @property
    def color(self) -> Any:
        return self.frameset.get_color_frame()


class Pairer:
    """A frameset may hold a new image beside a stale one, either way round, or repeat a frozen one."""

    def __init__(self) -> None:
        self._last_color: tuple[int, float] | None = None
        self._waiting: Pair | None = None  # new colour whose depth may yet come

    def push(self, frameset: Any, arrival_ns: int = 0) -> list[Pair]:
        color, depth = frameset.get_color_frame(), frameset.get_depth_frame()
        if not color:
            return []
        identity = (color.frame_number, color.timestamp)
        if identity != self._last_color:
            ready, self._last_color = self.flush(), identity
        elif self._waiting:
            ready, arrival_ns = [], self._waiting.arrival_ns
        else:
            return []
        self._waiting = Pair(frameset, arrival_ns, bool(depth) and _simultaneous(color, depth))
        if self._waiting.matched or not depth or depth.timestamp > color.timestamp:
            ready += self.flush()
        return ready

    def flush(self) -> list[Pair]:
        waiting, self._waiting = self._waiting, None
        return [waiting] if waiting else []


def _simultaneous(color: Any, depth: Any) -> bool:
    tolerance_ms = 500 / min(color.profile.fps(), depth.profile.fps())
    if abs(color.timestamp - depth.timestamp) <= tolerance_ms:
        return True
    # Old firmware gives each sensor a clock of its own; the kernel's stamps are then the only common ones.
    color_ms, depth_ms = (metadata(frame, "backend_timestamp") for frame in (color, depth))
    return bool(color_ms and depth_ms and abs(color_ms - depth_ms) <= tolerance_ms)


def metadata(frame: Any, name: str) -> int | None:
    key = getattr(rs.frame_metadata_value, name)
    return int(frame.get_frame_metadata(key)) if frame.supports_frame_metadata(key) else None


class Converter:
    """Copies the pixels out, because the SDK stops delivering once 15 framesets are held."""

    def __init__(self) -> None:
        self._align = rs.align(rs.stream.color)
        self._lenses: dict[int, Lens] = {}

    def frame(self, pair: Pair, index: int, exposure_ns: int) -> Frame:
        color = pair.color
        depth = self._depth(pair.frameset) if pair.matched else None
        return Frame(index, exposure_ns, _bgr(color), self._lens(color), depth)

    def _depth(self, frameset: Any) -> Depth:
        raw = frameset.get_depth_frame()
        aligned = self._align.process(frameset).get_depth_frame()
        return Depth(
            np.array(aligned.get_data()), raw.get_units(), (np.array(raw.get_data()), self._lens(raw))
        )

    def _lens(self, frame: Any) -> Lens:
        if (stream := frame.profile.unique_id()) not in self._lenses:
            k = frame.profile.as_video_stream_profile().get_intrinsics()
            if k.model not in KNOWN_DISTORTIONS:
                raise GoosesightError(f"the camera's lens model {k.model.name} is not supported; use a D400")
            coeffs = (0.0,) * 5 if k.model == rs.distortion.none else tuple(k.coeffs)
            self._lenses[stream] = Lens(k.width, k.height, k.fx, k.fy, k.ppx, k.ppy, coeffs)
        return self._lenses[stream]


def _bgr(color: Any) -> Array:
    pixels, kind = np.asarray(color.get_data()), color.profile.format()
    if kind == rs.format.bgr8:
        return pixels.copy()
    if kind not in TO_BGR:
        raise GoosesightError(f"the colour format {kind.name} is not supported; record RGB8 or BGR8")
    return cv2.cvtColor(pixels.view(np.uint8).reshape(color.height, color.width, -1), TO_BGR[kind])
