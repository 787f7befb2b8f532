"""Which of a detector's boxes its verifier is shown, and what becomes of them."""

from dataclasses import replace

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Detections, Rejection
from goosesight.core.tracking import Expected
from goosesight.core.units import Array
from goosesight.detection.verifier import Verifier

SAME_IOU = 0.3


class SecondLook:
    """A keep-clear box is never shown to the verifier, which therefore cannot clear one."""

    def __init__(self, verifier: Verifier, targets: frozenset[str]) -> None:
        self.verifier = verifier
        self._passing = verifier.targets | targets
        self._turn = 0

    def __call__(self, bgr: Array, found: Detections, expected: Expected) -> Detections:
        verified = expected.boxes[(expected.ids > 0) & ~expected.keep_clear]
        known = geometry.iou(found.boxes, verified).max(axis=1, initial=0) >= SAME_IOU
        shown = [*np.flatnonzero(~known & ~found.keep_clear), *self._again(known & ~found.keep_clear)]
        labels, keep_clear = found.labels.copy(), found.keep_clear.copy()
        passed, rejected = np.ones(len(found), bool), []
        for row, label, score in zip(shown, *self.verifier.classify(bgr, found.boxes[shown]), strict=True):
            if label in self.verifier.keep_clear:
                labels[row], keep_clear[row] = label, True
            elif label not in self._passing and not known[row]:
                passed[row], box = False, tuple(found.boxes[row].tolist())
                reason = f"verifier: {label} ({score:.2f})"
                rejected.append(Rejection(found.labels[row], float(found.scores[row]), box, reason))
        classes = found.classes | self.verifier.keep_clear
        judged = replace(
            found, labels=labels, keep_clear=keep_clear, classes=classes, rejected=tuple(rejected)
        )
        return judged.select(passed)

    def _again(self, known: Array) -> list[int]:
        """One verified box at each look, in turn: what passed for a goose from afar may prove a swan."""
        rows, self._turn = np.flatnonzero(known), self._turn + 1
        return [rows[self._turn % len(rows)]] if len(rows) and self.verifier.keep_clear else []
