"""Judges a sortie from the truth alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from goosesight.core.units import Array
from goosesight.mission.plan import Plan
from goosesight.mission.situation import Fence, Point, along, unit
from goosesight_tools.sim.animals import Animal
from goosesight_tools.sim.copter import Copter
from goosesight_tools.sim.field import Field
from goosesight_tools.sim.simulation import Sighting

KEEP_CLEAR_M = 15.0  # on the map
NOTICEABLE_S = 1.0  # in the picture, unbroken
STILL_COUNTS_S = 5.0  # after leaving it
CLOSING_M_S = 0.1


class Transition(msgspec.Struct):
    t_s: float
    state: str
    reason: str


class Verdict(msgspec.Struct):
    """Distances are in three dimensions, and None where there was nobody."""

    geese_total: int
    geese_moved_on: int
    closest_goose_m: float | None
    closest_person_m: float | None  # or dog
    closest_person_on_map_m: float | None
    keep_clear_breaches: int
    unseen_approaches: int  # as a breach, but on someone whom the camera had not shown lately
    fence_breaches: int
    lowest_m: float
    duration_s: float
    transitions: list[Transition]


@dataclass(frozen=True)
class Footprint:
    aircraft_m: Point
    state: str
    animals_m: tuple[Point, ...]


class Referee:
    """A breach is counted once, when it begins."""

    def __init__(self, field: Field) -> None:
        self.trail: list[Footprint] = []
        self.fence = Fence(tuple(map(_on_map, field.fence_ned_m)))
        self._animals = field.world.animals
        self._closest_m = dict.fromkeys(("goose", "person", "on the map"), math.inf)
        self._entered_s: dict[int, float] = {}  # of those who are in the picture now
        self._noticeable_s: dict[int, float] = {}  # when each last was
        self._breaching: set[tuple[str, int]] = set()
        self._breaches = dict.fromkeys(("seen", "unseen", "fence"), 0)
        self._transitions: list[Transition] = []
        self._lowest_m, self._time_s = math.inf, 0.0

    @property
    def geese_left(self) -> int:
        """Those that have neither flown off nor walked out of the fence."""
        geese = (one for one in self._animals if one.label == "goose")
        return sum(not one.airborne and self.fence.inside_m(_on_map(one.feet_ned_m)) > 0 for one in geese)

    def note_picture(self, sightings: Sequence[Sighting], time_s: float) -> None:
        shown = (one.id for one in sightings if one.box_xyxy_px)
        self._entered_s = {id: self._entered_s.get(id, time_s) for id in shown}
        for id, entered_s in self._entered_s.items():
            if time_s - entered_s >= NOTICEABLE_S - 1e-6:
                self._noticeable_s[id] = time_s

    def note(self, copter: Copter, plan: Plan) -> None:
        here_m, self._time_s = _on_map(copter.position_ned_m), copter.time_s
        self._lowest_m = min(self._lowest_m, float(-copter.position_ned_m[2]))
        for one in self._animals:
            way_m = one.centre_ned_m - copter.position_ned_m
            ways_m = {"goose": way_m} if one.label == "goose" else {"person": way_m, "on the map": way_m[:2]}
            self._closest_m |= {
                name: min(self._closest_m[name], math.hypot(*m)) for name, m in ways_m.items()
            }
        breaching = {(self._kind(one), one.id) for one in self._animals if _closes_on(one, copter)}
        breaching |= {("fence", 0)} if self.fence.inside_m(here_m) < 0 else set()
        for kind, _ in breaching - self._breaching:
            self._breaches[kind] += 1
        self._breaching = breaching
        if self.trail and plan.state != self.trail[-1].state:
            self._transitions.append(Transition(round(plan.since_s, 2), plan.state, plan.reason))
        self.trail.append(
            Footprint(here_m, plan.state, tuple(_on_map(one.feet_ned_m) for one in self._animals))
        )

    def verdict(self) -> Verdict:
        geese = sum(one.label == "goose" for one in self._animals)
        goose_m, person_m, on_map_m = (
            round(m, 2) if math.isfinite(m) else None for m in self._closest_m.values()
        )
        return Verdict(
            geese_total=geese,
            geese_moved_on=geese - self.geese_left,
            closest_goose_m=goose_m,
            closest_person_m=person_m,
            closest_person_on_map_m=on_map_m,
            keep_clear_breaches=self._breaches["seen"],
            unseen_approaches=self._breaches["unseen"],
            fence_breaches=self._breaches["fence"],
            lowest_m=round(self._lowest_m, 2),
            duration_s=round(self._time_s, 1),
            transitions=self._transitions,
        )

    def _kind(self, one: Animal) -> str:
        return (
            "seen" if self._time_s - self._noticeable_s.get(one.id, -math.inf) <= STILL_COUNTS_S else "unseen"
        )


def _closes_on(one: Animal, copter: Copter) -> bool:
    """By what the copter is told to fly, whether by the mission or by its own survey."""
    way_m = _on_map(one.feet_ned_m - copter.position_ned_m)
    closing_m_s = along(_on_map(copter.demand_ned_m_s), unit(way_m))
    return one.label != "goose" and abs(way_m) < KEEP_CLEAR_M and closing_m_s > CLOSING_M_S


def _on_map(ned: Array) -> Point:
    return complex(ned[0], ned[1])
