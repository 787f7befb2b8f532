"""Run a model over sets of pictures and the ladder, through the code that flies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from tqdm import tqdm

from goosesight.core.errors import ConfigError
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.datasets.sources import PictureSet, Source
from goosesight_tools.evaluate.ladder import SPANS_PX, Ladder
from goosesight_tools.evaluate.scoring import Outcome

FLOOR_SCORE = 0.002  # AP needs the tail of the curve, far below any threshold in use


@dataclass(frozen=True)
class Trial:
    classes: Sequence[str]  # the first is the target
    sets: list[tuple[Source, list[Outcome]]]
    ladder: dict[int, list[Outcome]]  # by the span of the largest target

    @property
    def target(self) -> str:
        return self.classes[0]

    @property
    def real(self) -> list[Outcome]:
        """Unpasted and not simulated."""
        return [
            outcome for source, outcomes in self.sets if source.kind != "simulated" for outcome in outcomes
        ]

    @property
    def simulated(self) -> list[Outcome]:
        return [
            outcome for source, outcomes in self.sets if source.kind == "simulated" for outcome in outcomes
        ]

    @property
    def pasted(self) -> list[Outcome]:
        return [outcome for outcomes in self.ladder.values() for outcome in outcomes]

    @property
    def target_free(self) -> list[Outcome]:
        return [outcome for outcome in self.real if self.target not in outcome.picture.labels]


def run_trial(
    settings: DetectorSettings, sets: Sequence[PictureSet], classes: Sequence[str], ladder_passes: int
) -> Trial:
    """Whatever the model calls its targets, they are scored as `classes[0]`."""
    photos = [p for group in sets if group.source.kind == "photos" for p in group.pictures]
    ground = [p for group in sets if group.source.kind == "ground" for p in group.pictures]
    ladder = Ladder(photos, [p for p in ground if classes[0] not in p.labels], classes[0])
    floor = min(FLOOR_SCORE, settings.min_score or 1)
    with Detector(msgspec.structs.replace(settings, min_score=floor)) as detector:
        if not detector.roles.target:
            raise ConfigError(
                f"{detector.model.path}: has no class goose or bird; name its target with --target"
            )

        def run(pictures: Iterable[Picture], title: str) -> list[Outcome]:
            progress = tqdm(pictures, title, unit="picture", disable=None, leave=False)
            return [_look(detector, picture, classes[0]) for picture in progress]

        spans = SPANS_PX if ladder and ladder_passes else ()
        return Trial(
            classes,
            [(group.source, run(group.pictures, group.source.path)) for group in sets if group.pictures],
            {span: found for span in spans if (found := run(ladder.rung(span, ladder_passes), f"{span} px"))},
        )


def _look(detector: Detector, picture: Picture, target: str) -> Outcome:
    bgr, truth = picture.load()
    found = detector.detect(bgr)
    if found.broken:
        raise ConfigError(f"{detector.model.path}: answers NaN on {picture.name}; export it again")
    return Outcome(
        picture, truth, found.boxes, found.scores, np.where(found.keep_clear, found.labels, target)
    )
