"""The `[tracking]` table."""

from typing import Annotated

import msgspec
from msgspec import Meta

Sigma = Annotated[float, Meta(ge=0, le=100)]
Seconds = Annotated[float, Meta(ge=0.1, le=60)]


class TrackingSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    stereo_trusted_m: Annotated[float, Meta(ge=0, le=100)] = 12.0  # where stereo's error passes the ground's
    coast_s: Seconds = 3.0
    ttl_s: Seconds = 1.0

    # One sigma of the aircraft's own errors: a multicopter with plain GPS and a calibrated compass.
    tilt_sigma_deg: Sigma = 0.5
    yaw_sigma_deg: Sigma = 1.5
    position_sigma_m: Sigma = 0.4
    height_sigma_m: Sigma = 0.3
    timing_sigma_ms: Sigma = 5.0
