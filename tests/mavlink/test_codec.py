import struct
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from goosesight.core.geodesy import Geodetic
from goosesight.core.health import Fault
from goosesight.core.result import Result
from goosesight.mavlink import codec
from goosesight.mavlink.settings import LinkSettings, MavlinkSettings
from goosesight.mavlink.station import Station
from goosesight.mavlink.urls import parse_url
from goosesight.mavlink.wire import Wire, dialect, heartbeat
from tests.kit.scenes import pose_of, target

EXPOSURE_NS = 12_500_000_000


def packets(result, **link):
    station = Station(MavlinkSettings(link=(LinkSettings(url="udpout:127.0.0.1:9", **link),)), stream_id=77)
    return [
        packet for _, packet in station.publish(result, result.exposure_ns + 40_000_000, result.exposure_ns)
    ]


def messages(result, **link):
    return Wire(1, 191).parse(b"".join(packets(result, **link)))


def decoded(result):
    return [codec.decode(bytes(m.payload[: m.payload_length])) for m in messages(result)]


def test_each_value_lies_at_its_documented_offset_in_its_unit():
    origin = Geodetic(47.3977420, 8.5455940, 488)
    goose = target(300, position_m=(10, 10, 0), geodetic=origin.moved((10, 10, 0)), range_m=4.153)
    result = Result(
        65_537, EXPOSURE_NS, targets=(goose,), clearance_m=2.5, pose=pose_of(origin=origin, epoch=3)
    )
    assert packets(result)[0][0] == 0xFD
    [tunnel] = messages(result)
    assert (tunnel.get_srcComponent(), tunnel.target_system, tunnel.target_component) == (192, 1, 191)
    assert (tunnel.payload_type, tunnel.payload_length) == (39518, 78)
    payload = bytes(tunnel.payload)
    header = (1, 0b101000, 1, 1, 0, 3, 1, 12_500_000, 77, 750, 40, 250, 0)
    assert struct.unpack_from("<BBBBBBHQIHHHH", payload) == header
    record = (
        300,
        1,
        204,
        2,
        0b111,
        10,
        10,
        0,
        473978319,
        85457265,
        488,
        50,
        -25,
        0,
        30,
        10,
        65535,
        0,
        1000,
        415,
    )
    assert struct.unpack_from("<IBBBB3fiif3h3HHHH", payload, 28) == record


@pytest.mark.parametrize(("count", "expected"), [(0, 1), (1, 1), (2, 1), (3, 2), (50, 25), (300, 128)])
def test_two_targets_go_in_a_packet_and_a_frame_always_sends_one(count, expected):
    parts = decoded(Result(0, 0, targets=tuple(map(target, range(count)))))
    assert len(parts) == expected
    assert [one.id for _, _, targets in parts for one in targets] == list(range(min(count, 255)))


def test_unknowns_arrive_as_unknown():
    unknown = dict.fromkeys(("position_m", "velocity_m_s", "sigma_m", "range_m"))
    sent = target(**unknown, bearing=(1, 0, 0), range_source="none", reference="body_frd")
    [(status, _, received)] = decoded(Result(0, 0, targets=(sent,), faults=Fault.NO_MOUNT))
    assert received == [sent]
    assert (status.clearance_m, status.has_pose, status.health) == (None, False, "degraded")


vectors = st.tuples(*[st.floats(-1e4, 1e4, width=32)] * 3)


@given(
    vectors,
    vectors,
    st.floats(0, 1e4),
    st.sampled_from(["goose", "dog", "cat"]),
    st.booleans(),
    st.booleans(),
)
def test_any_target_comes_back_or_is_clamped(position, velocity, range_m, label, coasting, airborne):
    sent = target(
        7,
        label,
        position_m=position,
        velocity_m_s=velocity,
        range_m=range_m,
        coasting=coasting,
        airborne=airborne,
    )
    [(_, _, [received])] = decoded(Result(0, 0, targets=(sent,)))
    assert received.velocity_m_s == approx(
        [max(-327.67, min(327.67, speed)) for speed in velocity], abs=0.0051
    )
    assert received.range_m == approx(min(range_m, 655.34), abs=0.0051)
    assert msgspec.structs.replace(received, velocity_m_s=velocity, range_m=range_m, label=label) == sent
    assert received.label == label.replace("cat", "other")


@given(
    st.sampled_from([0, 27, 28, 77, 78, 128]).flatmap(lambda n: st.binary(min_size=n, max_size=n)),
    st.integers(0, 2),
)
def test_any_bytes_decode_or_are_passed_over(payload, version):
    payload = bytes([version]) + payload[1:]
    assert (codec.decode(payload) is not None) == (version == 1 and len(payload) in (28, 78, 128))


def test_landing_target_is_sent_only_when_asked_for_and_never_near_a_person():
    goose = target(300, position_m=(3, 21, 0))
    result = Result(0, EXPOSURE_NS, targets=(goose,), pose=pose_of((0, 20, -4), (0, 0, 90)))
    assert [message.get_type() for message in messages(result)] == ["TUNNEL"]
    landing = messages(result, landing_target=True)[-1]
    assert (landing.x, landing.y, landing.z, landing.distance) == approx((1, -3, 4, 5.099), abs=0.001)
    assert (landing.time_usec, landing.target_num, landing.frame, landing.position_valid) == (
        12_500_000,
        44,
        12,
        1,
    )
    crowded = replace(result, targets=(target(2, "person"), goose))
    assert [message.get_type() for message in messages(crowded, landing_target=True)] == ["TUNNEL"]


@given(st.sampled_from(["udpout", "udpin", "tcp", "tcpin"]), st.ip_addresses(v=4), st.integers(1, 65535))
def test_a_url_is_read_as_written(kind, host, port):
    assert str(parse_url(f"{kind.upper()}:{host}:{port}")) == f"{kind}:{host}:{port}"


@pytest.mark.parametrize(
    "text", ["", "14550", "udpout:14550", "udpout::14550", "udpin:a:0", "tcp:a:70000", "x.elf"]
)
def test_what_is_no_url_is_refused_with_the_forms(text):
    with pytest.raises(ValueError, match="udpout:HOST:PORT"):
        parse_url(text)


@given(st.binary(max_size=128), st.tuples(st.integers(0, 255), st.integers(0, 255)))
def test_our_tunnel_packets_are_pymavlinks(payload, address):
    ours, theirs = Wire(7, 192), Wire(7, 192)
    message = dialect.MAVLink_tunnel_message(*address, 39518, len(payload), payload.ljust(128, b"\0"))
    assert [ours.pack_tunnel(address, 39518, payload) for _ in range(2)] == [
        theirs.pack(message) for _ in range(2)
    ]


@given(st.lists(st.binary(max_size=20), min_size=1, max_size=5), st.integers(1, 40), st.integers(0, 19))
def test_packets_are_found_among_junk_and_cut_packets_however_the_bytes_arrive(junk, piece, cut):
    sender, receiver = Wire(1, 1), Wire(1, 191)
    stream = b"".join(noise + Wire(1, 1).pack(heartbeat())[:cut] + sender.pack(heartbeat()) for noise in junk)
    heard = [
        message for at in range(0, len(stream), piece) for message in receiver.parse(stream[at : at + piece])
    ]
    assert [message.get_seq() for message in heard] == list(range(len(junk)))
