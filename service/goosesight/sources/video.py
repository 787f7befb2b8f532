"""Video files, and a single picture as a clip of one frame."""

from pathlib import Path

import cv2

from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Frame
from goosesight.core.units import to_ns
from goosesight.sources.clip import Clip, Frames
from goosesight.sources.folder import DEFAULT_FPS
from goosesight.sources.images import read_bgr
from goosesight.sources.intrinsics import Calibration

# Some containers only estimate their length, so a few missing frames do not prove a cut.
MIN_SHARE_OF_LENGTH = 0.9


def open_picture(path: Path, calibration: Calibration | None) -> Clip:
    bgr = read_bgr(path)
    frame = Frame(0, 0, bgr, calibration.lens_for(bgr, path) if calibration else None)
    return Clip((only for only in [frame]), DEFAULT_FPS, 1)


def open_video(path: Path, calibration: Calibration | None) -> Clip:
    # An absolute path, so that FFmpeg takes no name for a protocol.
    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    # FFmpeg would play any text file as a video of its characters.
    if (
        not video.isOpened()
        or int(video.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True)[:4] == b"ansi"
    ):
        raise GoosesightError(f"{path}: is cut off, or is not a video, an image or a RealSense recording")
    fps = video.get(cv2.CAP_PROP_FPS)
    fps = fps if 0 < fps <= 1000 else DEFAULT_FPS
    count = max(0, int(video.get(cv2.CAP_PROP_FRAME_COUNT)))
    return Clip(_frames(video, path, calibration, fps, count), fps, count or None)


def _frames(
    video: cv2.VideoCapture, path: Path, calibration: Calibration | None, fps: float, count: int
) -> Frames:
    index, time_s = 0, -1 / fps
    try:
        while (got := video.read())[0]:
            stamp_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time_s = stamp_s if stamp_s > time_s else time_s + 1 / fps
            lens = calibration.lens_for(got[1], path) if calibration else None
            yield Frame(index, to_ns(time_s), got[1], lens)
            index += 1
    finally:
        video.release()
    if max(index, time_s * fps + 1) < MIN_SHARE_OF_LENGTH * count:
        raise GoosesightError(f"{path}: is cut off after {index} of {count} frames")
