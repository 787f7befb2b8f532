"""Where the aircraft is, and where the camera sits on it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from goosesight.core.geodesy import Geodetic
from goosesight.core.rotations import matrix_from_quaternion, matrix_from_rpy, turned
from goosesight.core.units import Array, Vector3, to_ns

# A camera that looks straight ahead: its z is the body's forward, its x right and its y down.
FORWARD_LOOKING = np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])


@dataclass(frozen=True)
class Mount:
    """The camera relative to the body (forward, right, down). Pitch -90 looks straight down."""

    rpy_deg: Vector3 = (0.0, 0.0, 0.0)
    xyz_m: Vector3 = (0.0, 0.0, 0.0)

    @cached_property
    def body_from_camera(self) -> Array:
        rotation: Array = matrix_from_rpy(*map(math.radians, self.rpy_deg)) @ FORWARD_LOOKING
        return rotation


@dataclass(frozen=True)
class Pose:
    """The aircraft at one instant, in the autopilot's local north-east-down frame."""

    time_ns: int
    ned_from_body: Array  # (3, 3)
    position_ned_m: Array  # (3,)
    velocity_ned_m_s: Array = field(default_factory=lambda: np.zeros(3))
    agl_m: float | None = None  # height above the ground below
    turn_ned_rad_s: Array = field(default_factory=lambda: np.zeros(3))  # angular velocity
    origin: Geodetic | None = None  # of the local frame; None without a global fix
    epoch: int = 0  # steps when the local frame jumps: a reboot, an estimator reset, a new origin
    agl_sigma_m: float = 0.0  # what the height's source adds to the configured uncertainty
    time_sigma_s: float = 0.0  # what clock sync and gaps between samples add to it

    def after(self, duration_s: float) -> "Pose":
        """Carried a little way forward or back, at its own rates."""
        if not duration_s:
            return self
        turn = matrix_from_quaternion(turned((1, 0, 0, 0), tuple(self.turn_ned_rad_s), duration_s))
        moved_m = self.velocity_ned_m_s * duration_s
        return replace(
            self,
            time_ns=self.time_ns + to_ns(duration_s),
            ned_from_body=turn @ self.ned_from_body,
            position_ned_m=self.position_ned_m + moved_m,
            agl_m=None if self.agl_m is None else self.agl_m - float(moved_m[2]),
        )

    def camera(self, mount: Mount) -> tuple[Array, Array]:
        """`ned_from_camera` (3, 3) and the camera's position (3,)."""
        return (
            self.ned_from_body @ mount.body_from_camera,
            self.position_ned_m + self.ned_from_body @ mount.xyz_m,
        )
