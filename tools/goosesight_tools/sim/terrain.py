"""Level ground at down = 0: a painted map of lawn, earth, paths and water, times a tile of fine grain."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from goosesight.core.units import Array

MAP_TEXELS, MAP_M = 1024, 102.4  # centred on the origin, and mirrored beyond its edges
GRAIN_TEXELS, GRAIN_M = 512, 7.3  # repeated
BAND_ROWS = 24  # image rows that share one level of detail
LEVELS_AN_OCTAVE = 2  # with one, the steps in sharpness between bands can be seen

# Blue, green, red, and how strongly the grain shows. Water is known by having the least.
COVERS = {
    "lawn": (58, 124, 88, 235),
    "dark lawn": (46, 96, 62, 255),
    "meadow": (66, 134, 118, 255),
    "dry grass": (100, 152, 168, 235),
    "dirt": (88, 118, 134, 170),
    "sand": (140, 174, 194, 110),
    "tarmac": (98, 96, 95, 100),
    "concrete": (168, 174, 177, 78),
    "snow": (212, 206, 202, 72),
}
GRASSES = ("lawn", "dark lawn", "meadow")
WATERS = ((126, 110, 82, 50), (104, 104, 78, 45), (168, 144, 116, 50), (92, 112, 98, 40))
MUD = (70, 100, 108, 130)
WATER_GRAIN = 64  # below this a pixel is water


class Texture:
    """A square of ground as a mip map: texel rows run north and columns east."""

    def __init__(self, image: Array, side_m: float, border: int) -> None:
        self._side_m, self._border = side_m, border
        self._levels = [image]
        while len(self._levels[-1]) > 4:
            texels = round(len(image) / 2 ** (len(self._levels) / LEVELS_AN_OCTAVE))
            source = self._levels[max(len(self._levels) - LEVELS_AN_OCTAVE, 0)]
            self._levels.append(cv2.resize(source, (texels, texels), interpolation=cv2.INTER_LINEAR))

    def sample(self, ground_from_pixel: Array, footprint_m: float, out: Array) -> None:
        """Fill `out` through a homography to (north, east, 1), with texels of about `footprint_m`."""
        octave = math.log2(footprint_m * len(self._levels[0]) / self._side_m)
        image = self._levels[min(max(round(octave * LEVELS_AN_OCTAVE), 0), len(self._levels) - 1)]
        scale, middle = len(image) / self._side_m, (len(image) - 1) / 2
        texel_from_ground = np.array([[0, scale, middle], [scale, 0, middle], [0, 0, 1]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = out.shape[1], out.shape[0]
        cv2.warpPerspective(image, texel_from_ground @ ground_from_pixel, size, out, flags, self._border)


@dataclass(frozen=True)
class Terrain:
    cover: Texture  # as in COVERS
    grain: Texture  # brightness, about 128

    def view(self, ground_from_pixel: Array, width: int, height: int) -> tuple[Array, Array]:
        """The ground's BGR and a mask of its water. The homography takes (column, row, 1) to (north, east,
        1) times a number that is positive below the horizon; what lies above that is left to the caller."""
        cover, grain = np.zeros((height, width, 4), np.uint8), np.zeros((height, width), np.uint8)
        for top in range(0, height, BAND_ROWS):
            band = ground_from_pixel @ np.array([[1, 0, 0], [0, 1, top], [0, 0, 1]])
            footprint_m = _footprint_m(band, width)
            if footprint_m is not None:
                self.cover.sample(band, footprint_m, cover[top : top + BAND_ROWS])
                self.grain.sample(band, footprint_m, grain[top : top + BAND_ROWS])
        strength = cv2.extractChannel(cover, 3)
        # gain = 128 + (grain - 128) * strength / 255, arranged to stay within bytes.
        gain = cv2.addWeighted(cv2.multiply(grain, strength, scale=1 / 255), 1, strength, -128 / 255, 128)
        colour = cv2.cvtColor(cover, cv2.COLOR_BGRA2BGR)
        return cv2.multiply(
            colour, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR), scale=1 / 128
        ), strength < WATER_GRAIN


def park(
    rng: np.random.Generator, shore_m: float, bearing_rad: float = 0.0, base: str | None = None
) -> Terrain:
    """Ground of one cover (by default a grass) with worn patches and paths, and a pond that begins
    `shore_m` from the origin along a bearing."""
    image = _patchwork(rng, base or str(rng.choice(GRASSES)))
    for _ in range(rng.integers(1, 4)):
        _paint_path(image, rng)
    _paint_pond(image, rng, shore_m, bearing_rad)
    mottle = np.tile(_fractal(rng, MAP_TEXELS // 2, 0.9), (2, 2)) * rng.uniform(5, 11)
    # Smooth covers still show a little of it: stains on tarmac, ripples on water.
    gain = cv2.convertScaleAbs(128 + mottle * (0.5 + image[:, :, 3] * np.float32(1 / 400)))
    image = cv2.multiply(image, cv2.merge([gain, gain, gain, np.full_like(gain, 128)]), scale=1 / 128)
    return Terrain(Texture(image, MAP_M, cv2.BORDER_REFLECT), Texture(_grain(rng), GRAIN_M, cv2.BORDER_WRAP))


def _footprint_m(ground_from_pixel: Array, width: int) -> float | None:
    """The side of a square as large as a pixel's patch of ground, in a band of rows; None if all is sky."""
    left, right = ground_from_pixel[2] @ np.array([[0, width], [BAND_ROWS, BAND_ROWS], [1, 1]])
    if max(left, right) <= 0:
        return None
    # A homography scales areas by its determinant over the cube of the divisor.
    divisor = (max(left, 0) + max(right, 0)) / 2
    return math.sqrt(abs(np.linalg.det(ground_from_pixel)) / divisor**3)


def _fractal(rng: np.random.Generator, texels: int, slope: float, longest: float = 1.0) -> Array:
    """Tileable noise of unit variance whose amplitude falls as frequency ** -slope, up to waves that are
    `longest` of the tile."""
    cycles = np.hypot(fft.fftfreq(texels)[:, None], fft.rfftfreq(texels)).astype(np.float32) * texels
    amplitude = np.maximum(cycles, 1 / longest) ** -slope
    amplitude[0, 0] = 0
    spectrum = rng.standard_normal((*cycles.shape, 2), np.float32).view(np.complex64)[:, :, 0]
    noise = fft.irfft2(spectrum * amplitude)
    unit: Array = noise / noise.std()
    return unit


def _patchwork(rng: np.random.Generator, base: str) -> Array:
    texels = MAP_TEXELS // 4
    image = np.full((texels, texels, 4), _tinted(base, rng), np.float32)
    # Each cover shows where its noise passes a threshold, given in sigmas.
    for cover, threshold, softness in (
        (str(rng.choice(GRASSES)) if base in GRASSES else base, -0.8, 2.5),
        ("dry grass", rng.uniform(0, 1.5), 3.0),
        ("dirt", rng.uniform(1.6, 2.8), 0.8),
    ):
        share = np.clip((_fractal(rng, texels, 1.4, 0.4) - threshold) / softness, 0, 1)
        image += share[:, :, None] * (np.array(_tinted(cover, rng), np.float32) - image)
    if base in GRASSES and rng.random() < 0.5:
        north, east = np.ogrid[:texels, :texels]
        heading, period = rng.uniform(0, math.pi), rng.uniform(6, 12)
        across = (north * math.cos(heading) + east * math.sin(heading)) * math.tau / period
        image[:, :, :3] *= 1 + 0.04 * np.clip(2 * np.sin(across), -1, 1)[:, :, None]  # the mower's stripes
    return cv2.resize(cv2.convertScaleAbs(image), (MAP_TEXELS, MAP_TEXELS), interpolation=cv2.INTER_CUBIC)


def _paint_path(image: Array, rng: np.random.Generator) -> None:
    along_m = np.linspace(-MAP_M, MAP_M, 200)
    aside_m = rng.choice([-1, 1]) * rng.uniform(7, 30) + 4 * np.sin(
        along_m / rng.uniform(8, 20) + rng.random()
    )
    line = _texels((along_m + 1j * aside_m) * np.exp(1j * rng.uniform(0, math.tau)))
    width = round(rng.uniform(1.2, 3.5) * MAP_TEXELS / MAP_M)
    surface = _tinted(str(rng.choice(["tarmac", "concrete", "sand", "dirt"])), rng)
    cv2.polylines(image, [line], False, _tinted("dirt", rng), width + 3, cv2.LINE_AA, 4)
    cv2.polylines(image, [line], False, surface, width, cv2.LINE_AA, 4)


def _paint_pond(image: Array, rng: np.random.Generator, shore_m: float, bearing_rad: float) -> None:
    angles = np.linspace(0, math.tau, 360, endpoint=False)
    inlets = sum(rng.random() / k * (1 + np.sin(k * angles + rng.uniform(0, math.tau))) for k in range(2, 24))
    radius_m = rng.uniform(12, 22)
    rim_m = radius_m * (1 - 0.1 * inlets) * (np.cos(angles) + 1.5j * np.sin(angles))
    centre_m = shore_m - rim_m.real.min() + 1j * rng.uniform(-8, 8)
    mud, water = np.array(MUD), rng.choice(WATERS)
    bank = 1.025 + 0.008 * sum(np.sin(k * angles + rng.uniform(0, math.tau)) for k in (7, 18, 41, 67))
    shallows = [(1 - 0.012 * step, water + (mud - water) * 0.3 * 0.75**step) for step in range(10)]
    for scale, colour in [(bank, mud), *shallows]:
        outline = _texels((centre_m + scale * rim_m) * np.exp(1j * bearing_rad))
        cv2.fillPoly(image, [outline], colour.tolist(), cv2.LINE_AA, 4)


def _texels(points_m: Array) -> Array:
    """Points written as north + east * 1j, as OpenCV draws them on the map: in sixteenths of a texel."""
    texels = np.stack([points_m.imag, points_m.real], axis=1) * MAP_TEXELS / MAP_M + (MAP_TEXELS - 1) / 2
    sixteenths: Array = np.round(texels * 16).astype(np.int32)
    return sixteenths


def _grain(rng: np.random.Generator) -> Array:
    noise = _fractal(rng, GRAIN_TEXELS, rng.uniform(0.6, 1.0), 0.06)
    grain = np.clip(128 + rng.uniform(12, 24) * noise, 0, 255).astype(np.uint8)
    for _ in range(round(rng.uniform(0, 13) ** 2)):  # leaves, daisies, droppings
        x, y = rng.integers(4, GRAIN_TEXELS - 4, 2).tolist()
        cv2.circle(
            grain, (x, y), int(rng.integers(1, 3)), (float(rng.choice([60, 190, 230])),), -1, cv2.LINE_AA
        )
    return grain


def _tinted(cover: str, rng: np.random.Generator) -> list[float]:
    *bgr, grain = COVERS[cover]
    return [*np.minimum(bgr * rng.uniform(0.96, 1.04, 3) * rng.uniform(0.9, 1.1), 255).tolist(), grain]
