"""Single labelled pictures for training, far more varied than any one flight."""

import math

import numpy as np

from goosesight.core import boxes
from goosesight.core.pose import Mount, Pose
from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import Array
from goosesight_tools.sim import sensor
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.renderer import Renderer
from goosesight_tools.sim.terrain import COVERS, park
from goosesight_tools.sim.world import Light, World, flock_places, scenery

FIRST_TRAINING_SEED = 1_000_000
STREAM = 1  # keeps a picture apart from the flight that has the same seed

PITCH_DEG = (-90, -15)
RANGE_M = (3, 35)  # to the ground at the picture's centre; no animal is placed much farther than the limit
EMPTY_SHARE = 0.12
LEAST_SHARE_IN_VIEW = 0.3  # an animal that the picture's edge cuts down to less is left out of the scene


def labelled_picture(seed: int, width: int = 640, height: int = 480) -> tuple[Array, Array, list[str]]:
    """A BGR picture, the tight (N, 4) boxes of all its animals, and their labels."""
    rng = np.random.default_rng([STREAM, seed])
    renderer = Renderer(sensor.d455_lens(width, height), Mount((0, rng.uniform(*PITCH_DEG), 0)))
    pose = _viewpoint(renderer.mount, rng)
    base = str(rng.choice(list(COVERS))) if rng.random() < 0.55 else None
    world = World(park(rng, rng.uniform(-2, 36), base=base), Light.random(rng, spread=1))
    world.scenery = scenery(_ground_in_view(renderer, pose, int(rng.integers(0, 16)), rng), rng)

    animals = [] if rng.random() < EMPTY_SHARE else _animals(renderer, pose, rng)
    whole = renderer.boxes([animal.shape() for animal in animals], pose)
    in_view = renderer.clip(whole)
    kept = boxes.areas(in_view) > LEAST_SHARE_IN_VIEW * boxes.areas(whole)
    world.animals = [animal for animal, keep in zip(animals, kept, strict=True) if keep]

    view = renderer.render(world, pose)
    bgr = sensor.motion_blur(view, renderer.lens, renderer.mount, pose, shutter_s=rng.uniform(0.001, 0.01))
    bgr = sensor.add_noise(bgr, rng, levels=rng.uniform(1, 5))
    return bgr, in_view[kept], [animal.label for animal in world.animals]


def _viewpoint(mount: Mount, rng: np.random.Generator) -> Pose:
    range_m = rng.uniform(*np.sqrt(RANGE_M)) ** 2
    ned_from_body = matrix_from_rpy(rng.normal(0, 0.08), 0, rng.uniform(0, math.tau))
    position_ned_m = (*rng.uniform(-15, 15, 2), 0) - range_m * (ned_from_body @ mount.body_from_camera)[:, 2]
    position_ned_m[2] = min(position_ned_m[2], -2.2)  # above people's heads
    return Pose(
        0, ned_from_body, position_ned_m, rng.normal(0, (2, 2, 0.5)), None, rng.normal(0, (0.2, 0.2, 0.5))
    )


def _ground_in_view(renderer: Renderer, pose: Pose, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` places on the ground, spread evenly over the part of the picture that is within range."""
    ned_from_camera, camera_ned_m = pose.camera(renderer.mount)
    pixels = rng.uniform(0, (renderer.lens.width, renderer.lens.height), (20 * count, 2))
    rays = renderer.lens.rays(pixels) @ ned_from_camera.T
    rays = rays[rays[:, 2] / np.linalg.norm(rays, axis=1) > -camera_ned_m[2] / (1.1 * RANGE_M[1])][:count]
    places: Array = (camera_ned_m - rays * camera_ned_m[2] / rays[:, 2:]) * (1, 1, 0)
    return places


def _animals(renderer: Renderer, pose: Pose, rng: np.random.Generator) -> list[Animal]:
    placed: list[tuple[str, Array, Intent]] = []
    for centre_ned_m in _ground_in_view(renderer, pose, rng.choice(4, p=[0.12, 0.4, 0.3, 0.18]), rng):
        placed += _flock(centre_ned_m, pose, rng)
    for label, speed_m_s in (("person", 1.5), ("dog", 2.0)):
        for place in _ground_in_view(renderer, pose, rng.choice(4, p=[0.45, 0.3, 0.15, 0.1]), rng):
            intent = Intent(rng.uniform(0, math.tau), rng.uniform(0, speed_m_s), rng.random() ** 3)
            placed.append((label, place, intent))
    return [Animal.at(number, *what, rng) for number, what in enumerate(placed)]


def _flock(centre_ned_m: Array, pose: Pose, rng: np.random.Generator) -> list[tuple[str, Array, Intent]]:
    flying = rng.random() < 0.18
    places = centre_ned_m + flock_places(round(rng.uniform(1, 3.8) ** 2), rng.uniform(0.9, 2.5) + flying, rng)
    places[:, :2] += rng.normal(0, 0.15, (len(places), 2))
    if flying:
        # Along the line of sight, so that the flock stays in the picture.
        places += (pose.position_ned_m - centre_ned_m) * rng.uniform(0.08, 0.5)
    heading_rad, scatter_rad = rng.uniform(0, math.tau), 0.25 if flying else rng.uniform(0.3, 3)
    stoops = np.clip(rng.uniform(-1, 2, len(places)), 0, 1)
    return [
        ("goose", place, Intent(rng.normal(heading_rad, scatter_rad), rng.uniform(0, 0.5), stoop))
        for place, stoop in zip(places, stoops, strict=True)
    ]
