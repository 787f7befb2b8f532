"""Read COCO annotation files."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import msgspec
import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight_tools.datasets.picture import (
    IGNORED,
    Picture,
    class_name,
    files_in,
    read_text,
    scene_of,
    split_of,
)

Pixels = Annotated[float, msgspec.Meta(gt=0)]


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: Pixels
    height: Pixels
    scene: int | str | None = None


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: bool = False
    segmentation: list[list[float] | float] | dict[str, Any] | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


def annotation_files(folder: Path) -> list[Path]:
    """The folder's COCO files, told from other JSON by what they hold."""
    paths = [p for p in files_in(folder, {".json"}) if not p.name.startswith(("captions_", "person_keyp"))]
    return [path for path in paths if "annotation" in path.name.lower() or b'"images"' in path.read_bytes()]


def read_coco(path: Path, folder: Path, images: list[Path]) -> list[Picture]:
    """The pictures of one annotation file; `images` are the image files in `folder`."""
    try:
        coco = msgspec.json.decode(read_text(path), type=_File, strict=False)
    except msgspec.DecodeError as error:
        raise GoosesightError(f"{path}: is not valid COCO ({error}); export it again") from None
    names = {str(category.id): class_name(category.name) for category in coco.categories}
    annotations: dict[str, list[_Annotation]] = {str(image.id): [] for image in coco.images}
    if len(annotations) < len(coco.images):
        raise GoosesightError(f"{path}: two images share an id; give each its own")
    for annotation in coco.annotations:
        if str(annotation.image_id) not in annotations or str(annotation.category_id) not in names:
            raise GoosesightError(
                f"{path}: a box refers to image {annotation.image_id} and category "
                f"{annotation.category_id}, which are not both listed; export it again"
            )
        annotations[str(annotation.image_id)].append(annotation)
    if (extents := [abs(side) for a in coco.annotations for side in a.bbox[2:]]) and 0 < max(extents) <= 1:
        raise GoosesightError(f"{path}: its boxes are fractions of the picture; COCO gives them in pixels")
    by_name = defaultdict(list)
    for file in images:
        by_name[file.name.lower()].append(file)
    return [
        _picture(image, _locate(image.file_name, path, by_name), folder, annotations[str(image.id)], names)
        for image in coco.images
    ]


def _locate(file_name: str, annotation_file: Path, by_name: dict[str, list[Path]]) -> Path:
    """Exporters write paths of other machines, so match by name, then by the longest tail, then nearness."""
    wanted = PureWindowsPath(file_name.lower()).parts
    found = by_name.get(wanted[-1], []) if wanted else []
    for depth in range(2, len(wanted) + 1):
        found = [
            p for p in found if PureWindowsPath(str(p).lower()).parts[-depth:] == wanted[-depth:]
        ] or found
    found = [path for path in found if path.is_relative_to(annotation_file.parent)] or found
    found = [path for path in found if path.parent.name in annotation_file.stem] or found
    if len(found) != 1:
        cause = "fits several files; give its folder too" if found else "is missing; add it or its entry"
        raise GoosesightError(f"{annotation_file}: the picture {file_name!r} {cause}")
    return found[0]


def _picture(
    image: _Image, file: Path, folder: Path, annotations: list[_Annotation], names: dict[str, str]
) -> Picture:
    size = np.array([image.width, image.height])
    corners = np.array([a.bbox for a in annotations]).reshape(-1, 2, 2).cumsum(axis=1) / size
    return Picture(
        name=file.relative_to(folder).as_posix(),
        source=file,
        scene=scene_of(file) if image.scene in (None, "") else str(image.scene),
        boxes=np.sort(corners, axis=1).reshape(-1, 4),  # a box dragged up or left has a negative size
        labels=tuple(IGNORED if a.iscrowd else names[str(a.category_id)] for a in annotations),
        outlines={row: found for row, a in enumerate(annotations) if (found := _polygons(a, size))},
        split=split_of(file, folder),
    )


def _polygons(annotation: _Annotation, size: Array) -> list[Array]:
    """Run-length masks are passed over: the box is then all that is known."""
    parts = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    return [
        np.reshape(p, (-1, 2)) / size
        for p in parts
        if isinstance(p, list) and len(p) >= 6 and len(p) % 2 == 0
    ]
