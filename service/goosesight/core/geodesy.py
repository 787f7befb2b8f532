"""Between the autopilot's local north-east-down frame and WGS84."""

import math
from dataclasses import dataclass

from goosesight.core.units import Vector3

EQUATORIAL_RADIUS_M = 6_378_137.0
ECCENTRICITY_SQUARED = 6.694_379_990_14e-3


@dataclass(frozen=True)
class Geodetic:
    lat_deg: float
    lon_deg: float
    alt_m: float  # above mean sea level

    def moved(self, ned_m: Vector3) -> "Geodetic":
        """The place at an offset from this one, on a flat map: good to 2 cm within 300 m."""
        north_m, east_m, down_m = ned_m
        lat = math.radians(self.lat_deg)
        w = 1 - ECCENTRICITY_SQUARED * math.sin(lat) ** 2
        meridian_radius_m = EQUATORIAL_RADIUS_M * (1 - ECCENTRICITY_SQUARED) / w**1.5
        parallel_radius_m = EQUATORIAL_RADIUS_M / math.sqrt(w) * math.cos(lat)
        lon_deg = self.lon_deg + math.degrees(east_m / parallel_radius_m)
        return Geodetic(
            self.lat_deg + math.degrees(north_m / meridian_radius_m),
            (lon_deg + 180) % 360 - 180,
            self.alt_m - down_m,
        )
