"""The sender and the receiver's logic, joined in simulated time."""

from collections import Counter

import pytest
from pytest import approx

from goosesight.core.health import Fault
from goosesight.core.result import Result
from goosesight.core.units import to_ns
from goosesight.mavlink.reports import Reports
from goosesight.mavlink.settings import LinkSettings, MavlinkSettings
from goosesight.mavlink.station import Station
from goosesight.mavlink.wire import Wire
from tests.kit.scenes import target

SERIAL, UDP = LinkSettings(url="/dev/ttyTHS1,57600"), LinkSettings(url="udpout:127.0.0.1:9")


class Far:
    """The other end of one link."""

    def __init__(self):
        self.bytes, self.heartbeats, self.heard, self.reports = 0, [], [], Reports()
        self._wire = Wire(1, 191)

    def take(self, packet, now_ns):
        self.bytes += len(packet)
        for message in self._wire.parse(packet):
            if message.get_type() == "HEARTBEAT":
                self.heartbeats.append(message)
            elif message.get_type() == "TUNNEL":
                self.heard += self.reports.feed(bytes(message.payload[: message.payload_length]), now_ns)


def run(links, targets, seconds, frames_until_s=None, faults=Fault.NONE):
    station, ends = Station(MavlinkSettings(link=links), 1, live=True), [Far() for _ in links]
    for frame in range(30 * seconds):
        now_ns, outgoing = to_ns(frame / 30), []
        if frame / 30 < (frames_until_s or seconds):
            outgoing += station.publish(Result(frame, now_ns, targets=tuple(targets)), now_ns, now_ns)
        for link, packet in outgoing + station.poll(now_ns, faults):
            ends[link].take(packet, now_ns)
    return ends


def test_a_slow_link_keeps_its_budget_and_starves_no_target():
    serial, udp = run((SERIAL, UDP), [target(99, "person"), *map(target, range(19))], 10)
    assert 0.9 * 28_800 < serial.bytes <= 28_800 + 300
    turns = Counter(one.id for report in serial.heard for one in report.targets)
    assert len(turns) == 20
    assert min(turns.values()) >= 10
    assert turns[99] > 3 * turns[18]
    assert len(serial.heartbeats) == approx(10, abs=1)
    assert all(report.status.seen == 20 > report.status.sent for report in serial.heard)
    assert [len(report.targets) for report in udp.heard] == [20] * 300


def test_a_radio_gets_its_own_rate_and_cap():
    [radio] = run((LinkSettings(url=UDP.url, rate_hz=2, max_targets=4),), list(map(target, range(10))), 10)
    assert [len(report.targets) for report in radio.heard] == [4] * 21
    assert radio.heard[0].status.ttl_s == 1.5


def test_when_frames_stop_a_timer_says_blind_and_no_old_target_goes_out():
    [far] = run((UDP,), [target()], 3, frames_until_s=1, faults=Fault.NO_CAMERA)
    blind = far.heard[30:]
    assert len(blind) >= 7
    assert blind[0].status.exposure_us <= 1_500_000
    assert {(r.status.health, r.status.faults, r.targets) for r in blind} == {
        ("blind", Fault.NO_CAMERA | Fault.STALLED, ())
    }
    assert far.reports.targets(to_ns(1.6)) == []


def test_heartbeats_are_an_onboard_computers():
    [far] = run((UDP,), [], 2)
    assert {(m.type, m.autopilot, m.get_srcSystem(), m.get_srcComponent()) for m in far.heartbeats} == {
        (18, 8, 1, 192)
    }


def test_a_ground_stations_id_is_refused():
    with pytest.raises(ValueError, match="failsafe"):
        MavlinkSettings(system=255)


def test_silence_reads_as_blind():
    [far] = run((UDP,), [target()], 1)
    assert (far.reports.status(to_ns(1.5)).health, len(far.reports.targets(to_ns(1.5)))) == ("ok", 1)
    assert (far.reports.status(to_ns(1.8)).health, far.reports.targets(to_ns(1.8))) == ("blind", [])


def test_a_lost_packet_costs_only_its_own_targets_and_a_late_one_is_ignored():
    station, far = Station(MavlinkSettings(link=(UDP,)), 1), Far()
    first, second = (
        [
            packet
            for _, packet in station.publish(Result(frame, 0, targets=tuple(map(target, range(4)))), 0, 0)
        ]
        for frame in range(2)
    )
    for packet in (first[1], *second, first[0]):
        far.take(packet, 0)
    assert [[one.id for one in report.targets] for report in far.heard] == [[2, 3], [0, 1, 2, 3]]
