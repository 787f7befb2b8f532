"""The tracks as rows, and those as CSV and GeoJSON."""

import csv
import io
from datetime import datetime, timedelta, timezone
from typing import Any

import msgspec

from goosesight.core.geodesy import Geodetic
from goosesight_tools.report.census import Census
from goosesight_tools.report.flight import FlightLog
from goosesight_tools.report.tracks import Track

FORMULA_STARTS = ("=", "+", "-", "@")
DEGREE_DIGITS = 7  # about a centimetre


class Row(msgspec.Struct, kw_only=True):
    """A place is where the track was last seen. What is unknown is None."""

    track: int
    bird: int | None
    label: str
    role: str
    first_seen_utc: str
    first_seen_s: float
    last_seen_s: float
    confidence: float
    flew: bool
    closest_seen_m: float | None
    closest_m: float | None
    north_m: float | None = None
    east_m: float | None = None
    sigma_m: float | None = None
    lat_deg: float | None = None
    lon_deg: float | None = None


def rows_of(flight: FlightLog, census: Census) -> list[Row]:
    return [_row(track, flight, census) for _, track in sorted(flight.tracks.by_id.items())]


def utc(flight: FlightLog, t_s: float) -> datetime:
    return datetime.fromtimestamp(0, timezone.utc) + timedelta(0, t_s, (flight.start_ns or 0) // 1000)


def as_csv(rows: list[Row]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(Row.__struct_fields__)
    writer.writerows(map(_cell, msgspec.structs.astuple(row)) for row in rows)
    return text.getvalue().encode()


def as_geojson(rows: list[Row], flight: FlightLog) -> bytes:
    features = [
        {"type": "Feature", "id": row.track, "geometry": _geometry(row, flight), "properties": row}
        for row in rows
    ]
    return msgspec.json.encode({"type": "FeatureCollection", "features": features}) + b"\n"


def _row(track: Track, flight: FlightLog, census: Census) -> Row:
    row = Row(
        track=track.id,
        bird=census.bird_of.get(track.id),
        label=track.label,
        role=track.role,
        first_seen_utc=f"{utc(flight, track.first_s):%Y-%m-%dT%H:%M:%SZ}",
        first_seen_s=round(track.first_s, 2),
        last_seen_s=round(track.last_s, 2),
        confidence=round(track.confidence, 3),
        flew=track.flew,
        closest_seen_m=round(track.nearest_seen.range_m, 2) if track.nearest_seen else None,
        closest_m=round(track.nearest.range_m, 2) if track.nearest else None,
    )
    for fix in track.fixes[-1:]:
        row.north_m, row.east_m, _ = flight.route.on_map(fix.epoch, fix.position_ned_m).round(2).tolist()
        row.sigma_m = round(fix.sigma_m, 2)
        if place := flight.route.on_earth(fix.epoch, fix.position_ned_m):
            row.lon_deg, row.lat_deg = _coordinates(place)
    return row


def _cell(value: object) -> object:
    """A spreadsheet would run a class name such as =1+1; after an apostrophe it is text."""
    if isinstance(value, str) and (
        value.lstrip().startswith(FORMULA_STARTS) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return str(value).lower() if isinstance(value, bool) else value


def _geometry(row: Row, flight: FlightLog) -> dict[str, Any] | None:
    """RFC 7946 allows only WGS84, and null for a feature that has no place."""
    places = (flight.route.on_earth(f.epoch, f.position_ned_m) for f in flight.tracks.by_id[row.track].fixes)
    points = [_coordinates(place) for place in places if place]
    if len(set(points)) > 1:
        return {"type": "LineString", "coordinates": points}
    return {"type": "Point", "coordinates": points[0]} if points else None


def _coordinates(place: Geodetic) -> tuple[float, float]:
    return round(place.lon_deg, DEGREE_DIGITS), round(place.lat_deg, DEGREE_DIGITS)
