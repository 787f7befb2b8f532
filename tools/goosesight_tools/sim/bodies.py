"""What geese, people, dogs and things on the ground look like, as ellipsoids.

Every body stands on the origin and faces along x, with y to its right and z down. Lengths are in metres.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from goosesight.core.units import Array, Vector3
from goosesight_tools.sim.ellipsoids import Ellipsoids

Colour = tuple[float, float, float]  # blue, green, red
Part = tuple[float, ...]

# The truth gives this point of each animal, at scale 1: the middle of its trunk.
LOOK_ALIKE_SHARES = (0.5, 0.25, 0.1, 0.05, 0.1)  # rocks, bushes, logs, posts and litter
CENTRE_HEIGHT_M = {"goose": 0.30, "person": 0.90, "dog": 0.42}
SIDES = (-1, 1)

BLACK, WHITE = (24, 23, 24), (236, 240, 242)
SKINS = ((160, 185, 230), (125, 160, 210), (90, 125, 175), (55, 78, 118))
HAIRS = ((22, 22, 26), (35, 52, 80), (95, 150, 185), (170, 170, 172))
TROUSERS = ((105, 68, 45), (35, 33, 33), (120, 155, 175), (95, 95, 95), (150, 115, 85), (50, 75, 70))
COATS = ((28, 28, 30), (90, 160, 205), (40, 65, 110), (220, 228, 232), (115, 118, 122), (50, 100, 165))
STONES = ((125, 130, 135), (85, 105, 125), (60, 62, 66), (175, 185, 192), (100, 125, 145))


@dataclass(frozen=True)
class Posture:
    stride: float = 0.0  # -1 to 1: the swing of the legs
    stoop: float = 0.0  # 0 with the head up, 1 with it on the grass
    wing_rad: float | None = None  # of spread wings above the level; None when they are folded


def dress(label: str, rng: np.random.Generator) -> tuple[Colour, ...]:
    """The colours of one individual, in the order in which its body takes them."""
    if label == "goose":
        shade = rng.uniform(0.8, 1.2)
        return _times((90, 111, 126), shade), _times((168, 187, 194), rng.uniform(0.85, 1.1))
    if label == "dog":
        coat = _pick(COATS, rng)
        return coat, _pick(COATS, rng) if rng.random() < 0.4 else coat
    bright = tuple(rng.uniform(15, 240, 3))
    top = bright if rng.random() < 0.6 else _pick((*TROUSERS, WHITE), rng)
    skin, trousers = _pick(SKINS, rng), _pick(TROUSERS, rng)
    sleeves, shins = top if rng.random() < 0.6 else skin, trousers if rng.random() < 0.8 else skin
    return top, trousers, skin, _pick(HAIRS, rng), sleeves, shins


def body(label: str, colours: Sequence[Colour], posture: Posture) -> Ellipsoids:
    build = {"goose": _goose, "person": _person, "dog": _dog}[label]
    return _ellipsoids(build(colours, posture))


def look_alike(rng: np.random.Generator, shares: Sequence[float] = LOOK_ALIKE_SHARES) -> Ellipsoids:
    """A rock, a tuft or bush, a log, a post or litter: about the size of an animal, and often its colour."""
    kind = rng.choice(["rock", "bush", "log", "post", "litter"], p=shares)
    if kind == "log":
        half_m, radius_m = rng.uniform(0.3, 0.9), rng.uniform(0.05, 0.14)
        return _ellipsoids([_blob((0, 0, -radius_m / 2), (half_m, radius_m, radius_m), (55, 78, 102), 0.3)])
    if kind == "post":
        return _ellipsoids(
            [_blob((0, 0, -0.2), (0.08, 0.08, rng.uniform(0.3, 0.9)), _pick(STONES, rng), 0.2)]
        )
    if kind == "bush":
        return _heap(rng, 7, rng.uniform(0.12, 0.4), (40, rng.uniform(75, 115), rng.uniform(45, 85)), 0.45)
    if kind == "litter":
        return _heap(rng, 2, rng.uniform(0.08, 0.2), _pick((WHITE, BLACK, (190, 120, 50)), rng), 0.1)
    return _heap(rng, 3, rng.uniform(0.1, 0.32), _pick(STONES, rng), 0.2)


def _goose(colours: Sequence[Colour], posture: Posture) -> list[Part]:
    back, breast = colours
    trunk = [
        _blob((0, 0, -0.30), (0.275, 0.135, 0.125), back, 0.2),
        _blob((0.12, 0, -0.29), (0.16, 0.115, 0.118), breast, 0.06),
        _blob((-0.17, 0, -0.28), (0.15, 0.092, 0.08), WHITE),
        _limb((-0.22, 0, -0.33), (-0.38, 0, -0.35), 0.06, 0.022, BLACK),
    ]
    if posture.wing_rad is not None:
        neck = _goose_neck((0.36, 0, -0.33), (0.54, 0, -0.35), 0.0)
        return trunk + neck + _spread_wings(posture.wing_rad, back)
    for side in SIDES:
        wing = (0.13, 0.055 * side, -0.345), (-0.29, 0.03 * side, -0.365)
        foot = (0.02 + 0.07 * side * posture.stride, 0.05 * side, -0.01)
        trunk.append(_limb(*wing, 0.078, 0.072, _times(back, 0.82), 0.3))
        trunk.append(_limb((0, 0.05 * side, -0.22), foot, 0.013, 0.013, BLACK))
    bend = _between((0.26, 0, -0.50), (0.36, 0, -0.33), posture.stoop)
    nape = _between((0.26, 0, -0.68), (0.45, 0, -0.14), posture.stoop)
    return trunk + _goose_neck(bend, nape, 0.1 + 1.1 * posture.stoop)


def _goose_neck(bend: Vector3, nape: Vector3, nod_rad: float) -> list[Part]:
    def on_head(ahead_m: float, below_m: float) -> Vector3:
        cos, sin = math.cos(nod_rad), math.sin(nod_rad)
        return nape[0] + ahead_m * cos - below_m * sin, 0, nape[2] + ahead_m * sin + below_m * cos

    return [
        _limb((0.19, 0, -0.32), _between(bend, nape, 0.15), 0.04, 0.04, BLACK),
        _limb(_between(bend, (0.19, 0, -0.32), 0.3), nape, 0.029, 0.029, BLACK),
        _limb(on_head(-0.025, 0), on_head(0.075, 0), 0.028, 0.032, BLACK),
        _limb(on_head(0.002, -0.014), on_head(0.028, 0.038), 0.033, 0.028, WHITE),
        _limb(on_head(0.05, 0.003), on_head(0.125, 0.012), 0.014, 0.013, BLACK),
    ]


def _spread_wings(wing_rad: float, back: Colour) -> list[Part]:
    parts = []
    for side in SIDES:
        wrist = (0.07, side * (0.06 + 0.36 * math.cos(wing_rad)), -0.35 - 0.36 * math.sin(wing_rad))
        hand_rad = 1.3 * wing_rad - 0.2
        tip = (-0.08, wrist[1] + side * 0.34 * math.cos(hand_rad), wrist[2] - 0.34 * math.sin(hand_rad))
        shoulder = (0.03, 0, -0.35)
        parts.append(_limb(shoulder, wrist, 0.135, 0.02, back, 0.25))
        parts.append(_limb(_between(wrist, shoulder, 0.45), tip, 0.105, 0.014, _times(back, 0.6), 0.25))
    return parts


def _person(colours: Sequence[Colour], posture: Posture) -> list[Part]:
    top, trousers, skin, hair, sleeves, shins = colours
    parts = [
        _blob((0, 0, -1.19), (0.125, 0.18, 0.32), top, 0.08),
        _blob((0, 0, -1.38), (0.10, 0.225, 0.10), top, 0.08),
        _blob((0, 0, -0.93), (0.125, 0.175, 0.16), trousers, 0.08),
        _blob((0.01, 0, -1.50), (0.05, 0.05, 0.08), skin),
        _blob((0.02, 0, -1.62), (0.092, 0.076, 0.112), skin),
        _blob((-0.005, 0, -1.66), (0.098, 0.084, 0.09), hair, 0.15),
    ]
    for side in SIDES:
        swing = side * posture.stride
        hip, knee = (0, 0.09 * side, -0.98), (0.03 + 0.17 * swing, 0.10 * side, -0.47)
        ankle = (0.30 * swing - 0.02, 0.11 * side, -0.06)
        shoulder, elbow = (0, 0.20 * side, -1.42), (-0.10 * swing, 0.25 * side, -1.10)
        hand = (0.07 - 0.22 * swing, 0.26 * side, -0.84)
        parts += [
            _limb(hip, knee, 0.088, 0.092, trousers, 0.08),
            _limb(_between(knee, hip, 0.25), ankle, 0.064, 0.066, shins, 0.08),
            _blob((ankle[0] + 0.05, ankle[1], -0.045), (0.135, 0.05, 0.045), hair),
            _limb(shoulder, elbow, 0.055, 0.058, top, 0.08),
            _limb(_between(elbow, shoulder, 0.2), hand, 0.042, 0.044, sleeves),
            _blob(hand, (0.04, 0.028, 0.06), skin),
        ]
    return parts


def _dog(colours: Sequence[Colour], posture: Posture) -> list[Part]:
    coat, patch = colours
    x, _, z = _between((0.42, 0, -0.63), (0.50, 0, -0.22), posture.stoop)
    parts = [
        _blob((0, 0, -0.43), (0.36, 0.11, 0.115), coat, 0.12),
        _blob((0.17, 0, -0.41), (0.17, 0.12, 0.145), patch, 0.12),
        _limb((0.20, 0, -0.44), (x, 0, z), 0.075, 0.08, coat, 0.12),
        _blob((x, 0, z), (0.10, 0.08, 0.08), coat, 0.12),
        _blob((x + 0.11, 0, z + 0.025), (0.08, 0.042, 0.04), patch),
        _blob((x + 0.185, 0, z + 0.015), (0.018, 0.02, 0.017), BLACK),
        _limb((-0.31, 0, -0.47), (-0.56, 0.1 * posture.stride, -0.58), 0.028, 0.028, patch, 0.12),
    ]
    for side in SIDES:
        swing = 0.13 * side * posture.stride
        y = 0.07 * side
        parts += [
            _blob((x - 0.025, 0.082 * side, z + 0.01), (0.04, 0.018, 0.07), _times(coat, 0.7)),
            _limb((0.21, y, -0.44), (0.22 + swing, y, -0.02), 0.036, 0.04, patch),
            _limb((-0.24, y, -0.50), (-0.24 - swing / 2, y, -0.21), 0.055, 0.085, coat, 0.12),
            _limb((-0.26 - swing / 3, y, -0.32), (-0.31 - swing, y, -0.02), 0.03, 0.034, patch),
        ]
    return parts


def _heap(rng: np.random.Generator, count: int, size_m: float, colour: Colour, mottle: float) -> Ellipsoids:
    parts = []
    for _ in range(count):
        x, y = rng.normal(0, 0.4 * size_m, 2)
        length_m, width_m, height_m = size_m * rng.uniform(0.45, 1, 3)
        centre = (x, y, -height_m * rng.uniform(0.1, 0.6))
        parts.append(
            _blob(centre, (length_m, width_m, height_m), _times(colour, rng.uniform(0.8, 1.2)), mottle)
        )
    return _ellipsoids(parts)


def _blob(centre: Vector3, radii_m: Vector3, colour: Colour, mottle: float = 0.0) -> Part:
    return (*centre, radii_m[0], 0, 0, *radii_m[1:], *colour, mottle)


def _limb(
    a: Vector3, b: Vector3, width_m: float, depth_m: float, colour: Colour, mottle: float = 0.0
) -> Part:
    """Between two joints and a little past them, so that limbs overlap. The lengths given are radii."""
    half = (0.58 * (end - start) for start, end in zip(a, b, strict=True))
    return (*_between(a, b, 0.5), *half, width_m, depth_m, *colour, mottle)


def _ellipsoids(parts: Sequence[Part]) -> Ellipsoids:
    """Each part is: centre (3), first semi-axis (3), level radius, remaining radius, colour (3), mottle."""
    table = np.array(parts, np.float64)
    along = table[:, 3:6]
    heading = np.arctan2(along[:, 1], along[:, 0])
    dip = np.arctan2(along[:, 2], np.hypot(along[:, 0], along[:, 1]))
    cos, sin = np.cos(heading), np.sin(heading)
    across: Array = np.array([-sin, cos, 0 * cos]) * table[:, 6]
    third: Array = np.array([-cos * np.sin(dip), -sin * np.sin(dip), np.cos(dip)]) * table[:, 7]
    return Ellipsoids(
        table[:, :3], np.stack([along, across.T, third.T], axis=2), table[:, 8:11], table[:, 11]
    )


def _between(a: Vector3, b: Vector3, share: float) -> Vector3:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])


def _times(colour: Colour, gain: float) -> Colour:
    return colour[0] * gain, colour[1] * gain, colour[2] * gain


def _pick(colours: Sequence[Colour], rng: np.random.Generator) -> Colour:
    return _times(colours[int(rng.integers(len(colours)))], rng.uniform(0.85, 1.08))
