"""Reads folders of crops as people sort them: each folder is a class."""

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight.detection.roles import NEVER_APPROACHED
from goosesight.detection.verifier import MIN_CROP_PX, Classes, as_input
from goosesight.sources.clip import Skipped
from goosesight.sources.images import IMAGE_SUFFIXES, read_bgr
from goosesight_tools.datasets.names import flight_and_track
from goosesight_tools.datasets.picture import class_name, files_in

log = logging.getLogger(__name__)

UNSORTED = "unsorted"  # where `review` leaves its crops; no class
MIN_CROPS = 5  # of a class: one for each fold
MAX_CROPS, MAX_CLASSES = 2400, 20  # bound the time of fitting
MIN_FLIGHTS = 3  # of each class, to split by flight: with fewer, a fold would train on one alone
PLURALS = {"geese": "goose", "birds": "bird", "people": "person", "persons": "person", "dogs": "dog"}
CROP_SUFFIXES = IMAGE_SUFFIXES | {".gif", ".avif", ".jfif", ".heic"}  # one that cannot be read is named
# Names made by other tools, such as flight3_track12_0007.png.
FLIGHT, TRACK = (re.compile(rf"(?i).*?{word}[-_ ]?\d+") for word in ("flight", "track"))


@dataclass(frozen=True)
class Examples:
    classes: Classes
    crops: Array  # as `as_input` gives them
    labels: Array  # indices into classes.names
    groups: Array  # crops of one group are never split between training and testing
    grouped_by: str


@dataclass(frozen=True)
class _Crop:
    path: Path
    name: str  # of its class
    pixels: Array
    flight: str
    track: str


def read_examples(folder: Path, targets: Collection[str] = (), keep_clear: Collection[str] = ()) -> Examples:
    if not folder.is_dir():
        raise GoosesightError(f"{folder}: is not a folder; name the one that holds goose/, other/ and so on")
    targets, keep_clear = ({_name(name) for name in names} for names in (targets, keep_clear))
    files = _files_by_class(folder, {"goose", "bird", *targets})
    classes = _classes(folder, sorted(files), targets, keep_clear)
    crops = _distinct(_load(files))
    counts = Counter(crop.name for crop in crops)
    if few := [f"{name} has {counts[name]}" for name in classes.names if counts[name] < MIN_CROPS]:
        raise GoosesightError(
            f"{folder}: too few different crops ({', '.join(few)}); "
            f"each class needs {MIN_CROPS}, and a few dozen to do well"
        )
    labels = np.array([classes.names.index(crop.name) for crop in crops])
    return Examples(classes, np.array([crop.pixels for crop in crops]), labels, *_groups(crops, labels))


def _name(written: str) -> str:
    return PLURALS.get(name := class_name(written), name)


def _files_by_class(folder: Path, targets: set[str]) -> dict[str, list[tuple[Path, Path]]]:
    """Each crop and its class's folder. Those lie beside the target's, however deep that is."""
    files = files_in(folder, CROP_SUFFIXES)
    homes = _homes(folder, targets)
    placed = []
    for file in files:
        home = next((above for above in file.parents if above in homes), homes[0])
        depth = len(home.parts) + 1
        if len(file.parts) > depth and not _is_review(place := Path(*file.parts[:depth])):
            placed.append((file, place))
    names = {_name(place.name) for _, place in placed if place.parent in homes} - {UNSORTED}
    by_class = defaultdict(list)
    for file, place in placed:
        if (name := _name(place.name)) in names:
            by_class[name].append((file, place))
    if len(by_class) > 1 and (left := len(files) - sum(map(len, by_class.values()))):
        log.info("%s: %d pictures lie in no class's folder, and are left out", folder, left)
    return by_class


def _homes(folder: Path, targets: set[str]) -> list[Path]:
    """The folders that hold classes, shallowest first. A class's own sub-folder, as other/birds/, is none."""
    homes: list[Path] = []
    known = (path for path in folder.rglob("*") if _name(path.name) in targets and path.is_dir())
    for path in sorted(known, key=lambda path: len(path.parts)):
        nested = any(home in path.parents for home in homes)
        if not _is_review(path) and (not nested or _is_review(path.parent.parent)):
            homes.append(path.parent)
    return homes or [folder]


def _is_review(folder: Path) -> bool:
    """It is no class, whatever it is called and wherever it lies."""
    return (folder / "crops/goose").is_dir()


def _classes(folder: Path, names: list[str], targets: set[str], keep_clear: set[str]) -> Classes:
    if len(names) < 2:
        found = f"only the class {names[0]!r} has crops" if names else "no class has crops"
        raise GoosesightError(f"{folder}: {found}; sort them into folders such as goose/ and other/")
    if len(names) > MAX_CLASSES:
        raise GoosesightError(f"{folder}: has {len(names)} classes; merge them into {MAX_CLASSES} or fewer")
    if unknown := (targets | keep_clear - NEVER_APPROACHED).difference(names):
        raise GoosesightError(
            f"{folder}: has no crops of {min(unknown)!r}; its classes are {', '.join(names)}"
        )
    keep_clear = (keep_clear | NEVER_APPROACHED).intersection(names)
    if both := targets & keep_clear:
        raise GoosesightError(f"{min(both)!r} is a keep-clear class, so it cannot be a --target")
    targets = (targets | {"goose" if "goose" in names or targets else "bird"}).intersection(
        names
    ) - keep_clear
    if not targets:
        raise GoosesightError(
            f"{folder}: none of {', '.join(names)} is a target; name a folder goose, or give --target CLASS"
        )
    return Classes(tuple(names), tuple(sorted(targets)), tuple(sorted(keep_clear)))


def _load(files: dict[str, list[tuple[Path, Path]]]) -> list[_Crop]:
    crops, skipped, rng = [], Skipped(), np.random.default_rng(0)
    for name, found in sorted(files.items()):
        if len(found) > (most := MAX_CROPS // len(files)):
            log.info("%s: %d of its %d crops are used, drawn at random", name, most, len(found))
        for index in sorted(rng.permutation(len(found))[:most]):
            path, place = found[index]
            try:
                crops.append(_Crop(path, name, _read_crop(path), *_origin(path, place)))
            except GoosesightError as error:
                skipped.add(error)
    return crops


def _read_crop(path: Path) -> Array:
    """One that the picture's edge cut short is filled out to a square, as in flight."""
    bgr = read_bgr(path)
    height, width = bgr.shape[:2]
    if (side := max(width, height)) < MIN_CROP_PX or side > 4 * min(width, height):
        raise GoosesightError(
            f"{path}: is {width}x{height}, but a crop is a square of {MIN_CROP_PX} px or more"
        )
    top, left = (side - height) // 2, (side - width) // 2
    rims = top, side - height - top, left, side - width - left
    pixels: Array = as_input([cv2.copyMakeBorder(bgr, *rims, cv2.BORDER_REPLICATE)])[0]
    return pixels


def _origin(path: Path, class_folder: Path) -> tuple[str, str]:
    """Its flight, or "" if nothing tells; and its track, or else its own path."""
    flight, track = flight_and_track(path.stem)
    if flight is None:
        flight, track = (found[0] if (found := word.match(path.stem)) else None for word in (FLIGHT, TRACK))
    flight = flight or "/".join(path.parent.relative_to(class_folder).parts)
    return flight, f"{flight}/{track}" if track else str(path)


def _distinct(crops: Sequence[_Crop]) -> list[_Crop]:
    """A copy in another fold would flatter the figures, and one in another class contradicts it."""
    copies = defaultdict(list)
    for crop in crops:
        copies[hashlib.sha256(crop.pixels.tobytes()).digest()].append(crop)
    kept = [first for first, *others in copies.values() if all(one.name == first.name for one in others)]
    if torn := len(copies) - len(kept):
        log.warning("%d crops lie in more than one class's folder, and are left out", torn)
    return kept


def _groups(crops: Sequence[_Crop], labels: Array) -> tuple[Array, str]:
    """The coarsest split that leaves every class something to train on."""
    flights, tracks = np.array([(crop.flight or crop.track, crop.track) for crop in crops]).T
    by_track = any(crop.track != str(crop.path) for crop in crops)
    by_flight = any(crop.flight for crop in crops)
    for groups, told, least, name in (
        (flights, by_flight, MIN_FLIGHTS, "flight"),
        (tracks, by_track, 2, "track"),
    ):
        if told and all(len(set(groups[labels == label])) >= least for label in set(labels)):
            return groups, name
    return np.arange(len(crops)), "crop"
