"""Everything that a camera could see: ground, light, scenery and animals. It knows of no aircraft."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import Array
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.bodies import LOOK_ALIKE_SHARES, look_alike
from goosesight_tools.sim.ellipsoids import Ellipsoids
from goosesight_tools.sim.terrain import Terrain


class Habit(Protocol):
    def decide(self, animal: Animal, time_s: float) -> Intent:
        """What the animal wants now. Called at every step."""


@dataclass(frozen=True)
class Light:
    to_sun_ned: Array  # a unit vector
    sun_share: float  # of the light on level ground; the rest comes from the sky. 0 is overcast
    gain_bgr: Array  # exposure and white balance

    @staticmethod
    def random(rng: np.random.Generator, spread: float) -> "Light":
        """A fair day when `spread` is 0; anything from a dull dusk to a glaring noon when it is 1."""
        elevation_rad = math.radians(48 + rng.uniform(-1, 1) * (12 + 20 * spread))
        to_sun_ned = matrix_from_rpy(0, elevation_rad, rng.uniform(0, math.tau))[:, 0]
        warmth = 0.02 + spread * rng.normal(0, 0.05)
        exposure = 1.05 + spread * rng.uniform(-0.35, 0.3)
        sun_share = max(0.5 + spread * rng.uniform(-0.7, 0.25), 0)
        return Light(to_sun_ned, sun_share, exposure * np.array([1 - warmth, 1, 1 + warmth]))


@dataclass
class World:
    terrain: Terrain
    light: Light
    scenery: list[Ellipsoids] = field(default_factory=list)  # in NED
    animals: list[Animal] = field(default_factory=list)
    habits: dict[int, Habit] = field(default_factory=dict)  # by id; an animal without one keeps its intent
    time_s: float = 0.0

    def step(self, dt_s: float) -> None:
        for animal in self.animals:
            if animal.id in self.habits:
                animal.intent = self.habits[animal.id].decide(animal, self.time_s)
            animal.step(dt_s)
        self.time_s += dt_s


def scenery(
    places_ned_m: Array, rng: np.random.Generator, shares: Sequence[float] = LOOK_ALIKE_SHARES
) -> list[Ellipsoids]:
    """A look-alike at each of (N, 3) places."""
    turns = [matrix_from_rpy(0, 0, yaw_rad) for yaw_rad in rng.uniform(0, math.tau, len(places_ned_m))]
    return [
        look_alike(rng, shares).mapped(turn, place) for turn, place in zip(turns, places_ned_m, strict=True)
    ]


def flock_places(count: int, spacing_m: float, rng: np.random.Generator) -> Array:
    """(count, 3) places round the origin, on a shaken hexagonal grid with a pitch of `spacing_m`."""
    reach = math.isqrt(count) + 1
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    grid = rows + columns * np.exp(1j * math.pi / 3)
    # The scatter leaves gaps and stragglers at the edge, so that the grid does not show.
    chosen = grid[np.argsort(np.abs(grid) + rng.uniform(0, 1.2, len(grid)))[:count]]
    chosen = chosen + rng.uniform(0, 0.15, count) * np.exp(1j * rng.uniform(0, math.tau, count))
    chosen = (chosen - chosen.sum() / max(count, 1)) * spacing_m * np.exp(1j * rng.uniform(0, math.tau))
    return np.stack([chosen.real, chosen.imag, np.zeros(count)], axis=1)
