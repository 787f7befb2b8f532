"""The `[camera]` table."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from goosesight.core.pose import Mount

Degrees = Annotated[float, Meta(ge=-360, le=360)]
Offset = Annotated[float, Meta(ge=-10, le=10)]
Side = Annotated[int, Meta(ge=64, le=4096)]


class CameraSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mount_rpy_deg: tuple[Degrees, Degrees, Degrees] | None = None
    mount_xyz_m: tuple[Offset, Offset, Offset] = (0.0, 0.0, 0.0)
    delay_ms: Annotated[float, Meta(ge=-1000, le=1000)] = 0.0  # positive: the exposure was before its stamp

    serial: str | None = None
    width: Side = 640
    height: Side = 480
    fps: Annotated[int, Meta(ge=1, le=300)] = 30
    depth_size: tuple[Side, Side] | None = None  # None is the colour's, up to the sensor's 1280x720
    max_shutter_ms: Annotated[float, Meta(ge=0.1, le=1000)] | None = None
    gain: Annotated[int, Meta(ge=0, le=128)] | None = None
    depth_preset: Literal["default", "high_accuracy", "high_density", "medium_density"] | None = None

    @property
    def mount(self) -> Mount | None:
        return None if self.mount_rpy_deg is None else Mount(self.mount_rpy_deg, self.mount_xyz_m)
