"""Sorties whose boxes come from the truth, so that nothing is rendered."""

from dataclasses import replace

import numpy as np

from goosesight.config import Config
from goosesight.core.frame import Frame, no_pixels
from goosesight.core.health import Fault
from goosesight.core.result import Step
from goosesight.mavlink.wire import MISSION, packets_in
from goosesight.mission.settings import MissionSettings
from goosesight.pipeline.pipeline import Pipeline
from goosesight_tools.sim.oracle import Oracle
from goosesight_tools.sim.sortie import USUAL_SORTIE, Sortie


class Flown(Sortie):
    """`said` is all that the mission has sent, with its time. Tests set the other attributes."""

    def __init__(self, seed=1, people=0, dogs=0, geese=5, site="lawn", **settings):
        scenario = replace(USUAL_SORTIE, seed=seed, people=people, dogs=dogs, geese=geese)
        super().__init__(scenario, Config(mission=MissionSettings(**settings)), site)
        self.faults, self.guarded, self.filming, self.clearance_m = Fault.NONE, True, True, None
        self.said, self.mode_requests_to_lose = [], 0
        self._pipeline, self._rng, self._exposures = (
            Pipeline(scenario.mount),
            np.random.default_rng(0),
            self.exposures(),
        )

    @property
    def state(self):
        return self.mission.plan.state

    @property
    def time_s(self):
        return self.copter.time_s

    def until(self, condition=lambda: False):
        """Flies on; says whether the condition came true before the sortie was over."""
        for index in self._exposures:
            lens = self.camera.lens
            found = Oracle().detect(
                self.camera.sightings(self.field.world, self.copter.pose), lens, self._rng
            )
            frame = self.exposed(Frame(index, 0, no_pixels(lens.width, lens.height), lens))
            if self.filming:
                step = Step(frame, self.pose_at(frame.exposure_ns), (found,), self.faults, self.guarded)
                self.publish(
                    replace(self._pipeline.update(step), clearance_m=self.clearance_m), frame.exposure_ns
                )
            if condition():
                return True
        return False

    def reach(self, state):
        assert self.until(lambda: self.state == state), self.referee.verdict().transitions
        return self

    def wait(self, duration_s):
        end_s = self.time_s + duration_s
        self.until(lambda: self.time_s >= end_s)

    def commands(self, since_s):
        """Those that could move the aircraft."""
        return [
            (time_s, m)
            for time_s, m in self.said
            if time_s > since_s and (m.get_type().startswith("SET_") or getattr(m, "command", 511) != 511)
        ]

    def _steer(self, heard):
        sent = super()._steer(heard)
        self.said += [(self.time_s, m) for _, _, m in packets_in(sent) if m.get_srcComponent() == MISSION]
        for start, end, message in list(packets_in(sent)):
            if getattr(message, "command", 0) == 176 and self.mode_requests_to_lose:
                self.mode_requests_to_lose -= 1
                return sent[:start] + sent[end:]
        return sent
