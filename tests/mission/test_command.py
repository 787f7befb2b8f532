"""`goosesight mission` and `sim --mission` as users run them."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from goosesight.mavlink.cockpit import BRAKE, GUIDED
from goosesight.mavlink.wire import Wire, dialect, packets_in
from tests.kit.command import COMMAND, goosesight, refusal, wait_until
from tests.kit.sortie import Flown

FENCE = "fence = [[47.39, 8.54], [47.40, 8.54], [47.40, 8.55]]"


class Bench(Flown):
    """A sortie in real time, whose mission is a process at the far end of a socket."""

    def __init__(self):
        super().__init__()
        self.socket, self.peer, self.done = socket.socket(type=socket.SOCK_DGRAM), None, False
        self.socket.bind(("127.0.0.1", 0))
        self.url = f"udpout:127.0.0.1:{self.socket.getsockname()[1]}"

    def fly(self):
        self.peer = self.socket.recvfrom(4096)[1]
        self.socket.setblocking(False)
        self.start_ns = time.monotonic_ns()
        self.until(lambda: self.done)

    def _operate(self):
        if self.now_ns == 10**9:
            self.copter.set_mode(3)

    def _steer(self, heard):
        time.sleep(max(self.start_ns + self.now_ns - time.monotonic_ns(), 0) / 1e9)
        self.socket.sendto(heard, self.peer)
        sent = b""
        with pytest.raises(BlockingIOError):  # noqa: PT012
            while True:
                sent += self.socket.recv(4096)
        self.said += [(self.time_s, message) for _, _, message in packets_in(sent)]
        return sent

    def told(self, text):
        return wait_until(lambda: any(text in getattr(message, "text", "") for _, message in self.said))


@contextmanager
def flying(tmp_path, *options):
    bench = Bench()
    fence = [list(corner) for corner in bench.config.mission.fence]
    (tmp_path / "field.toml").write_text(f'[mission]\nurl = "{bench.url}"\nfence = {fence}')
    (thread := threading.Thread(target=bench.fly, daemon=True)).start()
    with subprocess.Popen(
        [*COMMAND, "mission", "--config", tmp_path / "field.toml", *options],
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield bench, process
        finally:
            process.kill()
            bench.done = True
    thread.join()
    bench.socket.close()


def test_it_steers_from_its_own_process_and_brakes_when_told_to_stop(tmp_path):
    with flying(tmp_path) as (bench, process):
        bench.told("mission: wait")
        wait_until(lambda: bench.time_s > 2)
        bench.copter.switch_on = True
        bench.told("mission: approach")
        assert bench.copter.mode == GUIDED
        process.terminate()
        assert process.wait(5) == 0
        assert wait_until(lambda: bench.copter.mode == BRAKE)


def test_a_dry_run_prints_decisions_and_sends_nothing_but_its_heartbeat(tmp_path):
    with flying(tmp_path, "--dry-run") as (bench, process):
        lines = [process.stdout.readline()]
        while "approach" not in lines[-1] and bench.time_s < 20:
            lines.append(process.stdout.readline())
        process.terminate()
        process.wait(5)
    assert lines[-1].startswith("approach, group of") and "would" in lines[-1]  # noqa: PT018
    assert {message.get_type() for _, message in bench.said} == {"HEARTBEAT"}


@pytest.mark.parametrize(("autopilot", "kind", "name"), [(12, 2, "PX4"), (3, 1, "not ArduCopter")])
def test_another_autopilot_is_refused_by_name(tmp_path, autopilot, kind, name):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(("127.0.0.1", 0))
        beat = Wire(1, 1).pack(dialect.MAVLink_heartbeat_message(kind, autopilot, 0, 0, 4, 3))
        threading.Thread(target=lambda: link.sendto(beat, link.recvfrom(99)[1]), daemon=True).start()
        (tmp_path / "field.toml").write_text(f"[mission]\n{FENCE}")
        url = f"udpout:127.0.0.1:{link.getsockname()[1]}"
        done = goosesight("mission", "--config", tmp_path / "field.toml", "--mavlink", url)
    assert (done.returncode, name in done.stderr.splitlines()[-1]) == (78, True)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "has no mission.fence"),
        ("fence = [[47.39, 8.54], [47.40, 8.54]]", "three corners"),
        ("fence = [[47.39, 8.54], [47.40, 8.54], [4.74, 8.55]]", "mistyped corner"),
        ("fence = [[47.39, 8.54], [47.40, 8.55], [47.40, 8.54], [47.39, 8.56]]", "crosses itself"),
        ("fence = [[47.39, 8.54], [47.40, 8.54], [47.41, 8.54]]", "encloses nothing"),
        ("fence = [47.39, 8.54]", "it needs corners"),
        (f"{FENCE}\nberth_m = 5", "berth_m: expected float >= 15"),
        (f"{FENCE}\nfloor_m = 8", "must lie between"),
        (f"{FENCE}\nmax_speed_m_s = nan", "max_speed_m_s"),
    ],
)
def test_a_config_that_is_not_safe_to_fly_is_refused(tmp_path, table, cause):
    (tmp_path / "field.toml").write_text(f"[mission]\n{table}")
    assert cause in refusal("mission", "--config", tmp_path / "field.toml", status=78)


def test_a_sortie_through_the_real_detector_moves_a_flock_on_and_can_be_replayed(tmp_path):
    scene = ("--seed", 3, "--people", 0, "--dogs", 0, "--duration", 50)
    (tmp_path / "c.toml").write_text("[recorder]\npicture_rate_hz = 0\nmin_free_gb = 0")
    done = goosesight(
        "sim", "--mission", *scene, "--json", "-", "--config=c.toml", "--record=f.mcap", cwd=tmp_path
    )
    verdict = json.loads(done.stdout)
    assert (verdict["geese_total"], verdict["closest_person_m"]) == (10, None)
    assert (verdict["geese_moved_on"] > 0, verdict["closest_goose_m"] > 4) == (True, True)
    assert (verdict["keep_clear_breaches"], verdict["fence_breaches"]) == (0, 0)
    assert "same as in flight in 501 of 501" in goosesight("replay", "f.mcap", cwd=tmp_path).stderr


def test_an_option_of_another_kind_of_simulation_is_refused():
    assert "--flight has no meaning with --mission" in refusal("sim", "--mission", "--flight=yaw", status=2)
