"""What to simulate. The same scenario always gives the same pictures, poses and truth."""

import math
from dataclasses import dataclass, field

import msgspec

from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.core.pose import Mount

FLIGHTS = ("approach", "hover", "yaw")

# The least and the most that each number may be.
BOUNDS = {
    "seed": (0, 2**63),
    "duration_s": (0.001, 86_400),
    "fps": (0.1, 1000),
    "width": (32, 4096),
    "height": (32, 4096),
    "geese": (0, 1000),
    "people": (0, 100),
    "dogs": (0, 100),
    "spacing_m": (0.3, 20),
    "goose_speed_m_s": (0, 5),
    "slant_range_m": (2, 200),
    "yaw_rate_deg_s": (0, 360),
    "stereo_limit_m": (0, math.inf),
    "shutter_ms": (0, 100),
    "pose_rate_hz": (0.1, 1000),
    "delay_ms": (-1000, 1000),
}


@dataclass(frozen=True)
class Scenario:
    seed: int = 0
    duration_s: float = 12.0
    fps: float = 30.0
    width: int = 640
    height: int = 480

    geese: int = 10
    people: int = 1
    dogs: int = 1
    spacing_m: float = 1.5  # between neighbours in the flock
    goose_speed_m_s: float | None = None  # all walk steadily one way; None lets them graze and wander
    takeoffs: bool = False  # every other goose flies off during the second half

    flight: str = "approach"  # one of FLIGHTS
    slant_range_m: float = 15.0  # to the flock's centre, for "hover" and "yaw"
    yaw_rate_deg_s: float = 60.0  # the peak, for "yaw"
    mount: Mount = field(default_factory=lambda: Mount((0.0, -45.0, 0.0)))

    stereo_limit_m: float = 20.0  # 0 gives frames without depth
    shutter_ms: float = 4.0
    pose_rate_hz: float = 50.0
    pose_noise: bool = False
    delay_ms: float = 0.0  # positive when the exposure was earlier than its stamp

    def __post_init__(self) -> None:
        if self.flight not in FLIGHTS:
            raise GoosesightError(f"scenario: there is no flight {self.flight!r}; use {', '.join(FLIGHTS)}")
        for name, (least, most) in BOUNDS.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise GoosesightError(f"scenario: {name} is {value}; give a number from {least} to {most}")
        if not all(map(math.isfinite, (*self.mount.rpy_deg, *self.mount.xyz_m))):
            raise GoosesightError("scenario: the mount holds NaN or infinity; give angles such as 0, -45, 0")

    def applied_to(self, config: Config) -> Config:
        """The config, with the camera that this scenario flies."""
        camera = msgspec.structs.replace(
            config.camera,
            mount_rpy_deg=self.mount.rpy_deg,
            mount_xyz_m=self.mount.xyz_m,
            delay_ms=self.delay_ms,
        )
        return msgspec.structs.replace(config, camera=camera)
