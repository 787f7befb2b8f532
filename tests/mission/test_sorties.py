"""The closed loop in simulated time."""

import cmath
import math

import numpy as np
import pytest
from pytest import approx

from goosesight.core.health import Fault
from goosesight.mavlink.cockpit import AUTO, BRAKE, GUIDED
from goosesight.mavlink.wire import packets_in
from goosesight.mission.plan import ENABLED, STEERING
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.copter import LOITER, RTL
from tests.kit.sortie import Flown


def happen(flight, event):
    if event == "camera blind":
        flight.faults = Fault.LENS_BLOCKED
    elif event == "camera frozen":
        flight.filming = False
    elif event == "no guard":
        flight.guarded = False
    elif event == "service killed":
        flight.cut.add("service")
    elif event == "link lost":
        flight.cut.add("autopilot")
    elif event == "pilot takeover":
        flight.copter.set_mode(LOITER)
    elif event == "failsafe return":
        flight.copter.set_mode(RTL)
        flight.copter.failsafe = True


def all_is_well_again(flight):
    flight.faults, flight.filming, flight.guarded, flight.copter.failsafe = Fault.NONE, True, True, False
    flight.cut.clear()


def geese(flight):
    return [animal for animal in flight.field.world.animals if animal.label == "goose"]


def stand(flight, ahead_m, label="person"):
    place_m = (flight.copter.position_ned_m + ahead_m * flight.copter.pose.ned_from_body[:, 0]) * (1, 1, 0)
    flight.field.world.animals.append(
        someone := Animal.at(99, label, place_m, Intent(), np.random.default_rng(0))
    )
    return someone


@pytest.mark.parametrize("state", ["wait", *ENABLED])
@pytest.mark.parametrize(
    "event", ["camera blind", "service killed", "link lost", "pilot takeover", "failsafe return"]
)
def test_in_every_state_a_fault_ends_our_commands_within_a_second_for_good(state, event):
    flight = Flown(geese=0 if state == "search" else 5).reach(state)
    flight.until(lambda: flight.state == state and (state not in STEERING or flight.copter.mode == GUIDED))
    assert flight.state == state
    happen(flight, event)
    since_s = flight.time_s
    flight.wait(1.5)
    assert (flight.state, flight.commands(since_s + 1)) == ("off", [])
    if event in ("pilot takeover", "failsafe return"):
        assert flight.copter.mode == (LOITER if event == "pilot takeover" else RTL)
        assert flight.commands(since_s + 0.1) == []
    elif event != "link lost" and state != "wait":
        assert flight.copter.mode == BRAKE
    all_is_well_again(flight)
    flight.copter.set_mode(AUTO)
    flight.wait(2)
    assert (flight.state, flight.commands(since_s + 1)) == ("off", [])


@pytest.mark.parametrize("event", ["camera frozen", "no guard"])
def test_stale_or_unguarded_it_stops_and_hands_back(event):
    flight = Flown().reach("deter")
    happen(flight, event)
    flight.wait(0.9)
    assert (flight.state, flight.copter.mode) == ("off", BRAKE)


def test_the_operator_enables_it_again_with_the_switch():
    flight = Flown().reach("approach")
    flight.copter.set_mode(AUTO)
    flight.wait(1)
    assert (flight.state, flight.mission.plan.reason) == ("off", "mode is AUTO")
    flight.copter.switch_on = False
    flight.wait(1)
    flight.copter.switch_on = True
    assert flight.reach("confirm")


def test_a_mode_that_comes_and_goes_between_two_ticks_is_a_takeover():
    flight = Flown().reach("deter")
    flight.run_until(flight.now_ns + 20_000_000)
    for mode in (LOITER, GUIDED):
        flight.copter.set_mode(mode)
        flight.run_until(flight.now_ns + 20_000_000)
    flight.wait(0.3)
    assert (flight.state, flight.mission.plan.reason) == ("off", "mode is LOITER")


def test_a_receiver_that_drops_its_channels_before_the_failsafe_gets_no_mode_request():
    flight = Flown().reach("approach")
    flight.copter.switch_on, since_s = False, flight.time_s
    flight.wait(1)
    assert (flight.state, flight.copter.demand_ned_m_s.tolist()) == ("wait", [0, 0, 0])
    assert {m.get_type() for _, m in flight.commands(since_s)} == {"SET_POSITION_TARGET_LOCAL_NED"}


def test_a_flicker_of_the_switch_does_not_undo_a_takeover():
    flight = Flown().reach("approach")
    flight.copter.set_mode(AUTO)
    for switch_on, duration_s in ((True, 1), (False, 0.3), (True, 2)):
        flight.copter.switch_on = switch_on
        flight.wait(duration_s)
    assert flight.state == "off"


def test_a_failsafe_that_our_request_crosses_on_the_wire_is_put_back():
    flight = Flown()
    flight.until(lambda: flight.state == "confirm" and flight.copter.mode == GUIDED)
    asked_ns = round(flight.commands(0)[0][0] * 1e9)
    flight = Flown()
    operate, modes = flight._operate, []

    def fail_then():
        operate()
        modes.append(flight.copter.mode)
        if abs(flight.now_ns - asked_ns) < 1000:
            happen(flight, "failsafe return")

    flight._operate = fail_then
    flight.wait(asked_ns / 1e9 + 1)
    assert (GUIDED in modes, flight.copter.mode, flight.state) == (True, RTL, "off")


def test_a_lost_mode_request_is_sent_again():
    flight = Flown()
    flight.mode_requests_to_lose = 1
    flight.reach("approach")
    flight.mode_requests_to_lose = 1
    happen(flight, "camera blind")
    flight.wait(1)
    assert flight.copter.mode == BRAKE


def test_an_autopilot_that_will_not_change_mode_is_named():
    flight = Flown()
    flight.mode_requests_to_lose = 9
    assert flight.reach("confirm").reach("off").mission.plan.reason == "mode change refused"


@pytest.mark.parametrize("late_ms", [0, 20, 40, 60, 80, 100])
def test_stopping_the_mission_never_cancels_a_failsafe(late_ms):
    flight = Flown().reach("approach")
    flight.mission.stop()
    flight.run_until(flight.now_ns + late_ms * 10**6)
    happen(flight, "failsafe return")
    flight.until(lambda: flight.mission.stopped)
    flight.wait(0.05)
    assert flight.copter.mode == RTL


@pytest.mark.parametrize(("speed_m_s", "state"), [(5, "retreat"), (10, "off")])
def test_a_survey_is_stopped_short_of_a_person_or_for_being_too_fast_for_that(speed_m_s, state):
    flight = Flown(geese=0).reach("search")
    flight.copter._speed_m_s = speed_m_s
    someone = stand(flight, 45)
    flight.reach(state).wait(6)
    assert math.dist(someone.feet_ned_m[:2], flight.copter.position_ned_m[:2]) > 16


def test_a_finished_survey_is_not_taken_over_since_handing_back_would_restart_it():
    flight = Flown(geese=0).reach("search")
    flight.copter.finished = True
    flight.wait(0.5)
    assert (flight.mission.plan.reason, flight.commands(0)) == ("survey finished", [])


def test_a_switch_that_is_on_from_the_start_enables_nothing():
    flight = Flown()
    flight.copter.switch_on = True
    flight.wait(6)
    assert (flight.state, flight.commands(0)) == ("off", [])


def test_a_failsafe_that_leaves_it_in_guided_gets_a_stop_and_no_mode_request():
    flight = Flown().reach("deter")
    flight.copter.failsafe, since_s = True, flight.time_s
    flight.wait(1)
    assert (flight.copter.mode, flight.copter.demand_ned_m_s.tolist()) == (GUIDED, [0, 0, 0])
    assert {m.get_type() for _, m in flight.commands(since_s)} == {"SET_POSITION_TARGET_LOCAL_NED"}


def test_a_whole_sortie_only_ever_asks_for_two_modes_and_velocities_and_tells_each_transition():
    flight = Flown(geese=10)
    flight.until()
    verdict, commands = flight.referee.verdict(), [m for _, m in flight.commands(0)]
    assert (verdict.geese_moved_on, verdict.fence_breaches) == (10, 0)
    assert (verdict.closest_goose_m > 4, verdict.lowest_m > 5) == (True, True)
    assert {(m.command, m.param2) for m in commands if hasattr(m, "command")} == {(176, GUIDED), (176, AUTO)}
    assert {m.type_mask for m in commands if hasattr(m, "type_mask")} == {2503, 3527}
    told = [m.text for _, m in flight.said if m.get_type() == "STATUSTEXT"]
    assert told == [f"mission: {one.state}, {one.reason}" for one in verdict.transitions]


def test_the_service_alone_says_nothing_that_an_autopilot_would_fly_by():
    flight, sent = Flown(people=1, dogs=1), []
    flight.cut.add("mission")
    flight.tap = lambda way, data: way.endswith("out") and sent.extend(m for _, _, m in packets_in(data))
    flight.wait(12)
    happen(flight, "camera blind")
    flight.wait(1)
    assert {m.get_type() for m in sent} == {"HEARTBEAT", "TIMESYNC", "TUNNEL", "STATUSTEXT", "COMMAND_LONG"}
    assert {m.command for m in sent if hasattr(m, "command")} == {511}  # SET_MESSAGE_INTERVAL


def test_the_survey_alone_moves_no_goose_on():
    flight = Flown(geese=10)
    flight.cut.add("mission")
    flight.until(lambda: flight.copter.laps)
    assert flight.referee.geese_left == 10


@pytest.mark.parametrize("bearing_deg", [0, 180])
def test_geese_leave_towards_the_configured_bearing(bearing_deg):
    flight = Flown(seed=3, push_towards_deg=bearing_deg).reach("deter").reach("retreat")
    way = sum(cmath.rect(1, goose.intent.heading_rad) for goose in geese(flight) if goose.airborne)
    assert abs(way) > 0
    assert math.degrees(cmath.phase(way / cmath.rect(1, math.radians(bearing_deg)))) == approx(0, abs=40)


def test_birds_in_flight_are_not_followed():
    flight = Flown().reach("deter").reach("retreat")
    assert flight.mission.plan.reason == "birds in flight"
    since_s = flight.time_s
    flight.reach("resume")
    assert {(m.vx, m.vy) for time_s, m in flight.commands(since_s) if time_s < flight.time_s - 0.2} == {
        (0, 0)
    }


def test_a_flock_that_stays_is_left_alone():
    flight = Flown(seed=3, site="nests", give_up_s=5).reach("deter").reach("retreat")
    assert flight.mission.plan.reason == "they stay; may be nesting"
    flight.reach("search")
    flight.until(lambda: flight.copter.laps or flight.state != "search")
    assert flight.state == "search"


@pytest.mark.parametrize("label", ["person", "dog"])
def test_the_survey_is_held_short_of_someone_until_they_have_gone(label):
    flight = Flown(geese=0).reach("search")
    someone = stand(flight, 35, label)
    flight.reach("retreat").wait(15)
    assert flight.state == "retreat"
    assert math.dist(someone.feet_ned_m[:2], flight.copter.position_ned_m[:2]) > 16
    flight.field.world.animals.clear()
    flight.wait(8)
    assert flight.state == "retreat"  # out of sight is not out of mind
    assert flight.reach("search")


def test_the_referee_counts_the_surveys_own_approach_as_a_breach():
    flight = Flown(geese=0)
    flight.cut.add("mission")
    stand(flight, 25)
    flight.wait(12)
    assert flight.referee.verdict().keep_clear_breaches == 1


def test_a_walker_and_a_dog_are_kept_clear_of():
    flight = Flown(seed=4, people=1, dogs=1)
    flight.wait(50)
    verdict = flight.referee.verdict()
    assert verdict.closest_person_m < 25
    assert (verdict.keep_clear_breaches, verdict.fence_breaches) == (0, 0)


def test_on_a_low_battery_it_goes_back_to_the_survey_and_stays_there():
    flight = Flown().reach("deter")
    flight.copter.battery_share = 0.25
    assert flight.reach("retreat").mission.plan.reason == "battery low"
    flight.reach("search").wait(8)
    assert (flight.state, flight.copter.mode) == ("search", AUTO)


def test_raw_depth_alone_stops_an_approach():
    flight = Flown().reach("approach")
    flight.clearance_m = 1.9
    flight.wait(3)
    assert (flight.state in STEERING, flight.copter.demand_ned_m_s.tolist()) == (True, [0, 0, 0])


@pytest.mark.parametrize("max_speed_m_s", [3, 8])
@pytest.mark.parametrize("seed", [2, 3])
def test_killed_at_its_top_speed_it_breaks_no_limit(seed, max_speed_m_s):
    flight, fastest = Flown(seed, max_speed_m_s=max_speed_m_s).reach("approach"), (0, 0)
    while flight.state == "approach":
        fastest = max(fastest, (math.hypot(*flight.copter.demand_ned_m_s), flight.time_s))
        flight.wait(0.05)
    assert fastest[0] >= 2.9
    flight = Flown(seed, max_speed_m_s=max_speed_m_s)
    flight.until(lambda: flight.time_s >= fastest[1])
    flight.cut.add("mission")
    flight.wait(7)
    verdict = flight.referee.verdict()
    assert (verdict.fence_breaches, verdict.lowest_m > 5, verdict.closest_goose_m > 4) == (0, True, True)
    assert math.hypot(*flight.copter.velocity_ned_m_s) < 0.4
