"""An image in, labelled boxes in camera pixels out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Detections, Region
from goosesight.core.units import Array
from goosesight.detection.backend import open_backend
from goosesight.detection.decode import Candidates, Decoder, suppress
from goosesight.detection.model import read_model
from goosesight.detection.preprocess import Preprocessor
from goosesight.detection.roles import assign_roles
from goosesight.detection.settings import DetectorSettings

GUARD_SHARE = 0.45  # of the threshold: down to this, a person's or a dog's box counts if it moves
MAX_DETECTIONS = 500  # a frame; bounds the work of every later stage


@dataclass
class Spent:
    """Where the last `detect` call's time went; the rest of it was decoding."""

    preprocess_ns: int = 0
    network_ns: int = 0


class Detector:
    """Owns a back end: use it in a `with`. `picture_size` is the width and height to be ready for.

    With a `weak_share` below 1 it also gives the boxes down to that share of its threshold.
    """

    def __init__(
        self, settings: DetectorSettings, picture_size: tuple[int, int] = (640, 480), weak_share: float = 1.0
    ) -> None:
        self.settings = settings
        self.model = read_model(settings.model, settings)
        self.roles = assign_roles(self.model, settings)
        self.spent = Spent()
        self._labels = np.array(self.model.names, object)
        self._keep_clear = np.array([name in self.roles.keep_clear for name in self.model.names])
        self._keep_clear_min_score = self.model.min_score * (GUARD_SHARE if settings.guard else 1)
        self._decode = Decoder(self.model, self.roles, weak_share * self.min_scores(self._keep_clear))
        self._size: tuple[int, int] | None = None
        self._preprocess: Preprocessor | None = None
        self._ready = self.model.input_size(*picture_size)
        self.opened = open_backend(self.model, settings, self._ready)
        self.backend = self.opened.backend

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self._preprocess = None  # it holds a view of the back end's memory
        self.backend.close()

    def min_scores(self, keep_clear: Array) -> Array:
        """The threshold for each of some boxes or classes, by its role."""
        return np.where(keep_clear, self._keep_clear_min_score, self.model.min_score)

    def detect(self, bgr: Array, regions: Sequence[Region] | None = None) -> Detections:
        """Search each region of a (height, width, 3) image, or all of it. The best boxes come first."""
        spent = Spent()
        regions = tuple(regions or [(0, 0, bgr.shape[1], bgr.shape[0])])
        found = [self._search(bgr, region, spent) for region in regions]
        boxes = np.concatenate([part.boxes for part in found])
        scores = np.concatenate([part.scores for part in found])
        classes = np.concatenate([part.classes for part in found])
        kept = np.flatnonzero((geometry.sizes(boxes) > 0).all(axis=1))
        kept = kept[suppress(boxes[kept], scores[kept], classes[kept], self.model.nms_iou)]
        if len(kept) > MAX_DETECTIONS:  # a crowd of birds must not push a person out
            kept = kept[np.sort(np.argsort(~self._keep_clear[classes[kept]], kind="stable")[:MAX_DETECTIONS])]
        detections = Detections(
            boxes=boxes[kept],
            scores=scores[kept],
            labels=self._labels[classes[kept]],
            keep_clear=self._keep_clear[classes[kept]],
            regions=regions,
            classes=self.roles.target | self.roles.keep_clear,
            bad_rows=sum(part.bad_rows for part in found),
            sure_score=self.model.min_score,
            broken=any(2 * part.bad_rows > part.total_rows for part in found),
        )
        self.spent = spent
        return detections

    def _search(self, bgr: Array, region: Region, spent: Spent) -> Candidates:
        started_ns = time.perf_counter_ns()
        size = self.model.input_size(region[2] - region[0], region[3] - region[1])
        if self.backend.slow_to_resize and self._ready[0] >= size[0] and self._ready[1] >= size[1]:
            size = self._ready
        letterbox = self._preprocessor(size)(bgr, region)
        fed_ns = time.perf_counter_ns()
        outputs = self.backend.run()
        spent.preprocess_ns += fed_ns - started_ns
        spent.network_ns += time.perf_counter_ns() - fed_ns
        found = self._decode(outputs, size)
        return replace(found, boxes=geometry.clip(letterbox.to_camera(found.boxes), region))

    def _preprocessor(self, size: tuple[int, int]) -> Preprocessor:
        if self._preprocess is None or size != self._size:
            self._size, self._preprocess = size, None
            self._preprocess = self.model.preprocessor(self.backend.input_buffer(*size))
        return self._preprocess
