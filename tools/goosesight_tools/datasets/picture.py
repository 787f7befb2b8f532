"""A picture and its labels, whatever format they came in."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight.sources.images import read_bgr
from goosesight_tools.datasets.names import flight_and_track

Split = Literal["train", "validation", "test"]

# The label of a box that is neither a find nor a false alarm: a crowd, or a class too like the target.
IGNORED = "(ignored)"

SPLIT_FOLDERS: dict[str, Split] = {
    "train": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
}


@dataclass(frozen=True, eq=False)
class Picture:
    """Boxes are fractions of the picture, so they hold even if the files were resized after labelling."""

    name: str
    source: Path | Array  # a file, or the BGR pixels of a picture made in memory
    scene: str = ""
    boxes: Array = field(default_factory=lambda: np.zeros((0, 4)))  # x1, y1, x2, y2 in 0..1
    labels: tuple[str, ...] = ()
    outlines: dict[int, list[Array]] = field(default_factory=dict)  # box index: (n, 2) polygons in 0..1
    split: Split | None = None  # set when the folder's own layout says so

    @classmethod
    def from_pixels(cls, name: str, bgr: Array, boxes_px: Array, labels: Iterable[str]) -> "Picture":
        return cls(name, bgr, name, boxes_px / np.tile(bgr.shape[1::-1], 2), tuple(labels))

    def load(self) -> tuple[Array, Array]:
        """The BGR pixels, and the boxes in those pixels."""
        bgr = read_bgr(self.source) if isinstance(self.source, Path) else self.source
        return bgr, self.boxes * np.tile(bgr.shape[1::-1], 2)

    def rows(self, *labels: str) -> Array:
        """Mask of the boxes that carry one of `labels`."""
        return np.array([label in labels for label in self.labels], bool)


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files at any depth, less the hidden ones that desktops and archivers leave behind."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in suffixes
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GoosesightError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise GoosesightError(f"{path}: {error.strerror}; check the path and its permissions") from None


def class_name(written: str) -> str:
    return written.strip().lower()


def split_of(image: Path, folder: Path) -> Split | None:
    """The split that a path such as `valid/images/a.jpg` or `val2017/a.jpg` declares."""
    names = (part.lower().rstrip("0123456789") for part in image.relative_to(folder).parts[:-1])
    return next((SPLIT_FOLDERS[name] for name in names if name in SPLIT_FOLDERS), None)


def scene_of(image: Path) -> str:
    """A reviewed flight or a sub-folder of `images/`; or else the picture, with Roboflow's copies of it."""
    if flight := flight_and_track(image.stem)[0]:
        return flight
    *parents, parent = (part.lower() for part in image.absolute().parts[:-1])
    if "images" in parents[-2:] and parent != "images" and parent.rstrip("0123456789") not in SPLIT_FOLDERS:
        return image.parent.name
    return image.stem.split(".rf.")[0]
