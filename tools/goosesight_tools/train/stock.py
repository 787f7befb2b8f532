"""The training pictures, held in memory at several sizes, and the objects cut out of them."""

from dataclasses import dataclass

import cv2
import numpy as np
from tqdm import tqdm

from goosesight.core.boxes import intersections, sizes
from goosesight.core.units import Array
from goosesight_tools.datasets.picture import IGNORED, Picture
from goosesight_tools.datasets.sources import Kind, PictureSet
from goosesight_tools.train.targets import NO_CLASS

MAX_SIDE_PX = 1600  # bounds the memory that a folder of full-size photos takes
CUTOUT_PX = 96
MIN_CUTOUT_PX = 20
MARGIN = 0.2  # of a box, kept round it: GrabCut learns the background there
PLAUSIBLE_FILL = (0.22, 0.8)  # of its box; a mask outside this has lost the bird or kept the ground


@dataclass(frozen=True, eq=False)
class Photo:
    """A picture and its halvings: warping from the nearest is fast and does not alias."""

    pyramid: list[Array]  # BGR, or BGRA for a cut-out
    boxes: Array  # in pixels of pyramid[0]
    labels: Array  # class indices, or NO_CLASS
    kind: Kind

    @classmethod
    def build(cls, pixels: Array, boxes: Array, labels: Array, kind: Kind) -> "Photo":
        pyramid = [pixels]
        while min(pyramid[-1].shape[:2]) >= 8:
            pyramid.append(shrink(pyramid[-1], 0.5))
        return cls(pyramid, boxes, labels, kind)

    @property
    def size(self) -> Array:
        return np.array(self.pyramid[0].shape[1::-1], float)


class Pool:
    """Photos to draw from by weight."""

    def __init__(self, weighted: list[tuple[Photo, float]]) -> None:
        self.photos = [photo for photo, _ in weighted]
        self._ends = np.cumsum([weight for _, weight in weighted])

    def __len__(self) -> int:
        return len(self.photos)

    def draw(self, rng: np.random.Generator) -> Photo:
        return self.photos[int(self._ends.searchsorted(rng.random() * self._ends[-1]))]


@dataclass(frozen=True)
class Stock:
    everything: Pool
    with_target: Pool
    without_target: Pool
    side_views: Pool  # without a target: shrunk, these look most like the photos with one
    empty: Pool  # no box of any class
    cutouts: list[Pool]  # one for each class
    simulated: list[Pool]  # for each class, the simulated pictures that show it


def gather(sets: list[PictureSet], classes: list[str]) -> Stock:
    """A source's weight is shared among its pictures, so a large set does not drown a small one."""
    photos: list[tuple[Photo, float]] = []
    cutouts: list[list[tuple[Photo, float]]] = [[] for _ in classes]
    entries = [(picture, group) for group in sets for picture in group.pictures]
    for picture, group in tqdm(entries, "loading", unit="picture", disable=None, leave=False):
        photo, outlines = _load(picture, classes, group.source.kind)
        photos.append((photo, group.source.weight / len(group.pictures)))
        for row, label in enumerate(photo.labels):
            if label != NO_CLASS and (cutout := cut_out(photo, row, outlines[row])):
                cutouts[label].append((cutout, 1.0))
    pasteable = [(photo, weight) for photo, weight in photos if photo.kind != "simulated"] or photos
    return Stock(
        everything=Pool(photos),
        with_target=Pool([entry for entry in pasteable if 0 in entry[0].labels]),
        without_target=Pool([entry for entry in pasteable if 0 not in entry[0].labels]),
        side_views=Pool([e for e in pasteable if 0 not in e[0].labels and e[0].kind == "photos"]),
        empty=Pool([entry for entry in pasteable if not len(entry[0].labels)]),
        cutouts=[Pool(found) for found in cutouts],
        simulated=[
            Pool([entry for entry in photos if entry[0].kind == "simulated" and label in entry[0].labels])
            for label in range(len(classes))
        ],
    )


def shrink(pixels: Array, zoom: float) -> Array:
    height, width = pixels.shape[:2]
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _load(picture: Picture, classes: list[str], kind: Kind) -> tuple[Photo, list[list[Array]]]:
    """Boxes of classes that are not trained become background."""
    bgr, _ = picture.load()
    if max(bgr.shape) > MAX_SIDE_PX:
        bgr = shrink(bgr, MAX_SIDE_PX / max(bgr.shape))
    index = {name: number for number, name in enumerate(classes)} | {IGNORED: NO_CLASS}
    rows = np.flatnonzero(picture.rows(*index)).tolist()
    size = np.array(bgr.shape[1::-1])
    labels = np.array([index[picture.labels[row]] for row in rows], int)
    outlines = [[polygon * size for polygon in picture.outlines.get(row, [])] for row in rows]
    return Photo.build(bgr, picture.boxes[rows] * np.tile(size, 2), labels, kind), outlines


def cut_out(photo: Photo, row: int, outline: list[Array]) -> Photo | None:
    """One object with an alpha channel: by its polygons, or for a target that stands alone, by GrabCut."""
    box = photo.boxes[row : row + 1]
    extent = sizes(box)[0]
    if extent.max() < MIN_CUTOUT_PX or photo.kind == "simulated":
        return None
    alone = np.sort(intersections(box, photo.boxes)[0])[:-1].sum() < 0.1 * extent.prod()
    whole = (box[0, :2] > 1).all() and (box[0, 2:] < photo.size - 1).all()
    # Lifted off its water, a blurred bird seen from above is a mere blob, and teaches that blobs are birds.
    if not outline and not (photo.labels[row] == 0 and photo.kind == "photos" and alone and whole):
        return None
    low = np.maximum(box[0, :2] - MARGIN * extent, 0).astype(int)
    high = np.ceil(np.minimum(box[0, 2:] + MARGIN * extent, photo.size)).astype(int)
    bgr = shrink(photo.pyramid[0][low[1] : high[1], low[0] : high[0]], min(1, CUTOUT_PX / (high - low).max()))
    zoom = bgr.shape[1::-1] / (high - low)
    inner = (box - np.tile(low, 2)) * np.tile(zoom, 2)
    mask = _fill(bgr, [(polygon - low) * zoom for polygon in outline]) if outline else _grab(bgr, inner[0])
    if not outline and not _plausible(mask, inner):
        return None
    return Photo.build(np.dstack([bgr, mask]), inner, photo.labels[row : row + 1], photo.kind)


def _fill(bgr: Array, polygons: list[Array]) -> Array:
    mask = np.zeros(bgr.shape[:2], np.uint8)
    return cv2.fillPoly(mask, [np.round(polygon - 0.5).astype(np.int32) for polygon in polygons], (255,))


def _grab(bgr: Array, box: Array) -> Array:
    x1, y1, x2, y2 = np.round(box).astype(int).tolist()
    mask = np.zeros(bgr.shape[:2], np.uint8)
    if min(x2 - x1, y2 - y1) >= 4:
        cv2.setRNGSeed(0)  # GrabCut starts from k-means
        models = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(bgr, mask, (x1, y1, x2 - x1, y2 - y1), *models, 2, cv2.GC_INIT_WITH_RECT)
    # A white cheek or breast often matches the background; closing gives it back.
    return cv2.morphologyEx((mask & 1) * np.uint8(255), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def _plausible(mask: Array, box: Array) -> bool:
    """A good mask fills part of its box and reaches nearly across it."""
    extent = sizes(box)[0]
    fill = np.count_nonzero(mask) / extent.prod()
    return bool(
        PLAUSIBLE_FILL[0] < fill < PLAUSIBLE_FILL[1] and (cv2.boundingRect(mask)[2:] > 0.75 * extent).all()
    )
