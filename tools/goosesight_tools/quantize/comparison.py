"""How much of a reference model's sight another keeps, by the size of the object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from goosesight.core.boxes import iou, sizes
from goosesight.core.units import Array
from goosesight.detection.detector import Detector
from goosesight.detection.model import Model
from goosesight.detection.roles import DEFAULT_TARGETS, NEVER_APPROACHED
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.picture import IGNORED, Picture
from goosesight_tools.evaluate.scoring import MATCH_IOU, Outcome, match

SIZES_PX = {
    "under 16 px": (0, 16),
    "16 to 32 px": (16, 32),
    "32 to 96 px": (32, 96),
    "over 96 px": (96, math.inf),
}
ALL = "all"
FLOOR_SCORE = 0.02
# A detection on the threshold flips with any rounding, so only those this far above it must be kept.
CLEAR_MARGIN = 0.1
MIN_BOXES = 5  # fewer prove nothing
# With fewer, a size or a keep-clear class is shown but not judged.
MIN_BOXES_OF_A_SIZE, MIN_KEEP_CLEAR = 30, 10
SLACK_OF_A_SIZE = 2  # its share of the boxes is small, so its figure is noisier


@dataclass(frozen=True)
class Limits:
    lost_share: float = 0.05  # of the detections; and as many may be added
    ap_loss: float = 0.02

    def scaled(self, factor: float) -> "Limits":
        return Limits(self.lost_share * factor, self.ap_loss * factor)


@dataclass(frozen=True)
class Row:
    size: str  # or a keep-clear class
    detections: int  # the reference's clear ones
    kept: int
    added: int  # clear ones that the reference lacks
    labelled: int
    reference_ap: float | None
    ap: float | None

    @property
    def changed(self) -> int:
        return self.detections - self.kept + self.added

    def fault(self, limits: Limits) -> str | None:
        least, limits = (
            (1, limits) if self.size == ALL else (MIN_BOXES_OF_A_SIZE, limits.scaled(SLACK_OF_A_SIZE))
        )
        least = MIN_KEEP_CLEAR if self.size in NEVER_APPROACHED else least
        where = "" if self.size == ALL else f" ({self.size})"
        if self.detections >= least and self.detections - self.kept > limits.lost_share * self.detections:
            return f"keeps {self.kept} of {self.detections} detections{where}"
        if self.added > limits.lost_share * max(self.detections, least):
            return f"adds {self.added} detections to {self.detections}{where}"
        if (
            self.labelled >= MIN_BOXES_OF_A_SIZE
            and (self.reference_ap or 0) - (self.ap or 0) > limits.ap_loss
        ):
            return f"lowers AP{where} from {self.reference_ap:.3f} to {self.ap:.3f}"
        return None


def seeing_everything(model: Model, settings: DetectorSettings) -> DetectorSettings:
    """Every class, down to a low score: the more boxes, the surer the comparison."""
    targets = tuple(name for name in model.names if name not in NEVER_APPROACHED)
    return msgspec.structs.replace(settings, target=targets, keep_clear=(), min_score=FLOOR_SCORE)


def look(detector: Detector, pictures: Sequence[Picture]) -> list[Outcome]:
    outcomes = []
    for picture in pictures:
        bgr, truth = picture.load()
        found = detector.detect(bgr)
        outcomes.append(Outcome(picture, truth, found.boxes, found.scores, found.labels))
    return outcomes


def compare(reference: Sequence[Outcome], other: Sequence[Outcome], model: Model) -> list[Row]:
    """A row for all, for each size, and for each keep-clear class: no flock may hide a lost person."""
    clear = min(model.min_score + CLEAR_MARGIN, (1 + model.min_score) / 2)
    ours, theirs = _partners(reference, other, clear), _partners(other, reference, clear)
    labels = {label for outcome in reference for label in map(_kind, outcome.picture.labels)}
    labels &= set(map(_kind, model.names))
    rows = []
    for name, (least, most) in {ALL: (0, math.inf), **SIZES_PX}.items():
        kept, known = (
            table[(least <= table[:, 0]) & (table[:, 0] < most), 2] >= model.min_score
            for table in (ours, theirs)
        )
        (labelled, before), (_, after) = (
            _mean_ap(outcomes, labels, least, most) for outcomes in (reference, other)
        )
        rows.append(Row(name, len(kept), int(kept.sum()), int((~known).sum()), labelled, before, after))
    for label in sorted(NEVER_APPROACHED.intersection(model.names)):
        kept = _partners(reference, other, clear, label)[:, 2] >= model.min_score
        rows.append(Row(label, len(kept), int(kept.sum()), 0, 0, None, None))
    return rows


def first_fault(rows: Sequence[Row], limits: Limits) -> str | None:
    return next(filter(None, (row.fault(limits) for row in rows)), None)


def drift(reference: Sequence[Outcome], other: Sequence[Outcome], min_score: float) -> float:
    """The squared change of the scores: smooth enough to rank layers whose harm no count would show."""
    tables = _partners(reference, other, min_score), _partners(other, reference, min_score)
    return sum(float(((table[:, 1] - table[:, 2]) ** 2).sum()) for table in tables)


def as_table(rows: Sequence[Row], reference: str, other: str) -> str:
    labelled = any(row.labelled for row in rows)
    lines = [f"{'size':12}{reference + ' finds':>12}{other + ' keeps':>18}{'adds':>6}"]
    lines[0] += f"{'labelled':>10}{reference + ' AP':>10}{other + ' AP':>10}" * labelled
    for row in rows:
        share = f"({row.kept / row.detections:.1%})" if row.detections else ""
        line = f"{row.size:12}{row.detections:12}{row.kept:9}{share:>9}{row.added:6}"
        aps = ("-" if ap is None else f"{ap:.3f}" for ap in (row.reference_ap, row.ap))
        lines.append(line + (f"{row.labelled:10}" + "".join(f"{ap:>10}" for ap in aps)) * labelled)
    unjudged = [row.size for row in rows if row.size in NEVER_APPROACHED and row.detections < MIN_KEEP_CLEAR]
    return "\n".join(lines + [f"Too few to judge: {', '.join(unjudged)}"] * bool(unjudged))


def _partners(
    outcomes: Sequence[Outcome], others: Sequence[Outcome], min_score: float, label: str | None = None
) -> Array:
    """(N, 3): the span and score of each detection over `min_score`, and the other's score for it, or 0."""
    rows = [np.zeros((0, 3))]
    for ours, theirs in zip(outcomes, others, strict=True):
        chosen = (ours.scores >= min_score) & (label is None or ours.labels == label)
        boxes, spans = ours.boxes[chosen], sizes(ours.boxes[chosen]).max(axis=1)
        # On a small box one pixel is much of the overlap.
        overlapping = iou(boxes, theirs.boxes) >= np.where(spans < 32, MATCH_IOU, 0.5)[:, None]
        same = overlapping & (ours.labels[chosen][:, None] == theirs.labels)
        rows.append(
            np.stack([spans, ours.scores[chosen], (same * theirs.scores).max(axis=1, initial=0)], axis=1)
        )
    return np.concatenate(rows)


def _kind(label: str) -> str:
    """A COCO model's bird is a labelled goose."""
    return "goose" if label in DEFAULT_TARGETS else label


def _mean_ap(
    outcomes: Sequence[Outcome], labels: set[str], least: float, most: float
) -> tuple[int, float | None]:
    """The count of labelled boxes of this size, and AP over their classes, weighted by their counts."""
    narrowed = []
    # A picture without labels may simply not have been labelled.
    for outcome in (outcome for outcome in outcomes if outcome.picture.labels):
        in_truth, found = (
            (least <= (s := sizes(boxes).max(axis=1))) & (s < most)
            for boxes in (outcome.truth, outcome.boxes)
        )
        # As in COCO: a box of another size counts only if it finds a label of this size.
        found |= (iou(outcome.boxes, outcome.truth[in_truth]) >= MATCH_IOU).any(axis=1)
        names = tuple(
            _kind(name) if fits else IGNORED
            for name, fits in zip(outcome.picture.labels, in_truth, strict=True)
        )
        kinds = np.array(list(map(_kind, outcome.labels[found])), object)
        narrowed.append(
            Outcome(
                replace(outcome.picture, labels=names),
                outcome.truth,
                outcome.boxes[found],
                outcome.scores[found],
                kinds,
            )
        )
    scored = [
        (len(found.truth_scores), found.ap or 0)
        for found in (match(narrowed, label) for label in sorted(labels))
    ]
    total = sum(count for count, _ in scored)
    return total, sum(count * ap for count, ap in scored) / total if total else None
