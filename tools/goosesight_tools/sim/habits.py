"""What animals choose to do. A habit sets an animal's intent, and its body follows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from goosesight.core.units import Array
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.world import Habit

FLIGHT_SPEED_M_S = 10.0


@dataclass(frozen=True)
class Temper:
    speed_m_s: tuple[float, float]
    rest_s: tuple[float, float]
    stoop_chance: float  # that the head goes down for a walk or a rest


TEMPERS = {
    "goose": Temper((0.12, 0.4), (1.0, 5.0), 0.55),
    "person": Temper((0.9, 1.4), (0.0, 2.0), 0.0),
    "dog": Temper((0.8, 2.0), (0.3, 2.0), 0.4),
}


class Wander:
    """Walk to a spot near home, rest or graze there, and choose another."""

    def __init__(self, home_ned_m: Array, radius_m: float, rng: np.random.Generator) -> None:
        self._home_ned_m, self._radius_m, self._rng = home_ned_m, radius_m, rng
        self._goal_ned_m: Array | None = None
        self._rest_until_s = rng.uniform(0, 1.5)
        self._pace_m_s = 0.0

    def decide(self, animal: Animal, time_s: float) -> Intent:
        temper = TEMPERS[animal.label]
        if self._goal_ned_m is None:
            return animal.intent if time_s < self._rest_until_s else self._set_out(animal, temper)
        north_m, east_m, _ = self._goal_ned_m - animal.feet_ned_m
        if math.hypot(north_m, east_m) < 0.05 + 0.3 * self._pace_m_s:
            self._goal_ned_m, self._rest_until_s = None, time_s + self._rng.uniform(*temper.rest_s)
            return Intent(animal.heading_rad, stoop=self._stoop(temper))
        heading_rad = math.atan2(east_m, north_m)
        # Slowing for a turn keeps it from circling a goal that is close beside it.
        speed_m_s = self._pace_m_s * max(math.cos(heading_rad - animal.heading_rad), 0)
        return Intent(heading_rad, speed_m_s, animal.intent.stoop)

    def _set_out(self, animal: Animal, temper: Temper) -> Intent:
        bearing_rad, reach_m = self._rng.uniform(0, math.tau), self._radius_m * math.sqrt(self._rng.random())
        self._goal_ned_m = self._home_ned_m + reach_m * level_direction(bearing_rad)
        self._pace_m_s = self._rng.uniform(*temper.speed_m_s)
        return replace(animal.intent, stoop=self._stoop(temper))

    def _stoop(self, temper: Temper) -> float:
        return float(self._rng.random() < temper.stoop_chance)


@dataclass(frozen=True)
class TakeOff:
    """Keep to another habit, or to the present intent, until a set time; then fly away."""

    before: Habit | None
    at_s: float
    heading_rad: float

    def decide(self, animal: Animal, time_s: float) -> Intent:
        if time_s >= self.at_s:
            return Intent(self.heading_rad, FLIGHT_SPEED_M_S, fly=True)
        return self.before.decide(animal, time_s) if self.before else animal.intent


def level_direction(bearing_rad: float) -> Array:
    """The unit vector in NED along a bearing, clockwise from north."""
    return np.array([math.cos(bearing_rad), math.sin(bearing_rad), 0.0])
