import errno
import json
import shutil
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from goosesight.core.errors import GoosesightError
from goosesight.core.health import Fault
from goosesight.pipeline.pipeline import Pipeline, measured
from goosesight.recording import recorder as recorder_module
from goosesight.recording.part import Part
from goosesight.recording.reader import read_steps
from goosesight.recording.recorder import Recorder, Watch
from goosesight.recording.schema import Entry
from goosesight.recording.settings import RecorderSettings
from goosesight.recording.shelf import Shelf, parts_of
from tests.kit.command import wait_until
from tests.kit.scenes import NADIR, box_at, lens_of, pose_of, step

LENS = lens_of(64, 48, 50)


def entries(count):
    pipeline, rng = Pipeline(NADIR), np.random.default_rng(0)
    for index in range(count):
        depth = rng.integers(0, 65536, (48, 64), np.uint16)
        seen = measured(step([box_at(10 + index % 40, 24, 6)], "thing", depth, pose_of(), index / 30, LENS))
        yield Entry(seen, pipeline.memory, pipeline.update(seen))


def started(shelf, patient=True, armed=lambda: False):
    recorder = Recorder(shelf, patient)
    recorder.start({"fps": "30"}, Watch(armed, lambda: Fault.NO_MOUNT, lambda: {"temp_c": 50.0}))
    return recorder


def record(path, count, **settings):
    recorder = started(Shelf(RecorderSettings(min_free_gb=0, **settings), path))
    for entry in entries(count):
        recorder.add_traffic("/mavlink/0/in", b"\xfdraw")
        recorder.add(entry, time.monotonic_ns())
    recorder.close()
    return recorder


def frames_in(path):
    return [recorded.step.frame for recorded in read_steps(path)]


def test_the_ros_2_library_reads_every_message_by_the_files_index(tmp_path):
    record(path := tmp_path / "f.mcap", 3)
    with path.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        last = {channel.topic: message for _, channel, _, message in reader.iter_decoded_messages()}
        assert (reader.get_header().profile, next(reader.iter_metadata()).metadata["format"]) == ("ros2", "1")
    counts, depth, info = (
        list(entries(3))[-1].step.frame.depth.counts,
        last["/camera/depth"],
        last["/camera/camera_info"],
    )
    assert (depth.encoding, depth.width, depth.step, bytes(depth.data)) == (
        "16UC1",
        64,
        128,
        counts.tobytes(),
    )
    assert bytes(last["/camera/color/compressed"].data)[:2] == b"\xff\xd8"
    assert (info.distortion_model, list(info.k), info.roi.width) == (
        "plumb_bob",
        [50, 0, 31.5, 0, 50, 23.5, 0, 0, 1],
        0,
    )
    assert abs(info.header.stamp.sec - time.time()) < 60
    assert bytes(last["/mavlink/0/in"].data) == b"\xfdraw"
    assert (
        json.loads(last["/goosesight/result"].data)["frame"]
        == json.loads(last["/goosesight/step"].data)["frame"]
        == 2
    )
    [status] = last["/diagnostics"].status
    assert (status.level, status.message, status.values[0].key) == (1, "degraded no_mount", "temp_c")


def test_depth_comes_back_without_loss(tmp_path):
    record(path := tmp_path / "f.mcap", 3)
    for recorded, entry in zip(read_steps(path), entries(3), strict=True):
        assert np.array_equal(recorded.frame(0, True).depth.counts, entry.step.frame.depth.counts)
        assert recorded.targets == entry.result.targets


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A file of 100 frames, and where each frame's chunk ends."""
    record(path := tmp_path_factory.mktemp("whole") / "f.mcap", 100)
    with path.open("rb") as file:
        summary = make_reader(file).get_summary()
    [steps] = [number for number, channel in summary.channels.items() if channel.topic == "/goosesight/step"]
    chunks = [chunk for chunk in summary.chunk_indexes if steps in chunk.message_index_offsets]
    return path, np.array([chunk.chunk_start_offset + chunk.chunk_length for chunk in chunks])


def test_a_last_record_cut_in_half_costs_one_frame_and_one_warning(whole, caplog):
    path, ends = whole
    (cut := path.with_name("cut.mcap")).write_bytes(path.read_bytes()[: ends[-2:].sum() // 2])
    assert frames_in(cut) == list(range(99))
    assert len(caplog.messages) == 1


@given(st.floats(0, 1), st.sampled_from([b"", b"\0", b"\xff", b"junk"]))
def test_all_before_any_damage_is_read(whole, share, filling):
    path, ends = whole
    content = path.read_bytes()
    kept = int(share * len(content))
    (cut := path.with_name("cut.mcap")).write_bytes(content[:kept] + filling * (len(content) - kept))
    assert frames_in(cut) == list(range((ends <= kept).sum()))


def test_files_are_split_and_each_part_starts_with_the_tracks(tmp_path):
    record(path := tmp_path / "f.mcap", 60, max_file_mb=0.04)
    parts = parts_of(path)
    assert len(parts) > 10
    assert max(part.stat().st_size for part in parts) < 60_000
    assert frames_in(path) == list(range(60))
    assert sum(recorded.step.memory is not None for recorded in read_steps(path)) == len(parts)


def test_a_disk_that_fills_keeps_what_was_written(tmp_path, monkeypatch):
    add_entry = Part.add_entry

    def filling(part, entry, *others):
        if entry.result.frame >= 49:
            raise OSError(errno.ENOSPC, "No space left on device")
        add_entry(part, entry, *others)

    monkeypatch.setattr(Part, "add_entry", filling)
    assert record(path := tmp_path / "f.mcap", 300).fault == Fault.NOT_RECORDING
    assert (frames_in(path), list(tmp_path.iterdir())) == (list(range(49)), [path])


def test_a_stuck_disk_never_holds_up_the_loop_and_costs_pictures_before_steps(tmp_path, monkeypatch):
    stuck = [True]
    monkeypatch.setattr("os.fsync", lambda _: wait_until(lambda: not stuck))
    monkeypatch.setattr(recorder_module, "MAX_WAITING_STEPS", 50)
    recorder = started(Shelf(RecorderSettings(min_free_gb=0), path := tmp_path / "f.mcap"), patient=False)
    for index, entry in enumerate(entries(80)):
        if index == 70:
            stuck.clear()
            wait_until(lambda: path.exists() and len(frames_in(path)) >= 50)
        recorder.add(entry, time.monotonic_ns())
    recorder.close()
    recorded = list(read_steps(path))
    assert len(recorded) == 80 - recorder.dropped_steps < 65
    assert sum(one.color is None for one in recorded) == recorder.dropped_pictures > 40
    assert [one.step.frame for one in recorded if one.step.memory] == [0, 70]


def test_each_arming_is_a_flight_of_its_own_even_at_one_wall_time(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "AFTER_DISARM_S", 0.1)
    monkeypatch.setattr("time.strftime", lambda *_: "19700101T000012Z")
    armed = [False]
    recorder = started(Shelf(RecorderSettings(folder=tmp_path, min_free_gb=0)), False, lambda: armed[-1])
    time.sleep(0.3)
    assert (recorder.active, list(tmp_path.iterdir())) == (False, [])
    for number in (1, 2):
        armed.append(True)
        wait_until((tmp_path / f"flight-000{number}-19700101T000012Z.mcap").exists)
        armed.pop()
        wait_until(lambda: not recorder.active)
    recorder.close()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("delete_oldest", [False, True])
def test_the_cap_is_kept_and_earlier_flights_go_only_if_the_config_says_so(tmp_path, delete_oldest):
    earlier = [tmp_path / f"flight-000{number}-20270101T000000Z.mcap" for number in (1, 2)]
    for path in (*earlier, tmp_path / "wedding.mcap"):
        path.write_bytes(bytes(3_000_000))
    settings = RecorderSettings(
        when="always", folder=tmp_path, max_total_gb=0.009, min_free_gb=0, delete_oldest=delete_oldest
    )
    recorder = started(Shelf(settings))
    for entry in entries(300):
        recorder.add(entry, time.monotonic_ns())
    recorder.close()
    assert sum(path.stat().st_size for path in tmp_path.glob("flight-*")) <= 9_000_000
    assert [path.exists() for path in (*earlier, tmp_path / "wedding.mcap")] == [
        not delete_oldest,
        True,
        True,
    ]
    assert recorder.fault == (Fault.NONE if delete_oldest else Fault.NOT_RECORDING)


def test_the_floor_of_free_space_is_kept(tmp_path, caplog):
    recorder = started(Shelf(RecorderSettings(min_free_gb=1e6), tmp_path / "f.mcap"), patient=False)
    wait_until(lambda: recorder.fault)
    recorder.close()
    assert (list(tmp_path.iterdir()), "min_free_gb is reached" in caplog.text) == ([], True)


def test_a_recording_is_never_overwritten(tmp_path):
    (tmp_path / "f.part2.mcap").touch()
    with pytest.raises(GoosesightError, match="already exists"):
        Shelf(RecorderSettings(), tmp_path / "f.mcap")


def test_no_flight_is_deleted_where_that_would_not_make_room(tmp_path):
    (earlier := tmp_path / "flight-0001-20270101T000000Z.mcap").write_bytes(bytes(100))
    recorder = started(
        Shelf(RecorderSettings(when="always", folder=tmp_path, min_free_gb=1e6, delete_oldest=True)), False
    )
    wait_until(lambda: recorder.fault)
    recorder.close()
    assert list(tmp_path.iterdir()) == [earlier]


def test_a_disk_that_hangs_is_a_fault_while_it_lasts(tmp_path, monkeypatch):
    stuck = [True]
    monkeypatch.setattr("os.fsync", lambda _: wait_until(lambda: not stuck))
    monkeypatch.setattr(recorder_module, "STUCK_S", 0.3)
    recorder = started(Shelf(RecorderSettings(min_free_gb=0), tmp_path / "f.mcap"), patient=False)
    wait_until(lambda: recorder.fault)
    stuck.clear()
    wait_until(lambda: not recorder.fault)
    recorder.close()
    assert (tmp_path / "f.mcap").exists()


def test_recording_goes_on_after_its_folder_is_removed(tmp_path, caplog):
    folder = tmp_path / "flights"
    recorder = started(Shelf(RecorderSettings(when="always", folder=folder, min_free_gb=0)), patient=False)
    wait_until(lambda: list(folder.glob("*.mcap")))
    shutil.rmtree(folder)
    wait_until(lambda: list(folder.glob("*.mcap")))
    recorder.close()
    assert "was removed while" in caplog.text


def test_a_missing_part_is_named(tmp_path, caplog):
    record(path := tmp_path / "f.mcap", 20, max_file_mb=0.04)
    parts_of(path)[1].unlink()
    assert frames_in(path)[-1] == 19
    assert "f.part2.mcap: is missing" in caplog.text
