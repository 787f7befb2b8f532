"""Folders of pictures: our layout, Open3D's, TUM's, or just images."""

import bisect
import logging
import math
import re
from dataclasses import dataclass
from pathlib import Path

from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Depth, Frame
from goosesight.core.lens import Lens
from goosesight.core.units import to_ns
from goosesight.sources.clip import Clip, Frames, Skipped
from goosesight.sources.images import IMAGE_SUFFIXES, read_bgr, read_depth
from goosesight.sources.intrinsics import Calibration, read_calibration
from goosesight.sources.poses_csv import read_poses

log = logging.getLogger(__name__)

DEFAULT_FPS = 30.0
DEFAULT_DEPTH_SCALE_M = 0.001
TUM_DEPTH_SCALE_M = 1 / 5000
TUM_MAX_OFFSET_S = 0.02  # the benchmark's own limit for pairing colour with depth
FREIBURG1 = Calibration(
    "TUM's freiburg1 lens",
    Lens(640, 480, 517.3, 516.5, 318.6, 255.3, (0.2624, -0.9531, -0.0054, 0.0026, 1.1633)),
)


@dataclass(frozen=True)
class _Shot:
    time_s: float
    color: Path
    depth: Path | None


def open_folder(folder: Path, calibration: Calibration | None = None) -> Clip:
    """`calibration` outranks the folder's own."""
    entries = {entry.name.lower(): entry for entry in folder.iterdir()}
    if calibration is None and (
        own := entries.get("intrinsics.json") or entries.get("camera_intrinsic.json")
    ):
        calibration = read_calibration(own)
    fps = (calibration and calibration.fps) or DEFAULT_FPS
    if "rgb.txt" in entries:
        shots, scale_m = _tum_shots(entries["rgb.txt"], entries.get("depth.txt")), TUM_DEPTH_SCALE_M
        calibration = calibration or FREIBURG1
        log.info("%s: TUM layout, with %s", folder, calibration.origin)
    else:
        color = entries.get("color") or entries.get("rgb") or entries.get("image") or folder
        shots, scale_m = _named_shots(color, entries.get("depth"), fps), DEFAULT_DEPTH_SCALE_M
    if not shots:
        raise GoosesightError(f"{folder}: holds no images; put them in it, or in color/ with depth in depth/")
    poses = read_poses(entries["poses.csv"]).at if "poses.csv" in entries else None
    skipped = Skipped()
    frames = _frames(shots, calibration, (calibration and calibration.depth_scale_m) or scale_m, skipped)
    return Clip(frames, fps, len(shots), poses, skipped)


def _frames(shots: list[_Shot], calibration: Calibration | None, scale_m: float, skipped: Skipped) -> Frames:
    for index, shot in enumerate(shots):
        bgr = counts = None
        try:
            bgr = read_bgr(shot.color)
            counts = read_depth(shot.depth) if shot.depth else None
        except GoosesightError as error:
            skipped.add(error)
        if bgr is None:
            continue
        if counts is not None and counts.shape != bgr.shape[:2]:
            raise GoosesightError(
                f"{shot.depth}: is not the size of {shot.color.name}; align depth to colour"
            )
        lens = calibration.lens_for(bgr, shot.color) if calibration else None
        yield Frame(index, to_ns(shot.time_s), bgr, lens, None if counts is None else Depth(counts, scale_m))


def _named_shots(color: Path, depth: Path | None, fps: float) -> list[_Shot]:
    colors = _images(color)
    depths = _images(depth) if depth else []
    partners = _partners(colors, depths)
    if colors and depths and not any(partners):
        raise GoosesightError(f"{depth}: no name in it matches one in {color}; name each pair alike")
    if depths and (alone := partners.count(None)):
        log.warning("%s: %d of %d frames have no depth image of their name", depth, alone, len(colors))
    return [_Shot(index / fps, *pair) for index, pair in enumerate(zip(colors, partners, strict=True))]


def _images(folder: Path) -> list[Path]:
    """In natural order, so that 9 comes before 10; hidden files, such as macOS leaves, are not frames."""
    images = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    ]
    return sorted(images, key=lambda path: (_words_and_numbers(path), path.name))


def _words_and_numbers(path: Path) -> tuple[str | int, ...]:
    parts = re.split(r"(\d+)", path.stem.lower())
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts))


def _partners(colors: list[Path], depths: list[Path]) -> list[Path | None]:
    """By name or, where names differ as color_7 and depth_7 do, by the numbers in them."""
    for step in (slice(None), slice(1, None, 2)):
        by_key = {_words_and_numbers(path)[step]: path for path in depths}
        partners = [by_key.get(_words_and_numbers(path)[step]) for path in colors]
        if any(partners):
            break
    return partners


def _tum_shots(color_list: Path, depth_list: Path | None) -> list[_Shot]:
    colors, depths = _tum_list(color_list), _tum_list(depth_list) if depth_list else []
    shots = []
    for time_s, color in colors:
        after = bisect.bisect(depths, (time_s, color))
        offsets = [(abs(t - time_s), path) for t, path in depths[max(0, after - 1) : after + 1]]
        offset_s, depth = min(offsets, default=(math.inf, None))
        shots.append(
            _Shot(round(time_s - colors[0][0], 6), color, depth if offset_s <= TUM_MAX_OFFSET_S else None)
        )
    return shots


def _tum_list(path: Path) -> list[tuple[float, Path]]:
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if match := re.fullmatch(r"\s*(\d+\.?\d*)[\s,;]+(\S.*?)\s*", line):
            rows.append((float(match[1]), path.parent / match[2].replace("\\", "/")))
        elif line.strip() and not line.lstrip().startswith("#"):
            raise GoosesightError(f"{path}: line {number} is not a time stamp and a file name")
    return sorted(rows)
