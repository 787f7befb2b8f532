"""The geometry of the page's map and plots, as SVG path data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from goosesight.core.units import Array
from goosesight_tools.report.flight import FlightLog
from goosesight_tools.report.timeline import HOLD_S, Span
from goosesight_tools.report.tracks import Track

MAP_ASPECT, MAP_MARGIN, LEAST_MAP_M = 16 / 9, 1.25, 10.0
PLOT_WIDTH, PLOT_HEIGHT = 1000, 100  # in the plots' own units; the page stretches them
TICK_STEPS_S = (0.2, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 86_400)


@dataclass(frozen=True)
class Map:
    """In metres, with x to the east and y to the south."""

    box: tuple[float, float, float, float]  # left, top, width, height
    scale_m: float
    path: str
    start: str
    end: str
    trails: list[tuple[Track, str, str]]  # each with its line, and its last place


@dataclass(frozen=True)
class Plot:
    path: str
    top: float  # the axis starts at 0, or at `bottom` if that is less
    bottom: float
    median: float
    p95: float
    most: float


def draw_map(flight: FlightLog) -> Map | None:
    if not (legs := [_on_paper(leg[:, 1:]) for leg in flight.route.legs()]):
        return None
    trails = [
        (track, _on_paper(np.array([flight.route.on_map(f.epoch, f.position_ned_m) for f in track.fixes])))
        for track in flight.tracks.by_id.values()
        if track.fixes
    ]
    trails.sort(key=lambda pair: pair[0].role == "keep_clear")  # people are drawn last, so on top
    points = np.concatenate([*legs, *(trail for _, trail in trails)])
    low, high = points.min(axis=0), points.max(axis=0)
    height = MAP_MARGIN * max(LEAST_MAP_M, *((high - low) / (MAP_ASPECT, 1)))
    size = np.array([MAP_ASPECT * height, height])
    left, top, width, height = np.r_[(low + high - size) / 2, size].round(2).tolist()
    return Map(
        (left, top, width, height),
        _round_below(width / 5),
        "".join(map(_line, legs)),
        _line(legs[0][:1]),
        _line(legs[-1][-1:]),
        [(track, _line(trail), _line(trail[-1:])) for track, trail in trails],
    )


def draw_plot(samples: Sequence[tuple[float, float]], end_s: float) -> Plot | None:
    """The least and the greatest of each column, so that no spike is lost; broken where samples stop."""
    if not samples:
        return None
    t_s, values = np.array(sorted(samples)).T
    most = float(values.max())
    step = _round_below(max(most, 1) / 4)
    top, bottom = step * (max(most, 0) // step + 1), min(0, math.floor(values.min()))
    x, y = (t_s / end_s * PLOT_WIDTH).round(), (top - values) / (top - bottom) * PLOT_HEIGHT
    lines = []
    for run in np.split(np.arange(len(x)), np.flatnonzero(np.diff(t_s) > 2 * HOLD_S) + 1):
        columns, firsts = np.unique(x[run], return_index=True)
        extremes = np.c_[np.maximum.reduceat(y[run], firsts), np.minimum.reduceat(y[run], firsts)]
        lines.append(_line(np.c_[columns.repeat(2), extremes.ravel()]))
    return Plot("".join(lines), top, bottom, float(np.median(values)), float(np.percentile(values, 95)), most)


def draw_spans(spans: Iterable[Span], end_s: float) -> str:
    """Each at least one unit wide, so that a fault of a single frame shows."""
    covered = np.zeros(PLOT_WIDTH, bool)
    for span in spans:
        left = min(round(span.start_s / end_s * PLOT_WIDTH), PLOT_WIDTH - 1)
        covered[left : max(left + 1, round(span.end_s / end_s * PLOT_WIDTH))] = True
    edges = np.flatnonzero(np.diff(covered, prepend=False, append=False)).reshape(-1, 2)
    return "".join(f"M{left} 0H{right}V1H{left}Z" for left, right in edges.tolist())


def ticks_s(end_s: float) -> list[float]:
    step_s = next((step for step in TICK_STEPS_S if end_s / step <= 8), end_s / 4)
    return [step_s * index for index in range(int(0.96 * end_s / step_s) + 1)]


def _on_paper(ned_m: Array) -> Array:
    points: Array = np.c_[ned_m[:, 1], -ned_m[:, 0]]
    return points


def _line(points: Array) -> str:
    """A single point becomes a dot, by the line's round cap."""
    return "M" + " ".join(f"{x:g} {y:g}" for x, y in points.round(2).tolist()) + "h0"


def _round_below(value: float) -> float:
    """The greatest of 1, 2, 5, 10, 20 and so on that is no more than the value."""
    power = 10.0 ** math.floor(math.log10(value))
    return max((digit * power for digit in (2, 5) if digit * power <= value), default=power)
