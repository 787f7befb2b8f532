"""Recordings made and replayed by the real commands."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time

import pytest

from goosesight.recording.reader import read_steps
from goosesight.recording.shelf import parts_of
from tests.kit.command import goosesight, read_lines, refusal, replay, wait_until
from tests.kit.crash import record_until_killed
from tests.kit.folders import write_field
from tests.kit.models import goose_model
from tests.kit.peer import Peer


def targets_of(lines):
    return {line["frame"]: line["targets"] for line in lines}


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """A live simulated flight in several parts, with a picture for only some frames; and what it sent."""
    folder = tmp_path_factory.mktemp("flight")
    (config := folder / "c.toml").write_text(
        "[recorder]\nmax_file_mb = 3\npicture_rate_hz = 10\nmin_free_gb = 0"
    )
    scene = ("--flight", "yaw", "--range", 11, "--duration", 3, "--delay", 20, "--pose-noise")
    done = goosesight(
        "sim", "--live", *scene, "--config", config, "--record", "f.mcap", "--jsonl", "sent.jsonl", cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return folder / "f.mcap", read_lines(folder / "sent.jsonl")


def test_the_recorded_detections_give_the_flights_targets_exactly(flight):
    path, sent = flight
    assert len(sent[-1]["targets"]) >= 5
    assert targets_of(replay(path)) == targets_of(sent)
    assert f"the same as in flight in {len(sent)} of {len(sent)} frames" in goosesight("replay", path).stderr


def test_a_later_part_alone_gives_them_too(flight):
    path, sent = flight
    replayed = targets_of(replay(parts_of(path)[1]))
    assert min(replayed) > 0
    assert replayed == {frame: targets for frame, targets in targets_of(sent).items() if frame in replayed}


def test_a_rerun_prints_the_difference(flight, tmp_path):
    same, other = (
        goosesight("replay", flight[0], *change).stderr
        for change in (["--rerun"], ["--model", goose_model(tmp_path / "m.onnx")])
    )
    common = [int(text.split("over all frames, ")[1].split()[0]) for text in (same, other)]
    assert common[0] > 5 * common[1]
    assert "without pictures" in same


@pytest.mark.parametrize("content", [b"", b"\x89MCAP0\r\n", b"honk" * 99])
def test_what_is_no_recording_is_one_line(tmp_path, content):
    (path := tmp_path / "f.mcap").write_bytes(content)
    assert "is not a goosesight recording" in refusal("replay", path)


def test_a_later_format_is_refused_by_name(flight, tmp_path):
    (path := tmp_path / "f.mcap").write_bytes(
        flight[0].read_bytes().replace(b"format\1\0\0\0001", b"format\1\0\0\0002", 1)
    )
    assert "format 2, which needs a newer goosesight" in refusal("replay", path)


def test_a_recording_of_format_1_still_opens_whole(request):
    done = goosesight("replay", request.path.with_name("format_1.mcap"))
    assert "of 12 frames" in done.stderr
    assert "goose: 17 detections" in done.stderr


def test_an_armed_flight_is_recorded_unasked_and_sigterm_closes_it_within_a_second(tmp_path):
    with Peer() as peer:
        config = write_field(
            tmp_path / "field", goose_model(tmp_path / "m.onnx"), peer.url, "[recorder]\nmin_free_gb = 0"
        )
        command = [sys.executable, "-m", "tests.kit.service", config.parent, "run", "--config", config]
        with subprocess.Popen(command, env=os.environ | {"STATE_DIRECTORY": str(tmp_path)}) as service:
            try:
                peer.sees_targets(peer.sees_targets() + 1)
            finally:
                stopped_s = time.monotonic()
                service.send_signal(signal.SIGTERM)
        assert (service.returncode, time.monotonic() - stopped_s < 1) == (0, True)
        peer.shows("stopped", stopped_s)
    [path] = (tmp_path / "flights").iterdir()
    assert path.read_bytes().endswith(b"\x89MCAP0\r\n")
    assert list(read_steps(path))[-1].step.frame == peer.reports[-1][1].status.frame
    assert "differ" not in goosesight("replay", path).stderr


def test_after_kill_9_and_a_power_cut_at_50_moments_at_most_a_second_is_lost(tmp_path):
    """A power cut takes what had not been synced: here it is cut off, or left as zeros."""
    context, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["tests.kit.crash"])
    model = goose_model(tmp_path / "m.onnx")
    for batch in range(10):
        runs = []
        for number in range(5):
            path, progress = tmp_path / f"{batch}-{number}.mcap", context.Array("q", 2, lock=False)
            (process := context.Process(target=record_until_killed, args=(model, path, progress))).start()
            runs.append((path, progress, process))
        for path, _, _ in runs:
            wait_until(path.exists, 60)
        for _, _, process in runs:
            time.sleep(rng.uniform(0, 0.8))
            process.kill()
        for path, progress, process in runs:
            process.join()
            last_frame, synced_bytes = progress
            content = path.read_bytes()
            for tail in (content[synced_bytes:], b"", bytes(len(content) - synced_bytes)):
                path.write_bytes(content[:synced_bytes] + tail)
                frames = [recorded.step.frame for recorded in read_steps(path)]
                assert frames == list(range(len(frames)))
                assert len(frames) >= last_frame + 1 - 30
    assert goosesight("replay", path).returncode == 0


def test_a_copy_does_not_turn_missing_pictures_into_black_ones(flight, tmp_path):
    assert goosesight("replay", flight[0], "--record", copy := tmp_path / "copy.mcap").returncode == 0
    assert [bool(one.color) for one in read_steps(copy)] == [bool(one.color) for one in read_steps(flight[0])]
