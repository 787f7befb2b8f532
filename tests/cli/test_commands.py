import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from pytest import approx

from goosesight.mavlink.tlog import STAMP
from goosesight.mavlink.wire import dialect
from goosesight_tools.sim.autopilot import Autopilot
from tests.kit.command import goosesight, listening, read_lines, refusal, replay, wait_until
from tests.kit.folders import POSES_HEADER, write_clip, write_image
from tests.kit.models import goose_model
from tests.kit.scenes import pose_of


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip", 6)


@pytest.fixture
def model(tmp_path):
    return goose_model(tmp_path / "goose.onnx")


@pytest.fixture
def nadir(tmp_path, model):
    (path := tmp_path / "field.toml").write_text(
        '[camera]\nmount_rpy_deg = [0, -90, 0]\n[[detector]]\nmodel = "goose.onnx"'
    )
    return ("--config", path)


def test_the_json_lines_keep_the_public_contract(clip, nadir):
    (clip / "poses.csv").write_text(f"{POSES_HEADER}\n0,5,2,-6.3,1,0,0,0,6.3\n1,5,2,-6.3,1,0,0,0,6.3\n")
    line = replay(clip, *nadir)[-1]
    assert (line["frame"], line["t_s"], line["health"]) == (5, approx(5 / 30, abs=1e-6), "ok")
    [seen], [goose] = line["detections"], line["targets"]
    assert (seen["label"], seen["score"], seen["box_xyxy_px"]) == ("goose", approx(0.9), [300, 220, 340, 260])
    assert (seen["position_camera_m"], seen["range_source"]) == (approx([0, 0, 6]), "stereo")
    assert 0.05 < seen["range_sigma_m"] < 0.5
    assert (goose["id"], goose["label"], goose["role"], goose["reference"]) == (
        1,
        "goose",
        "target",
        "local_ned",
    )
    assert (goose["position_m"], goose["velocity_m_s"]) == (approx([5, 2, -0.3]), approx([0, 0, 0], abs=1e-6))
    assert goose["confidence"] > 0.9
    assert len(goose["sigma_m"]) == 3


def test_poses_come_from_a_tlog_at_an_offset(clip, nadir, tmp_path):
    autopilot = Autopilot(lambda now_ns: pose_of((now_ns / 1e9, 0, -6)), -(10**10))
    autopilot.rates_hz |= {dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED: 10}
    records = [
        STAMP.pack(1_700_000_000_000_000 + 1000 * ms) + packet
        for ms in range(0, 9000, 50)
        for packet in autopilot.poll(ms * 10**6)
    ]
    (log := tmp_path / "flight.TLOG").write_bytes(b"".join(records))
    [goose] = replay(clip, *nadir, "--poses", log, "--poses-offset", 7)[-1]["targets"]
    assert goose["position_m"] == approx([7 + 5 / 30, 0, 0], abs=0.05)
    assert (
        "no frame had a pose"
        in goosesight("replay", clip, *nadir, "--poses", log, "--poses-offset", 70).stderr
    )


def test_an_unreadable_image_is_named_counted_and_skipped(clip, model):
    (image := clip / "color/2.png").write_bytes(image.read_bytes()[:200])
    done = goosesight("replay", clip, "--model", model, "--jsonl", "-")
    assert (done.returncode, [json.loads(line)["frame"] for line in done.stdout.splitlines()]) == (
        0,
        [0, 1, 3, 4, 5],
    )
    assert all(text in done.stderr for text in ("2.png: is cut off", "5 frames", "1 unreadable file skipped"))
    assert all(line.startswith("goosesight: ") for line in done.stderr.splitlines())


def test_a_single_picture_and_pictures_of_several_sizes_make_a_video(tmp_path, model):
    first = write_image(tmp_path / "photos/a.jpg", 200)
    write_image(tmp_path / "photos/b.png", 200, (301, 201, 3))
    assert len(replay(first, "--model", model)) == 1
    assert len(replay(first.parent, "--model", model, "--video", tmp_path / "out.avi")) == 2
    video = cv2.VideoCapture(str(tmp_path / "out.avi"))
    pictures = [video.read()[1] for _ in range(2)]
    assert (pictures[1][400, 100], pictures[1][400, 500]) == (
        approx([200] * 3, abs=5),
        approx([0] * 3, abs=5),
    )
    assert np.abs(pictures[0][215:265, 295:345].astype(int) - 200).max() > 15  # the box


@pytest.mark.parametrize("name", ["a.bag", "a.db3", "a.mp4", "a.png", "a.txt"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "is empty"), (b"honk\n" * 999, "is cut off")],
    ids=["missing", "empty", "wrong"],
)
def test_a_bad_source_is_one_line(tmp_path, model, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    line = refusal("replay", tmp_path / name, "--model", model)
    assert name in line
    assert cause in line


@pytest.mark.parametrize(
    "source",
    [
        "rgbd/realsense_bag/single_depth_color_640x480.bag",
        "rgbd/sdk_recording/box_before_wall.db3",
        "video/flock_sky.mp4",
    ],
)
def test_half_a_real_recording_is_an_error_that_says_so(shared, tmp_path, model, source):
    whole = shared / "data" / source
    (half := tmp_path / whole.name).write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    done = goosesight("replay", half, "--model", model)
    assert done.returncode == 1
    assert f"{half}: is cut off" in done.stderr.splitlines()[-1]
    assert all(line.startswith("goosesight: ") for line in done.stderr.splitlines())


@pytest.mark.parametrize(
    ("name", "share", "cause"),
    [
        ("a.onnx", None, "no such file"),
        ("a.onnx", 0, "is empty"),
        ("a.onnx", 0.5, "is cut off"),
        ("a.pt", 1, "yolo export model=a.pt format=onnx"),
        ("a.engine", 1, "yolo export model=a.pt format=onnx"),
    ],
)
def test_a_bad_model_is_one_line_and_leaves_the_last_output_alone(clip, model, tmp_path, name, share, cause):
    if share is not None:
        (tmp_path / name).write_bytes(model.read_bytes()[: int(share * model.stat().st_size)])
    (out := tmp_path / "out.jsonl").write_text("precious")
    assert cause in refusal("replay", clip, "--model", tmp_path / name, "--jsonl", out, status=78)
    assert out.read_text() == "precious"


def test_an_unknown_config_key_is_one_line(tmp_path):
    (config := tmp_path / "field.toml").write_text("[camera]\nfsp = 15")
    expected = f"goosesight: {config}: unknown key 'camera.fsp'; did you mean 'fps'?"
    assert refusal("run", "--config", config, status=78) == expected


@pytest.mark.parametrize(
    "arguments",
    [
        ("fly",),
        ("replay",),
        ("listen", "14550"),
        ("bench", "--duration", "nan"),
        ("sim",),
        ("sim", "x", "--geese", "-1"),
    ],
)
def test_bad_usage_is_one_line(arguments):
    assert refusal(*arguments, status=2).startswith("goosesight: ")


def test_no_output_overwrites_an_input(clip, model):
    before = model.read_bytes(), (clip / "intrinsics.json").read_bytes()
    assert "or a model's name" in refusal("replay", clip, "--model", model, "--jsonl", model)
    assert "also uses that file" in refusal("replay", clip / "a.mp4", "--video", clip / "a.mp4")
    assert "part of the recording" in refusal(
        "replay", clip, "--model", model, "--jsonl", clip / "intrinsics.json"
    )
    assert (model.read_bytes(), (clip / "intrinsics.json").read_bytes()) == before


def test_a_full_disk_is_one_line(clip, model):
    done = goosesight("replay", clip, "--model", model, "--jsonl", "/dev/full")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "goosesight: /dev/full: No space left on device",
    )


def test_a_missing_extra_is_named():
    script = "import sys; sys.modules['torch'] = None; from goosesight.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "model", "train", "-o", "x", "y"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "[train]" in done.stderr


def test_inspect_prints_what_was_understood(shared):
    facts = dict(
        line.split(None, 1)
        for line in goosesight("model", "inspect", shared / "models/yolox_nano.onnx").stdout.splitlines()
    )
    assert (facts["layout"], facts["fed"]) == ("yolox", "416x416 for a 640x480 picture")
    assert facts["roles"] == "targets: bird; keep clear: dog, person"


@pytest.mark.parametrize("simulated", [False, True])
def test_bench_reports_every_stage(clip, model, simulated):
    done = goosesight("bench", *[clip] * (not simulated), "--model", model, "--duration", 0.5, "--json", "-")
    figures = json.loads(done.stdout)
    assert list(figures["stages_ms"]) == ["preprocess", "network", "decode", "track", "send", "host", "total"]
    assert all(0 < row["p50"] <= row["p95"] <= row["p99"] for row in figures["stages_ms"].values())
    assert figures["host_ms_p50"] == approx(figures["stages_ms"]["host"]["p50"])
    assert (figures["picture_size"], "onnxruntime" in figures["backend"]) == ([640, 480], True)
    assert figures["peak_rss_mb"] > 50


def test_a_simulated_folder_replays_to_its_own_truth(tmp_path):
    made = goosesight(
        "sim",
        out := tmp_path / "flight",
        "--flight",
        "hover",
        "--range",
        12,
        "--duration",
        1,
        "--delay",
        40,
        "--seed",
        2,
    )
    assert made.returncode == 0
    targets, animals = (
        replay(out, "--config", out / "config.toml")[-1]["targets"],
        read_lines(out / "truth.jsonl")[-1]["animals"],
    )
    found = np.array([one["position_m"][:2] for one in targets if one["label"] == "goose"])
    geese = np.array([one["position_ned_m"][:2] for one in animals if one["label"] == "goose"])
    assert (np.linalg.norm(geese[:, None] - found, axis=2).min(axis=1) < 0.4).sum() >= 9


def test_the_live_simulator_gives_world_targets_with_poses_from_its_autopilot(tmp_path):
    with listening(heard := tmp_path / "heard.jsonl") as url:
        done = goosesight(
            "sim", "--live", "--flight", "hover", "--range", 10, "--duration", 3, "--mavlink", url
        )
        assert done.returncode == 0, done.stderr
        line = wait_until(lambda: [line for line in read_lines(heard) if line["targets"]])[-1]
    geese = [one for one in line["targets"] if one["label"] == "goose"]
    assert line["clock_synced"]
    assert line["t_s"] == approx(40 + line["frame"] / 30, abs=0.05)
    assert np.median([one["position_m"] for one in geese], axis=0) == approx([0, 0, -0.3], abs=1)
    assert geese[0]["geodetic"]["lat_deg"] == approx(47.397742, abs=1e-4)


def test_the_demo_prints_its_verdict_and_leaves_a_video_and_a_map(tmp_path):
    done = goosesight("demo", "--duration", 6, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "of 10 geese moved on in 6 s" in done.stdout
    assert "mission: search, switch on" in done.stderr
    assert cv2.VideoCapture(str(tmp_path / "demo.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 61
    assert cv2.imread(str(tmp_path / "demo-map.png")).shape == (900, 900, 3)
