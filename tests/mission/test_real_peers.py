"""In real time, against ArduCopter and mavlink-router. One flight serves all of SITL's tests."""

import math
import os
import signal
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from goosesight.config import Config
from goosesight.core.health import Fault
from goosesight.core.units import NS_PER_MS
from goosesight.mavlink import TargetReceiver
from goosesight.mavlink.cockpit import AUTO, BRAKE, GUIDED
from goosesight.mavlink.wire import Wire, dialect
from goosesight.mission.limits import COAST_S
from goosesight.runtime.loop import Loop
from goosesight.runtime.source import Source
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.autopilot import ORIGIN
from goosesight_tools.sim.copter import LOITER, RTL, Copter
from goosesight_tools.sim.habits import Wander, Wariness, Wary
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Camera, Simulation
from goosesight_tools.sim.terrain import park
from goosesight_tools.sim.world import Light, World, flock_places
from tests.kit.command import COMMAND, wait_until
from tests.kit.peer import Peer
from tests.kit.sitl import MODE_SWITCH_US, Sitl, router, running

SCENARIO = Scenario(stereo_limit_m=0, fps=10)  # without depth, nothing but the fence slows it down
CONFIG = SCENARIO.applied_to(Config()).with_detector(guard=True, threads=1)


class Service:
    """The real loop and detector, with a simulated camera at SITL's pose."""

    def __init__(self, sitl):
        self.rng = np.random.default_rng(1)
        self.world = World(park(self.rng, 45), Light.random(self.rng, 0))
        self.covered = self.done = False
        self.targets, self._sitl = (), sitl

    def add_flock(self, ahead_m):
        """Straight ahead of the aircraft; gives the geese."""
        pose, flock = wait_until(lambda: self._sitl.pose_at(time.monotonic_ns() - 100 * NS_PER_MS)), []
        centre_m = (pose.position_ned_m + ahead_m * pose.ned_from_body[:, 0]) * (1, 1, 0)
        for id, place_m in enumerate(centre_m + flock_places(6, 1.5, self.rng)):
            flock.append(Animal.at(id, "goose", place_m, Intent(id), self.rng))
            grazing, threat = Wander(place_m, 0.5, self.rng), lambda: np.array(self._sitl.state[0])
            self.world.habits[id] = Wary(grazing, Wariness(11, 5), threat, flock, self.rng)
        self.world.animals = flock
        return flock

    def frames(self):
        camera, index = Camera(SCENARIO, np.random.SeedSequence(0)), 0
        while not self.done:
            time.sleep(0.1 - time.monotonic() % 0.1)
            self.world.step(0.1)
            exposure_ns, index = time.monotonic_ns() - 20 * NS_PER_MS, index + 1
            pose = None if self.covered else self._sitl.pose_at(exposure_ns)
            yield pose and replace(camera.frame(self.world, pose, index), exposure_ns=exposure_ns)

    def run(self, url):
        source = Source(self.frames(), (640, 480), "live", newest_only=True, faults=lambda: Fault.NONE)
        with Loop(CONFIG.with_links(url), source) as loop:
            for outcome in loop:
                self.targets = outcome.result.targets


@pytest.fixture(scope="module")
def aloft(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sitl")
    with ExitStack() as opened:
        uart, *urls = opened.enter_context(router(folder)) if "GOOSESIGHT_ROUTER" in os.environ else [None]
        sitl = opened.enter_context(Sitl(folder, uart).booted())
        sitl.take_off(10)
        service_url, sitl.mission_url = urls or sitl.urls
        service = Service(sitl)
        (thread := threading.Thread(target=service.run, args=[service_url], daemon=True)).start()
        yield sitl, service
        service.done = True
        thread.join()


@contextmanager
def enabled(aloft, folder, fence_ahead_m=80, more=""):
    """A survey due north from where the aircraft is, with `goosesight mission` switched on."""
    (sitl, service), since_s = aloft, time.monotonic()
    service.world.animals, service.covered, sitl.pulses_us[7] = [], False, 1000
    sitl.select(GUIDED)
    wait_until(lambda: math.hypot(*sitl.state[1]) < 0.3)
    north_m, east_m, _ = sitl.state[0]
    sitl.fence_north_m = north_m + fence_ahead_m
    corners = [(north_m - 40, -40), (sitl.fence_north_m, -40), (sitl.fence_north_m, 40), (north_m - 40, 40)]
    fence = [[(place := ORIGIN.moved((n, east_m + e, 0))).lat_deg, place.lon_deg] for n, e in corners]
    (folder / "field.toml").write_text(f'[mission]\nurl = "{sitl.mission_url}"\nfence = {fence}\n{more}')
    sitl.upload([(north_m + 1, east_m, -10), (north_m + 200, east_m, -10)])
    sitl.command(dialect.MAV_CMD_DO_SET_MISSION_CURRENT, 1)
    with running(*COMMAND, "mission", "--config", folder / "field.toml") as mission:
        told(sitl, "wait", since_s)
        sitl.select(AUTO)
        wait_until(lambda: sitl.state[1][0] > 2 and sitl.state[0][2] < -9)
        sitl.pulses_us[7] = 2000
        told(sitl, "search", since_s)
        yield mission


def states(sitl, since_s):
    return [text.removeprefix("mission: ") for text in sitl.texts(since_s) if text.startswith("mission: ")]


def told(sitl, state, since_s):
    """Waits until the ground station is told of this state, and gives the whole text."""
    return wait_until(lambda: next((t for t in states(sitl, since_s) if t.startswith(state)), None), 60)


def test_the_service_alone_moves_nothing(aloft):
    sitl, service = aloft
    sitl.select(GUIDED)  # in which it would obey any setpoint
    service.add_flock(12)
    wait_until(lambda: service.targets and service.targets[0].reference == "local_ned")
    start_m, since_s = sitl.state[0], time.monotonic()
    time.sleep(8)
    places = [(m.x, m.y, m.z) for t, m in sitl.heard if t > since_s and m.get_type() == "LOCAL_POSITION_NED"]
    assert service.targets
    assert (sitl.mode, max(math.dist(start_m, place) for place in places)) == (GUIDED, approx(0, abs=0.5))


def test_our_copter_follows_a_setpoint_and_coasts_as_the_real_one_does(aloft):
    sitl, _ = aloft
    sitl.select(GUIDED)
    ours = Copter([np.zeros(3), np.array([9.0, 0, 0])], 3, np.random.default_rng(0))
    ours.set_mode(GUIDED)
    ours.guide(np.array([3.0, 0, 0]), None)
    start_m, start_s = sitl.state[0][0], time.monotonic()
    sitl.send(dialect.MAVLink_set_position_target_local_ned_message(0, 1, 1, 1, 3527, 0, 0, 0, 3, *[0] * 7))
    rows = []
    while ours.time_s < 7:
        for _ in range(25):
            ours.step(0.02)
        time.sleep(max(start_s + ours.time_s - time.monotonic(), 0))
        rows.append(
            (sitl.state[1][0], ours.velocity_ned_m_s[0], sitl.state[0][0] - start_m, ours.position_ned_m[0])
        )
    print(np.round(rows, 2))
    real_m_s, our_m_s, real_m, our_m = np.transpose(rows)
    assert (our_m_s, our_m) == (approx(real_m_s, abs=0.5), approx(real_m, abs=1))
    assert real_m.max() - real_m[5] + 3 * 3 < 3 * COAST_S  # from full speed, it brakes within the allowance


def test_a_flock_is_moved_on_and_the_survey_resumed(aloft, tmp_path):
    sitl, service = aloft
    with enabled(aloft, tmp_path):
        flock, since_s = service.add_flock(22), time.monotonic()
        told(sitl, "search", since_s)
        wait_until(lambda: sitl.mode == AUTO and sitl.state[1][0] > 2)
    met = [text.split(",")[0] for text in states(sitl, since_s)]
    assert set(met) == {"confirm", "approach", "deter", "retreat", "resume", "search"}
    assert all(goose.airborne for goose in flock)
    assert max(m.z for t, m in sitl.heard if t > since_s and m.get_type() == "LOCAL_POSITION_NED") < -5


@pytest.mark.parametrize("event", ["pilot", "failsafe", "blind", "stopped"])
def test_it_lets_go_within_a_second_and_stays_off(aloft, tmp_path, event):
    sitl, service = aloft
    with enabled(aloft, tmp_path) as mission:
        service.add_flock(22)
        told(sitl, "approach", time.monotonic())
        wait_until(lambda: math.hypot(*sitl.state[1]) > 2)
        since_s = time.monotonic()
        if event == "pilot":
            sitl.pulses_us[4] = MODE_SWITCH_US["AUTO"]
        elif event == "failsafe":
            sitl.set("SIM_RC_FAIL", 2)  # the receiver gives its failsafe throttle
        elif event == "blind":
            service.covered = True
        else:
            mission.send_signal(signal.SIGTERM)
        mode = {"pilot": AUTO, "failsafe": RTL}.get(event, BRAKE)
        wait_until(lambda: sitl.mode == mode)
        changed_s = time.monotonic()
        print(told(sitl, "off", since_s), f"after {time.monotonic() - since_s:.2f} s")
        assert time.monotonic() - (changed_s if event == "failsafe" else since_s) < 1
        sitl.set("SIM_RC_FAIL", 0)
        service.covered = False
        time.sleep(3)
        assert (sitl.mode, states(sitl, since_s)[-1][:3]) == (mode, "off")
    if event == "pilot":
        sitl.pulses_us[4] = MODE_SWITCH_US["LOITER"]
        wait_until(lambda: sitl.mode == LOITER)


def test_killed_at_top_speed_it_comes_to_rest_inside_the_limits(aloft, tmp_path):
    sitl, service = aloft
    with enabled(aloft, tmp_path, fence_ahead_m=30) as mission:
        service.add_flock(sitl.fence_north_m - sitl.state[0][0] - 3)
        told(sitl, "approach", time.monotonic())
        wait_until(lambda: sitl.state[1][0] > 2.5)
        mission.kill()
        since_s, start_m = time.monotonic(), sitl.state[0]
        time.sleep(7)
    places = np.array(
        [(m.x, m.z) for t, m in sitl.heard if t > since_s and m.get_type() == "LOCAL_POSITION_NED"]
    )
    print(f"coasted {sitl.state[0][0] - start_m[0]:.1f} m, of {sitl.fence_north_m - start_m[0]:.1f}")
    assert (sitl.mode, math.hypot(*sitl.state[1])) == (GUIDED, approx(0, abs=0.3))
    assert places[:, 0].max() < sitl.fence_north_m
    assert places[:, 1].max() < -5


def test_the_router_gives_targets_to_the_mission_and_keeps_them_off_the_uart(tmp_path):
    simulation = Simulation(Scenario(duration_s=3, fps=10, flight="hover", slant_range_m=10))
    frames = (simulation.frame(index) for index in range(simulation.frame_count))
    with router(tmp_path) as (uart, service_url, mission_url), Peer(uart) as autopilot:
        wait_until(lambda: os.write(uart, Wire(1, 1).pack(autopilot.autopilot.heartbeat(0, None))))
        with TargetReceiver(mission_url) as receiver:
            time.sleep(1.2)
            with Loop(CONFIG.with_links(service_url), Source(frames, (640, 480), "realtime")) as loop:
                last = list(loop)[-1].result
            assert last.pose
            arrived = list(iter(lambda: receiver.receive(0.5), None))[-1]
            assert [one.id for one in arrived.targets] == [one.id for one in last.targets] != []
            assert "HEARTBEAT" in {message.get_type() for _, message in receiver.messages()}
        assert autopilot.reports == []
