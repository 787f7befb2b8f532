"""Recordings whose every target, pose and packet a test chooses."""

import json
from contextlib import contextmanager

import numpy as np

from goosesight.core.frame import Frame, no_pixels
from goosesight.core.health import Fault
from goosesight.core.result import Detection, Measures, Result, Step
from goosesight.core.units import NS_PER_S, to_ns
from goosesight.mavlink.settings import MavlinkSettings
from goosesight.mavlink.station import Station
from goosesight.mavlink.wire import Wire, dialect
from goosesight.recording.part import Part
from goosesight.recording.schema import Entry
from tests.kit.scenes import lens_of

START_NS = 1_800_000_000 * NS_PER_S  # 2027-01-15T08:00:00Z
LENS = lens_of(160, 120, 100)
BOX = (100, 40, 120, 60)  # every target's, and the picture is red there


class Script:
    def __init__(self, part):
        self.part, self._station, self._index = part, Station(MavlinkSettings(), 0), 0
        self._bgr = np.zeros((120, 160, 3), np.uint8)
        self._bgr[40:60, 100:120] = (0, 0, 255)

    def frame(self, t_s, targets=(), pose=None, faults=Fault.NONE, picture=False, latency_ms=None):
        frame = Frame(self._index, to_ns(t_s), self._bgr if picture else no_pixels(160, 120), LENS)
        seen = [
            Detection(one.label, one.role, 0.8, BOX, None, None, None, "none", None, one.id)
            for one in targets
            if not one.coasting
        ]
        result = Result(self._index, to_ns(t_s), tuple(seen), tuple(targets), faults)
        if latency_ms is not None:
            self.send(t_s + latency_ms / 1000, result)
        step = Step(frame, pose, (), faults, measures=Measures((), None))
        self.part.add_entry(Entry(step, None, result), START_NS + to_ns(t_s))
        self._index += 1

    def send(self, t_s, result):
        for _, packet in self._station.publish(result, to_ns(t_s), result.exposure_ns):
            self.traffic(t_s, packet, "/mavlink/0/out")

    def traffic(self, t_s, data, topic="/mavlink/0/in"):
        self.part.add_bytes(topic, START_NS + to_ns(t_s), data)

    def diagnose(self, t_s, faults=Fault.NONE, **figures):
        self.part.add_health(START_NS + to_ns(t_s), faults, figures)


@contextmanager
def recording(path, mount=(0, -90, 0)):
    config = {"camera": {"mount_rpy_deg": mount, "of_a_later_version": 1}}
    part = Part(path, {"config": json.dumps(config), "fps": "10"}, 90)
    yield Script(part)
    part.finish()


def status_text(text, component=191):
    return Wire(1, component).pack(dialect.MAVLink_statustext_message(6, text.encode()))
