"""Recent attitude, position and ground level, and the pose at any instant among them."""

import bisect
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import Generic, TypeVar

import numpy as np

from goosesight.core.pose import Pose
from goosesight.core.rotations import Quaternion, matrix_from_quaternion, turn_rate, turned
from goosesight.core.units import NS_PER_MS, NS_PER_S, Array, Vector3

MAX_GAP_NS = 750 * NS_PER_MS  # bridges one lost message of a 3 Hz telemetry stream
MISSING_SAMPLES_BRIDGED = 3  # in a recorded flight, however slow its rate
MAX_EXTRAPOLATION_NS = 250 * NS_PER_MS
MAX_GROUND_AGE_NS = 2 * NS_PER_S  # the ground's level changes far more slowly than the height above it
# Away from a sample the rate is only a guess, which costs as much as this share of the time to it.
GUESSED_SHARE = 0.15

T = TypeVar("T")
STILL: Vector3 = (0.0, 0.0, 0.0)


class _Series(Generic[T]):
    def __init__(self, keep_ns: int | None) -> None:
        self.times_ns: list[int] = []
        self.values: list[T] = []
        self._keep_ns = keep_ns

    def add(self, time_ns: int, value: T) -> None:
        if self.times_ns and time_ns <= self.times_ns[-1]:
            return  # a repeat, or overtaken on the way
        self.times_ns.append(time_ns)
        self.values.append(value)
        if self._keep_ns is not None:
            old = bisect.bisect(self.times_ns, time_ns - self._keep_ns)
            del self.times_ns[:old], self.values[:old]

    def around(self, time_ns: int, max_gap_ns: int, reach_ns: int) -> tuple[int, int | None] | None:
        """The index of the nearest sample, and of a neighbour to take a slope from; None if none is near."""
        times, after = self.times_ns, bisect.bisect(self.times_ns, time_ns)
        sides = sorted(
            (i for i in (after - 1, after) if 0 <= i < len(times)), key=lambda i: abs(times[i] - time_ns)
        )
        if len(sides) == 2 and times[after] - times[after - 1] <= max_gap_ns:
            return sides[0], sides[1]
        if not sides or abs(times[near := sides[0]] - time_ns) > reach_ns:
            return None
        far = near - 1 if times[near] <= time_ns else near + 1
        return near, far if 0 <= far < len(times) and abs(times[far] - times[near]) <= max_gap_ns else None

    def seconds(self, index: int, time_ns: int) -> float:
        return (time_ns - self.times_ns[index]) / NS_PER_S


class PoseHistory:
    """The three come in streams of their own, each at its own rate. `keep_ns` of None keeps everything."""

    def __init__(self, max_gap_ns: int = MAX_GAP_NS, keep_ns: int | None = 10 * NS_PER_S) -> None:
        self._max_gap_ns = max_gap_ns
        self._attitudes = _Series[tuple[Quaternion, Vector3 | None]](keep_ns)
        self._positions = _Series[tuple[Vector3, Vector3 | None]](keep_ns)
        self._grounds = _Series[tuple[float, float]](keep_ns)

    @classmethod
    def of(cls, samples: Sequence[tuple[int, Vector3, Quaternion, float | None]]) -> "PoseHistory":
        """A whole flight, from its times in order, positions, attitudes and heights above the ground."""
        usual_ns = statistics.median_low([after[0] - before[0] for before, after in pairwise(samples)] or [0])
        history = cls(max_gap_ns=max(MAX_GAP_NS, MISSING_SAMPLES_BRIDGED * usual_ns), keep_ns=None)
        for time_ns, ned_m, ned_from_body, agl_m in samples:
            history.add_attitude(time_ns, ned_from_body)
            history.add_position(time_ns, ned_m)
            if agl_m is not None:
                history.add_ground(time_ns, ned_m[2] + agl_m)
        return history

    def add_attitude(
        self, time_ns: int, ned_from_body: Quaternion, rate_rad_s: Vector3 | None = None
    ) -> None:
        self._attitudes.add(time_ns, (ned_from_body, rate_rad_s))

    def add_position(self, time_ns: int, ned_m: Vector3, velocity_m_s: Vector3 | None = None) -> None:
        self._positions.add(time_ns, (ned_m, velocity_m_s))

    def add_ground(self, time_ns: int, down_m: float, sigma_m: float = 0.0) -> None:
        """The level of the ground under the aircraft, in the local frame."""
        self._grounds.add(time_ns, (down_m, sigma_m))

    def at(self, time_ns: int) -> Pose | None:
        """Interpolated, or carried a little past the last sample; None when the samples are stale."""
        attitude, motion = self.attitude_at(time_ns), self.motion_at(time_ns)
        if attitude is None or motion is None:
            return None
        ned_from_body, rate_rad_s, guessed_s = attitude
        position_m, velocity_m_s = motion
        ground_down_m, ground_sigma_m = self._ground_at(time_ns)
        return Pose(
            time_ns,
            ned_from_body,
            position_m,
            velocity_m_s,
            agl_m=None if ground_down_m is None else ground_down_m - float(position_m[2]),
            turn_ned_rad_s=ned_from_body @ rate_rad_s,
            agl_sigma_m=ground_sigma_m,
            time_sigma_s=GUESSED_SHARE * guessed_s,
        )

    def attitude_at(self, time_ns: int) -> tuple[Array, Vector3, float] | None:
        """`ned_from_body`, the body rate, and the time to the nearest sample."""
        series = self._attitudes
        if (found := series.around(time_ns, self._max_gap_ns, MAX_EXTRAPOLATION_NS)) is None:
            return None
        near, far = found
        (q, rate), ahead_s = series.values[near], series.seconds(near, time_ns)
        # Between samples, the slope that joins them; beyond them, the gyro where there is one.
        if far is not None and (rate is None or ahead_s * series.seconds(far, time_ns) <= 0):
            rate = turn_rate(q, series.values[far][0], series.seconds(near, series.times_ns[far]))
        return matrix_from_quaternion(turned(q, rate or STILL, ahead_s)), rate or STILL, abs(ahead_s)

    def motion_at(self, time_ns: int) -> tuple[Array, Array] | None:
        """Position and velocity."""
        series = self._positions
        if (found := series.around(time_ns, self._max_gap_ns, MAX_EXTRAPOLATION_NS)) is None:
            return None
        near, far = found
        (position, reported), ahead_s = series.values[near], series.seconds(near, time_ns)
        velocity = np.array(reported or STILL)
        if far is not None and (reported is None or ahead_s * series.seconds(far, time_ns) <= 0):
            velocity = np.subtract(series.values[far][0], position) / series.seconds(
                near, series.times_ns[far]
            )
        return position + velocity * ahead_s, velocity

    def _ground_at(self, time_ns: int) -> tuple[float | None, float]:
        series = self._grounds
        if (found := series.around(time_ns, self._max_gap_ns, MAX_GROUND_AGE_NS)) is None:
            return None, 0.0
        near, far = found
        (down_m, sigma_m), ahead_s = series.values[near], series.seconds(near, time_ns)
        if far is not None and ahead_s * series.seconds(far, time_ns) < 0:
            down_m += (series.values[far][0] - down_m) * ahead_s / series.seconds(near, series.times_ns[far])
        return down_m, sigma_m
