"""Match detections to labels, and the figures that follow."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from goosesight.core.boxes import areas, iou, sizes
from goosesight.core.units import Array
from goosesight.detection.detector import MAX_DETECTIONS
from goosesight_tools.datasets.picture import IGNORED, Picture

# On a box of 8 px, one pixel of error each way costs 0.4 of IoU. The aim is a bearing, not an outline.
MATCH_IOU = 0.3
COCO_IOUS = tuple(np.linspace(0.5, 0.95, 10))


@dataclass(frozen=True)
class Outcome:
    """What a model made of one picture, down to a very low score."""

    picture: Picture
    truth: Array  # the picture's boxes in pixels
    boxes: Array
    scores: Array
    labels: Array


@dataclass(frozen=True)
class Matches:
    """One class over many pictures. Detections on ignored boxes are left out."""

    scores: Array  # of the detections, best first
    correct: Array
    boxes: Array  # (N, 5): index of the outcome, then the box
    truth_scores: Array  # for each labelled box, the score that found it, or 0
    truth_boxes: Array  # (M, 5), as `boxes`
    ap: float | None  # at MATCH_IOU; None without labelled boxes
    ap_coco: float | None  # the mean over IoU 0.5 to 0.95

    def false_alarms(self, min_score: float) -> int:
        return int((~self.correct & (self.scores >= min_score)).sum())

    def precision(self, min_score: float) -> float | None:
        return _share(self.correct[self.scores >= min_score])

    def recall(self, min_score: float) -> float | None:
        return _share(self.truth_scores >= min_score)

    def f1(self, min_score: float) -> float | None:
        found = int((self.truth_scores >= min_score).sum())
        total = len(self.truth_scores) + found + self.false_alarms(min_score)
        return 2 * found / total if len(self.truth_scores) else None


def _share(flags: Array) -> float | None:
    return float(flags.mean()) if len(flags) else None


def match(outcomes: Sequence[Outcome], label: str) -> Matches:
    """By pycocotools, so that every figure rests on the matching that the field uses."""
    truths, found = [], []
    for index, outcome in enumerate(outcomes):
        for name in (label, IGNORED):
            truths += _records(index, outcome.truth[outcome.picture.rows(name)], iscrowd=name == IGNORED)
        mine = outcome.labels == label
        records = _records(index, outcome.boxes[mine], iscrowd=False)
        found += [
            record | {"score": score} for record, score in zip(records, outcome.scores[mine], strict=True)
        ]
    evaluation = _evaluate(truths, found, len(outcomes))
    detections, labelled = [], []
    for image in filter(None, evaluation.evalImgs):
        for number, hit, skip in zip(
            image["dtIds"], image["dtMatches"][0], image["dtIgnore"][0], strict=True
        ):
            if not skip:
                detections.append([found[number - 1]["score"], hit > 0, *found[number - 1]["place"]])
        for number, hit, skip in zip(image["gtIds"], image["gtMatches"][0], image["gtIgnore"], strict=True):
            if not skip:
                labelled.append([found[int(hit) - 1]["score"] if hit else 0, *truths[number - 1]["place"]])
    rows, truth = np.array(sorted(detections, reverse=True)).reshape(-1, 7), np.array(labelled).reshape(-1, 6)
    precision = evaluation.eval["precision"]
    ap, ap_coco = (float(part.mean()) if labelled else None for part in (precision[0], precision[1:]))
    return Matches(rows[:, 0], rows[:, 1] > 0, rows[:, 2:], truth[:, 0], truth[:, 1:], ap, ap_coco)


def _records(index: int, boxes: Array, iscrowd: bool) -> list[dict[str, Any]]:
    common = {"image_id": index, "category_id": 1, "iscrowd": iscrowd}
    return [
        common | {"bbox": [*box[:2], *size], "area": area, "place": [index, *box]}
        for box, size, area in zip(boxes.tolist(), sizes(boxes).tolist(), areas(boxes), strict=True)
    ]


def _evaluate(truths: list[dict[str, Any]], found: list[dict[str, Any]], image_count: int) -> Any:
    with contextlib.redirect_stdout(io.StringIO()):  # it narrates every step
        sides = COCO(), COCO()
        for side, records in zip(sides, (truths, found), strict=True):
            side.dataset = {
                "images": [{"id": index} for index in range(image_count)],
                "categories": [{"id": 1}],
                "annotations": [record | {"id": number} for number, record in enumerate(records, start=1)],
            }
            side.createIndex()
        evaluation = COCOeval(*sides, "bbox")
        evaluation.params.iouThrs = np.array([MATCH_IOU, *COCO_IOUS])
        evaluation.params.maxDets = [MAX_DETECTIONS]
        evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, np.inf]], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
    return evaluation


def mistaken_scores(outcomes: Sequence[Outcome], truth_label: str, as_label: str) -> Array:
    """For each box labelled `truth_label`, the best score with which it was boxed as `as_label`, or 0."""
    scores = [np.zeros(0)]
    for outcome in outcomes:
        mine = outcome.labels == as_label
        overlaps = iou(outcome.truth[outcome.picture.rows(truth_label)], outcome.boxes[mine]) >= MATCH_IOU
        scores.append((overlaps * outcome.scores[mine]).max(axis=1, initial=0))
    return np.concatenate(scores)


def confusion(outcomes: Sequence[Outcome], classes: Sequence[str], min_score: float) -> Array:
    """Rows are labels and columns detections; the last of each is "nothing". The best score claims a box."""
    counts = np.zeros((len(classes) + 1, len(classes) + 1), int)
    for outcome in outcomes:
        rows = np.flatnonzero(outcome.picture.rows(*classes))
        truth = np.array([classes.index(outcome.picture.labels[row]) for row in rows], int)
        free = np.ones(len(rows), bool)
        overlaps = iou(outcome.boxes, outcome.truth[rows])
        on_ignored = iou(outcome.boxes, outcome.truth[outcome.picture.rows(IGNORED)]).max(axis=1, initial=0)
        for index in np.argsort(-outcome.scores, kind="stable"):
            if outcome.scores[index] < min_score or outcome.labels[index] not in classes:
                continue
            column, open_overlaps = classes.index(outcome.labels[index]), overlaps[index] * free
            if open_overlaps.max(initial=0) >= MATCH_IOU:
                counts[truth[open_overlaps.argmax()], column] += 1
                free[open_overlaps.argmax()] = False
            elif on_ignored[index] < MATCH_IOU:
                counts[-1, column] += 1
        np.add.at(counts[:, -1], truth[free], 1)
    return counts
