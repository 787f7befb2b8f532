import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import Writer
from pytest import approx

from goosesight.core.geodesy import Geodetic
from goosesight.core.health import Fault
from goosesight.core.result import Result
from goosesight.core.units import to_ns
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.station import Station
from goosesight.recording import ros
from goosesight.recording.reader import Diagnosis, Loss, Recorded, Traffic, read_events
from goosesight_tools.report.drawings import draw_plot, draw_spans
from goosesight_tools.report.flight import FlightLog
from goosesight_tools.report.timeline import Span
from goosesight_tools.report.traffic import Mission
from tests.kit.flights import recording, status_text
from tests.kit.scenes import pose_of, target

TEXT = st.text("a é雁")
METRES_A_DEGREE = 110_574  # northwards, at the equator


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.mcap"


def read(path, rate_hz=math.inf):
    flight = FlightLog(path)
    for event in read_events(path, rate_hz):
        flight.add(event)
    return flight


def spans(found):
    return [(span.name, round(span.start_s, 2), round(span.end_s, 2)) for span in found]


def fault_spans(flight):
    return spans(span for each in flight.timeline.faults(flight.duration_s).values() for span in each)


def test_each_fault_has_its_own_spans_and_a_silence_has_no_health(path):
    faults = {2: Fault.SLOW, 3: Fault.SLOW | Fault.LENS_BLOCKED, 11: Fault(1 << 30)}
    with recording(path) as script:
        for t_s in [0, 1, 2, 3, 4, 10, 11, 12]:
            script.frame(t_s, faults=faults.get(t_s, Fault.NONE))
    flight = read(path)
    assert fault_spans(flight) == [("lens_blocked", 3, 4), ("slow", 2, 4), ("bit 30", 11, 12)]
    assert spans(flight.timeline.health(12)) == [
        *[("ok", 0, 2), ("ok", 4, 5.5), ("ok", 10, 11)],
        *[("degraded", 2, 3), ("degraded", 11, 12), ("blind", 3, 4)],
    ]


def test_every_fault_is_named(path):
    with recording(path) as script:
        script.frame(0, faults=Fault(sum(Fault.__members__.values())))
        script.frame(1)
    names = {name.lower() for name in Fault.__members__} - {"none"}
    assert {name for name, _, _ in fault_spans(read(path))} == names


@pytest.mark.parametrize("linked", [True, False])
def test_blindness_between_frames_is_shown_and_adds_no_latency(path, linked):
    with recording(path) as script:
        script.frame(0, latency_ms=0 if linked else None)
        for t_s in (1, 2):
            script.diagnose(t_s, Fault.NO_CAMERA)
            if linked:
                script.send(t_s, Result(0, to_ns(t_s), faults=Fault.NO_CAMERA))
        script.diagnose(3)
        script.frame(3, latency_ms=0 if linked else None)
    flight = read(path)
    assert fault_spans(flight) == [("no_camera", 1, 3)]
    assert list(flight.statuses.latency_ms.values()) == [[(0, 0), (3, 0)]] * linked


def test_a_frame_of_several_packets_has_one_latency(path):
    with recording(path) as script:
        script.frame(0, [target(id) for id in range(1, 8)], latency_ms=42)
        script.frame(1, latency_ms=256)
    assert [ms for _, ms in read(path).statuses.latency_ms["/mavlink/0/out"]] == approx([42, 256])


def test_packets_that_were_recorded_together_are_read_apart(path):
    station = Station(MavlinkSettings(), 0)
    with recording(path) as script:
        for t_s, faults in enumerate((Fault.STALLED, Fault.NONE, Fault.SLOW, Fault.NONE)):
            sent = station.publish(Result(t_s, to_ns(t_s), faults=faults), to_ns(t_s), to_ns(t_s))
            packets = [status_text("before")] * (t_s == 2) + [one for _, one in sent] + [status_text("after")]
            script.traffic(t_s, b"".join(packets), "/mavlink/0/out")
    assert fault_spans(read(path)) == [("stalled", 0, 1), ("slow", 2, 3)]


@given(st.integers(1, 80), st.binary(max_size=20))
def test_the_mission_is_heard_once_however_its_packets_are_cut(size, junk):
    texts = [("mission: search, armed", 191), ("mission: off, fake", 1), ("mission: retreat, dog, 4 m", 191)]
    stream, mission = junk + b"".join(status_text(*text) for text in texts) + bytes(90), Mission()
    for at in range(0, len(stream), size):
        for topic in ("/mavlink/0/in", "/mavlink/1/out"):
            mission.add(0, Traffic(topic, 0, stream[at : at + size]))
    assert [(one.state, one.reason) for one in mission.transitions] == [
        ("search", "armed"),
        ("retreat", "dog, 4 m"),
    ]


@given(TEXT, st.dictionaries(TEXT, TEXT, max_size=4))
def test_diagnostics_read_back(summary, values):
    assert ros.read_diagnostics(bytes(ros.diagnostics(5, 1, summary, values))) == (summary, values)


@pytest.mark.parametrize("picture_every", [1, 6, 1000])
def test_skimming_thins_the_frames_and_loses_nothing_else(path, picture_every):
    with recording(path) as script:
        for index in range(60):
            script.traffic(index / 30, bytes([index]))
            script.frame(index / 30, picture=index % picture_every == 0)
            if index % 15 == 0:
                script.diagnose(index / 30, temp_c=index)
    events = list(read_events(path, 6))
    steps = [event for event in events if isinstance(event, Recorded)]
    assert [event.data[0] for event in events if isinstance(event, Traffic)] == list(range(60))
    assert [one.figures["temp_c"] for one in events if isinstance(one, Diagnosis)] == ["0", "15", "30", "45"]
    assert 12 <= len(steps) <= 24
    assert sum(bool(step.color) for step in steps) == min(12, math.ceil(60 / picture_every))


@pytest.mark.parametrize("rate_hz", [math.inf, 10])
@pytest.mark.parametrize("tail", [b"", bytes(5000)], ids=["cut", "zeros"])
def test_a_file_cut_anywhere_gives_its_beginning_and_says_so(path, rate_hz, tail):
    with recording(path) as script:
        for index in range(6):
            script.traffic(index / 30, bytes([index]))
            script.frame(index / 30, picture=True)
    content, whole = path.read_bytes(), list(read_events(path, rate_hz))
    for size in range(0, len(content) - 100, 97):
        path.write_bytes(content[:size] + tail)
        *events, last = read_events(path, rate_hz)
        assert isinstance(last, Loss)
        assert events == whole[: len(events)]
    assert events == whole


def test_skimming_loses_no_traffic_of_a_file_that_another_tool_has_rewritten(path, tmp_path):
    with recording(path) as script:
        for index in range(30):
            script.traffic(index / 30, bytes([index]))
            script.frame(index / 30, picture=True)
    with path.open("rb") as ours, (tmp_path / "other.mcap").open("wb") as other:
        reader, writer = make_reader(ours), Writer(other, chunk_size=4000)
        writer.start()
        channels = reader.get_summary().channels.values()
        ids = {channel.id: writer.register_channel(channel.topic, "cdr", 0) for channel in channels}
        for _, channel, message in reader.iter_messages(log_time_order=False):
            writer.add_message(ids[channel.id], message.log_time, message.data, message.log_time)
        writer.finish()
    events = read_events(tmp_path / "other.mcap", 1)
    assert [event.data[0] for event in events if isinstance(event, Traffic)] == list(range(30))


def test_the_closest_approach_tells_what_was_seen_from_what_was_predicted(path):
    with recording(path) as script:
        for t_s, range_m, coasting in [(0, 9, False), (1, 6, False), (2, 4, True), (3, 7, True)]:
            person = target(1, "person", range_m=range_m, coasting=coasting, age_s=(t_s - 1) * coasting)
            script.frame(t_s, [person], pose_of())
    person = read(path).tracks.by_id[1]
    assert (person.nearest_seen.range_m, person.nearest.range_m, person.nearest.t_s) == (6, 4, 2)
    assert person.last_s == 1


def test_the_thumbnail_is_centred_on_its_box(path):
    with recording(path) as script:
        script.frame(0, [target()])
        script.frame(1, [target()], picture=True)
    small = cv2.imdecode(np.frombuffer(read(path).thumbnails.jpegs[1], np.uint8), cv2.IMREAD_COLOR)
    rows, columns = np.nonzero((small[..., 2] > 128) & (small[..., 1] < 60))
    assert [rows.mean(), columns.mean(), len(rows) ** 0.5] == approx([47.5, 47.5, 48], abs=1.5)


@pytest.mark.parametrize(
    "origins", [(0, 100), (None, None), (None, 100), (0, None)], ids=["fixes", "none", "late", "lost"]
)
def test_a_bird_stays_put_when_the_local_frame_jumps(path, origins):
    """The second frame's origin is 100 m north of the first's."""
    with recording(path) as script:
        for epoch, origin_m in enumerate(origins):
            origin = None if origin_m is None else Geodetic(origin_m / METRES_A_DEGREE, 0, 0)
            pose = pose_of((-100 * epoch, 0, -10), origin=origin, epoch=epoch)
            script.frame(epoch, [target(epoch + 1, position_m=(3 - 100 * epoch, 2, 0))], pose)
    flight = read(path)
    for track, origin_m in zip(flight.tracks.by_id.values(), origins, strict=True):
        [fix] = track.fixes
        assert flight.route.on_map(fix.epoch, fix.position_ned_m) == approx([3, 2, 0], abs=0.01)
        place = flight.route.on_earth(fix.epoch, fix.position_ned_m)
        assert (place and place.lat_deg * METRES_A_DEGREE) == (
            None if origin_m is None else approx(3, abs=0.01)
        )


def test_one_frames_spike_or_fault_shows_on_an_hours_timeline():
    samples = [(index / 10, 90 if index == 18_000 else 10) for index in range(36_000)]
    plot = draw_plot(samples, 3600)
    assert (plot.top, plot.median, plot.most) == (100, 10, 90)
    assert " 500 10 " in plot.path
    assert draw_spans([Span("slow", 1800, 1800.03)], 3600) == "M500 0H501V1H500Z"
