"""Varied copies of a crop: a few dozen must stand for every way in which the site will be seen."""

import cv2
import numpy as np

from goosesight.core.units import Array
from goosesight.detection.verifier import INPUT_PX, as_input
from goosesight_tools.train.augment import log_uniform, random_linear, recolor

# A detector's box is neither centred on its object nor of its size.
SHIFT_PX, ZOOM = 3.5, 0.22
# Geese photographed from near by are sharp and false alarms are blurs, but sharpness is no sign of a goose.
FAR_CROP_PX = (18, 48)
FAR_SHARE, CUT_OFF_SHARE = 0.3, 0.25


def varied(crop: Array, rng: np.random.Generator) -> Array:
    """`crop` is one row of `as_input`, and so is the result."""
    linear = random_linear(rng, float(np.exp(rng.normal(0, ZOOM))), any_way_up=False)
    middle = np.full(2, (INPUT_PX - 1) / 2)
    matrix = np.column_stack([linear, middle + rng.normal(0, SHIFT_PX, 2) - linear @ middle])
    crop = cv2.warpAffine(crop, matrix, (INPUT_PX, INPUT_PX), borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < CUT_OFF_SHARE:
        crop = _cut_off(crop, rng)
    if rng.random() < FAR_SHARE:
        side = round(log_uniform(rng, *FAR_CROP_PX))
        crop = as_input([cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)])[0]
    return recolor(crop, rng, strength=0.8)


def _cut_off(crop: Array, rng: np.random.Generator) -> Array:
    """As at the picture's edge, where `crops` repeats the last pixels and other tools fill in black."""
    top, bottom, left, right = (rng.integers(INPUT_PX // 4, size=4) * (rng.random(4) < 0.6)).tolist()
    inner = crop[top : INPUT_PX - bottom, left : INPUT_PX - right]
    filling = cv2.BORDER_REPLICATE if rng.random() < 0.6 else cv2.BORDER_CONSTANT
    return cv2.copyMakeBorder(inner, top, bottom, left, right, filling)
