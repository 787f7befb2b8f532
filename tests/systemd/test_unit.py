"""The unit under a real systemd, and by its own analyzer."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.kit.command import wait_until
from tests.kit.folders import write_field
from tests.kit.models import goose_model
from tests.kit.peer import NOTICE_S, RESTART_S, Peer

PROJECT = Path(__file__).parents[2]
UNIT = PROJECT / "systemd/goosesight.service"
# A user's manager cannot give a unit another user, and the test's files lie where the unit may not look.
KEPT = re.compile(r"\[(Unit|Service)|Type|StartLimit|Timeout|Watchdog|Restart|Restrict|SystemCall|NoNew|Lock")


@pytest.fixture(autouse=True)
def needs_systemd():
    if not shutil.which("systemd-analyze"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the package systemd")


def test_the_analyzer_finds_nothing_wrong_and_scores_it_well(tmp_path):
    (unit := tmp_path / UNIT.name).write_text(
        UNIT.read_text().replace("/opt/goosesight/bin/goosesight", sys.executable)
    )
    verified = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", unit], capture_output=True, text=True
    )
    assert (verified.returncode, verified.stdout + verified.stderr) == (0, "")
    report = subprocess.run(
        ["systemd-analyze", "security", "--offline=true", unit], capture_output=True, text=True
    ).stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 4.2


@pytest.fixture
def service(tmp_path):
    """Gives `systemctl`, the link's far end, and the folder in which to plant faults."""
    with Peer() as peer:
        config = write_field(
            tmp_path / "field", goose_model(tmp_path / "m.onnx"), peer.url, '[recorder]\nwhen = "never"'
        )
        lines = [line for line in UNIT.read_text().splitlines() if KEPT.match(line)]
        lines += [f"ExecStart={sys.executable} -m tests.kit.service {config.parent} run --config {config}"]
        lines += [f"WorkingDirectory={PROJECT}", f"StandardError=append:{tmp_path}/journal"]
        (tmp_path / UNIT.name).write_text("\n".join(lines))
        (tmp_path / "basic.target").write_text("[Unit]")
        command = ["sh", Path(__file__).with_name("manager.sh"), tmp_path, "/run/user"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        ) as manager:

            def systemctl(arguments):
                manager.stdin.write(f"{arguments} goosesight\n")
                return manager.stdout.readline().strip()

            if not systemctl("show -p Id") and manager.wait() == 77:
                pytest.skip("this machine allows no private cgroup or namespace")
            yield systemctl, peer, config.parent


def test_it_becomes_ready_and_is_restarted_after_a_kill(service):
    systemctl, peer, _ = service
    assert (systemctl("start"), systemctl("is-active")) == ("", "active")
    peer.sees_targets()
    wait_until(lambda: systemctl("show --value -p StatusText") == "ok")
    systemctl("kill -s KILL")
    killed_s = time.monotonic()
    assert peer.sees_targets(killed_s + 0.1) - killed_s <= RESTART_S
    assert systemctl("show --value -p NRestarts") == "1"


@pytest.mark.parametrize(
    "fault", ["hung inference", "hung driver", "dead capture thread", "dead mavlink thread"]
)
def test_what_it_cannot_mend_is_shown_at_once_and_mended_by_a_restart(service, fault):
    systemctl, peer, field = service
    systemctl("start")
    peer.sees_targets()
    stream = peer.reports[-1][1].status.stream_id
    struck_s = time.monotonic()
    (field / fault).touch()
    noticed_s = peer.first(struck_s, lambda report: report.status.health == "blind")
    assert noticed_s - struck_s <= NOTICE_S + 2 / 30
    back_s = peer.sees_targets(noticed_s)
    assert back_s - struck_s <= RESTART_S
    assert not any(
        report.targets for report in peer.between(noticed_s, back_s) if report.status.stream_id == stream
    )
    assert systemctl("show --value -p NRestarts") == "1"
    assert any("BLIND" in text for text in peer.texts)


def test_it_stays_down_on_a_bad_config(service):
    systemctl, _, field = service
    (field / "config.toml").write_text("[camera]\nfsp = 15")
    assert "failed" in systemctl("start")
    time.sleep(2)
    facts = systemctl("show -p ActiveState,NRestarts,ExecMainStatus").split()
    assert sorted(facts) == ["ActiveState=failed", "ExecMainStatus=78", "NRestarts=0"]
