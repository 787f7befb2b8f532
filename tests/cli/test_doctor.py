import subprocess
import sys

import pytest

from goosesight.config import Config
from goosesight.runtime import checks
from tests.kit.command import goosesight
from tests.kit.folders import write_field
from tests.kit.models import goose_model
from tests.kit.peer import Peer
from tests.runtime.test_hardware import ORIN_NANO, THERMAL, board


def verdicts(output):
    return {
        line[6:19].strip(): line[:4] for line in output.splitlines() if line[:4] in ("pass", "warn", "fail")
    }


def test_a_sound_set_up_passes_and_no_target_is_sent(tmp_path):
    with Peer() as peer:
        config = write_field(
            tmp_path / "field", goose_model(tmp_path / "m.onnx"), peer.url, "[recorder]\nmin_free_gb = 0"
        )
        command = [
            sys.executable,
            "-m",
            "tests.kit.service",
            config.parent,
            "doctor",
            "--config",
            config,
            "--backend",
            "cpu",
        ]
        done = subprocess.run(command, capture_output=True, text=True)
    found = verdicts(done.stdout)
    assert (done.returncode, found.pop("guard"), peer.reports) == (0, "warn", []), done.stdout
    assert found.pop("disk") != "fail"
    names = ("model", "back end", "camera", "frame rate", "link", "pose rate", "clock sync", "power mode")
    assert found == dict.fromkeys((*names, "permissions", "packages", "mount"), "pass")
    assert len(done.stdout.splitlines()) <= 24


def test_every_failure_is_listed_with_its_mend(tmp_path):
    with Peer() as peer:
        (config := tmp_path / "c.toml").write_text("[camera]\nserial = 'none'\n[mavlink]\nsystem = 7")
        done = goosesight(
            "doctor", "--config", config, "--mavlink", peer.url, "--model", "gone.onnx", "--seconds", 1
        )
    failed = [name for name, verdict in verdicts(done.stdout).items() if verdict == "fail" and name != "disk"]
    assert (done.returncode, failed) == (1, ["model", "camera", "link", "pose rate", "clock sync", "mount"])
    assert all(
        mend in done.stdout for mend in ("set mavlink.system to 1", "set camera.mount_rpy_deg", "USB 3")
    )


def checked(name, root):
    return next(check for check in checks.look_over(Config(), root) if check.name == name)


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "pass"),
        ({"etc/nvpmodel.conf": "< POWER_MODEL ID=1 NAME=7W >"}, "warn"),
        ({f"{THERMAL}/cooling_device1/cur_state": "2"}, "fail"),
    ],
)
def test_a_jetsons_power_mode_is_judged(tmp_path, changes, verdict):
    assert checked("power mode", board(tmp_path, ORIN_NANO | changes)).verdict == verdict


def test_a_camera_that_cannot_be_opened_is_named(tmp_path, monkeypatch):
    usb = {
        f"sys/bus/usb/devices/2-1/{name}": text
        for name, text in (("idVendor", "8086"), ("busnum", "2"), ("devnum", "3"))
    }
    monkeypatch.setattr("os.access", lambda path, mode: "usb" not in str(path))
    check = checked("permissions", board(tmp_path, usb | {"dev/bus/usb/002/003": "", "dev/video0": ""}))
    assert (check.verdict, check.finding) == ("fail", f"cannot open {tmp_path}/dev/bus/usb/002/003")


def test_two_onnx_runtimes_are_a_clash(tmp_path, monkeypatch):
    monkeypatch.setattr(
        checks.metadata, "packages_distributions", lambda: {"onnxruntime": ["onnxruntime-gpu", "onnxruntime"]}
    )
    assert checked("packages", tmp_path).verdict == "fail"
