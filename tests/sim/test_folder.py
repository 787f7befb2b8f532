import json

import cv2
import msgspec
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from goosesight.core.errors import GoosesightError
from goosesight.core.pose import Mount
from goosesight_tools.sim.folder import TruthLine, write_folder
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation

MOUNT = Mount((1, -50, 2), (0.1, 0, 0.05))
SHORT = {"duration_s": 0.3, "fps": 10, "width": 160, "height": 120, "flight": "yaw", "mount": MOUNT}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    simulation = Simulation(Scenario(**SHORT, pose_rate_hz=7, pose_noise=True, delay_ms=400))
    out = tmp_path_factory.mktemp("sim") / "new" / "flight"
    write_folder(simulation, out)
    return simulation, out


def test_pictures_and_truth_are_stored_without_loss(written):
    simulation, out = written
    assert sorted(path.name for path in (out / "color").iterdir()) == [
        "000000.png",
        "000001.png",
        "000002.png",
    ]
    frame = simulation.frame(2)
    assert (cv2.imread(str(out / "color/000002.png")) == frame.bgr).all()
    assert (cv2.imread(str(out / "depth/000002.png"), cv2.IMREAD_UNCHANGED) == frame.depth.counts).all()
    last = (out / "truth.jsonl").read_text().splitlines()[-1]
    assert msgspec.json.decode(last, type=TruthLine) == TruthLine(2, 0.2, simulation.truth(2))


def test_calibration_and_config_describe_the_camera(written):
    _, out = written
    assert json.loads((out / "intrinsics.json").read_text()) == {
        **{"width": 160, "height": 120, "fx": pytest.approx(96.3), "fy": pytest.approx(96.3)},
        **{"cx": 79.5, "cy": 59.5, "coeffs": [0] * 5, "depth_scale_m": 0.001, "fps": 10},
    }
    assert msgspec.toml.decode((out / "config.toml").read_text()) == {
        "camera": {"mount_rpy_deg": [1, -50, 2], "mount_xyz_m": [0.1, 0, 0.05], "delay_ms": 400}
    }


def test_poses_are_the_reported_ones_and_cover_every_exposure_and_stamp(written):
    simulation, out = written
    rows = np.genfromtxt(out / "poses.csv", delimiter=",", names=True)
    assert rows["t_s"][0] <= -0.4
    assert rows["t_s"][-1] >= 0.2
    assert np.diff(rows["t_s"]) == pytest.approx(1 / 7, abs=1e-5)
    (row,), pose = rows[rows["t_s"] == 0], simulation.reported_pose(0)
    place = [row[name] for name in ("north_m", "east_m", "down_m", "agl_m")]
    assert place == pytest.approx([*pose.position_ned_m, pose.agl_m], abs=1e-5)
    rotation = Rotation.from_quat([row[name] for name in ("qx", "qy", "qz", "qw")])
    assert rotation.as_matrix() == pytest.approx(pose.ned_from_body, abs=1e-5)


def test_no_stereo_means_no_depth_folder_and_progress_stays_off_stdout(tmp_path, capsys):
    write_folder(Simulation(Scenario(**SHORT, stereo_limit_m=0)), tmp_path)
    assert not (tmp_path / "depth").exists()
    printed = capsys.readouterr()
    assert printed.out == ""


@pytest.mark.parametrize("name", [".", "notes.txt", "notes.txt/inside"])
def test_nothing_is_written_over(written, tmp_path, name):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(GoosesightError, match="folder") as refusal:
        write_folder(written[0], tmp_path / name)
    assert "\n" not in str(refusal.value)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
