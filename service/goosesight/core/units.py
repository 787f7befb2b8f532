"""The array type and the unit of time that every package shares."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Vector3 = tuple[float, float, float]

NS_PER_S = 1_000_000_000
NS_PER_MS = 1_000_000


def to_ns(seconds: float) -> int:
    return round(seconds * NS_PER_S)
