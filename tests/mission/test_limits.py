"""The limits are checked here by geometry of the test's own, at the place where the aircraft would stop."""

import cmath
import math
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from goosesight.core.health import Fault
from goosesight.mavlink import Status
from goosesight.mission import machine
from goosesight.mission.flocks import Flock, flocks_of, way_to_push
from goosesight.mission.limits import limited
from goosesight.mission.lookout import Lookout
from goosesight.mission.plan import ENABLED, STEERING, Plan
from goosesight.mission.settings import MissionSettings
from goosesight.mission.situation import Aircraft, Body, Fence, Setpoint, Situation
from tests.kit.scenes import target

SETTINGS = MissionSettings()
STATUS = Status(1, 0, 0, "ok", Fault.NONE, True, True, True, True, 0, 1, 1, 0.75, 0.03, None)
# An L: the square from -40 to 40 without its north-east quarter.
FENCE = Fence((-40 - 40j, 40 - 40j, 40, 0, 40j, -40 + 40j))
CALM = Situation(0, Aircraft(-20 - 20j, -10, 10, battery_percent=90), FENCE, switch_on=True, surveying=True)


def in_fence(place_m, by_m=0):
    return max(abs(place_m.real), abs(place_m.imag)) <= 40 - by_m and min(place_m.real, place_m.imag) <= -by_m


def assert_within_limits(setpoint, now):
    aircraft, velocity, climb = now.aircraft, setpoint.velocity_m_s, setpoint.climb_m_s
    assert (abs(velocity) <= 3 + 1e-9, abs(climb) <= 1) == (True, True)
    if now.takeover or now.blindness:
        assert (velocity, climb) == (0, 0)
    # 3 s at full speed, then braking at 2 m/s^2.
    stop_s = 3 + math.hypot(abs(velocity), climb) / 4
    for time_s in (stop_s * step / 20 for step in range(1, 21)):
        place_m, agl_m = aircraft.place_m + velocity * time_s, aircraft.agl_m + climb * time_s
        assert in_fence(place_m, by_m=-0.001) or not in_fence(aircraft.place_m)
        assert min(aircraft.agl_m, 5) <= agl_m <= max(aircraft.agl_m, 30)
        for person in now.people:
            least_m = min(abs(aircraft.place_m - person.place_m), 16 + person.spread_m)
            assert abs(place_m - person.place_m) >= least_m - 0.01
        for bird in now.birds:
            before_m = math.hypot(abs(aircraft.place_m - bird.place_m), aircraft.agl_m + bird.down_m)
            assert math.hypot(abs(place_m - bird.place_m), agl_m + bird.down_m) >= min(before_m, 4) - 0.01
        if now.clearance_m is not None and (velocity / aircraft.heading).real > 0:
            assert abs(velocity) * time_s <= max(now.clearance_m - 2, 0) + 0.01


def points(reach):
    return st.builds(complex, st.floats(-reach, reach), st.floats(-reach, reach))


def near(reach_m, **fields):
    return st.lists(st.builds(Body, points(reach_m), **fields), max_size=3).map(tuple)


EVENTS = st.one_of(
    st.fixed_dictionaries(
        {"people": near(30, spread_m=st.floats(0, 8), velocity_m_s=points(2)) | st.just(())}
    ),
    st.fixed_dictionaries(
        {"birds": near(20, down_m=st.floats(-12, 0), flying=st.sampled_from([False] * 4 + [True]))}
    ),
    st.fixed_dictionaries({"birds": near(20)}),
    st.fixed_dictionaries({"clearance_m": st.none() | st.floats(0, 20)}),
    st.fixed_dictionaries({"gust_m": points(6), "lift_m": st.floats(-4, 8)}),
    st.sampled_from([{"blindness": "blind"}, {"takeover": "pilot"}, {"switch_on": False}, {"battery": 10}]),
)


@settings(max_examples=150)
@given(points(42), st.floats(5, 31), st.lists(st.tuples(EVENTS, st.integers(1, 12)), min_size=4, max_size=12))
def test_no_sequence_of_events_gives_a_setpoint_outside_the_limits(place_m, agl_m, events):
    """Between events the aircraft flies its setpoints, and the operator enables it again."""
    now = replace(CALM, aircraft=replace(CALM.aircraft, place_m=place_m, down_m=-agl_m, agl_m=agl_m))
    plan = Plan("search")
    for event, steps in events:
        event, aircraft = dict(event), now.aircraft
        for kind in {"people", "birds"} & set(event):
            event[kind] = tuple(replace(one, place_m=one.place_m + aircraft.place_m) for one in event[kind])
        aircraft = moved(aircraft, event.pop("gust_m", 0), event.pop("lift_m", 0))
        now = replace(now, aircraft=replace(aircraft, battery_percent=event.pop("battery", 90)), **event)
        for _ in range(steps):
            before, plan = plan, machine.advance(plan, now, SETTINGS)
            assert plan.state not in ENABLED or not (now.takeover or now.blindness or not now.switch_on)
            assert before.state != "off" or plan.state == "off" or now.switch_on is False
            setpoint = machine.setpoint(plan, now, SETTINGS) or Setpoint()
            assert plan.state in STEERING or setpoint == Setpoint()
            assert_within_limits(setpoint, now)
            aircraft = moved(now.aircraft, setpoint.velocity_m_s / 2, setpoint.climb_m_s / 2)
            aircraft = replace(aircraft, velocity_m_s=setpoint.velocity_m_s, heading=setpoint.heading or 1)
            now = replace(now, time_s=now.time_s + 0.5, aircraft=aircraft)
        now = replace(now, blindness=None, takeover=None, switch_on=True)
        plan = plan if plan.state in ENABLED else replace(plan, state="search")


def moved(aircraft, by_m, up_m):
    agl_m = aircraft.agl_m + up_m
    return replace(aircraft, place_m=aircraft.place_m + by_m, agl_m=agl_m, down_m=-agl_m)


@settings(max_examples=300)
@given(
    points(45), st.floats(3, 33), points(20), st.floats(-9, 9), near(30, spread_m=st.floats(0, 8)),
    near(8, down_m=st.floats(-20, 0)), st.none() | st.floats(0, 20),
)  # fmt: skip
def test_no_wish_gets_past_the_limits(place_m, agl_m, velocity, climb, people, birds, clearance_m):
    people, birds = (tuple(replace(b, place_m=b.place_m + place_m) for b in some) for some in (people, birds))
    now = replace(
        CALM, aircraft=Aircraft(place_m, -agl_m, agl_m), people=people, birds=birds, clearance_m=clearance_m
    )
    assert_within_limits(limited(Setpoint(velocity, climb), now, SETTINGS), now)


def test_in_the_open_a_wish_is_only_capped():
    assert limited(Setpoint(8j, 2), CALM, SETTINGS) == Setpoint(3j, 1)


def test_it_slows_for_the_fence_by_the_time_that_it_would_coast():
    now = replace(CALM, aircraft=replace(CALM.aircraft, place_m=29 - 20j))  # 9 m short of the margin
    assert limited(Setpoint(3), now, SETTINGS).velocity_m_s == approx(9 / 4.5, abs=0.05)


def test_a_wish_that_is_not_a_number_is_a_stop():
    assert limited(Setpoint(complex(math.nan, 0), 1), CALM, SETTINGS) == Setpoint()


def test_inside_a_berth_only_ways_that_lead_off_from_all_of_the_spread_are_open():
    now = replace(CALM, people=(Body(-10 - 20j, spread_m=5),))  # 10 m north: it spans 30 degrees to each side
    speeds = [
        abs(limited(Setpoint(cmath.rect(1, math.radians(d))), now, SETTINGS).velocity_m_s)
        for d in (0, 115, 125)
    ]
    assert speeds == approx([0, 0, 1])
    assert limited(Setpoint(climb_m_s=-1), now, SETTINGS).climb_m_s == 0


def test_someone_out_of_view_is_remembered_ever_more_widely():
    lookout, walker = (
        Lookout(remember_s=10),
        target(1, "person", velocity_m_s=(1.5, 0, 0), sigma_m=(0.5, 0.5, 0.1)),
    )
    for frame in range(20):
        lookout.update(replace(STATUS, frame=frame, latency_s=0), [walker], frame / 10)
    spreads_m = []
    for now_s in (1.9, 5.9, 12):
        lookout.update(replace(STATUS, frame=round(now_s * 10), latency_s=0), [], now_s)
        spreads_m.append([one.spread_m for one in lookout.people(0, now_s)])
    assert spreads_m == [[approx(1)], [approx(1 + 4 * 1.5)], []]


def test_someone_who_cannot_be_placed_stops_all_level_motion():
    lookout = Lookout(10)
    lookout.update(STATUS, [target(1, "dog", position_m=None, bearing=(1, 0, 0))], 0)
    now = replace(CALM, people=lookout.people(CALM.aircraft.place_m, 0))
    assert {limited(Setpoint(way), now, SETTINGS).velocity_m_s for way in (1, -1, 1j, -1j)} == {0}


def test_birds_in_a_chain_are_one_flock():
    assert sorted(len(flock.places_m) for flock in flocks_of([0, 10, 5, 15, 30j])) == [1, 4]


def test_a_flock_is_pushed_away_from_people_and_never_at_them():
    flock, person = Flock((-20 - 20j,)), Body(-20 + 15j)  # 35 m east of it
    assert way_to_push(flock, replace(CALM, people=(person,)), SETTINGS) == approx(-1j)
    push = way_to_push(flock, replace(CALM, people=(person,)), MissionSettings(push_towards_deg=90))
    assert abs(math.degrees(cmath.phase(push)) - 90) == approx(60)
