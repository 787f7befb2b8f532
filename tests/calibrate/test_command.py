"""The real command, on recordings made here."""

import json
import shutil
from dataclasses import replace

import click
import cv2
import msgspec
import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from cv2 import aruco
from onnx import helper, numpy_helper
from pytest import approx
from scipy.spatial.transform import Rotation

from goosesight.config import load_config
from goosesight.core.errors import GoosesightError
from goosesight.core.pose import Mount
from goosesight_tools.calibrate import command
from goosesight_tools.sim.folder import write_folder
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation
from tests.kit.calibration import exposures, marker_picture, paint, weaving
from tests.kit.command import goosesight, refusal
from tests.kit.folders import write_clip
from tests.kit.models import save

FLOWN = Scenario(
    duration_s=8, fps=10, width=320, height=240, slant_range_m=9, mount=Mount((2, -48, -3)), delay_ms=-70
)


def write_flight(folder, draw):
    """A blank field, on which `draw` puts things as the camera sees them."""
    simulation = weaving(FLOWN)
    (folder / "color").mkdir(parents=True)
    (folder / "intrinsics.json").write_text(json.dumps(msgspec.to_builtins(simulation.lens) | {"fps": 10}))
    rows = ["t_s,north_m,east_m,down_m,qx,qy,qz,qw"]
    for pose in simulation.reported_poses():
        values = (
            pose.time_ns / 1e9,
            *pose.position_ned_m,
            *Rotation.from_matrix(pose.ned_from_body).as_quat(),
        )
        rows.append(",".join(map(str, values)))
    (folder / "poses.csv").write_text("\n".join(rows))
    for index, (_, *camera) in enumerate(exposures(simulation)):
        draw(bgr := np.full((240, 320, 3), 90, np.uint8), simulation.lens, *camera)
        cv2.imwrite(str(folder / f"color/{index}.png"), bgr)
    return folder


def spot_model(path):
    """Finds one `cone`, at the centre of whatever is bright."""
    rows, columns = np.indices((256, 320)) + 0.5
    mixing = np.stack([columns, rows, 0 * rows, 0 * rows, 0 * rows], axis=2).reshape(-1, 5)
    constants = {"grey": 0.5, "tiny": 1e-6, "mixing": mixing, "rest": [0, 0, 10, 10, 0.9]}
    constants["spread"] = np.eye(1, 10).reshape(1, 1, 10)
    nodes = [
        ("ReduceMax", ["images"], "brightness", {"axes": [1]}),
        ("Sub", ["brightness", "grey"], "above", {}),
        ("Relu", ["above"], "bright", {}),
        ("Flatten", ["bright"], "flat", {}),
        ("ReduceSum", ["flat"], "sum", {}),
        ("Add", ["sum", "tiny"], "total", {}),
        ("MatMul", ["flat", "mixing"], "moments", {}),
        ("Div", ["moments", "total"], "centre", {}),
        ("Add", ["centre", "rest"], "box", {}),
        ("Transpose", ["box"], "column", {}),
        ("Mul", ["column", "spread"], "output", {}),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output], **settings) for kind, inputs, output, settings in nodes],
        "spot",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, (1, 3, 256, 320))],
        [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, (1, 5, 10))],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    return save(graph, path, {"names": "['cone']"})


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """Two prints of one marker, from a dictionary that is not ours."""

    def draw(bgr, lens, *camera):
        for at_m in ((1.6, 0), (-1.6, 0.5)):
            paint(bgr, marker_picture(aruco.DICT_5X5_100, 42), lens, *camera, 1.8, at_m)

    return write_flight(tmp_path_factory.mktemp("marked") / "flight", draw)


@pytest.fixture(scope="module")
def coned(tmp_path_factory):
    def draw(bgr, lens, *camera):
        paint(bgr, np.full((20, 20), 255), lens, *camera, 0.3)

    folder = tmp_path_factory.mktemp("coned")
    return write_flight(folder / "flight", draw), (
        "--model",
        spot_model(folder / "m.onnx"),
        "--target",
        "cone",
    )


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "c.toml").write_text(
        "[camera]\nmount_rpy_deg = [0, -45, 0]\n[[detector]]\nthreads = 1"
    )
    return path


def calibrate(folder, *arguments):
    """In this process, which is quicker; the hover's test runs the command as a user does."""
    done = CliRunner().invoke(command.calibrate, list(map(str, (*arguments, "--json", folder / "out.json"))))
    assert done.exit_code == 0, done.exception
    found = json.loads((folder / "out.json").read_text())
    assert found["mount_rpy_deg"] == approx([2, -48, -3], abs=0.3)
    assert found["delay_ms"] == approx(-70, abs=3)
    return found, done


def test_a_marker_gives_config_lines_and_a_picture_that_overwrites_none(marked, config, tmp_path):
    (tmp_path / "calibration.png").write_text("mine")
    found, done = calibrate(tmp_path, marked, "--config", config, "--use", "marker")
    assert found["scatter_after_deg"] < 0.2 < 1 < found["scatter_before_deg"]
    config.write_text(done.stdout)
    camera = load_config(config).camera
    assert (list(camera.mount_rpy_deg), camera.delay_ms) == (found["mount_rpy_deg"], found["delay_ms"])
    assert (tmp_path / "calibration.png").read_text() == "mine"
    assert cv2.imread(str(tmp_path / "calibration-2.png")).std() > 10


def test_any_models_still_things_serve_with_poses_from_another_file(coned, config, tmp_path, caplog):
    folder, model = coned
    shutil.copytree(folder, tmp_path / "flight")
    poses = (tmp_path / "flight/poses.csv").rename(tmp_path / "log.csv")
    found, _ = calibrate(tmp_path, tmp_path / "flight", "--config", config, *model, "--poses", poses)
    assert found["used"] == "detector"
    assert "any error in its timing" in caplog.text


def test_a_flight_flown_with_no_mount_a_wrong_delay_and_no_pictures_gives_the_true_ones(coned, tmp_path):
    folder, model = coned
    (flown := tmp_path / "c.toml").write_text(
        "[camera]\ndelay_ms = 150\n[recorder]\nmin_free_gb = 0\npicture_rate_hz = 0"
    )
    done = goosesight("replay", folder, "--config", flown, *model, "--record", tmp_path / "f.mcap")
    assert done.returncode == 0, done.stderr
    found, _ = calibrate(tmp_path, tmp_path / "f.mcap")
    assert found["scatter_before_deg"] is None
    assert calibrate(tmp_path, tmp_path / "f.mcap", "--config", flown)[0] == found


def test_the_simulators_folder_needs_no_marker(config, tmp_path):
    write_folder(Simulation(replace(FLOWN, geese=3, stereo_limit_m=0)), tmp_path / "flight")
    assert calibrate(tmp_path, tmp_path / "flight", "--config", config)[0]["used"] == "ground"


def test_a_hover_is_refused_and_leaves_no_result(marked, tmp_path):
    shutil.copytree(marked, folder := tmp_path / "hover")
    rows = "".join(f"{t},0,0,-8,1,0,0,0\n" for t in range(9))
    (folder / "poses.csv").write_text(f"t_s,north_m,east_m,down_m,qw,qx,qy,qz\n{rows}")
    line = refusal("calibrate", folder, "--use", "marker", "--duration", 9, "--json", tmp_path / "out.json")
    assert "a hover does not determine the mount and the delay; fly" in line
    assert list(tmp_path.iterdir()) == [folder]


def failure(*arguments):
    with pytest.raises((GoosesightError, click.UsageError)) as raised:
        command.calibrate.main(list(map(str, arguments)), standalone_mode=False)
    return str(raised.value)


def test_what_is_missing_is_named(marked, tmp_path):
    assert "has no poses" in failure(write_clip(tmp_path / "clip"))
    poses = ("--poses", marked / "poses.csv", "--use", "ground")
    assert "has only 0.1 s of frames" in failure(tmp_path / "clip", *poses)
    assert "has no intrinsics" in failure(marked / "color", *poses)
    assert "hardly a frame has a pose" in failure(marked, *poses, "--poses-offset", 100, "--duration", 3)
    assert "check --start" in failure(marked, *poses, "--start", 100)
    assert "no still thing" in failure(marked, *poses, "--duration", 3)
    assert "give either" in failure()


def test_neither_the_marker_nor_the_picture_overwrites_a_frame(marked):
    frame = marked / "color/0.png"
    assert "it exists" in failure("--marker", frame)
    assert "part of the recording" in failure(marked, "--picture", frame)
