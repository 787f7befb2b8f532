"""The camera at one exposure, placed in the frame that targets are tracked in."""

from dataclasses import dataclass

import numpy as np

from goosesight.core.lens import Lens
from goosesight.core.pose import Mount, Pose
from goosesight.core.units import Array


@dataclass(frozen=True)
class View:
    """With a pose that frame is local NED; without one it is the body's own."""

    lens: Lens
    frame_from_camera: Array  # (3, 3)
    position_m: Array  # (3,)
    pose: Pose | None

    @classmethod
    def of(cls, lens: Lens, mount: Mount, pose: Pose | None) -> "View":
        if pose is None:
            return cls(lens, mount.body_from_camera, np.array(mount.xyz_m), None)
        return cls(lens, *pose.camera(mount), pose)

    @property
    def height_m(self) -> float | None:
        """Of the camera above the ground."""
        if self.pose is None or self.pose.agl_m is None:
            return None
        return self.pose.agl_m - float(self.position_m[2] - self.pose.position_ned_m[2])

    def project(self, points_m: Array) -> Array:
        return self.lens.project((points_m - self.position_m) @ self.frame_from_camera)
