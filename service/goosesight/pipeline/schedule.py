"""Where to spend a small network's pixels on a large picture. It reads no clock."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from goosesight.core import boxes as geometry
from goosesight.core.detections import Region
from goosesight.core.units import Array
from goosesight.detection.preprocess import Letterbox

MOSAICS = ((832, 704), (704, 576), (576, 576), (448, 448))  # few, since each needs an engine of its own
USUAL_MOSAIC = MOSAICS[2]  # about as many pixels as 640x480
SMALLEST_MOSAIC_PX = 192
CELL_PX = 64  # a crop: room for a far goose, and for the error of where it is expected
OVERLAP_PX = 32  # so that what is too small for the reduced view lies whole in some tile
MARGIN_PX = 16  # nearer to a patch's edge, a network sees a box less well
# The exact middle of a crop is a corner of the network's 4 px grid, where scores are at their lowest.
CENTRE_PX = CELL_PX // 2 + 2
LARGEST_CROPPED_PX = 40  # anything larger shows well enough in the reduced view


@dataclass(frozen=True)
class Patches:
    """The parts of one picture that fill the network's input."""

    reduced: Letterbox  # all of it
    tile: Letterbox  # the sweep's next, at full resolution
    crops: tuple[Letterbox, ...]  # likewise, round what is known or suspected


class Schedule:
    """The reduced view and the tile have their own places, so no flock starves the watch for people.

    +-----------+-------+
    | tile      | crops |
    +---------+-+       |
    | reduced |         |
    +---------+---------+
    """

    def __init__(self, picture_size: tuple[int, int], input_size: tuple[int, int]) -> None:
        self._picture_size = width, height = picture_size
        columns, rows = (side_px // CELL_PX for side_px in input_size)
        upper_px, lower_px = (rows - rows // 3) * CELL_PX, rows // 3 * CELL_PX
        tile = min((columns - 2) * CELL_PX, width), min(upper_px, height)
        self.tiles = [
            Letterbox((x, y, x + tile[0], y + tile[1]), (0, 0, *tile))
            for y, x in itertools.product(_starts(height, tile[1]), _starts(width, tile[0]))
        ]
        zoom = min(lower_px / height, (columns - 2) * CELL_PX / width, 1)
        window = (0, upper_px, round(width * zoom) or 1, upper_px + (round(height * zoom) or 1))
        self._reduced = Letterbox((0, 0, width, height), window)
        cells = CELL_PX * np.array([(x, y, x + 1, y + 1) for y in range(rows) for x in range(columns)])
        taken = geometry.intersections(cells, np.array([self.tiles[0].window, window])).any(axis=1)
        self._cells: list[Region] = list(map(tuple, cells[~taken].tolist()))
        self._sweep = itertools.cycle(self.tiles)

    def next(self, wanted: Array) -> Patches:
        """`wanted` are (N, 4) boxes worth a closer look, the most pressing first."""
        tile, crops = next(self._sweep), list[Letterbox]()
        wanted = wanted[geometry.sizes(wanted).max(axis=1, initial=0) <= LARGEST_CROPPED_PX]
        covered = [tile.region]
        for box in wanted.tolist():
            if len(crops) == len(self._cells):
                break
            if not any(_holds(region, box) for region in covered) and (region := self._round(box)):
                covered.append(region)
                crops.append(Letterbox(region, self._cells[len(crops)]))
        return Patches(self._reduced, tile, tuple(crops))

    def _round(self, box: list[float]) -> Region | None:
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        width, height = self._picture_size
        if not (0 <= x < width and 0 <= y < height) or min(width, height) < CELL_PX:
            return None
        left = min(max(round(x) - CENTRE_PX, 0), width - CELL_PX)
        top = min(max(round(y) - CENTRE_PX, 0), height - CELL_PX)
        return left, top, left + CELL_PX, top + CELL_PX


def _starts(length_px: int, tile_px: int) -> list[int]:
    count = 1 + math.ceil((length_px - tile_px) / max(tile_px - OVERLAP_PX, 1))
    return [round(start) for start in np.linspace(0, length_px - tile_px, count)]


def _holds(region: Region, box: list[float]) -> bool:
    return min(box[0] - region[0], box[1] - region[1], region[2] - box[2], region[3] - box[3]) >= MARGIN_PX
