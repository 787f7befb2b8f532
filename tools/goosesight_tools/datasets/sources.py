"""A source of pictures as a recipe names it, and its split by scene."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from tqdm import tqdm

from goosesight.core.boxes import sizes
from goosesight.core.errors import ConfigError, GoosesightError
from goosesight.sources.images import IMAGE_SUFFIXES
from goosesight_tools.datasets.coco import annotation_files, read_coco
from goosesight_tools.datasets.picture import (
    IGNORED,
    SPLIT_FOLDERS,
    Picture,
    Split,
    class_name,
    files_in,
    scene_of,
)
from goosesight_tools.datasets.yolo import read_yolo
from goosesight_tools.sim.pictures import FIRST_TRAINING_SEED, labelled_picture

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Kind = Literal["photos", "overhead", "ground", "simulated"]


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[data]]` table of a recipe."""

    path: Annotated[str, msgspec.Meta(min_length=1)]  # a folder; for simulated pictures, only a name
    kind: Kind = "photos"
    weight: Annotated[float, msgspec.Meta(gt=0)] = 1.0  # how often training draws on it
    rename: dict[str, str] = {}
    validation: Share | list[str] = 0.1  # a share of the scenes, or their names
    test: Share | list[str] = 0.15
    train: bool = True  # false for a set that may only judge: its other scenes go to the test
    count: Annotated[int, msgspec.Meta(gt=0)] = 200  # pictures to simulate

    def __post_init__(self) -> None:
        renames = {class_name(old): class_name(new) for old, new in self.rename.items()}
        msgspec.structs.force_setattr(self, "rename", renames)
        if sum(part for part in (self.validation, self.test) if not isinstance(part, list)) > 1:
            raise ValueError("the shares `validation` and `test` add up to more than 1")


@dataclass(frozen=True)
class PictureSet:
    source: Source
    pictures: list[Picture]

    def part(self, *splits: Split) -> "PictureSet":
        return replace(self, pictures=[picture for picture in self.pictures if picture.split in splits])


def read_folder(folder: Path) -> list[Picture]:
    """A COCO folder, a YOLO folder, or plain pictures, which are taken to hold nothing."""
    if not folder.is_dir():
        raise GoosesightError(f"{folder}: is not a folder; name the folder that holds pictures and labels")
    images = files_in(folder, IMAGE_SUFFIXES)
    if not images:
        raise GoosesightError(f"{folder}: holds no pictures; name the folder that holds pictures and labels")
    if files := annotation_files(folder):
        # A copy of an annotation file must not count its pictures twice.
        by_name = {picture.name: picture for file in files for picture in read_coco(file, folder, images)}
        return _by_sub_folder([_tidy(by_name[name]) for name in sorted(by_name)])
    return _by_sub_folder([_tidy(picture) for picture in read_yolo(folder, images)])


def _by_sub_folder(pictures: list[Picture]) -> list[Picture]:
    """Where pictures lie in several folders that are not the layout's own, each of those is one scene."""
    folders = {}
    for picture in pictures:
        if isinstance(file := picture.source, Path) and picture.scene == scene_of(file):
            name = file.parent.name
            if name.lower().rstrip("0123456789") not in {"images", *SPLIT_FOLDERS}:
                folders[picture] = name
    if len(set(folders.values())) < 2:
        return pictures
    return [replace(picture, scene=folders.get(picture, picture.scene)) for picture in pictures]


def background_notes(sets: Iterable[PictureSet], classes: Collection[str]) -> list[str]:
    """A goose under another name would silently count as a false alarm, or be learnt as lawn."""
    notes = []
    for group in sets:
        labels = Counter(label for picture in group.pictures for label in picture.labels)
        others = [f"{n} of {name!r}" for name, n in labels.most_common() if name not in {*classes, IGNORED}]
        if others:
            listed = ", ".join(others[:3]) + ", ..." * (len(others) > 3)
            notes.append(f"{group.source.path}: boxes that count as background ({listed}); see --target")
    return notes


def _tidy(picture: Picture) -> Picture:
    """Trim boxes to the picture, and drop the empty ones that a stray click leaves."""
    boxes = picture.boxes.clip(0, 1)
    kept = np.flatnonzero((sizes(boxes) > 0).all(axis=1)).tolist()
    return replace(
        picture,
        boxes=boxes[kept],
        labels=tuple(picture.labels[row] for row in kept),
        outlines={new: picture.outlines[old] for new, old in enumerate(kept) if old in picture.outlines},
    )


def load_sets(sources: Iterable[Source], root: Path, splits: Collection[Split]) -> list[PictureSet]:
    """Every source's pictures, renamed and each given its split. Only `splits` are simulated."""
    return [
        _simulate(source, splits) if source.kind == "simulated" else _load(source, root) for source in sources
    ]


def _simulate(source: Source, splits: Collection[Split]) -> PictureSet:
    pictures = []
    seeds = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + source.count)
    for seed in tqdm(seeds, "simulating", unit="picture", disable=None, leave=False):
        if (split := _draw(scene := f"seed {seed}", source)) in splits:
            pictures.append(replace(Picture.from_pixels(scene, *labelled_picture(seed)), split=split))
    return PictureSet(source, pictures)


def _load(source: Source, root: Path) -> PictureSet:
    pictures = read_folder(root / source.path)
    named = [scene for part in (source.validation, source.test) if isinstance(part, list) for scene in part]
    if unknown := set(named) - {picture.scene for picture in pictures}:
        raise ConfigError(f"{root / source.path}: has no scene {min(unknown)!r}; correct the recipe")
    splits = split_scenes(pictures, source)
    return PictureSet(
        source,
        [
            replace(
                p, labels=tuple(source.rename.get(name, name) for name in p.labels), split=splits[p.scene]
            )
            for p in pictures
        ],
    )


def split_scenes(pictures: list[Picture], source: Source) -> dict[str, Split]:
    """One split for each scene. A scene that the folder's own layout holds out anywhere is held out whole."""
    declared: dict[str, Split] = {}
    for split in ("train", "validation", "test"):
        declared |= {picture.scene: split for picture in pictures if picture.split == split}
    if set(declared.values()) == {"train"}:
        declared = {}
    if not source.train:
        declared = {scene: split for scene, split in declared.items() if split != "train"}
    held_out: dict[Split, float | list[str]] = {"validation": source.validation, "test": source.test}
    for held, named in held_out.items():
        if isinstance(named, list):
            declared |= {scene: held for scene in named if declared.get(scene) != "test"}
    return {
        picture.scene: declared.get(picture.scene) or _draw(picture.scene, source) for picture in pictures
    }


def _draw(scene: str, source: Source) -> Split:
    """From the scene's name alone, so that neither a seed nor more data ever moves a scene into training."""
    lot = int.from_bytes(hashlib.sha256(scene.encode()).digest()[:4], "big") / 2**32
    parts: dict[Split, float | list[str]] = {"test": source.test, "validation": source.validation}
    for split, part in parts.items():
        if isinstance(part, list) and scene in part:
            return split
    for split, part in parts.items():
        if not isinstance(part, list) and (lot := lot - part) < 0:
            return split
    return "train" if source.train else "test"
