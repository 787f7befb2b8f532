"""An animal's state, and how it moves from one instant to the next."""

import math
from dataclasses import dataclass, field

import numpy as np

from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import Array
from goosesight_tools.sim.bodies import CENTRE_HEIGHT_M, Colour, Posture, body, dress
from goosesight_tools.sim.ellipsoids import Ellipsoids

SCALES = {"goose": (0.92, 1.08), "person": (0.88, 1.08), "dog": (0.7, 1.2)}
STRIDE_M = {"goose": 0.35, "person": 1.4, "dog": 0.8}  # covered in one cycle of the legs
TURN_RAD_S = 2.5
ACCELERATION_M_S2 = 4.0
STOOP_PER_S = 1.5
WINGBEAT_HZ = 3.5
CLIMB_SLOPE = 0.25  # a goose is heavy and leaves at about 14 degrees
CRUISE_HEIGHT_M = 25.0


@dataclass(frozen=True)
class Intent:
    """What an animal is trying to do. Its body follows within the limits above."""

    heading_rad: float = 0.0  # clockwise from north
    speed_m_s: float = 0.0
    stoop: float = 0.0
    fly: bool = False


@dataclass
class Animal:
    id: int
    label: str
    scale: float
    colours: tuple[Colour, ...]
    feet_ned_m: Array
    heading_rad: float = 0.0
    speed_m_s: float = 0.0
    climb_m_s: float = 0.0
    stoop: float = 0.0
    phase_rad: float = 0.0  # of the legs or the wings
    intent: Intent = field(default_factory=Intent)

    @staticmethod
    def at(id: int, label: str, feet_ned_m: Array, intent: Intent, rng: np.random.Generator) -> "Animal":
        """An individual of random size and colours that is already doing what it intends."""
        looks = rng.uniform(*SCALES[label]), dress(label, rng)
        motion = intent.heading_rad, intent.speed_m_s, 0.0, intent.stoop, rng.uniform(0, math.tau)
        return Animal(id, label, *looks, feet_ned_m, *motion, intent)

    @property
    def airborne(self) -> bool:
        return bool(self.feet_ned_m[2] < 0)

    @property
    def centre_ned_m(self) -> Array:
        centre: Array = self.feet_ned_m - (0, 0, self.scale * CENTRE_HEIGHT_M[self.label])
        return centre

    @property
    def velocity_ned_m_s(self) -> Array:
        north, east = math.cos(self.heading_rad), math.sin(self.heading_rad)
        return np.array([self.speed_m_s * north, self.speed_m_s * east, 0.0 - self.climb_m_s])

    def step(self, dt_s: float) -> None:
        turn_rad = math.remainder(self.intent.heading_rad - self.heading_rad, math.tau)
        self.heading_rad += _limited(turn_rad, TURN_RAD_S * dt_s)
        self.speed_m_s += _limited(self.intent.speed_m_s - self.speed_m_s, ACCELERATION_M_S2 * dt_s)
        self.stoop += _limited(self.intent.stoop - self.stoop, STOOP_PER_S * dt_s)
        if self.intent.fly:
            self.climb_m_s = min(CLIMB_SLOPE * self.speed_m_s, CRUISE_HEIGHT_M + float(self.feet_ned_m[2]))
        cycles_hz = WINGBEAT_HZ if self.airborne else self.speed_m_s / STRIDE_M[self.label]
        self.phase_rad += math.tau * cycles_hz * dt_s
        self.feet_ned_m = self.feet_ned_m + self.velocity_ned_m_s * dt_s

    def shape(self) -> Ellipsoids:
        """The body as it stands now, in NED."""
        swing = math.sin(self.phase_rad)
        stride = swing * min(self.speed_m_s / STRIDE_M[self.label], 1)
        posture = Posture(stride, self.stoop, 0.2 + 0.65 * swing if self.airborne else None)
        ned_from_body = self.scale * matrix_from_rpy(0, 0, self.heading_rad)
        return body(self.label, self.colours, posture).mapped(ned_from_body, self.feet_ned_m)


def _limited(change: float, most: float) -> float:
    return max(-most, min(change, most))
