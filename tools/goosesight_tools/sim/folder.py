"""A simulation written as a folder that `replay` reads, with its truth and its config."""

from pathlib import Path

import cv2
import msgspec
from tqdm import tqdm

from goosesight.core.errors import GoosesightError
from goosesight.core.rotations import quaternion_from_rpy, rpy_from_matrix
from goosesight.core.units import NS_PER_S, Array
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.sensor import DEPTH_SCALE_M
from goosesight_tools.sim.simulation import Sighting, Simulation

POSE_COLUMNS = "t_s,north_m,east_m,down_m,qw,qx,qy,qz,agl_m"


class TruthLine(msgspec.Struct):
    """One line of truth.jsonl."""

    frame: int
    t_s: float  # the frame's stamp
    animals: list[Sighting]


def write_folder(simulation: Simulation, out: Path) -> None:
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise GoosesightError(f"{out}: it exists and is not an empty folder; remove it or name another")
        out.mkdir(parents=True, exist_ok=True)
        (out / "intrinsics.json").write_bytes(_intrinsics(simulation))
        (out / "config.toml").write_text(_config(simulation.scenario))
        (out / "poses.csv").write_text(_poses(simulation))
        _write_frames(simulation, out)
    except OSError as error:
        raise GoosesightError(f"{out}: {error.strerror}; name a folder that can be written") from error


def _write_frames(simulation: Simulation, out: Path) -> None:
    with (out / "truth.jsonl").open("wb") as truth:
        for index in tqdm(range(simulation.frame_count), desc="simulating", unit="frame", disable=None):
            frame, name = simulation.frame(index), f"{index:06d}.png"
            _write_png(out / "color" / name, frame.bgr)
            if frame.depth is not None:
                _write_png(out / "depth" / name, frame.depth.counts)
            line = TruthLine(index, index / simulation.scenario.fps, simulation.truth(index))
            truth.write(msgspec.json.encode(line) + b"\n")


def _write_png(path: Path, image: Array) -> None:
    path.parent.mkdir(exist_ok=True)
    # cv2.imwrite would hide the reason for a failure, such as a full disk.
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())


def _intrinsics(simulation: Simulation) -> bytes:
    fields = msgspec.to_builtins(simulation.lens)
    fields |= {"depth_scale_m": DEPTH_SCALE_M, "fps": simulation.scenario.fps}
    return msgspec.json.format(msgspec.json.encode(fields)) + b"\n"


def _config(scenario: Scenario) -> str:
    return (
        "[camera]\n"
        f"mount_rpy_deg = {[float(angle) for angle in scenario.mount.rpy_deg]}\n"
        f"mount_xyz_m = {[float(offset) for offset in scenario.mount.xyz_m]}\n"
        f"delay_ms = {float(scenario.delay_ms)}\n"
    )


def _poses(simulation: Simulation) -> str:
    lines = [POSE_COLUMNS]
    for pose in simulation.reported_poses():
        t_s = pose.time_ns / NS_PER_S
        quaternion = quaternion_from_rpy(*rpy_from_matrix(pose.ned_from_body))
        lines.append(
            ",".join(f"{value:.6f}" for value in (t_s, *pose.position_ned_m, *quaternion, pose.agl_m))
        )
    return "\n".join(lines) + "\n"
