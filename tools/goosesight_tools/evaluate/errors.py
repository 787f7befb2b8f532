"""A contact sheet of the worst errors: looking at them is how a data set gets better."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from goosesight.core.boxes import centres, sizes
from goosesight.core.units import Array
from goosesight.output.overlay import draw_boxes
from goosesight_tools.evaluate.scoring import Outcome, match

TILE_PX, CAPTION_PX = 144, 16
COLUMNS, ROWS = 10, 3  # for each kind of error
CONTEXT = 2.5  # a tile's side, in box sides
MIN_VIEW_PX = 48
MAX_PER_PICTURE = 2  # or one bad picture fills the sheet
FALSE_COLOR, MISSED_COLOR = (60, 60, 255), (0, 220, 255)


def write_contact_sheet(outcomes: Sequence[Outcome], target: str, min_score: float, path: Path) -> None:
    matches = match(outcomes, target)
    false = ~matches.correct & (matches.scores >= min_score)
    missed = np.flatnonzero(matches.truth_scores < min_score)
    # The worst miss is the one least noticed and, among those, the largest.
    spans = sizes(matches.truth_boxes[missed, 1:]).max(axis=1)
    missed = missed[np.lexsort((-spans, matches.truth_scores[missed]))]
    sheet = [
        _caption(f"False alarms: {false.sum()}, most confident first", COLUMNS * TILE_PX),
        *_rows(outcomes, matches.boxes[false], matches.scores[false], FALSE_COLOR),
        _caption(f"Misses: {len(missed)}, least noticed first", COLUMNS * TILE_PX),
        *_rows(outcomes, matches.truth_boxes[missed], matches.truth_scores[missed], MISSED_COLOR),
    ]
    path.write_bytes(cv2.imencode(".png", np.vstack(sheet))[1].tobytes())


def _rows(
    outcomes: Sequence[Outcome], places: Array, scores: Array, color: tuple[int, int, int]
) -> list[Array]:
    tiles: list[Array] = []
    shown = np.zeros(len(outcomes), int)
    for place, score in zip(places, scores, strict=True):
        index = int(place[0])
        if shown[index] < MAX_PER_PICTURE and len(tiles) < COLUMNS * ROWS:
            shown[index] += 1
            tiles.append(_tile(outcomes[index], place[None, 1:], score, color))
    tiles += [np.zeros((TILE_PX + CAPTION_PX, TILE_PX, 3), np.uint8)] * (-len(tiles) % COLUMNS)
    return [np.hstack(tiles[start : start + COLUMNS]) for start in range(0, len(tiles), COLUMNS)]


def _tile(outcome: Outcome, box: Array, score: float, color: tuple[int, int, int]) -> Array:
    zoom = TILE_PX / max(CONTEXT * sizes(box).max(), MIN_VIEW_PX)
    shift = TILE_PX / 2 - zoom * centres(box)[0]
    matrix = np.column_stack([zoom * np.eye(2), shift + (zoom - 1) / 2])
    tile = cv2.warpAffine(outcome.picture.load()[0], matrix, (TILE_PX, TILE_PX))
    draw_boxes(tile, box * zoom + np.tile(shift, 2), [f"{score:.2f}"], [color])
    return np.vstack([tile, _caption(Path(outcome.picture.name).stem[-21:], TILE_PX)])


def _caption(text: str, width: int) -> Array:
    strip = np.zeros((CAPTION_PX, width, 3), np.uint8)
    return cv2.putText(strip, text, (2, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.36, (255, 255, 255), 1, cv2.LINE_AA)
