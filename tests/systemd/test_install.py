"""The install script on a folder that stands for a Jetson. Commands that change the machine only log."""

import os
import subprocess
from pathlib import Path

import pytest

from goosesight.config import load_config
from goosesight.mavlink.settings import DEFAULT_URL

SYSTEMD = Path(__file__).parents[2] / "systemd"
LOGGED = ("apt-get", "chown", "groupadd", "runuser", "udevadm", "userdel", "usermod", "systemctl")
LOG = 'echo "$(basename "$0") $*" >> "$ROOT/log"'


class Jetson:
    def __init__(self, root):
        self.root = root
        self._write("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3")
        for name in LOGGED:
            self._write(f"fakes/{name}", LOG)
        self._write("fakes/dpkg", "false")
        self._write("fakes/useradd", f'{LOG}; touch "$ROOT/user"')
        self._write("fakes/id", '[ "$1" = -u ] && echo 0 || [ -e "$ROOT/user" ]')
        self._write("fakes/pip", f'{LOG}; echo "path $PATH" >> "$ROOT/log"')
        self.system_python(numpy="numpy<2")

    def system_python(self, numpy, own_sdk=False):
        self._write(
            "usr/bin/python3",
            f'case "$*" in *venv*) mkdir -p "$4/bin"; cp "$ROOT/fakes/pip" "$4/bin";;'
            f"*numpy*) echo '{numpy}';; *pyrealsense2*) {str(own_sdk).lower()};; esac",
        )

    def install(self, *arguments):
        (self.root / "log").write_text("")
        environment = os.environ | {"ROOT": str(self.root), "PATH": f"{self.root}/fakes:{os.environ['PATH']}"}
        done = subprocess.run(
            [SYSTEMD / "install.sh", *arguments], env=environment, capture_output=True, text=True
        )
        return done.returncode, (self.root / "log").read_text() + done.stderr

    def files(self):
        return {str(path.relative_to(self.root)) for path in self.root.rglob("*") if not path.is_dir()}

    def _write(self, name, text):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)


@pytest.fixture
def jetson(tmp_path):
    return Jetson(tmp_path)


def test_it_builds_the_engine_ends_with_doctor_and_starts_the_service(jetson):
    status, log = jetson.install()
    steps = (
        "nvidia-jetpack",
        "[jetson,tools]",
        "/usr/local/cuda/bin:",
        "enable goosesight",
        "model build",
        "doctor",
        "start",
    )
    assert (status, sorted(steps, key=log.index)) == (0, list(steps))
    assert (jetson.root / "opt/goosesight/constraints.txt").read_text() == "numpy<2\n"


def test_a_second_run_keeps_the_config_and_undoing_keeps_the_flights(jetson):
    before = jetson.files()
    jetson.install()
    (config := jetson.root / "etc/goosesight/config.toml").write_text("mine")
    (jetson.root / "var/lib/goosesight/flight.mcap").touch()
    status, log = jetson.install()
    assert (status, "useradd" in log, config.read_text()) == (0, False, "mine")
    status, log = jetson.install("--uninstall")
    assert (status, "enable nvgetty" in log, jetson.install("--uninstall")[0]) == (0, True, 0)
    assert jetson.files() - before == {
        "log",
        "user",
        "etc/goosesight/config.toml",
        "var/lib/goosesight/flight.mcap",
    }


def test_an_own_build_of_the_sdk_and_a_gpu_wheel_are_used(jetson):
    jetson.system_python(numpy="", own_sdk=True)
    (wheel := jetson.root / "gpu.whl").touch()
    jetson.install("--onnxruntime-gpu", wheel)
    _, log = jetson.install()  # an upgrade keeps it
    assert "[jetson]" in log
    assert log.index("uninstall --quiet --yes onnxruntime onnxruntime-gpu") < log.index("gpu.whl")


def test_another_machine_is_refused_untouched(jetson):
    (jetson.root / "etc/nv_tegra_release").unlink()
    assert jetson.install() == (1, "install: this is not a Jetson with JetPack 6 or 7\n")


def test_the_example_config_loads_and_its_link_is_the_routers():
    assert [link.url for link in load_config(SYSTEMD / "config.toml").mavlink.link] == [DEFAULT_URL]
    _, host, port = DEFAULT_URL.split(":")
    assert (
        f"[UdpEndpoint goosesight]\nMode=Server\nAddress={host}\nPort={port}\n"
        in (SYSTEMD / "mavlink-router.conf").read_text()
    )


def test_a_failed_upgrade_starts_the_old_service_again(jetson):
    jetson.install()
    (jetson.root / "fakes/pip").write_text("#!/bin/sh\nfalse")
    status, log = jetson.install()
    assert (status, log.splitlines()[-1]) == (1, "systemctl start --no-block goosesight")
