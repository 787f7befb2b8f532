"""Boxes made from the truth, for judging ranging and tracking apart from any network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Detections
from goosesight.core.lens import Lens
from goosesight.detection.roles import NEVER_APPROACHED
from goosesight_tools.sim.simulation import Sighting

CLASSES = frozenset({"goose", *NEVER_APPROACHED})
SCORES = (0.4, 0.9)  # false boxes score as well as true ones, so only persistence tells them apart
FALSE_SIDE_PX = (6.0, 16.0)


@dataclass(frozen=True)
class Oracle:
    jitter_px: float = 0.7  # sigma of each edge
    missed_share: float = 0.1
    false_per_frame: int = 0  # goose boxes, each at a new random place

    def detect(self, animals: Sequence[Sighting], lens: Lens, rng: np.random.Generator) -> Detections:
        seen = [animal for animal in animals if animal.box_xyxy_px and rng.random() >= self.missed_share]
        boxes = np.array([animal.box_xyxy_px for animal in seen]).reshape(-1, 4)
        false = geometry.from_centres(
            rng.uniform(0, (lens.width, lens.height), (self.false_per_frame, 2)),
            rng.uniform(*FALSE_SIDE_PX, (self.false_per_frame, 2)),
        )
        labels = [animal.label for animal in seen] + ["goose"] * self.false_per_frame
        return Detections(
            boxes=np.concatenate([boxes + rng.normal(0, self.jitter_px, boxes.shape), false]),
            scores=rng.uniform(*SCORES, len(labels)),
            labels=np.array(labels, object),
            keep_clear=np.array([label in NEVER_APPROACHED for label in labels], bool),
            regions=((0, 0, lens.width, lens.height),),
            classes=CLASSES,
        )
