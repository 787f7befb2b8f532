"""Notices when the view is far from what the detector was measured on: too dark, fogged or smeared."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import cv2
import msgspec
import numpy as np

from goosesight.core.units import NS_PER_MS, Array

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Appearance(NamedTuple):
    """What one picture is like. Each measure runs from 0, bad, to 1; NaN where the picture cannot tell."""

    brightness: float  # of its lightest parts
    shadows: float  # how far its darkest parts lie below white: fog and glare lift them
    contrast: float  # between the two, as a share of the lightest, so that exposure does not change it
    sharpness: float  # fine detail over coarse, in the direction that has least
    scores: float  # the boxes' mean score, from the threshold (0) to certainty (1)


# Far from normal is under this share of the median. Ordinary ground comes close: pale water has little
# contrast, and dusk little light.
FAR = Appearance(brightness=0.43, shadows=0.58, contrast=0.33, sharpness=0.45, scores=0.25)

SAMPLE_NS = 390 * NS_PER_MS
HOLD_NS = 1100 * NS_PER_MS  # off for this long raises the flag, and normal for as long lowers it
MIN_PICTURES = 20  # that a spread is taken from
LOW_PERCENTILE = 2

LEVEL_GRID = (30, 40)  # rows and columns of single pixels
BLANK_CONTRAST = 0.13  # less is open sky or the like, with nothing in it to be clear or hazy
PLAIN_CONTRAST = 0.5  # less may be calm water, which is soft through any lens
PATCH_GRID, PATCH_PX = (4, 5), 32
# Steps down and across, in pixels. A streak spares all directions but its own, so there are eight.
NOISE_STEPS = ((0, 1), (1, 0))
FINE_STEPS = ((0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (2, -1), (2, -2), (1, -2))
COARSE_STEPS = tuple((4 * down, 4 * across) for down, across in FINE_STEPS)
MARGIN_PX = 8  # the longest of them
NOISE_MARGIN = 1.15  # a patch is too small to measure its noise exactly
FLAT_ENERGY = 10.0  # grey levels squared: keeps a patch of pure noise from counting as sharp
SHARPEST_PATCHES = 3  # a few crisp places prove the lens clean
MIN_BOXES = 5  # fewer say nothing of a distribution


class Spread(msgspec.Struct, frozen=True):
    """One measure over many pictures."""

    low: Share  # at LOW_PERCENTILE
    median: Share


class Normal(msgspec.Struct, frozen=True, kw_only=True):
    """The pictures that a model was measured on. None is a measure that too few of them could give."""

    min_score: Share  # the threshold that `scores` counts from
    brightness: Spread | None = None
    shadows: Spread | None = None
    contrast: Spread | None = None
    sharpness: Spread | None = None
    scores: Spread | None = None

    @classmethod
    def of(cls, looks: Sequence[Appearance], min_score: float) -> "Normal":
        spreads = {}
        for name, values in zip(Appearance._fields, np.reshape(looks, (-1, len(FAR))).T, strict=True):
            if len(known := values[~np.isnan(values)]) >= MIN_PICTURES:
                spreads[name] = Spread(*np.percentile(known, (LOW_PERCENTILE, 50)).round(3).tolist())
        return cls(min_score=min_score, **spreads)

    @property
    def limits(self) -> Appearance:
        """A view is off where it is both rare among those pictures and far from their median."""
        spreads = (getattr(self, name) or Spread(0, 0) for name in Appearance._fields)
        return Appearance(*(min(one.low, far * one.median) for one, far in zip(spreads, FAR, strict=True)))


class Drift:
    """Call `update` once a frame. It looks at one frame in 0.4 s, and at a few of its pixels."""

    def __init__(self, normal: Normal) -> None:
        self._min_score, self._limits = normal.min_score, normal.limits
        self._sampled_ns: int | None = None
        self._off_ns = dict.fromkeys(
            Appearance._fields, 0
        )  # fills while a measure is off, and drains while not
        self._reasons: dict[str, str] = {}

    @property
    def off(self) -> tuple[str, ...]:
        """The measures that are flagged, by their names in `Appearance`."""
        return tuple(self._reasons)

    @property
    def reason(self) -> str:
        """For the log, such as "brightness is 0.21, under 0.38"; empty while nothing is flagged."""
        return "; ".join(self._reasons.values())

    def update(self, bgr: Array, scores: Array, time_ns: int) -> bool:
        """Whether the view is off. `scores` are those of the frame's target boxes."""
        if self._sampled_ns is None or time_ns < self._sampled_ns:
            self._sampled_ns = time_ns
        elif (elapsed_ns := time_ns - self._sampled_ns) >= SAMPLE_NS:
            self._sampled_ns = time_ns
            # However long the camera paused, one frame alone decides nothing.
            self._judge(look_at(bgr, scores, self._min_score), min(elapsed_ns, HOLD_NS // 2))
        return bool(self._reasons)

    def _judge(self, look: Appearance, elapsed_ns: int) -> None:
        for name, value, limit in zip(Appearance._fields, look, self._limits, strict=True):
            # Fog that thickens until the view is blank has not lifted; doubtful boxes that vanish have gone.
            if math.isnan(value) and name != "scores":
                continue
            change_ns = elapsed_ns if value < limit else -elapsed_ns
            self._off_ns[name] = off_ns = min(max(self._off_ns[name] + change_ns, 0), HOLD_NS)
            if off_ns == HOLD_NS:
                self._reasons[name] = f"{name} is {value:.2f}, under {limit:.2f}"
            elif off_ns == 0:
                self._reasons.pop(name, None)


def look_at(bgr: Array, scores: Array, min_score: float) -> Appearance:
    """Of a (height, width, 3) uint8 picture, at the same cost whatever its size."""
    darkest, lightest = _levels(bgr)
    contrast = 1 - darkest / lightest if lightest else 0.0
    return Appearance(
        brightness=lightest,
        shadows=1 - darkest,
        contrast=math.nan if contrast < BLANK_CONTRAST else contrast,
        sharpness=math.nan if contrast < PLAIN_CONTRAST else _sharpness(bgr),
        scores=_sureness(scores, min_score),
    )


def _levels(bgr: Array) -> tuple[float, float]:
    """Nearly the darkest and the lightest value in any channel. Some channel is dark in all but haze."""
    down, across = (max(side // count, 1) for side, count in zip(bgr.shape, LEVEL_GRID, strict=False))
    values = np.sort(bgr[down // 2 :: down, across // 2 :: across], axis=None, kind="stable")
    spared = len(values) // 200
    return int(values[spared]) / 255, int(values[-1 - spared]) / 255


def _sharpness(bgr: Array) -> float:
    """The sensor's noise, which a smeared lens leaves crisp, adds alike at each step, and so cancels."""
    if (patches := _patches(bgr)) is None:
        return math.nan
    energies, count = _curvatures(patches, FINE_STEPS + COARSE_STEPS + NOISE_STEPS), len(FINE_STEPS)
    fine, coarse, noise = energies[:count], energies[count : 2 * count], np.minimum(*energies[2 * count :])
    ratios = np.sort((fine - NOISE_MARGIN * noise) / (coarse + FLAT_ENERGY))
    return math.sqrt(min(max(float(ratios[:, -SHARPEST_PATCHES].min()), 0), 1))


def _patches(bgr: Array) -> Array | None:
    """Grey squares spread over the picture, as (row, column, patch); None if they do not fit."""
    rows, columns = PATCH_GRID
    height, width = bgr.shape[0] // rows, bgr.shape[1] // columns
    if min(height, width) < PATCH_PX:
        return None
    cells = bgr[: rows * height, : columns * width].reshape(rows, height, columns, width, 3)
    top, left = (height - PATCH_PX) // 2, (width - PATCH_PX) // 2
    squares = cells[:, top : top + PATCH_PX, :, left : left + PATCH_PX].reshape(rows * PATCH_PX, -1, 3)
    grey = cv2.cvtColor(squares, cv2.COLOR_BGR2GRAY).reshape(rows, PATCH_PX, columns, PATCH_PX)
    return grey.transpose(1, 3, 0, 2).astype(np.float32, order="C").reshape(PATCH_PX, PATCH_PX, -1)


def _curvatures(patches: Array, steps: Sequence[tuple[int, int]]) -> Array:
    """The mean square of the second difference over each patch's middle, as (step, patch)."""
    start, stop = MARGIN_PX, PATCH_PX - MARGIN_PX

    def middle(down: int, across: int) -> Array:
        return patches[start + down : stop + down, start + across : stop + across]

    twice, pixels = 2 * middle(0, 0), (stop - start) ** 2
    bends, weights = np.empty_like(twice), np.full(pixels, 1 / pixels, np.float32)
    means = np.empty((len(steps), patches.shape[2]), np.float32)
    for mean, (down, across) in zip(means, steps, strict=True):  # one small buffer stays in the cache
        np.add(middle(down, across), middle(-down, -across), out=bends)
        bends -= twice
        np.dot(weights, np.square(bends, out=bends).reshape(pixels, -1), out=mean)
    return means


def _sureness(scores: Array, min_score: float) -> float:
    """Boxes under the card's threshold are left out, so that a lower one in the config changes nothing."""
    kept = scores[scores > min_score]
    if len(kept) < MIN_BOXES:
        return math.nan
    return min((float(kept.mean()) - min_score) / (1 - min_score), 1)
