"""Read YOLO folders: a text file of boxes or polygons for each picture."""

from pathlib import Path

import numpy as np
import yaml  # type: ignore[import-untyped, unused-ignore]

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight_tools.datasets.picture import Picture, class_name, files_in, read_text, scene_of, split_of

# Labelling tools let a box overhang a little; numbers far beyond 1 are pixels.
MAX_FRACTION = 1.5


def read_yolo(folder: Path, images: list[Path]) -> list[Picture]:
    """A picture without a label file holds nothing, as in every YOLO trainer."""
    texts = files_in(folder, {".txt"})
    by_key = {_key(path, folder): path for path in texts}
    pairs = [(image, by_key.get(_key(image, folder))) for image in images]
    labelled = any(text for _, text in pairs)
    paired, unlabelled = (
        {text for _, text in pairs},
        {image.stem.lower() for image, text in pairs if not text},
    )
    for path in texts:
        # The label of a picture that was deleted does no harm; one whose picture was moved loses its boxes.
        stray = path not in paired and "labels" in path.relative_to(folder).parts
        if stray and (not labelled or path.stem.lower() in unlabelled):
            raise GoosesightError(
                f"{path}: has no picture; name each label file after its picture, in the same sub-folder"
            )
    foreign = {_key(path, folder): path for path in files_in(folder, {".xml", ".json"})}
    if not labelled and (other := next(filter(None, (foreign.get(_key(i, folder)) for i in images)), None)):
        raise GoosesightError(f"{other}: labels in this format cannot be read; export them as COCO or YOLO")
    names = _class_names(folder) if labelled else {}
    return [_picture(image, folder, _read_rows(text, names) if text else []) for image, text in pairs]


def _key(path: Path, folder: Path) -> tuple[str, ...]:
    """What a picture and its label file have in common."""
    *parents, stem = (part.lower() for part in path.relative_to(folder).with_suffix("").parts)
    return (*(part for part in parents if part not in ("images", "labels")), stem)


def _class_names(folder: Path) -> dict[int, str]:
    for path in files_in(folder, {".yaml", ".yml"}):
        try:
            content = yaml.load(read_text(path), yaml.BaseLoader)  # every scalar stays a string
        except yaml.YAMLError:
            raise GoosesightError(
                f"{path}: is not valid YAML; mend it or list classes in classes.txt"
            ) from None
        names = content.get("names") if isinstance(content, dict) else None
        if isinstance(names, list | dict):
            items = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(index): class_name(str(name)) for index, name in items if str(index).isdecimal()}
    for path in files_in(folder, {".txt", ".names"}):
        if path.name.lower() == "classes.txt" or path.suffix.lower() == ".names":
            return dict(enumerate(filter(None, map(class_name, read_text(path).splitlines()))))
    raise GoosesightError(f"{folder}: its labels have no class names; add data.yaml or classes.txt")


def _read_rows(path: Path, names: dict[int, str]) -> list[tuple[str, Array]]:
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if line.strip():
            try:
                rows.append(_parse_row(line, names))
            except ValueError as error:
                raise GoosesightError(f"{path}: line {number} {error}") from None
    return rows


def _parse_row(line: str, names: dict[int, str]) -> tuple[str, Array]:
    """The class, and (n, 2) points: two corners of a box, or a polygon."""
    try:
        index, *numbers = map(float, line.split())
    except ValueError:
        raise ValueError("is not all numbers; it needs: class x y width height") from None
    if index not in names:
        raise ValueError(f"has class {index:g}, which has no name; add it to the list of classes")
    if len(numbers) == 5:  # a model's own output ends in a score
        numbers.pop()
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError(f"has {len(numbers) + 1} numbers; it needs: class x y width height")
    points = np.reshape(numbers, (-1, 2))
    if not (np.abs(points) <= MAX_FRACTION).all():
        raise ValueError("has numbers outside 0..1; divide them by the picture's width and height")
    if len(points) == 2:
        points = np.array([points[0] - points[1] / 2, points[0] + points[1] / 2])
    return names[int(index)], points


def _picture(image: Path, folder: Path, rows: list[tuple[str, Array]]) -> Picture:
    return Picture(
        name=image.relative_to(folder).as_posix(),
        source=image,
        scene=scene_of(image),
        boxes=np.array([[*points.min(axis=0), *points.max(axis=0)] for _, points in rows]).reshape(-1, 4),
        labels=tuple(label for label, _ in rows),
        outlines={row: [points] for row, (_, points) in enumerate(rows) if len(points) > 2},
        split=split_of(image, folder),
    )
