"""The `[mavlink]` table and its `[[mavlink.link]]` tables."""

from typing import Annotated

import msgspec
from msgspec import Meta

from goosesight.mavlink.codec import PAYLOAD_TYPE
from goosesight.mavlink.urls import parse_url
from goosesight.mavlink.wire import MISSION, SERVICE

DEFAULT_URL = "udpout:127.0.0.1:14550"

Id = Annotated[int, Meta(ge=0, le=255)]


class LinkSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str
    max_bytes_per_s: Annotated[int, Meta(ge=300)] | None = None  # None: half a serial port, or no limit
    rate_hz: Annotated[float, Meta(ge=0.5, le=1000)] | None = None  # None is every frame
    max_targets: Id = 255
    to_system: Id | None = None  # None is the vehicle
    to_component: Id = MISSION
    landing_target: bool = False

    def __post_init__(self) -> None:
        parse_url(self.url)


class MavlinkSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    system: Annotated[int, Meta(ge=1, le=255)] = 1  # the vehicle's
    component: Annotated[int, Meta(ge=2, le=255)] = SERVICE
    payload_type: Annotated[int, Meta(ge=32768, le=65535)] = PAYLOAD_TYPE
    pose_rate_hz: Annotated[float, Meta(ge=2, le=200)] = 50.0
    link: tuple[LinkSettings, ...] = (LinkSettings(url=DEFAULT_URL),)

    def __post_init__(self) -> None:
        if self.system == 255:
            raise ValueError(
                "system 255 is the ground station's, and our heartbeat would mask its failsafe; "
                "give the vehicle's id"
            )
