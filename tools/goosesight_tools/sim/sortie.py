"""The closed loop in simulated time: world, copter, service and mission, joined by MAVLink bytes."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from goosesight.config import Config
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.pose import Pose
from goosesight.core.result import Result
from goosesight.core.units import NS_PER_MS, NS_PER_S, to_ns
from goosesight.mavlink.cockpit import AUTO
from goosesight.mavlink.reports import Reports
from goosesight.mavlink.station import Station
from goosesight.mavlink.wire import MISSION, Wire
from goosesight.mission.mission import TICK_NS, Mission
from goosesight.runtime.source import Source, Tap
from goosesight_tools.sim.arducopter import ArduCopter
from goosesight_tools.sim.autopilot import ORIGIN
from goosesight_tools.sim.copter import LOITER, Copter
from goosesight_tools.sim.field import SURVEY_M_S, WALKS_END_S, Field
from goosesight_tools.sim.flight import PoseNoise
from goosesight_tools.sim.referee import Referee
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Camera
from goosesight_tools.sim.trial import BOOTED_BEFORE_NS, LATENCY_NS

STREAM = 2  # keeps a sortie apart from the flight and the picture that have the same seed
STEP_NS = 20 * NS_PER_MS  # of the physics, and the time that bytes take along the link
ANIMAL_STEPS = 5
SURVEY_AT_S, SWITCH_AT_S = 1.7, 2.0  # when the operator selects AUTO, and enables the mission
USUAL_SORTIE = Scenario(duration_s=400, fps=10, pose_noise=True)  # a mission steers at 10 Hz


class Sortie:
    """To the service it is the camera, the links and the clock. Its `config` has the fence and the mount."""

    def __init__(self, scenario: Scenario, config: Config, site: str = "lawn") -> None:
        field_seed, wind_seed, noise_seed, sensor_seed = np.random.SeedSequence(
            [STREAM, scenario.seed]
        ).spawn(4)
        self.scenario, self.now_ns = scenario, 0
        self.field = Field(scenario, field_seed, lambda: self.copter.position_ned_m, site)
        self.config = config = _fenced(scenario.applied_to(config), self.field).with_links(config.mission.url)
        self.copter: Copter = Copter(
            list(self.field.survey_ned_m), SURVEY_M_S, np.random.default_rng(wind_seed)
        )
        self.copter.set_mode(LOITER)
        self.camera = Camera(scenario, sensor_seed)
        self.referee = Referee(self.field)
        self.station = Station(config.mavlink, stream_id=scenario.seed % 2**32, live=True)
        self.mission = Mission(config.mission, config.mavlink)
        self.tap: Tap | None = None
        self.cut: set[str] = set()  # of "autopilot", "service" and "mission": those off the link
        self._noise = PoseNoise(np.random.default_rng(noise_seed))
        system, channel = config.mavlink.system, config.mission.switch_channel
        self.autopilot = ArduCopter(self.copter, self._reported_pose, -BOOTED_BEFORE_NS, system, channel)
        self._wire, self._reports = Wire(system, MISSION), Reports()
        self._sent = dict.fromkeys(("autopilot", "service", "mission"), b"")

    @property
    def over(self) -> bool:
        """The walkers have crossed, the field is clear and the survey goes on; or the time is up."""
        done = (
            self.copter.time_s > WALKS_END_S
            and self.mission.plan.state == "search"
            and not self.referee.geese_left
        )
        return done or self.now_ns >= to_ns(self.scenario.duration_s)

    def source(self) -> Source:
        size = (self.scenario.width, self.scenario.height)
        frames = (
            self.exposed(self.camera.frame(self.field.world, self.copter.pose, n)) for n in self.exposures()
        )
        return Source(frames, size, "lockstep", wiring=self, fps=self.scenario.fps)

    def exposures(self) -> Iterator[int]:
        """Runs on to each frame's exposure, and gives its number."""
        index = 0
        while not self.over:
            self.run_until(to_ns(index / self.scenario.fps))
            self.referee.note_picture(
                self.camera.sightings(self.field.world, self.copter.pose), self.copter.time_s
            )
            yield index
            index += 1

    def exposed(self, frame: Frame) -> Frame:
        """A frame taken now, as the detector has it a little later."""
        exposure_ns = self.now_ns
        self.run_until(exposure_ns + LATENCY_NS)
        return replace(frame, exposure_ns=exposure_ns + to_ns(self.scenario.delay_ms / 1000))

    def run_until(self, time_ns: int) -> None:
        while self.now_ns + STEP_NS <= time_ns:
            self.now_ns += STEP_NS
            self._operate()
            self.copter.step(STEP_NS / NS_PER_S)
            if not self.now_ns // STEP_NS % ANIMAL_STEPS:
                self.field.world.step(ANIMAL_STEPS * STEP_NS / NS_PER_S)
                self.referee.note(self.copter, self.mission.plan)
            self._exchange()

    # As the loop's `Wiring`.

    def plugged_in(self, tap: Tap | None) -> contextlib.nullcontext["Sortie"]:
        self.tap = tap
        return contextlib.nullcontext(self)

    def clock_ns(self) -> int:
        return self.now_ns

    def check(self) -> None:
        """Nothing here runs on a thread that could die."""

    def pose_at(self, time_ns: int) -> Pose | None:
        return self.station.vehicle.pose_at(time_ns)

    def publish(self, result: Result, since_ns: int) -> None:
        self._sent["service"] += b"".join(
            packet for _, packet in self.station.publish(result, self.now_ns, since_ns)
        )

    def _operate(self) -> None:
        if self.now_ns == to_ns(SURVEY_AT_S):
            self.copter.set_mode(AUTO)
        self.copter.switch_on |= self.now_ns == to_ns(SWITCH_AT_S)

    def _reported_pose(self, time_ns: int) -> Pose:
        return self._noise.added_to(self.copter.pose)

    def _exchange(self) -> None:
        """Each party hears what the others sent during the last step."""
        now_ns = self.now_ns
        autopilot, service, mission = (b"" if name in self.cut else data for name, data in self._sent.items())
        for way, data in (("in", autopilot + mission), ("out", service)):
            if self.tap and data:
                self.tap(f"/mavlink/0/{way}", data)
        self.station.feed(0, autopilot, now_ns)
        answers = self.autopilot.feed(b"" if "autopilot" in self.cut else service + mission, now_ns)
        self._sent = {
            "autopilot": b"".join(answers + self.autopilot.poll(now_ns)),
            "service": b"".join(packet for _, packet in self.station.poll(now_ns, Fault.NONE)),
            "mission": self._steer(autopilot + service),
        }

    def _steer(self, heard: bytes) -> bytes:
        now_ns, reports = self.now_ns, self._reports
        for message in self._wire.parse(heard):
            if message.get_type() == "TUNNEL":
                reports.feed(bytes(message.payload[: message.payload_length]), now_ns)
            else:
                self.mission.hear(message, now_ns)
        if now_ns % TICK_NS != 3 * STEP_NS:
            return b""
        messages = self.mission.tick(reports.status(now_ns), reports.targets(now_ns), now_ns)
        return b"".join(map(self._wire.pack, messages))


def _fenced(config: Config, field: Field) -> Config:
    corners = (ORIGIN.moved(corner_m) for corner_m in field.fence_ned_m.tolist())
    fence = tuple((corner.lat_deg, corner.lon_deg) for corner in corners)
    config = msgspec.structs.replace(config, mission=msgspec.structs.replace(config.mission, fence=fence))
    return config if any(one.guard for one in config.detector) else config.with_detector(guard=True)
