"""The whole spine, as a user runs it, on real recordings with a real model."""

import json
import signal
import struct
import subprocess
import sys

import cv2
import numpy as np
import pytest
from mavsdk import Configuration, Mavsdk
from mavsdk.plugins.mavlink_direct import MavlinkDirect
from pytest import approx

from tests.kit.command import free_port, goosesight, listening, read_lines, replay, wait_until


@pytest.fixture
def yolox(shared):
    return ("--model", shared / "models/yolox_nano.onnx")


@pytest.fixture
def aeroplane(shared):
    return shared / "data/rgbd/d435_airplane"


def share_at_the_right_range(lines):
    depths_m = [seen["position_camera_m"][2] for line in lines for seen in line["detections"]]
    assert len(depths_m) >= 0.9 * len(lines)
    return np.mean(np.abs(np.subtract(depths_m, 1.45)) <= 0.1)


def positions(lines):
    return {
        (line["frame"], one["id"]): approx(one["position_m"], abs=1e-5)
        for line in lines
        for one in line["targets"]
    }


def assert_all_heard(lines, heard):
    wait_until(lambda: any(line["frame"] == lines[-1]["frame"] for line in read_lines(heard)))
    arrived = {
        (line["frame"], one["id"]): one["position_m"] for line in read_lines(heard) for one in line["targets"]
    }
    assert len(positions(lines)) >= 10
    assert {key: arrived.get(key) for key in positions(lines)} == positions(lines)


def test_the_aeroplane_is_ranged_and_another_process_hears_the_same(aeroplane, yolox, tmp_path):
    with listening(heard := tmp_path / "heard.jsonl") as url:
        lines = replay(
            aeroplane, *yolox, "--target", "airplane", "--mavlink", url, "--video", tmp_path / "a.mp4"
        )
        assert_all_heard(lines, heard)
    assert share_at_the_right_range(lines) >= 0.95
    assert (
        "{:7.2f} {:7.2f} {:7.2f} m".format(*lines[-1]["targets"][0]["position_m"])
        in (tmp_path / "heard.txt").read_text()
    )
    assert cv2.VideoCapture(str(tmp_path / "a.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == len(lines) == 15


def test_run_does_the_same_from_the_sdks_software_device(aeroplane, yolox, tmp_path):
    with listening(heard := tmp_path / "heard.jsonl") as url:
        (sent := tmp_path / "sent.jsonl").touch()
        arguments = [aeroplane, "run", *yolox, "--target", "airplane", "--mavlink", url, "--jsonl", sent]
        with subprocess.Popen([sys.executable, "-m", "tests.kit.service", *map(str, arguments)]) as service:
            try:
                wait_until(lambda: len(read_lines(sent)) >= 60, 60)
            finally:
                service.send_signal(signal.SIGTERM)
        assert service.returncode == 0
        lines = read_lines(sent)
        assert_all_heard(lines, heard)
    assert share_at_the_right_range(lines) >= 0.95
    periods = np.diff([line["t_s"] for line in lines]) * 30
    assert np.median(np.abs(periods - periods.round())) < 0.01


@pytest.mark.parametrize(
    ("source", "count", "clearance_m"),
    [
        ("realsense_bag/single_depth_color_640x480.bag", 1, None),
        ("sdk_recording/box_before_wall.db3", 10, 2.0),
        ("tum_fr1_rpy", 30, None),
    ],
)
def test_each_kind_of_recording_replays(shared, yolox, source, count, clearance_m):
    lines = replay(
        shared / "data/rgbd" / source, *yolox, "--target", "tv", "--target", "keyboard", "--target", "book"
    )
    assert [line["frame"] for line in lines] == list(range(count))
    assert lines[-1]["clearance_m"] == (approx(clearance_m, abs=0.01) if clearance_m else approx(1, abs=0.9))
    assert all(0.3 < seen["range_m"] < 4 for line in lines for seen in line["detections"] if seen["range_m"])


def test_a_video_has_no_positions_and_the_log_says_why(shared, yolox):
    done = goosesight(
        "replay", shared / "data/video/flock_sky.mp4", *yolox, "--min-score", "0.05", "--jsonl", "-"
    )
    detections = [seen for line in done.stdout.splitlines() for seen in json.loads(line)["detections"]]
    assert {(seen["position_camera_m"], seen["bearing_camera"]) for seen in detections} == {(None, None)}
    assert done.stderr.count("no intrinsics") == 1


def test_mavsdk_decodes_the_targets_by_the_documented_layout(aeroplane, yolox):
    port, payloads = free_port(), []
    with Mavsdk(Configuration.create_manual(1, 191, True)) as client:
        client.add_any_connection(f"udpin://127.0.0.1:{port}")
        arguments = (aeroplane, *yolox, "--target", "airplane", "--mavlink", f"udpout:127.0.0.1:{port}")
        replay(*arguments)  # MAVSDK can subscribe only to a system that it has heard
        direct = MavlinkDirect(wait_until(client.get_systems)[0])
        direct.subscribe_message(
            "TUNNEL", lambda message, _: payloads.append(json.loads(message.fields_json))
        )
        lines = replay(*arguments)
        wait_until(lambda: len(payloads) >= len(lines))
    decoded = {}
    for fields in payloads:
        payload = bytes(fields["payload"][: fields["payload_length"]])
        frame = struct.unpack_from("<BBBBBBHQIHHHH", payload)[6]
        for record in struct.iter_unpack("<IBBBB3fiif3h3HHHH", payload[28:]):
            decoded[frame, record[0]] = list(record[5:8])
    assert len(decoded) >= 10
    assert decoded == positions(lines)
