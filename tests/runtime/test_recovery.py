"""Each fault that the service mends in place, on the SDK's software device and real sockets.

Those that take a restart are in tests/systemd.
"""

import errno
import itertools
import os
import socket
import threading
import time
import tty
from contextlib import ExitStack, contextmanager

import numpy as np
import pyrealsense2 as rs
import pytest

from goosesight.config import load_config
from goosesight.detection.onnx_runtime import OnnxRuntimeBackend
from goosesight.recording.part import Part
from goosesight.recording.shelf import Shelf
from goosesight.runtime import hardware
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import camera_source
from tests.kit.command import free_port, wait_until
from tests.kit.folders import write_field
from tests.kit.models import goose_model
from tests.kit.peer import NOTICE_S, RECOVERY_S, Peer
from tests.kit.realsense import SoftwareCamera, flat

FRAME_S = 1 / 30


@pytest.fixture
def fly(tmp_path, monkeypatch):
    """Starts the service on a thread, over a goose. Gives its camera and the link's far end."""
    with ExitStack() as opened:

        def fly(more_config="", plugged=True, camera_settings="", **camera_options):
            camera, peer = SoftwareCamera(**camera_options), opened.enter_context(Peer())
            camera.plugged = plugged
            monkeypatch.setattr(rs, "context", lambda: camera.context)
            opened.callback(camera.play(itertools.repeat(flat((120, 120, 120), 6000))).set)
            path = write_field(
                tmp_path / "field", goose_model(tmp_path / "goose.onnx"), peer.url, more_config
            )
            path.write_text(path.read_text().replace("[camera]", f"[camera]\n{camera_settings}"))
            opened.enter_context(running(load_config(path)))
            return camera, peer

        yield fly


@contextmanager
def running(config):
    done = threading.Event()

    def serve():
        with Loop(config, camera_source(config.camera), Shelf(config.recorder)) as loop:
            next(outcome for outcome in loop if done.is_set())

    (thread := threading.Thread(target=serve, daemon=True)).start()
    yield
    assert thread.is_alive()
    done.set()
    thread.join(5)


def outage(peer, fault, begin, end, detectable_s=FRAME_S, lasting_s=0.7):
    """Checks the notice, and the recovery. Returns the reports from the notice to the fault's end."""
    peer.sees_targets()
    began_s = time.monotonic()
    begin()
    noticed_s = peer.shows(fault, began_s)
    assert noticed_s - began_s <= detectable_s + NOTICE_S
    time.sleep(lasting_s)
    end()
    ended_s = time.monotonic()
    well_s = peer.first(
        ended_s, lambda report: report.targets and report.status.has_pose and report.status.health == "ok"
    )
    assert well_s - ended_s <= RECOVERY_S
    return peer.between(noticed_s, ended_s - 0.05)


def setting(owner, name, during):
    before = getattr(owner, name)
    return lambda: setattr(owner, name, during), lambda: setattr(owner, name, before)


def assert_blind(reports):
    assert len(reports) >= 2
    assert {(report.status.health, report.targets) for report in reports} == {("blind", ())}


def assert_told_once(peer, caplog, text):
    assert (
        sum(text in told for told in peer.texts)
        == sum(f": {text}: " in line for line in caplog.messages)
        == 1
    )


def test_no_camera_at_boot(fly, caplog):
    started_s = time.monotonic()
    camera, peer = fly(plugged=False)
    noticed_s = peer.shows("no_camera", started_s)
    assert noticed_s - peer.reports[0][0] <= NOTICE_S
    time.sleep(1)
    camera.plugged, plugged_s = True, time.monotonic()
    assert peer.sees_targets() - plugged_s <= RECOVERY_S
    assert_blind(peer.between(started_s, plugged_s))
    assert_told_once(peer, caplog, "no camera")
    assert peer.texts[-1] == "goosesight: sees again"


@pytest.mark.parametrize(
    ("name", "value", "fault", "text"),
    [
        ("plugged", False, "no_camera", "no camera"),
        ("frozen", True, "stalled", "no fresh frames"),
        ("picture", np.full((480, 640, 3), 4, np.uint8), "lens_blocked", "lens covered or dazzled"),
        ("picture", np.full((480, 640, 3), 255, np.uint8), "lens_blocked", "lens covered or dazzled"),
    ],
    ids=["unplugged", "frozen", "covered", "dazzled"],
)
def test_a_camera_fault_is_blindness_while_it_lasts(fly, caplog, name, value, fault, text):
    camera, peer = fly()
    for _ in range(2):
        assert_blind(outage(peer, fault, *setting(camera, name, value)))
    assert_told_once(peer, caplog, text)


def test_frames_resume_unaided_after_ten_seconds_of_timeouts(fly):
    camera, peer = fly()
    reports = outage(peer, "stalled", *setting(camera, "silent", True), lasting_s=10)
    assert_blind(reports)
    assert len(reports) >= 40


def test_on_usb_2_a_lesser_mode_is_taken_and_announced(fly, caplog):
    _, peer = fly(usb="2.1", camera_settings="width = 1280\nheight = 720")
    seen_s = peer.sees_targets()
    assert peer.between(seen_s, seen_s)[0].status.faults.names == ["usb_2"]
    assert "on USB 2.1 it does not offer 1280x720 at 30 Hz, so it runs at 640x480" in caplog.text
    assert_told_once(peer, caplog, "camera on USB 2")


def test_depth_of_another_instant_is_not_used(fly, caplog):
    camera, peer = fly()
    reports = outage(peer, "depth_unpaired", *setting(camera, "depth_lag_ms", 400), detectable_s=6 * FRAME_S)
    assert {(r.status.clearance_m, r.targets[0].range_source) for r in reports} == {(None, "ground")}
    assert_told_once(peer, caplog, "depth out of step")


def test_no_depth_at_height_is_no_fault(fly, monkeypatch):
    monkeypatch.setitem(globals(), "flat", lambda bgr, _, sound=flat: sound(bgr, 0))
    _, peer = fly()
    seen_s = peer.sees_targets()
    time.sleep(0.5)
    assert {report.status.health for report in peer.between(seen_s, seen_s + 1)} == {"ok"}


def test_inference_that_hangs_for_a_while_sends_no_stale_target(fly, caplog, monkeypatch):
    free, infer = threading.Event(), OnnxRuntimeBackend.run
    free.set()
    monkeypatch.setattr(OnnxRuntimeBackend, "run", lambda backend: free.wait() and infer(backend))
    _, peer = fly()
    assert_blind(outage(peer, "stalled", free.clear, free.set, lasting_s=1))
    assert max(report.status.latency_s for _, report in peer.reports if report.targets) < 0.5
    assert_told_once(peer, caplog, "no fresh frames")


def test_a_detector_that_gives_nan_until_it_is_reloaded(fly, caplog, monkeypatch):
    loaded, corrupt, infer = [], [], OnnxRuntimeBackend.run

    def run(backend):
        loaded[:] = [backend]
        return [output * (np.nan if backend in corrupt else 1) for output in infer(backend)]

    monkeypatch.setattr(OnnxRuntimeBackend, "run", run)
    _, peer = fly()
    assert_blind(outage(peer, "broken_inference", lambda: corrupt.extend(loaded), lambda: None))
    assert_told_once(peer, caplog, "detector gives NaN")


def test_a_slowdown_is_shown_and_builds_no_backlog(fly, caplog, monkeypatch):
    delays_s, infer = [0], OnnxRuntimeBackend.run
    monkeypatch.setattr(OnnxRuntimeBackend, "run", lambda backend: time.sleep(delays_s[-1]) or infer(backend))
    _, peer = fly()
    reports = outage(
        peer, "slow", lambda: delays_s.append(0.2), delays_s.pop, detectable_s=0.2 + FRAME_S, lasting_s=2
    )
    assert {target.id for report in reports for target in report.targets} == {reports[0].targets[0].id}
    assert np.median([report.status.latency_s for report in reports]) < 0.3
    assert_told_once(peer, caplog, "slow or too hot")


def test_a_jetsons_throttling_temperature_and_power_are_reported(fly, monkeypatch):
    throttled = [False]
    monkeypatch.setattr(hardware, "is_jetson", lambda root=None: True)
    monkeypatch.setattr(
        hardware, "read_jetson", lambda root: hardware.Reading(None, None, 11.5, 71.0, throttled[-1])
    )
    _, peer = fly()
    assert all(
        report.targets for report in outage(peer, "slow", lambda: throttled.append(True), throttled.pop)
    )
    assert peer.values == {"gs_temp_c": 71, "gs_watts": 11.5}


def test_an_autopilot_reboot(fly, caplog):
    _, peer = fly()
    autopilot = peer.autopilot

    def power_off():
        autopilot.poll = autopilot.feed = lambda *_: []

    def power_on():
        autopilot.reboot(time.monotonic_ns())
        del autopilot.poll, autopilot.feed

    # A pose is carried 0.25 s past its last sample.
    reports = outage(peer, "pose_lost", power_off, power_on, detectable_s=0.25)
    assert {target.reference for report in reports for target in report.targets} == {"body_frd"}
    assert peer.reports[-1][1].status.epoch == 1
    assert_told_once(peer, caplog, "pose lost or reset")


def test_clock_steps_disturb_nothing(fly, caplog, monkeypatch):
    camera, peer = fly()
    camera.clock_step_ms = 2**32 / 1000 - 3000  # the camera's counter wraps two seconds in
    time.sleep(1)
    start_s, wall_ns = peer.sees_targets(time.monotonic()), time.time_ns
    for step_ns in (57 * 365 * 86_400 * 10**9, -3600 * 10**9):
        stepped_s = time.monotonic()
        monkeypatch.setattr(time, "time_ns", lambda step_ns=step_ns: wall_ns() + step_ns)
        assert peer.shows("clock_step", stepped_s) - stepped_s <= NOTICE_S
        time.sleep(1.2)
    reports = peer.between(start_s, time.monotonic())
    assert len({(report.status.health, report.targets[0].id) for report in reports}) == 1
    assert np.diff([report.status.exposure_us for report in reports]).max() < 200_000
    assert_told_once(peer, caplog, "system clock was set")


def test_a_full_disk_stops_only_the_recording(fly, caplog, monkeypatch, tmp_path):
    full, end_chunk = [False], Part._end_chunk

    def write(part):
        if full[-1]:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        end_chunk(part)

    monkeypatch.setattr(Part, "_end_chunk", write)
    _, peer = fly(f'[recorder]\nfolder = "{tmp_path}/flights"\nmin_free_gb = 0')
    wait_until(lambda: list(tmp_path.glob("flights/*.mcap")))
    assert all(
        report.targets
        for report in outage(peer, "not_recording", lambda: full.append(True), full.pop, lasting_s=2)
    )
    assert len(list((tmp_path / "flights").iterdir())) == 2
    assert caplog.text.count("No space left on device") == 1
    assert_told_once(peer, caplog, "not recording")


def test_a_serial_port_that_vanishes_and_returns(fly, caplog, tmp_path):
    port, ends = tmp_path / "ttyUSB0", []

    def plug():
        far, near = os.openpty()
        tty.setraw(far)
        port.symlink_to(os.ttyname(near))
        ends.append((Peer(far).__enter__(), far, near))

    def unplug():
        port.unlink()
        serial_peer, *descriptors = ends[-1]
        serial_peer.__exit__()
        for descriptor in descriptors:
            os.close(descriptor)

    plug()
    _, peer = fly(f'[[mavlink.link]]\nurl = "{port},921600"')
    wait_until(lambda: any(report.targets for _, report in ends[0][0].reports))
    outage(peer, "link_down", unplug, plug)
    assert any(report.targets for _, report in ends[1][0].reports)
    assert_told_once(peer, caplog, "a MAVLink port is down")
    assert "goosesight: a MAVLink port is down" in ends[1][0].texts
    unplug()


@pytest.mark.parametrize(
    "junk", [os.urandom(1400), b"\xfd\x09\0\0\0\1\1\0\0\0" * 140], ids=["garbage", "false headers"]
)
def test_a_flood_on_a_port_does_not_stop_the_frames(fly, junk):
    port = free_port()
    _, peer = fly(f'[[mavlink.link]]\nurl = "udpin:127.0.0.1:{port}"')
    start_s = peer.sees_targets()
    with socket.socket(type=socket.SOCK_DGRAM) as hose:
        while time.monotonic() < start_s + 2:
            for _ in range(20):
                hose.sendto(junk, ("127.0.0.1", port))
            time.sleep(0.002)
    assert sum(bool(report.targets) for report in peer.between(start_s, start_s + 2)) >= 45
