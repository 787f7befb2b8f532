"""Writes a review: crops to sort, and frames with their boxes as COCO."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import cv2

from goosesight.core.result import Detection
from goosesight_tools.datasets.names import crop_name, frame_name
from goosesight_tools.datasets.outputs import make_folder
from goosesight_tools.review.cases import Case
from goosesight_tools.review.frames import Picked
from goosesight_tools.verifier.examples import UNSORTED

CLASSES = ("goose", "person", "dog")  # always on offer in the labelling tool, under the same ids
MAX_NAME = 60
NOTE = "Model-labelled by goosesight review: no person has checked these boxes."
README = f"""\
crops/{UNSORTED}/
    One crop for each track, in folders that say why it was picked. Move each into crops/goose/,
    crops/other/ or a new folder such as crops/swan/, and keep its name. Then:
    goosesight model train --verifier crops --out site.onnx

images/ and annotations.json (COCO)
    {NOTE}
    Correct them, and box what was missed, before you train: whatever has no box is learnt as ground. Then:
    goosesight model train . --from bundled --out ../run
"""


def flight_name(source: Path, first_picture: bytes) -> str:
    """Ends in a mark of its content, since two cards may each hold a `flight` or a DJI_0001."""
    path = source.resolve()
    words = re.findall(r"[^\W_]+", path.name if path.is_dir() else path.stem)
    return "-".join([*"-".join(words)[:MAX_NAME].split(), hashlib.sha256(first_picture).hexdigest()[:6]])


def write_review(out: Path, flight: str, cases: list[Case], frames: list[Picked]) -> None:
    for name in ("images", "crops/goose", "crops/other"):
        make_folder(out / name)
    (out / "README.txt").write_text(README)
    for case in cases:
        assert case.look
        make_folder(folder := out / "crops" / UNSORTED / case.reason)
        path = folder / f"{crop_name(flight, case.name, case.look.frame)}.png"
        path.write_bytes(cv2.imencode(".png", case.look.crop)[1].tobytes())
    for picked in frames:
        (out / "images" / _file_name(flight, picked)).write_bytes(picked.jpeg)
    (out / "annotations.json").write_text(json.dumps(_coco(flight, frames), indent=1))


def _file_name(flight: str, picked: Picked) -> str:
    return f"{frame_name(flight, picked.frame)}.jpg"


def _coco(flight: str, frames: list[Picked]) -> dict[str, Any]:
    found = [(number, one) for number, picked in enumerate(frames, 1) for one in picked.detections]
    names = [*CLASSES, *sorted({one.label for _, one in found}.difference(CLASSES))]
    return {
        "info": {"description": NOTE},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for n, name in enumerate(names, 1)],
        "images": [
            {"id": number, "file_name": _file_name(flight, picked), "scene": flight}
            | dict(zip(("width", "height"), picked.size, strict=True))
            for number, picked in enumerate(frames, 1)
        ],
        "annotations": [
            {"id": number, "image_id": image, "category_id": names.index(one.label) + 1} | _box(one)
            for number, (image, one) in enumerate(found, 1)
        ],
    }


def _box(detection: Detection) -> dict[str, Any]:
    x1, y1, x2, y2 = detection.box_xyxy_px
    return {
        "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
        "area": round((x2 - x1) * (y2 - y1), 2),
        "iscrowd": 0,
        "segmentation": [],
        "score": round(detection.score, 3),
    }
