"""An answer in the config's terms, as text to paste and as JSON."""

import math

import msgspec
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from goosesight.core.pose import FORWARD_LOOKING, Mount
from goosesight.core.rotations import rpy_from_matrix
from goosesight.core.units import Array, Vector3
from goosesight.sources.settings import CameraSettings
from goosesight_tools.calibrate.sightings import Rig, Sightings
from goosesight_tools.calibrate.solve import USUAL_MOUNT_DEG, Answer, configured_rig
from goosesight_tools.calibrate.trajectory import Trajectory

SPELLING_WEIGHT = 1e-3  # a degree further from the user's angles is as bad as this many degrees of error
EXAMPLE_RANGE_M = 20


class Outcome(msgspec.Struct):
    """What --json holds. docs/calibration.md describes each key."""

    mount_rpy_deg: Vector3
    delay_ms: float
    mount_margin_deg: Vector3
    delay_margin_ms: float
    within_tolerance: bool
    mount_change_deg: float | None
    scatter_before_deg: float | None
    scatter_after_deg: float
    used: str
    tracks: int
    sightings: int

    @classmethod
    def of(cls, answer: Answer, trajectory: Trajectory, camera: CameraSettings) -> "Outcome":
        before, after = configured_rig(camera), answer.fit.rig
        roll, pitch, yaw = rpy_near(after.body_from_camera, camera.mount_rpy_deg or USUAL_MOUNT_DEG)
        forward, right, down, delay = answer.margins.round(2).tolist()
        change_deg = float(np.linalg.norm(turn_deg(before.body_from_camera, after.body_from_camera)))
        return cls(
            mount_rpy_deg=(roll, pitch, yaw),
            delay_ms=round(1000 * after.delay_s, 1) + 0.0,
            mount_margin_deg=(forward, right, down),
            delay_margin_ms=delay,
            within_tolerance=answer.within_tolerance,
            mount_change_deg=round(change_deg, 2) if camera.mount else None,
            scatter_before_deg=_scatter_deg(trajectory, answer.seen, before) if camera.mount else None,
            scatter_after_deg=_scatter_deg(trajectory, answer.seen, after),
            used=answer.kind,
            tracks=len(answer.seen.lengths),
            sightings=len(answer.seen),
        )

    def text(self) -> str:
        """All of it is valid TOML."""
        forward, right, down = self.mount_margin_deg
        before = "no mount was set" if self.scatter_before_deg is None else _spread(self.scatter_before_deg)
        return (
            "[camera]\n"
            f"mount_rpy_deg = {list(self.mount_rpy_deg)}\n"
            f"delay_ms = {self.delay_ms}\n\n"
            f"# From            {self.sightings} sightings in {self.tracks} tracks ({self.used})\n"
            f"# Scatter before  {before}\n"
            f"# Scatter after   {_spread(self.scatter_after_deg)}\n"
            f"# Mount, at 95%   +-{forward:.2f}, {right:.2f} and {down:.2f} deg "
            "about the body's forward, right and down\n"
            f"# Delay, at 95%   +-{self.delay_margin_ms:.1f} ms"
        )


def turn_deg(start: Array, end: Array) -> Array:
    """From one `body_from_camera` to another, about the body's forward, right and down axes."""
    turn: Array = Rotation.from_matrix(end @ start.T).as_rotvec(degrees=True)
    return turn


def rpy_near(body_from_camera: Array, near_deg: Vector3) -> list[float]:
    """Of the angles that spell this mount, those most like the user's own.

    Any mount has two spellings, so that a pitch of -92 need not become -88 with roll and yaw at 180.
    At -90 it has endless ones, as roll and yaw are then the same turn.
    """
    roll, pitch, yaw = np.degrees(rpy_from_matrix(body_from_camera @ FORWARD_LOOKING.T))
    starts = np.array([(roll, pitch, yaw), (roll + 180, 180 - pitch, yaw + 180), near_deg])

    def residuals(rpy_deg: Array) -> Array:
        error_deg = turn_deg(Mount(tuple(rpy_deg)).body_from_camera, body_from_camera)
        return np.append(error_deg, SPELLING_WEIGHT * (rpy_deg - near_deg))

    fits = (least_squares(residuals, (start - near_deg + 180) % 360 - 180 + near_deg) for start in starts)
    best_deg = min(fits, key=lambda fit: fit.cost).x
    return [round(math.fmod(angle, 360), 2) + 0.0 for angle in best_deg]  # adding 0.0 turns -0.0 into 0.0


def _scatter_deg(trajectory: Trajectory, seen: Sightings, rig: Rig) -> float:
    """The median angle by which a ray misses its track's point, with the poses as they are."""
    return round(math.degrees(np.median(np.linalg.norm(rig.misses(trajectory, seen), axis=1))), 3)


def _spread(angle_deg: float) -> str:
    return f"{angle_deg:.2f} deg, or {EXAMPLE_RANGE_M * math.radians(angle_deg):.2f} m at {EXAMPLE_RANGE_M} m"
