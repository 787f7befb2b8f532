"""Fills in the page. The template escapes all text, and the page loads nothing from anywhere."""

import base64
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

import jinja2
import numpy as np

from goosesight.core.health import EXPLANATIONS
from goosesight.core.result import Role
from goosesight.output.summary import counted
from goosesight_tools.report import drawings
from goosesight_tools.report.census import Census
from goosesight_tools.report.exports import Row, utc
from goosesight_tools.report.flight import FlightLog
from goosesight_tools.report.timeline import Span
from goosesight_tools.report.tracks import Track

CLOSEST_SHOWN = 5
SHORTEST_S = 0.1  # a recording of one frame still needs a time axis


@dataclass(frozen=True)
class Lane:
    name: str
    kind: str  # its colour
    path: str
    total_s: float
    times: int
    meaning: str = ""


def render(flight: FlightLog, census: Census, rows: list[Row], notes: list[str]) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(clock=clock, counted=counted, base64=lambda b: base64.b64encode(b).decode())
    end_s = max(flight.duration_s, SHORTEST_S)
    # Every link is sent a frame at once, so the busiest speaks for all.
    latency_ms = max(flight.statuses.latency_ms.values(), key=len, default=[])
    page = environment.get_template("page.html").render(
        flight=flight,
        census=census,
        rows=rows,
        notes=notes,
        started=utc(flight, 0),
        version=metadata.version("goosesight"),
        classes=Counter({row.bird: row.label for row in rows if row.bird}.values()).most_common(),
        flown_m=_flown_m(flight),
        closest={role: _closest(flight, role) for role in ("target", "keep_clear")},
        map=drawings.draw_map(flight),
        end_s=end_s,
        ticks_s=drawings.ticks_s(end_s),
        health=_lanes(flight.timeline.health(end_s), end_s),
        faults=list(_fault_lanes(flight, end_s)),
        mission=_lanes(_mission_spans(flight, end_s), end_s, "mission"),
        latency=drawings.draw_plot(latency_ms, end_s),
        temperature=drawings.draw_plot(flight.timeline.figures["temp_c"], end_s),
        power=drawings.draw_plot(flight.timeline.figures["watts"], end_s),
    )
    return page.encode(errors="replace")  # a file's name need not be UTF-8


def clock(t_s: float, digits: int = 1) -> str:
    minutes, seconds = divmod(round(t_s, digits), 60)
    return f"{minutes:.0f}:{seconds:0{2 + digits + bool(digits)}.{digits}f}"


def _flown_m(flight: FlightLog) -> float:
    """From a point a second, as an estimate's jitter would add up."""
    ends = (np.r_[leg[:-1:5], leg[-1:]][:, 1:3] for leg in flight.route.legs())
    return sum(float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum()) for points in ends)


def _closest(flight: FlightLog, role: Role) -> list[Track]:
    ranged = {one.id: one.nearest.range_m for one in flight.tracks.of_role(role) if one.nearest}
    return [flight.tracks.by_id[track] for track in sorted(ranged, key=ranged.__getitem__)[:CLOSEST_SHOWN]]


def _lanes(spans: list[Span], end_s: float, kind: str = "", meaning: str = "") -> list[Lane]:
    by_name: dict[str, list[Span]] = {}
    for span in spans:
        by_name.setdefault(span.name, []).append(span)
    return [
        Lane(name, kind or name, drawings.draw_spans(own, end_s), _total_s(own), len(own), meaning)
        for name, own in by_name.items()
    ]


def _total_s(spans: list[Span]) -> float:
    return sum(span.end_s - span.start_s for span in spans)


def _fault_lanes(flight: FlightLog, end_s: float) -> Iterator[Lane]:
    for fault, spans in flight.timeline.faults(end_s).items():
        yield from _lanes(spans, end_s, fault.health, ": ".join(EXPLANATIONS.get(fault, ())))


def _mission_spans(flight: FlightLog, end_s: float) -> list[Span]:
    transitions = flight.mission.transitions
    ends_s = [*(one.t_s for one in transitions[1:]), end_s]
    return [Span(one.state, one.t_s, until_s) for one, until_s in zip(transitions, ends_s, strict=False)]
