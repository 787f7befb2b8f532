"""Frames, boxes and poses to feed the pipeline with."""

import math

import numpy as np

from goosesight.core.detections import Detections
from goosesight.core.frame import Depth, Frame
from goosesight.core.lens import Lens
from goosesight.core.pose import Mount, Pose
from goosesight.core.result import Step, Target
from goosesight.core.rotations import matrix_from_rpy
from goosesight.core.units import to_ns
from goosesight.pipeline.pipeline import Pipeline

SHAPES = [(1280, 720), (640, 480), (848, 480), (481, 641)]
FORWARD, NADIR, OBLIQUE = Mount(), Mount((0, -90, 0)), Mount((0, -45, 0))
CLASSES = frozenset({"goose", "bird", "person", "dog", "thing"})


def lens_of(width=1280, height=720, focal_px=640):
    """Its axis passes through the very middle of the picture."""
    return Lens(width, height, focal_px, focal_px, width / 2 - 0.5, height / 2 - 0.5)


LENS = lens_of()


def depth_image(background, *patches, lens=LENS):
    """Each patch is a box and its counts."""
    counts = np.full((lens.height, lens.width), background, np.uint16)
    for box, value in patches:
        x1, y1, x2, y2 = (max(0, int(edge)) for edge in box)
        counts[y1:y2, x1:x2] = value
    return counts


def box_at(u, v, width=20, height=None):
    height = height or width
    return (u - width / 2, v - height / 2, u + width / 2, v + height / 2)


def pose_of(ned_m=(0, 0, -20), rpy_deg=(0, 0, 0), agl_m="flat", **more):
    rotation = matrix_from_rpy(*map(math.radians, rpy_deg))
    return Pose(0, rotation, np.array(ned_m, float), agl_m=-ned_m[2] if agl_m == "flat" else agl_m, **more)


def step(boxes, label="thing", depth=None, pose=None, t_s=0.0, lens=LENS, regions=None, classes=CLASSES):
    labels = [label] * len(boxes) if isinstance(label, str) else label
    found = Detections(
        np.array(boxes, float).reshape(-1, 4),
        np.full(len(boxes), 0.8),
        np.array(labels, object),
        np.array([name in ("person", "dog") for name in labels], bool),
        regions or ((0, 0, lens.width, lens.height),),
        classes,
    )
    bgr = np.zeros((lens.height, lens.width, 3), np.uint8)
    return Step(
        Frame(round(t_s * 30), to_ns(t_s), bgr, lens, None if depth is None else Depth(depth)), pose, (found,)
    )


def watch(boxes, mount=FORWARD, frames=6, pipeline=None, **scene):
    """The result after seeing the same thing for long enough to believe it."""
    pipeline = pipeline or Pipeline(mount)
    return [pipeline.update(step(boxes, t_s=index / 30, **scene)) for index in range(frames)][-1]


def target(track=1, label="goose", **fields):
    usual = {
        "role": "keep_clear" if label in ("person", "dog") else "target",
        "confidence": 0.8,
        "reference": "local_ned",
        "position_m": (10.0 + track, -4.0, 0.5),
        "velocity_m_s": (0.5, -0.25, 0.0),
        "sigma_m": (0.3, 0.3, 0.1),
        "range_m": 12.0,
        "range_source": "ground",
        "ttl_s": 1.0,
    }
    return Target(track, label, **usual | fields)
