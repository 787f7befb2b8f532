"""The pictures that a model is calibrated on, and the others that it is checked on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.sources.clip import Skipped
from goosesight.sources.open import open_clip
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.datasets.sources import read_folder

RECORDING_MARKS = {"color", "rgb", "depth"}
RUNS = 6
CALIBRATION_SHARE = 3  # one run in so many


@dataclass(frozen=True)
class Samples:
    calibration: list[Picture]
    check: list[Picture]

    @classmethod
    def split(cls, groups: Iterable[Sequence[Picture]]) -> "Samples":
        """By runs of neighbours, as a recording's next frame is too like the last to check anything."""
        calibration, check = list[Picture](), list[Picture]()
        for group in groups:
            for number, run in enumerate(np.array_split(np.arange(len(group)), RUNS)):
                (check if number % CALIBRATION_SHARE else calibration).extend(group[index] for index in run)
        if not check:
            raise GoosesightError("one picture cannot serve both to calibrate and to check; give 50 or more")
        return cls(calibration, check)


def read_pictures(path: Path, most: int) -> list[Picture]:
    """At most so many, evenly spread over a recording or a folder, which may have COCO or YOLO labels."""
    if not (pictures := spread(_candidates(path, most), most)):
        raise GoosesightError(f"{path}: holds no picture that can be read")
    return pictures


def _candidates(path: Path, most: int) -> list[Picture]:
    if path.is_dir() and not RECORDING_MARKS.intersection(entry.name.lower() for entry in path.iterdir()):
        return read_folder(path)
    pictures, step = [], 1
    for number, frame in enumerate(open_clip(path).frames):
        if number % step == 0:
            pictures.append(Picture(f"{path.name}, frame {frame.index}", frame.bgr))
        if len(pictures) > 2 * most:  # the length is not known in advance
            pictures, step = pictures[::2], 2 * step
    return pictures


def spread(pictures: Sequence[Picture], most: int) -> list[Picture]:
    """Evenly picked, and read into memory: each will be run many times."""
    loaded, skipped = [], Skipped()
    for index in np.linspace(0, len(pictures) - 1, min(most, len(pictures))).round().astype(int):
        try:
            loaded.append(replace(pictures[index], source=pictures[index].load()[0]))
        except GoosesightError as error:
            skipped.add(error)
    return loaded
