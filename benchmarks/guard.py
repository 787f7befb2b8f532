"""How many real people, seen from a drone, a guard finds in one frame.

python benchmarks/guard.py ../shared
"""

from itertools import pairwise
from pathlib import Path

import click
import cv2
import numpy as np

from goosesight.core import boxes as geometry
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.sources import read_folder

BANDS_PX = (0, 8, 16, 24, 32, 48, 1000)
SEEN_M, FOCAL_PX = 1.3, 385  # a person from 45 degrees above, and a D455 at 640x480
WINDOW = (640, 480)


def windows(bgr: np.ndarray) -> list[tuple[int, int, int, int]]:
    """Of the camera's size, so that a person has the pixels that they would have in flight."""
    (height, width), (across, down) = bgr.shape[:2], WINDOW
    xs, ys = (
        np.linspace(0, max(n - step, 0), -(-n // step)).astype(int)
        for n, step in ((width, across), (height, down))
    )
    return [(x, y, min(x + across, width), min(y + down, height)) for x in xs.tolist() for y in ys.tolist()]


def people_found(model: Path | None, pictures: list) -> np.ndarray:
    """For each person: the span, whether a sure box met them, and whether any did."""
    rows = []
    with Detector(DetectorSettings(model=model, guard=True, threads=1)) as detector:
        for picture in pictures:
            bgr, boxes = picture.load()
            people, found = boxes[picture.rows("person")], detector.detect(bgr, windows(bgr))
            met = (geometry.iou(people, found.boxes) >= 0.3) & found.keep_clear
            rows.append(
                [geometry.sizes(people).max(axis=1), (met & ~found.doubtful).any(axis=1), met.any(axis=1)]
            )
    return np.concatenate(rows, axis=1)


@click.command(help=__doc__)
@click.argument("shared", type=Path)
def main(shared: Path) -> None:
    cv2.setNumThreads(1)
    pictures = read_folder(shared / "data/extra/nc_visdrone")
    for name in (None, "yolox_nano.onnx", "yolox_nano_v8_480x640.onnx"):
        span_px, sure, weak = people_found(name and shared / "models" / name, pictures)
        print(f"{name or 'bundled'}, {len(pictures)} pictures\n  px  beyond m  people  recall  and doubtful")
        for low, high in pairwise(BANDS_PX):
            band = (span_px >= low) & (span_px < high)
            figures = f"{band.sum():8d}{sure[band].mean():8.2f}{weak[band].mean():8.2f}"
            print(f"{low:4d}-{high:<4d}{SEEN_M * FOCAL_PX / high:10.0f}{figures}")


if __name__ == "__main__":
    main()
