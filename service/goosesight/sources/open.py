"""Opens whatever `replay` is pointed at."""

from pathlib import Path

from goosesight.core.errors import GoosesightError
from goosesight.sources.clip import Clip
from goosesight.sources.flight import Flight
from goosesight.sources.folder import open_folder
from goosesight.sources.images import IMAGE_SUFFIXES
from goosesight.sources.intrinsics import read_calibration
from goosesight.sources.video import open_picture, open_video


def open_clip(path: Path, intrinsics: Path | None = None) -> Clip:
    calibration = read_calibration(intrinsics) if intrinsics else None
    if path.is_dir():
        return open_folder(path, calibration)
    if not path.is_file():
        raise GoosesightError(f"{path}: no such file or folder")
    if not path.stat().st_size:
        raise GoosesightError(f"{path}: the file is empty")
    if path.suffix.lower() in (".bag", ".db3", ".mcap"):
        if calibration:
            raise GoosesightError(f"{path}: holds its own calibration; leave out --intrinsics")
        if path.suffix.lower() == ".mcap":
            return Flight(path).clip()
        from goosesight.sources.realsense.playback import open_playback

        return open_playback(path)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return open_picture(path, calibration)
    return open_video(path, calibration)
