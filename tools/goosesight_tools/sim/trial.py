"""A flight through the pipeline in simulated time, with poses that come over MAVLink as they would aloft."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from goosesight.core.detections import Detections
from goosesight.core.frame import Frame
from goosesight.core.result import Result, Step
from goosesight.core.units import NS_PER_MS, NS_PER_S, to_ns
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.station import Station
from goosesight.pipeline.pipeline import Pipeline
from goosesight_tools.sim.autopilot import Autopilot
from goosesight_tools.sim.oracle import Oracle
from goosesight_tools.sim.simulation import Sighting, Simulation

TRANSIT_NS = 5 * NS_PER_MS  # each way along the link
LATENCY_NS = 30 * NS_PER_MS  # from the exposure to the detector's answer
LINKED_BEFORE_NS = 2 * NS_PER_S
BOOTED_BEFORE_NS = 40 * NS_PER_S


@dataclass(frozen=True)
class Moment:
    step: Step
    result: Result
    truth: list[Sighting]


class Cable:
    """Joins a station to an autopilot, with no socket and no waiting."""

    def __init__(self, station: Station, autopilot: Autopilot, now_ns: int) -> None:
        self.station, self.autopilot, self.now_ns = station, autopilot, now_ns
        self._up = self._down = b""

    def run_until(self, time_ns: int) -> None:
        while self.now_ns + TRANSIT_NS <= time_ns:
            self.now_ns += TRANSIT_NS
            up, down = self._up, self._down
            self.station.feed(0, down, self.now_ns)
            self._down = b"".join(self.autopilot.feed(up, self.now_ns) + self.autopilot.poll(self.now_ns))
            self._up = b"".join(packet for _, packet in self.station.poll(self.now_ns))


def fly(simulation: Simulation, detector: Oracle | Callable[[Frame], Detections]) -> Iterator[Moment]:
    """Only poses that have arrived by the time of the detector's answer are used."""
    scenario, lens = simulation.scenario, simulation.lens
    autopilot = Autopilot(
        lambda now_ns: simulation.reported_pose(now_ns / NS_PER_S), -BOOTED_BEFORE_NS, scenario.pose_rate_hz
    )
    cable = Cable(Station(MavlinkSettings(), stream_id=0), autopilot, -LINKED_BEFORE_NS)
    pipeline, rng = Pipeline(scenario.mount), np.random.default_rng(scenario.seed)
    blank = Frame(0, 0, np.zeros((lens.height, lens.width, 3), np.uint8), lens)
    needs_pixels = scenario.stereo_limit_m or not isinstance(detector, Oracle)
    for index in range(simulation.frame_count):
        truth, exposure_ns = simulation.truth(index), to_ns(simulation.exposure_s(index))
        frame = replace(
            simulation.frame(index) if needs_pixels else blank, index=index, exposure_ns=exposure_ns
        )
        found = detector.detect(truth, lens, rng) if isinstance(detector, Oracle) else detector(frame)
        cable.run_until(exposure_ns + LATENCY_NS)
        step = Step(frame, cable.station.vehicle.pose_at(exposure_ns), (found,))
        yield Moment(step, pipeline.update(step), truth)
