from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink import mavutil
from pytest import approx

from goosesight.core.rotations import rpy_from_matrix
from goosesight.core.units import to_ns
from goosesight.mavlink.clock_sync import ClockSync
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.station import Station
from goosesight.mavlink.tlog import STAMP, TlogPoses, read_tlog
from goosesight.mavlink.vehicle import Vehicle
from goosesight.mavlink.wire import Wire, dialect, heartbeat
from goosesight_tools.sim.autopilot import ORIGIN, Autopilot
from goosesight_tools.sim.trial import Cable
from tests.kit.scenes import pose_of


class Flight:
    """North at 3 m/s and turning at 30 deg/s, 12 m above ground that lies 8 m above the origin."""

    def __init__(self, system=1):
        self.north_step_m = self.yaw_step_deg = 0
        self.autopilot = Autopilot(self.truth, to_ns(-40), system=system)
        self.cable = Cable(Station(MavlinkSettings(), 1), self.autopilot, 0)
        self.vehicle = self.cable.station.vehicle

    def truth(self, time_ns):
        t_s = time_ns / 1e9
        pose = pose_of((3 * t_s + self.north_step_m, 0, -20), (10, 0, 30 * t_s + self.yaw_step_deg), agl_m=12)
        return replace(pose, velocity_ned_m_s=np.array([3, 0, 0]), turn_ned_rad_s=np.radians([0, 0, 30]))

    def pose_at(self, t_s):
        self.cable.run_until(to_ns(t_s + 0.03))
        return self.vehicle.pose_at(to_ns(t_s))


def test_timesync_gives_the_offset_from_the_middle_of_the_round_trip():
    clock = ClockSync()
    [request] = clock.poll(to_ns(100))
    clock.replied(to_ns(7), to_ns(99.99), to_ns(100.01))  # the answer to another's request
    clock.replied(to_ns(40.010), request.ts1, to_ns(100.020))
    assert to_ns(100.5) + clock.offset_ns == to_ns(40.5)


def test_streams_are_requested_and_the_pose_is_that_of_the_moment_asked():
    flight = Flight()
    pose = flight.pose_at(2.013)
    assert pose.position_ned_m == approx((6.039, 0, -20), abs=0.005)
    assert np.degrees(rpy_from_matrix(pose.ned_from_body)) == approx((10, 0, 60.39), abs=0.05)
    assert (pose.agl_m, pose.agl_sigma_m) == (approx(12, abs=0.01), 0)
    assert ORIGIN.offset_to(pose.origin) == approx((0, 0, 0), abs=0.03)
    assert flight.autopilot.rates_hz[dialect.MAVLINK_MSG_ID_ATTITUDE_QUATERNION] == 50


def test_other_senders_are_not_taken_for_the_autopilot(caplog):
    flight = Flight()
    flight.pose_at(1)
    for system, component in ((2, 1), (1, 154), (255, 190)):
        lie = dialect.MAVLink_local_position_ned_message(41_030, 500, 0, 0, 0, 0, 0)
        flight.cable.station.feed(0, Wire(system, component).pack(lie), flight.cable.now_ns)
    assert (flight.pose_at(1.03).position_ned_m[0], flight.vehicle.epoch) == (approx(3.09, abs=0.01), 0)
    assert Flight(system=2).pose_at(2) is None
    assert "heard system 2, but `mavlink.system` is 1" in caplog.text


def test_a_reboot_steps_the_epoch_and_the_pose_comes_back():
    flight = Flight()
    flight.pose_at(2)
    flight.autopilot.reboot(flight.cable.now_ns)
    pose = flight.pose_at(4)
    assert (pose.epoch, pose.position_ned_m[0]) == (1, approx(12, abs=0.01))


@pytest.mark.parametrize("step", [{"north_step_m": 2}, {"yaw_step_deg": 20}])
def test_an_estimator_reset_steps_the_epoch(step):
    flight = Flight()
    assert flight.pose_at(2).epoch == 0
    vars(flight).update(step)
    assert flight.pose_at(2.5).epoch == 1


def test_silence_makes_the_pose_stale_until_the_autopilot_is_back():
    flight = Flight()
    flight.pose_at(2)
    flight.cable.autopilot = SimpleNamespace(feed=lambda *_: [], poll=lambda _: [])
    assert flight.pose_at(2.4) is flight.pose_at(7) is None
    flight.cable.autopilot = flight.autopilot
    assert flight.pose_at(9).position_ned_m[0] == approx(27, abs=0.01)


def test_rates_that_a_ground_station_lowered_are_asked_for_again():
    flight = Flight()
    flight.pose_at(2)
    flight.autopilot.rates_hz[dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED] = 4
    flight.pose_at(7)
    assert flight.autopilot.rates_hz[dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED] == 50


def test_nothing_that_is_sent_can_move_the_aircraft():
    flight, sent, wire = Flight(), [], Wire(1, 1)
    answer = flight.autopilot.feed
    flight.autopilot.feed = lambda data, now_ns: sent.extend(wire.parse(data)) or answer(data, now_ns)
    flight.pose_at(5)
    assert {(m.get_type(), getattr(m, "command", None)) for m in sent} == {
        ("HEARTBEAT", None),
        ("TIMESYNC", None),
        ("COMMAND_LONG", 511),
    }


def test_px4s_height_and_reset_counter_are_followed():
    vehicle, wire = Vehicle(1), Wire(1, 1)

    def hear(boot_ms, resets):
        for message in (
            dialect.MAVLink_heartbeat_message(2, dialect.MAV_AUTOPILOT_PX4, 0, 0, 4, 3),
            dialect.MAVLink_odometry_message(
                0, 1, 1, 0, 0, 0, [1, 0, 0, 0], *[0] * 6, [0] * 21, [0] * 21, resets
            ),
            dialect.MAVLink_attitude_quaternion_message(boot_ms, 1, 0, 0, 0, 0, 0, 0),
            dialect.MAVLink_local_position_ned_message(boot_ms, 0, 0, -20, 0, 0, 0),
            dialect.MAVLink_altitude_message(0, 0, 0, 0, 0, 0, 7),
        ):
            vehicle.handle(wire.parse(wire.pack(message))[0], boot_ms * 10**6)
        return vehicle.pose_at(boot_ms * 10**6)

    assert [(pose.agl_m, pose.epoch) for pose in (hear(1000, 4), hear(1020, 5))] == [(7, 0), (7, 1)]


@given(st.lists(st.binary(max_size=30), min_size=1, max_size=5))
def test_a_log_is_read_past_any_damage(junk):
    records = [STAMP.pack(1_500_000_000_000_000 + n) + Wire(1, 1).pack(heartbeat()) for n in range(len(junk))]
    data = b"".join(record + damage for record, damage in zip(records, junk, strict=True))
    assert [time_ns // 1000 % 10 for time_ns, _ in read_tlog(data)] == list(range(len(junk)))


def test_the_real_flight_is_read_to_its_end_with_the_right_heights(shared, caplog):
    path = shared / "data/flight_logs/dronekit_flight.tlog"
    # pymavlink's own log reader is the independent account of the heights.
    log = mavutil.mavlogfile(str(path), robust_parsing=True)
    messages = [m for m in iter(log.recv_msg, None) if m.get_type() != "BAD_DATA"]
    log.close()
    start_s, poses = messages[0]._timestamp, TlogPoses(path, 0, 1)
    assert len(list(read_tlog(path.read_bytes()))) >= len(messages)
    errors_m, aloft, last_posed_s = [], 0, 0
    for report in (m for m in messages if m.get_type() == "TERRAIN_REPORT"):
        pose = poses.at(to_ns(t_s := report._timestamp - start_s))
        aloft += report.current_height > 2
        if pose and pose.agl_m is not None:
            last_posed_s = t_s
            assert -2 < pose.agl_m < 14  # before its first fix the log says -581 m
            errors_m += [abs(pose.agl_m - report.current_height)] * (report.current_height > 2)
    assert len(errors_m) > 0.9 * aloft > 500
    # The reports carry no time of their own, and reached the log up to 0.4 s late, in climbs of 3 m/s.
    assert (np.percentile(errors_m, (50, 95)) < (0.2, 1)).all()
    assert last_posed_s > 1030
    assert caplog.text.count("rebooted") == 1
