"""A sortie's world: a fenced lawn with flocks on it, a survey over it, and a walker with a dog."""

import math
from collections.abc import Callable

import numpy as np

from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import Array
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.bodies import LOOK_ALIKE_SHARES
from goosesight_tools.sim.habits import Stroll, Wander, Wariness, Wary, level_direction
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.scene import GRAZING_RADIUS, child_rng
from goosesight_tools.sim.terrain import park
from goosesight_tools.sim.world import Light, World, flock_places, scenery

# A lawn has stones, tufts and litter. Rough ground has logs and posts too. From nests, no goose leaves.
SITES = ("lawn", "rough", "nests")
MOWN_SHARES = (0.58, 0.3, 0.0, 0.0, 0.12)
# Along the survey's lines, and across them towards the pond.
FENCE_M = np.array([(-38, -28, 0), (38, -28, 0), (38, 18, 0), (26, 28, 0), (-38, 28, 0)])
SURVEY_M = np.array([(-30, -9, -10), (26, -9, -10), (26, 9, -10), (-30, 9, -10)])
SURVEY_M_S = 3.0
SHORE_M = 30.0
FLOCKS_WITHIN_M, FLOCKS_APART_M = (20, 13, 0), 16.0
LOOK_ALIKES, LOOK_ALIKES_WITHIN_M = 60, (48, 30, 0)  # as dense as in a scripted flight
WALK_FROM_M, WALK_STARTS_S = 45.0, (0.0, 30.0)
WALK_FROM_AIRCRAFT_M = 35.0  # they wander in: no pilot would start a survey over them
WALKS_END_S = 90.0
DOG_ROAMS_M = 5.0


class Field:
    """`threat_ned_m` tells the geese where the aircraft is. `site` is one of SITES."""

    def __init__(
        self,
        scenario: Scenario,
        seeds: np.random.SeedSequence,
        threat_ned_m: Callable[[], Array],
        site: str = "lawn",
    ) -> None:
        ground, self._rng = map(np.random.default_rng, seeds.spawn(2))
        bearing_rad = ground.uniform(0, math.tau)
        self._ned_from_field = matrix_from_rpy(0, 0, bearing_rad)
        self.fence_ned_m, self.survey_ned_m = self._placed(FENCE_M), self._placed(SURVEY_M)
        self.world = World(park(ground, SHORE_M, bearing_rad + math.pi / 2), Light.random(ground, spread=0))
        strewn_m = ground.uniform(-1, 1, (LOOK_ALIKES, 3)) * LOOK_ALIKES_WITHIN_M
        self.world.scenery = scenery(
            self._placed(strewn_m), ground, LOOK_ALIKE_SHARES if site == "rough" else MOWN_SHARES
        )
        first = round(scenario.geese * self._rng.choice([1, self._rng.uniform(0.3, 0.7)]))
        homes_m = self._homes_m()
        for count, home_m in zip((first, scenario.geese - first), homes_m, strict=True):
            self._add_flock(count, home_m, scenario.spacing_m, None if site == "nests" else threat_ned_m)
        self._add_walkers(scenario.people, scenario.dogs, homes_m[0])

    def _placed(self, field_m: Array) -> Array:
        placed: Array = field_m @ self._ned_from_field.T
        return placed

    def _homes_m(self) -> Array:
        while True:
            homes_m = self._placed(self._rng.uniform(-1, 1, (2, 3)) * FLOCKS_WITHIN_M)
            if math.dist(*homes_m) > FLOCKS_APART_M:
                return homes_m

    def _add_flock(
        self, count: int, home_m: Array, spacing_m: float, threat_ned_m: Callable[[], Array] | None
    ) -> None:
        rng, wariness = self._rng, Wariness.random(self._rng)
        flock: list[Animal] = []
        for place_m in home_m + flock_places(count, spacing_m, rng):
            flock.append(goose := self._add("goose", place_m))
            grazing = Wander(place_m, GRAZING_RADIUS * spacing_m, child_rng(rng))
            self.world.habits[goose.id] = (
                Wary(grazing, wariness, threat_ned_m, flock, child_rng(rng)) if threat_ned_m else grazing
            )

    def _add_walkers(self, people: int, dogs: int, flock_m: Array) -> None:
        """Each walk crosses the field near the first flock. A dog goes with a person, if there is one."""
        rng = self._rng
        for walk in range(max(people, dogs)):
            start_m = self.survey_ned_m[0]
            while math.dist(start_m, self.survey_ned_m[0]) < WALK_FROM_AIRCRAFT_M:
                way = level_direction(rng.uniform(0, math.tau))
                start_m = flock_m + rng.uniform(-8, 8, 3) * (1, 1, 0) - WALK_FROM_M * way
            velocity_m_s, start_s = rng.uniform(1.1, 1.5) * way, rng.uniform(*WALK_STARTS_S)
            for label, count, roams_m in (("person", people, 1.5), ("dog", dogs, DOG_ROAMS_M)):
                if walk < count:
                    stroll = Stroll(start_m, velocity_m_s, start_s, roams_m, child_rng(rng))
                    self.world.habits[self._add(label, start_m + way * roams_m).id] = stroll

    def _add(self, label: str, place_ned_m: Array) -> Animal:
        intent = Intent(self._rng.uniform(0, math.tau))
        self.world.animals.append(
            Animal.at(len(self.world.animals) + 1, label, place_ned_m, intent, self._rng)
        )
        return self.world.animals[-1]
