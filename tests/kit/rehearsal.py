"""Flies a plan's lines over a simulated field, through the detector and the pipeline."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from goosesight.core.pose import Mount, Pose
from goosesight.core.result import Step
from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import Array, to_ns
from goosesight.detection.detector import Detector
from goosesight.pipeline.pipeline import Pipeline
from goosesight_tools.plan.survey import Plan
from goosesight_tools.sim import flight
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.habits import Wander
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.scoring import match
from goosesight_tools.sim.simulation import Camera
from goosesight_tools.sim.terrain import park
from goosesight_tools.sim.world import Light, World, scenery

APART_M, GRAZING_M, MATCH_M = 2.5, 0.4, 1.5  # so that a target can be told to be one goose's
TURN_S = 5.0  # between lines, in which nothing is searched


@dataclass(frozen=True)
class Field:
    """Centred on the origin, and as wide as its lines cover. The lines run north and south."""

    lines: int = 2
    length_m: float = 24.0
    geese: int = 24
    look_alikes: int = 12


@dataclass(frozen=True)
class Tally:
    found: int  # geese that became targets
    false_targets: int


def rehearse(plan: Plan, mount: Mount, detector: Detector, field: Field, seed: int) -> Tally:
    """With gusts, the lean that drag asks for, and the pose errors of plain GPS."""
    (width, height), fps = plan.sight.mode, plan.pace.looks_per_s
    scenario = Scenario(width=width, height=height, fps=fps, mount=mount, shutter_ms=plan.pace.shutter_ms)
    camera, rng = Camera(scenario, np.random.SeedSequence(seed)), np.random.default_rng(seed)
    world, noise, pipeline = _world(plan, field, rng), flight.PoseNoise(rng), Pipeline(mount)
    geese_by_target = defaultdict[int, Counter[int]](Counter)
    for index, pose in _lawnmower(plan, field, rng):
        while world.time_s < (index - 0.5) / fps:
            world.step(1 / fps)
        frame = camera.frame(world, pose, index)
        targets = pipeline.update(Step(frame, noise.added_to(pose), (detector.detect(frame.bgr),))).targets
        paired = {one.id: [goose.id] for one, goose in match(targets, camera.sightings(world, pose), MATCH_M)}
        for target in targets:
            if target.role == "target":
                geese_by_target[target.id].update(paired.get(target.id, ()))
    # A target counts for one goose only, however many it strayed near.
    found = {geese.most_common(1)[0][0] for geese in geese_by_target.values() if geese}
    return Tally(len(found), sum(not geese for geese in geese_by_target.values()))


def _world(plan: Plan, field: Field, rng: np.random.Generator) -> World:
    half_m = np.array([field.length_m, field.lines * plan.lines.spacing_m, 0]) / 2
    places = _scattered(field.geese + field.look_alikes, half_m, rng)
    world = World(park(rng, shore_m=half_m[0] + 3), Light.random(rng, spread=0))
    world.scenery = scenery(places[field.geese :], rng)
    for id, place in enumerate(places[: field.geese]):
        intent = Intent(rng.uniform(0, math.tau), stoop=float(rng.random() < 0.4))
        world.animals.append(Animal.at(id, "goose", place, intent, rng))
        world.habits[id] = Wander(place, GRAZING_M, np.random.default_rng(rng.integers(2**63)))
    return world


def _scattered(count: int, half_m: Array, rng: np.random.Generator) -> Array:
    places: list[Array] = []
    for place in rng.uniform(-half_m, half_m, (100 * count, 3)):
        if all(math.dist(place, other) >= APART_M for other in places):
            places.append(place)
            if len(places) == count:
                return np.array(places)
    raise ValueError(f"the field has no room for {count} things")


def _lawnmower(plan: Plan, field: Field, rng: np.random.Generator) -> Iterator[tuple[int, Pose]]:
    """Each frame's index and true pose."""
    lines, speed_m_s, fps = plan.lines, plan.pace.speed_m_s, plan.pace.looks_per_s
    gusts_m, wobble_rad = (
        flight.Drift(flight.DRIFT_M, (4, 14), rng),
        flight.Drift((0.01, 0.01, 0.02), (1.5, 9), rng),
    )
    lean_rad = math.atan(flight.DRAG_PER_S * speed_m_s / flight.GRAVITY_M_S2)
    end_m = field.length_m / 2 + lines.run_in_m
    frames = math.ceil(2 * end_m / speed_m_s * fps)
    for line in range(field.lines):
        way, east_m = (-1) ** line, (line - (field.lines - 1) / 2) * lines.spacing_m
        for step in range(frames):
            t_s = (index := line * (frames + round(TURN_S * fps)) + step) / fps
            place_m = gusts_m.at(t_s) + np.array(
                [way * (speed_m_s * step / fps - end_m), east_m, -lines.height_m]
            )
            attitude = matrix_from_rpy(*(wobble_rad.at(t_s) + np.array([0, -lean_rad, math.pi * line])))
            yield index, Pose(to_ns(t_s), attitude, place_m, np.array([way * speed_m_s, 0, 0]), -place_m[2])
