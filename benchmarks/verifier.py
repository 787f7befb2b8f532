"""What a verifier trained on 50 crops a class does to false alarms and to recall, on real pictures.

python benchmarks/verifier.py SHARED [DRAWS]

Only the test scenes of the bundled detector's recipe are used. They shaped neither it nor the verifier.
Each draw takes its crops from some of the pictures, and is judged on all the others.
"""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import click
import cv2
import numpy as np

from goosesight.core.boxes import iou, sizes
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight.detection.verifier import Verifier, crops
from goosesight_tools.datasets.names import crop_name
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.datasets.recipe import read_recipe
from goosesight_tools.datasets.sources import load_sets
from goosesight_tools.evaluate.scoring import MATCH_IOU
from goosesight_tools.verifier.training import train_verifier

RECIPE = Path(__file__).parents[1] / "models/recipes/detector.toml"
FROM_ABOVE = ("extra/drone_ground", "extra/nc_visdrone", "extra/nc_auair", "aerial_ground")
MIN_SCORE = 0.1
CROPS, MOST_FROM_ONE_PICTURE = 50, 8
FAR_PX = (12, 32)


@dataclass(frozen=True)
class Seen:
    bgr: np.ndarray
    boxes: np.ndarray  # the false alarms, or the best box of each goose that was found


def look(detector, picture):
    bgr, truth = picture.load()
    found = detector.detect(bgr)
    boxes = found.boxes[~found.keep_clear]
    if (geese := picture.rows("goose")).any():
        boxes = boxes[
            sorted({int(row.argmax()) for row in iou(truth[geese], boxes) >= MATCH_IOU if row.any()})
        ]
    return Seen(bgr, boxes)


def from_afar(photo, ground, rng):
    """The photo shrunk to a goose at range, in the middle of a picture of the site."""
    bgr, boxes = photo.load()
    zoom = min(np.exp(rng.uniform(*np.log(FAR_PX))) / sizes(boxes).max(), 0.5)
    small = cv2.resize(bgr, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    frame = cv2.resize(ground.load()[0], (640, 480))
    frame[80 : 80 + len(small), 160 : 160 + small.shape[1]] = small
    return Picture.from_pixels(photo.name, frame, boxes * zoom + (160, 80) * 2, photo.labels)


def draw(pictures, folder, rng):
    """Writes the crops to train on, and gives the pictures that are left."""
    folder.mkdir()
    left, wanted = [pictures[index] for index in rng.permutation(len(pictures))], CROPS
    while wanted:
        seen = left.pop()
        for crop in crops(seen.bgr, rng.permutation(seen.boxes)[: min(wanted, MOST_FROM_ONE_PICTURE)]):
            cv2.imwrite(
                str(folder / f"{crop_name(f'{folder.name}{len(left)}', f'track{wanted}', 0)}.png"), crop
            )
            wanted -= 1
    return left


def trial(geese, scenes, seed):
    """The share of geese lost and of false alarms left, seconds to fit, and ms for a crop judged singly."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as scratch:
        left = [draw(part, Path(scratch) / name, rng) for name, part in (("goose", geese), ("other", scenes))]
        started_s = time.process_time()
        train_verifier(Path(scratch), Path(scratch) / "site.onnx")
        fit_s, verifier = time.process_time() - started_s, Verifier(Path(scratch) / "site.onnx")
    passed, spent_s = ([], []), []
    for part, answers in zip(left, passed, strict=True):
        for bgr, box in ((seen.bgr, box) for seen in part for box in seen.boxes):
            started_s = time.process_time()
            answers.append(verifier.classify(bgr, box[None])[0][0] == "goose")
            spent_s.append(time.process_time() - started_s)
    return (
        1 - np.mean(passed[0]),
        np.mean(passed[1]),
        fit_s,
        1000 * np.mean(spent_s),
        1000 * np.percentile(spent_s, 95),
    )


def report(name, geese, scenes, draws):
    lost, left, fit_s, mean_ms, p95_ms = np.transpose([trial(geese, scenes, seed) for seed in range(draws)])
    counts = (sum(len(seen.boxes) for seen in part) for part in (geese, scenes))
    print(
        "{}: {} geese found, {} false alarms\n".format(name, *counts)
        + f"  false alarms cut {1 / left.mean():.1f} times (worst {1 / left.max():.1f}); "
        f"recall lost {lost.mean():.1%} (worst {lost.max():.1%}); "
        f"{((left <= 1 / 3) & (lost <= 0.05)).sum()} of {draws} draws cut 3 times for at most 5%\n"
        f"  fit {fit_s.max():.1f} s; one crop {mean_ms.mean():.2f} ms (p95 {p95_ms.mean():.2f})",
        flush=True,
    )


@click.command(help=__doc__)
@click.argument("shared", type=Path)
@click.argument("draws", default=10)
def main(shared, draws):
    cv2.setNumThreads(1)
    sources = [one for one in read_recipe(RECIPE).data if one.path in ("geese_photos", *FROM_ABOVE)]
    photos, *sites = (group.part("test").pictures for group in load_sets(sources, shared / "data", ()))
    ground, rng = [picture for site in sites for picture in site], np.random.default_rng(0)
    with Detector(DetectorSettings(min_score=MIN_SCORE, threads=1)) as detector:
        scenes = [look(detector, picture) for picture in ground]
        near = [look(detector, photo) for photo in photos]
        far = [look(detector, from_afar(photo, ground[rng.integers(len(ground))], rng)) for photo in photos]
    report("Whole photos", near, scenes, draws)
    report("Geese of {} to {} px".format(*FAR_PX), far, scenes, draws)


if __name__ == "__main__":
    main()
