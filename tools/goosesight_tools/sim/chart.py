"""A sortie from above, drawn from the truth."""

import itertools
import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from goosesight.core.units import Array
from goosesight.mission.situation import Point
from goosesight.output.overlay import FONT, Color
from goosesight_tools.sim.sortie import Sortie

PAPER, LAWN, INK, FAINT = (250, 250, 250), (222, 240, 226), (60, 60, 60), (170, 180, 170)
LABELS: dict[str, Color] = {"goose": (40, 110, 150), "person": (50, 50, 220), "dog": (170, 110, 235)}
STATES: dict[str, Color] = {
    "search": (110, 110, 110),
    "confirm": (200, 190, 0),
    "approach": (220, 120, 20),
    "deter": (0, 150, 255),
    "retreat": (170, 40, 140),
    "resume": (70, 170, 60),
}
MARGIN_M, BAR_M = 10.0, 10
SUBPIXEL_BITS = 4


class Chart:
    """North is up. It keeps what it has drawn, so that a video's frames cost only their new strokes."""

    def __init__(self, sortie: Sortie, side_px: int) -> None:
        self._trail, self._animals, self._drawn = sortie.referee.trail, sortie.field.world.animals, 1
        corners_m = sortie.referee.fence.corners_m
        self._side_px, self._zoom = side_px, side_px / 480
        self._px_per_m = side_px / 2 / (max(map(abs, corners_m)) + MARGIN_M)
        self._paper: Array = np.full((side_px, side_px, 3), PAPER, np.uint8)
        cv2.fillPoly(self._paper, [self._pixels(corners_m)], LAWN, cv2.LINE_AA, SUBPIXEL_BITS)
        self._line([*corners_m, corners_m[0]], INK, 1)
        survey_m = [complex(*waypoint_m[:2]) for waypoint_m in sortie.field.survey_ned_m]
        self._line([*survey_m, survey_m[0]], FAINT, 1)

    def picture(self, caption: str) -> Array:
        for before, after in itertools.pairwise(self._trail[self._drawn - 1 :]):
            for animal, *way_m in zip(self._animals, before.animals_m, after.animals_m, strict=True):
                self._line(way_m, LABELS[animal.label], 1)
            self._line([before.aircraft_m, after.aircraft_m], STATES.get(after.state, INK), 2)
        self._drawn = max(len(self._trail), 1)
        picture = self._paper.copy()
        for now in self._trail[-1:]:
            for animal, place_m in zip(self._animals, now.animals_m, strict=True):
                self._dot(picture, place_m, LABELS[animal.label], 3)
            self._dot(picture, now.aircraft_m, (0, 0, 0), 5)
        self._letter(picture, caption)
        return picture

    def _letter(self, picture: Array, caption: str) -> None:
        row_px, foot_px = round(16 * self._zoom), self._side_px - round(6 * self._zoom)
        picture[: row_px + row_px // 3] = picture[foot_px - 2 * row_px :] = PAPER
        self._write(picture, caption, (row_px // 2, row_px), INK)
        for row, colors in enumerate((STATES, LABELS)):
            for column, (name, color) in enumerate(colors.items()):
                self._write(picture, name, (row_px // 2 + 5 * row_px * column, foot_px - row * row_px), color)
        left_px, level_px = row_px // 2 + 14 * row_px, foot_px - row_px - row_px // 4
        right_px = left_px + round(BAR_M * self._px_per_m)
        cv2.line(picture, (left_px, level_px), (right_px, level_px), INK, 2)
        self._write(picture, f" {BAR_M} m; north is up", (right_px, foot_px - row_px), INK)

    def _write(self, picture: Array, text: str, at_px: tuple[int, int], color: Color) -> None:
        cv2.putText(picture, text, at_px, FONT, 0.42 * self._zoom, color, 1, cv2.LINE_AA)

    def _pixels(self, places_m: Iterable[Point]) -> Array:
        places = np.array(list(places_m), complex) * self._px_per_m
        pixels = self._side_px / 2 + np.stack([places.imag, -places.real], axis=1)
        fixed: Array = np.round(pixels * 2**SUBPIXEL_BITS).astype(np.int32)
        return fixed

    def _line(self, places_m: Sequence[Point], color: Color, width_px: int) -> None:
        width_px = math.floor(width_px * self._zoom)
        cv2.polylines(
            self._paper, [self._pixels(places_m)], False, color, width_px, cv2.LINE_AA, SUBPIXEL_BITS
        )

    def _dot(self, picture: Array, place_m: Point, color: Color, radius_px: int) -> None:
        centre, radius = self._pixels([place_m])[0].tolist(), round(radius_px * self._zoom * 2**SUBPIXEL_BITS)
        cv2.circle(picture, centre, radius, color, cv2.FILLED, cv2.LINE_AA, SUBPIXEL_BITS)
