"""The recordings and models that both sides are given."""

import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import pyrealsense2 as rs
from onnx import helper, numpy_helper

from goosesight.output.video import VideoFile
from goosesight.sources.open import open_clip
from tests.kit.realsense import SoftwareCamera

GOOSESIGHT = [sys.executable, "-m", "goosesight"]
BIRD = 14
SECONDS = 4


def flight(folder: Path, width: int, height: int) -> Path:
    """Ten geese, near enough for a COCO model to take them for birds."""
    path = folder / f"{width}x{height}"
    if not path.exists():
        scene = [
            "--seed=8000",
            "--flight=hover",
            "--range=7",
            "--people=0",
            "--dogs=0",
            f"--duration={SECONDS}",
        ]
        command = [*GOOSESIGHT, "sim", path, f"--width={width}", f"--height={height}", *scene]
        subprocess.run(command, check=True, capture_output=True)
    return path


def other_kinds(png: Path) -> dict[str, Path]:
    """The same flight as each kind of source."""
    kinds = {"PNG folder": png, "JPEG folder": png.with_name("jpeg"), "video": png.with_name("f.mp4")}
    kinds |= {".mcap": png.with_name("f.mcap"), ".db3": png.with_name("f.db3")}
    if not kinds[".db3"].exists():
        frames = list(open_clip(png).frames)
        shutil.copytree(
            png, kinds["JPEG folder"], ignore=lambda folder, names: names * folder.endswith("color")
        )
        with VideoFile(kinds["video"], 30) as video:
            for frame in frames:
                video.write(frame.bgr)
                cv2.imwrite(str(kinds["JPEG folder"] / f"color/{frame.index:06d}.jpg"), frame.bgr)
        record = ["replay", png, "--config", png / "config.toml", "--record", kinds[".mcap"]]
        subprocess.run([*GOOSESIGHT, *record], check=True, capture_output=True)
        _write_db3(frames, kinds[".db3"])
    return kinds


def _write_db3(frames: list, path: Path) -> None:
    camera = SoftwareCamera(frames[0].lens, baseline_m=0)
    recorder = rs.recorder(str(path), camera.device)
    for sensor in (sensors := recorder.query_sensors()):
        sensor.open(sensor.profiles[0])
        sensor.start(lambda _: None)
    for frame in frames:
        camera.push(frame.bgr, frame.depth.counts)
        time.sleep(1 / 30)
    for sensor in sensors:
        sensor.stop()
        sensor.close()


def with_targets(model_path: Path, count: int, folder: Path) -> Path:
    """The same network, which runs in full, but whose answer is so many birds on a grid."""
    model = onnx.load(model_path)
    output = model.graph.output[0]
    table = np.zeros([side.dim_value for side in output.type.tensor_type.shape.dim], np.float32)
    places = itertools.product(range(150, 400, 25), range(70, 570, 25))
    for column, (y, x) in zip(range(count), places, strict=False):
        table[0, [0, 1, 2, 3, 4 + BIRD], column] = x, y, 18, 18, 0.9
    for node in model.graph.node:
        node.output[:] = ["real" if name == output.name else name for name in node.output]
    constants = {"no_share": np.zeros((), np.float32), "answer": table}
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    model.graph.node.append(helper.make_node("Mul", ["real", "no_share"], ["nothing"]))
    model.graph.node.append(helper.make_node("Add", ["nothing", "answer"], [output.name]))
    onnx.save(model, path := folder / f"{count}-birds.onnx")
    return path
