"""A scenario's world: a flock round the origin, a pond behind it, and people and dogs to its sides."""

import math

import numpy as np

from goosesight.core.units import Array
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.habits import TakeOff, Wander, level_direction
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.terrain import park
from goosesight_tools.sim.world import Light, World, flock_places, scenery

LOOK_ALIKES, LOOK_ALIKES_WITHIN_M = 36, 30.0
GRAZING_RADIUS = 0.4  # of the spacing, so that neighbours seldom touch
TAKEOFF_SHARE = (0.55, 0.8)  # of the duration


class Scene:
    def __init__(self, scenario: Scenario, seeds: np.random.SeedSequence) -> None:
        self._scenario = scenario
        # Apart, so that a change in the number of animals leaves the ground and the light alone.
        self._ground_seed, self._animal_seed, layout_seed = seeds.spawn(3)
        rng = np.random.default_rng(layout_seed)
        self.bearing_rad = rng.uniform(-math.pi, math.pi)  # from the aircraft, over the flock, to the pond
        # Along the shore and a little away from it.
        self._walk_rad = self.bearing_rad + rng.choice([-1, 1]) * math.radians(rng.uniform(95, 125))
        self.flock_velocity_ned_m_s = (scenario.goose_speed_m_s or 0.0) * level_direction(self._walk_rad)
        self._places_ned_m = flock_places(scenario.geese, scenario.spacing_m, rng)
        self._radius_m = float(np.linalg.norm(self._places_ned_m, axis=1).max(initial=0)) + 1

    def world(self) -> World:
        """A fresh world, as it is at the first exposure."""
        rng = np.random.default_rng(self._ground_seed)
        shore_m = self._radius_m + 5
        world = World(park(rng, shore_m, self.bearing_rad), Light.random(rng, spread=0))
        places = rng.uniform(-1, 1, (LOOK_ALIKES, 3)) * (LOOK_ALIKES_WITHIN_M, LOOK_ALIKES_WITHIN_M, 0)
        ashore = places @ level_direction(self.bearing_rad) < shore_m
        world.scenery = scenery(places[ashore & (self._from_flock_m(places) > self._radius_m)], rng)

        rng = np.random.default_rng(self._animal_seed)
        for place in self._places_ned_m:
            self._add_goose(world, place, rng)
        for label in ["person"] * self._scenario.people + ["dog"] * self._scenario.dogs:
            self._add_passer_by(world, label, rng)
        return world

    def _from_flock_m(self, places_ned_m: Array) -> Array:
        """How near the flock's centre ever comes to each of (N, 3) places."""
        direction = level_direction(self._walk_rad)
        walk_m = (self._scenario.goose_speed_m_s or 0.0) * self._scenario.duration_s
        nearest = np.clip(places_ned_m @ direction, 0, walk_m)[:, None] * direction
        distances_m: Array = np.linalg.norm(places_ned_m - nearest, axis=1)
        return distances_m

    def _add_goose(self, world: World, place_ned_m: Array, rng: np.random.Generator) -> None:
        scenario, id = self._scenario, len(world.animals) + 1
        if scenario.goose_speed_m_s is None:
            intent = Intent(rng.uniform(0, math.tau), stoop=float(rng.random() < 0.4))
            world.habits[id] = Wander(place_ned_m, GRAZING_RADIUS * scenario.spacing_m, child_rng(rng))
        else:
            intent = Intent(self._walk_rad, scenario.goose_speed_m_s)
        world.animals.append(Animal.at(id, "goose", place_ned_m, intent, rng))
        at_s, away_rad = scenario.duration_s * rng.uniform(*TAKEOFF_SHARE), rng.normal(self.bearing_rad, 0.2)
        if scenario.takeoffs and id % 2:
            world.habits[id] = TakeOff(world.habits.get(id), at_s, away_rad)

    def _add_passer_by(self, world: World, label: str, rng: np.random.Generator) -> None:
        id = len(world.animals) + 1
        aside_rad = self.bearing_rad + rng.choice([-1, 1]) * math.radians(rng.uniform(62, 90))
        home_ned_m = (self._radius_m + rng.uniform(2.5, 4)) * level_direction(aside_rad)
        world.animals.append(Animal.at(id, label, home_ned_m, Intent(rng.uniform(0, math.tau)), rng))
        world.habits[id] = Wander(home_ned_m, 2.5, child_rng(rng))


def child_rng(rng: np.random.Generator) -> np.random.Generator:
    return np.random.default_rng(rng.integers(2**63))
