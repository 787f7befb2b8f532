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
        north_m_per_deg, east_m_per_deg = self._metres_per_degree
        lon_deg = _wrapped(self.lon_deg + east_m / east_m_per_deg)
        return Geodetic(self.lat_deg + north_m / north_m_per_deg, lon_deg, self.alt_m - down_m)

    def offset_to(self, other: "Geodetic") -> Vector3:
        """The inverse of `moved`."""
        north_m_per_deg, east_m_per_deg = self._metres_per_degree
        north_m = (other.lat_deg - self.lat_deg) * north_m_per_deg
        return north_m, _wrapped(other.lon_deg - self.lon_deg) * east_m_per_deg, self.alt_m - other.alt_m

    @property
    def _metres_per_degree(self) -> tuple[float, float]:
        lat = math.radians(self.lat_deg)
        w = 1 - ECCENTRICITY_SQUARED * math.sin(lat) ** 2
        meridian_radius_m = EQUATORIAL_RADIUS_M * (1 - ECCENTRICITY_SQUARED) / w**1.5
        parallel_radius_m = EQUATORIAL_RADIUS_M / math.sqrt(w) * math.cos(lat)
        return math.radians(meridian_radius_m), math.radians(parallel_radius_m)


def _wrapped(lon_deg: float) -> float:
    return (lon_deg + 180) % 360 - 180
