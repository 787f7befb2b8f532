"""The `[mission]` table. Its lower bounds are what no config may waive."""

import itertools
from typing import Annotated

import msgspec
from msgspec import Meta

from goosesight.core.geodesy import Geodetic
from goosesight.mavlink.urls import parse_url

MAX_FENCE_SPAN_M, LEAST_FENCE_M2 = 10_000, 100

Corner = tuple[Annotated[float, Meta(ge=-89, le=89)], Annotated[float, Meta(ge=-180, le=180)]]
Height = Annotated[float, Meta(ge=4, le=120)]
Distance = Annotated[float, Meta(ge=3, le=100)]
Seconds = Annotated[float, Meta(ge=1, le=86_400)]


class MissionSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str = "udpout:127.0.0.1:14551"
    switch_channel: Annotated[int, Meta(ge=5, le=16)] = 8

    # The limits.
    fence: Annotated[tuple[Corner, ...], Meta(max_length=256)] = ()  # latitude and longitude, in order
    floor_m: Height = 5.0
    ceiling_m: Height = 30.0
    max_speed_m_s: Annotated[float, Meta(ge=0.5, le=10)] = 3.0
    animal_distance_m: Distance = 4.0
    berth_m: Annotated[float, Meta(ge=15, le=200)] = 16.0  # on the map, round people and dogs
    remember_s: Annotated[float, Meta(ge=5, le=600)] = 10.0
    min_clearance_m: Annotated[float, Meta(ge=1, le=50)] = 2.0
    min_battery_percent: Annotated[int, Meta(ge=0, le=100)] = 30

    # The behaviour.
    push_towards_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None  # clockwise from north
    deter_height_m: Height = 6.0
    standoff_m: Distance = 4.0  # on the map, from the nearest bird
    give_up_s: Seconds = 15.0
    cool_down_s: Seconds = 1800.0

    def __post_init__(self) -> None:
        parse_url(self.url)
        if not self.floor_m < self.deter_height_m < self.ceiling_m:
            raise ValueError("deter_height_m must lie between floor_m and ceiling_m")
        if self.fence and len(set(self.fence)) < 3:
            raise ValueError("fence needs three corners or more, each [latitude, longitude]")
        corners = [Geodetic(*corner, 0) for corner in self.fence]
        offsets_m = [corners[0].offset_to(corner)[:2] for corner in corners]
        if any(max(map(abs, offset_m)) > MAX_FENCE_SPAN_M for offset_m in offsets_m):
            raise ValueError("fence is over 10 km across; look for a mistyped corner")
        if corners and not _simple([complex(*offset_m) for offset_m in offsets_m]):
            raise ValueError(
                "fence crosses itself or encloses nothing; list its corners in order round the field"
            )


def _simple(corners_m: list[complex]) -> bool:
    def turn(a: complex, b: complex, c: complex) -> float:
        return ((b - a).conjugate() * (c - a)).imag

    edges = list(zip(corners_m, corners_m[1:] + corners_m[:1], strict=True))
    crossing = any(
        turn(a, b, c) * turn(a, b, d) < 0 and turn(c, d, a) * turn(c, d, b) < 0
        for (a, b), (c, d) in itertools.combinations(edges, 2)
    )
    return not crossing and abs(sum(turn(0, a, b) for a, b in edges)) / 2 >= LEAST_FENCE_M2
