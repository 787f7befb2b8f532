"""Auto-exposure with a cap on the shutter, which the D400's colour firmware does not offer."""

import math
from dataclasses import dataclass, replace

from goosesight.core.units import Array

SHUTTER_STEP_MS = 0.1  # the colour sensor's unit, and its shortest shutter
MAX_GAIN = 128
GAIN_PER_STOP = 32  # roughly; the loop corrects what this gets wrong
WANTED_LEVEL = 110.0
GAMMA = 2.2
TOLERANCE_STOPS = 0.3
MAX_STEP_STOPS = 1.5
DAMPING = 0.6


@dataclass(frozen=True)
class Exposure:
    max_shutter_ms: float
    fixed_gain: int | None
    shutter_ms: float
    gain: int

    @classmethod
    def initial(cls, max_shutter_ms: float, fixed_gain: int | None) -> "Exposure":
        return cls(max_shutter_ms, fixed_gain, min(1.0, max_shutter_ms), fixed_gain or 0)

    @property
    def shutter_steps(self) -> int:
        return max(1, math.floor(self.shutter_ms / SHUTTER_STEP_MS + 1e-6))

    def after(self, bgr: Array) -> "Exposure":
        """The setting that brings this picture nearer mid-grey: shutter first, gain only beyond the cap."""
        level = max(1.0, float(bgr[::16, ::16].mean()))
        stops = GAMMA * math.log2(WANTED_LEVEL / level)
        if abs(stops) < TOLERANCE_STOPS:
            return self
        stops = max(-MAX_STEP_STOPS, min(MAX_STEP_STOPS, DAMPING * stops))
        if self.fixed_gain is None:
            stops += self.gain / GAIN_PER_STOP
        wanted_ms = self.shutter_ms * 2**stops
        shutter_ms = max(SHUTTER_STEP_MS, min(self.max_shutter_ms, wanted_ms))
        gain = max(0, min(MAX_GAIN, round(GAIN_PER_STOP * math.log2(wanted_ms / shutter_ms))))
        return replace(self, shutter_ms=shutter_ms, gain=gain if self.fixed_gain is None else self.fixed_gain)
