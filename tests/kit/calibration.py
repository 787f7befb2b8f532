"""The flight that docs/calibration.md asks for, and markers painted into its frames."""

import math
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from goosesight.core.pose import Mount
from goosesight.core.units import to_ns
from goosesight_tools.calibrate.sightings import Spots
from goosesight_tools.calibrate.survey import PoseSampler, Survey
from goosesight_tools.sim.flight import Flight
from goosesight_tools.sim.simulation import Simulation

OVERSAMPLING = 4


class Weave(Flight):
    """To each side and in and out round the origin, with the nose swinging."""

    def _station(self, t_s):
        range_m, bearing_rad = super()._station(t_s)
        return range_m + 2.5 * math.sin(t_s * math.tau / 8), bearing_rad + 0.6 * math.sin(t_s * math.tau / 12)


def weaving(scenario):
    simulation = Simulation(replace(scenario, flight="yaw"))
    rng = np.random.default_rng(scenario.seed)
    simulation._flight = Weave(simulation.scenario, rng.uniform(-3, 3), np.zeros(3), rng)
    return simulation


def marker_picture(dictionary=cv2.aruco.DICT_4X4_50, id=0):
    """The black square is three quarters of its width."""
    pattern = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(dictionary), id, 144)
    return np.pad(pattern, 24, constant_values=255)


def paint(bgr, picture, lens, ned_from_camera, camera_m, side_m=1.0, at_m=(0, 0)):
    """Lays the picture on the ground, top to the north, by its homography; `side_m` is the black square's."""
    m_per_px, half_m = side_m / 0.75 / len(picture), side_m / 0.75 / 2
    corner_m = np.array([at_m[0] + half_m - m_per_px / 2, at_m[1] - half_m + m_per_px / 2, 0])
    ned_from_picture = np.column_stack([(0, m_per_px, 0), (-m_per_px, 0, 0), corner_m - camera_m])
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    homography = matrix @ ned_from_camera.T @ ned_from_picture
    size = len(picture)
    outline = homography @ [[0, size, size, 0], [0, 0, size, size], [1, 1, 1, 1]]
    low = np.clip((outline[:2] / outline[2]).min(axis=1) - 3, 0, bgr.shape[1::-1]).astype(int)
    high = np.clip((outline[:2] / outline[2]).max(axis=1) + 3, 0, bgr.shape[1::-1]).astype(int)
    if (outline[2] <= 0).any() or (high <= low).any():
        return
    zoom = np.diag([OVERSAMPLING, OVERSAMPLING, 1.0])
    zoom[:2, 2] = (OVERSAMPLING - 1) / 2 - OVERSAMPLING * low
    layers = np.dstack([30 + 0.75 * picture, np.ones(picture.shape)]).astype(np.float32)
    large = cv2.warpPerspective(layers, zoom @ homography, tuple(OVERSAMPLING * (high - low)))
    small = cv2.GaussianBlur(cv2.resize(large, tuple(high - low), interpolation=cv2.INTER_AREA), (5, 5), 0.6)
    patch = bgr[low[1] : high[1], low[0] : high[0]]
    patch[:] = patch * (1 - small[:, :, 1:]) + small[:, :, :1]


def with_marker(simulation, frame, side_m=1.0):
    camera = simulation.true_pose(simulation.exposure_s(frame.index)).camera(simulation.scenario.mount)
    paint(frame.bgr, marker_picture(), frame.lens, *camera, side_m)
    return frame


def exposures(simulation):
    """Each frame's stamp, and the camera's true attitude and place."""
    for index in range(simulation.frame_count):
        pose = simulation.true_pose(simulation.exposure_s(index))
        yield index / simulation.scenario.fps, *pose.camera(simulation.scenario.mount)


def sampler(simulation):
    poses = PoseSampler(simulation.pose_history().at)
    poses.catch_up(0)
    poses.catch_up(to_ns((simulation.frame_count - 1) / simulation.scenario.fps))
    return poses


def survey_of_points(simulation, points_m, jitter_px=0.5, false_per_frame=0, velocities_m_s=0):
    """As from a detector that misses one box in ten, with no picture rendered."""
    rng, lens, frames = np.random.default_rng(simulation.scenario.seed), simulation.lens, []
    size = (lens.width, lens.height)
    for stamp_s, ned_from_camera, camera_m in exposures(simulation):
        pixels = lens.project((points_m + velocities_m_s * stamp_s - camera_m) @ ned_from_camera)
        pixels = pixels[((pixels > 0) & (pixels < size)).all(axis=1) & (rng.random(len(pixels)) > 0.1)]
        pixels = np.vstack([rng.normal(pixels, jitter_px), rng.uniform(0, size, (false_per_frame, 2))])
        frames.append(Spots(stamp_s, rng.permutation(pixels), np.zeros(len(pixels), int)))
    return Survey(lens, sampler(simulation).trajectory(), {"detector": frames})


def turn_deg(rpy_deg, body_from_camera):
    """From a mount to another, about the body's forward, right and down axes."""
    turn = body_from_camera @ Mount(tuple(rpy_deg)).body_from_camera.T
    return Rotation.from_matrix(turn).as_rotvec(degrees=True)


def errors(scenario, rig):
    """Three in degrees, and the delay's in ms."""
    turn = turn_deg(scenario.mount.rpy_deg, rig.body_from_camera)
    return np.append(turn, 1000 * rig.delay_s - scenario.delay_ms)
