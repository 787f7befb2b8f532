"""A scenario played out: frames, poses and the truth."""

import math
from dataclasses import dataclass

import numpy as np

from goosesight.core import boxes
from goosesight.core.frame import Frame
from goosesight.core.pose import Pose
from goosesight.core.pose_history import PoseHistory
from goosesight.core.rotations import quaternion_from_rpy, rpy_from_matrix
from goosesight.core.units import Vector3, to_ns
from goosesight_tools.sim import sensor
from goosesight_tools.sim.flight import Flight, PoseNoise
from goosesight_tools.sim.renderer import Renderer
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.scene import Scene
from goosesight_tools.sim.world import World

STREAM = 0  # keeps a flight apart from the training picture that has the same seed
POSE_MARGIN_S = 0.2  # before the first frame and after the last, for trying other delays
LEAST_STEP_RATE_HZ = 30  # of the animals, however slow the camera


@dataclass(frozen=True)
class Sighting:
    """One animal at one exposure, whether or not the camera can see it."""

    id: int
    label: str
    position_ned_m: Vector3  # of the middle of its trunk
    velocity_ned_m_s: Vector3
    airborne: bool
    box_xyxy_px: tuple[float, float, float, float] | None  # clipped to the picture; None when out of view
    range_m: float  # from the camera


class Camera:
    """A D455 on its mount. It takes any world and any pose, so it serves a steered aircraft as well."""

    def __init__(self, scenario: Scenario, seeds: np.random.SeedSequence) -> None:
        self.scenario = scenario
        self.lens = sensor.d455_lens(scenario.width, scenario.height)
        self._renderer = Renderer(self.lens, scenario.mount)
        self._seed = seeds.generate_state(2).tolist()

    def frame(self, world: World, pose: Pose, index: int) -> Frame:
        scenario, view = self.scenario, self._renderer.render(world, pose)
        rng = np.random.default_rng([*self._seed, index])
        blurred = sensor.motion_blur(view, self.lens, scenario.mount, pose, scenario.shutter_ms / 1000)
        bgr = sensor.add_noise(blurred, rng)
        limit_m = scenario.stereo_limit_m
        depth = sensor.stereo_depth(view, self.lens, limit_m, rng) if limit_m else None
        return Frame(index, to_ns(index / scenario.fps), bgr, self.lens, depth)

    def sightings(self, world: World, pose: Pose) -> list[Sighting]:
        animals = world.animals
        in_view = self._renderer.clip(self._renderer.boxes([animal.shape() for animal in animals], pose))
        camera_ned_m = pose.camera(self.scenario.mount)[1]
        return [
            Sighting(
                animal.id,
                animal.label,
                tuple(animal.centre_ned_m.tolist()),
                tuple(animal.velocity_ned_m_s.tolist()),
                animal.airborne,
                tuple(box) if area > 0 else None,
                math.dist(animal.centre_ned_m, camera_ned_m),
            )
            for animal, box, area in zip(animals, in_view.tolist(), boxes.areas(in_view), strict=True)
        ]


class Simulation:
    """Indices are cheapest in rising order: going back replays the animals from the start.

    The poses may be asked for from any thread; `truth` and `frame` share the world, so from only one.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.frame_count = max(round(scenario.duration_s * scenario.fps), 1)
        seeds = np.random.SeedSequence([STREAM, scenario.seed])
        scene_seed, flight_seed, noise_seed, sensor_seed = seeds.spawn(4)
        self._scene = scene = Scene(scenario, scene_seed)
        self._flight = Flight(
            scenario, scene.bearing_rad, scene.flock_velocity_ned_m_s, np.random.default_rng(flight_seed)
        )
        self._pose_noise = PoseNoise(np.random.default_rng(noise_seed))
        self._camera = Camera(scenario, sensor_seed)
        self.lens = self._camera.lens
        self._world, self._index = scene.world(), 0

    def true_pose(self, t_s: float) -> Pose:
        return self._flight.pose(t_s)

    def reported_pose(self, t_s: float) -> Pose:
        """What the autopilot believes."""
        pose = self.true_pose(t_s)
        return self._pose_noise.added_to(pose) if self.scenario.pose_noise else pose

    def reported_poses(self) -> list[Pose]:
        """At the scenario's rate, from a little before the first frame to a little after the last."""
        scenario = self.scenario
        margin_s = POSE_MARGIN_S + abs(scenario.delay_ms) / 1000
        first = math.floor(-margin_s * scenario.pose_rate_hz)
        last = math.ceil(((self.frame_count - 1) / scenario.fps + margin_s) * scenario.pose_rate_hz)
        return [self.reported_pose(sample / scenario.pose_rate_hz) for sample in range(first, last + 1)]

    def pose_history(self) -> PoseHistory:
        """The reported poses, with no more in them than poses.csv has."""
        samples = []
        for pose in self.reported_poses():
            q = quaternion_from_rpy(*rpy_from_matrix(pose.ned_from_body))
            samples.append((pose.time_ns, tuple(pose.position_ned_m.tolist()), q, pose.agl_m))
        return PoseHistory.of(samples)

    def exposure_s(self, index: int) -> float:
        """When a frame was really taken: its stamp, index / fps, less the delay."""
        return index / self.scenario.fps - self.scenario.delay_ms / 1000

    def truth(self, index: int) -> list[Sighting]:
        """Every animal at the frame's real exposure."""
        return self._camera.sightings(self._world_at(index), self.true_pose(self.exposure_s(index)))

    def frame(self, index: int) -> Frame:
        return self._camera.frame(self._world_at(index), self.true_pose(self.exposure_s(index)), index)

    def _world_at(self, index: int) -> World:
        if index < 0:
            raise IndexError(f"frame {index} is before the first")
        if index < self._index:
            self._world, self._index = self._scene.world(), 0
        # Skipped frames are stepped through all the same, so that dropping some changes no other.
        steps_a_frame = math.ceil(LEAST_STEP_RATE_HZ / self.scenario.fps)
        for _ in range((index - self._index) * steps_a_frame):
            self._world.step(1 / (self.scenario.fps * steps_a_frame))
        self._index = index
        return self._world
