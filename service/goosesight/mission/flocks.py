"""Birds as groups, and the side from which to move one."""

import cmath
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from goosesight.mission.limits import may_be_at
from goosesight.mission.settings import MissionSettings
from goosesight.mission.situation import Point, Situation, along, unit

NEIGHBOUR_M = 6.0  # birds this near each other act as one
# Tried in turn, from the best way to push. Never more than square to it: that may be a runway.
DEVIATIONS_DEG = (0, 20, -20, 40, -40, 60, -60, 80, -80)
AT_PEOPLE = math.cos(math.radians(45))


@dataclass(frozen=True)
class Flock:
    places_m: tuple[Point, ...]

    @cached_property
    def centre_m(self) -> Point:
        return sum(self.places_m) / len(self.places_m)

    @cached_property
    def radius_m(self) -> float:
        return max(abs(place_m - self.centre_m) for place_m in self.places_m)

    def reaches(self, place_m: Point) -> bool:
        return abs(place_m - self.centre_m) < self.radius_m + NEIGHBOUR_M

    def behind(self, push: Point, by_m: float) -> Point:
        """The place on the line through its centre that is so far behind its hindmost bird."""
        hindmost_m = min(along(place_m - self.centre_m, push) for place_m in self.places_m)
        return self.centre_m + push * (hindmost_m - by_m)


def flocks_of(places_m: Iterable[Point]) -> Iterator[Flock]:
    left = list(places_m)
    while left:
        group = [left.pop()]
        for member_m in group:  # which grows as neighbours are found
            group += [place_m for place_m in left if abs(place_m - member_m) < NEIGHBOUR_M]
            left = [place_m for place_m in left if not abs(place_m - member_m) < NEIGHBOUR_M]
        yield Flock(tuple(group))


def way_to_push(flock: Flock, now: Situation, settings: MissionSettings) -> Point | None:
    """As configured, else away from people, else away from us. Never at people."""
    to_people = sorted((person.place_m - flock.centre_m for person in now.without_glimpses.people), key=abs)
    if settings.push_towards_deg is not None:
        best = cmath.rect(1, math.radians(settings.push_towards_deg))
    else:
        best = -unit(to_people[0]) if to_people else unit(flock.centre_m - now.aircraft.place_m)
    for deviation_deg in DEVIATIONS_DEG:
        push = best * cmath.rect(1, math.radians(deviation_deg))
        if may_push(flock, push, now, settings):
            return push
    return None


def may_push(flock: Flock, push: Point, now: Situation, settings: MissionSettings) -> bool:
    now = now.without_glimpses
    return may_be_at(flock.behind(push, settings.standoff_m), now, settings) and all(
        along(unit(person.place_m - flock.centre_m), push) < AT_PEOPLE for person in now.people
    )
