"""The one frame loop behind run, replay, bench and the simulator."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

from goosesight.config import Config
from goosesight.core.frame import Frame
from goosesight.core.pose import Pose
from goosesight.core.result import Result, Step
from goosesight.core.units import to_ns
from goosesight.pipeline.pipeline import Pipeline
from goosesight.runtime.detectors import Detectors
from goosesight.runtime.fault_log import FaultLog
from goosesight.runtime.links import Links
from goosesight.runtime.source import Source
from goosesight.sources.feeds import EndOfFrames, Feed, paced

WAIT_S = 0.1


@dataclass(frozen=True)
class Outcome:
    frame: Frame
    result: Result
    stages_ns: dict[str, int]  # together, from the frame in memory to its bytes sent
    latency_ns: int  # from the exposure or, at a fast pace, from the frame in memory


class Loop:
    """Use it in a `with`, and iterate. Links open first, so that they say "blind" while a model loads."""

    def __init__(self, config: Config, source: Source) -> None:
        self._source = source
        self._delay_ns = to_ns(config.camera.delay_ms / 1000)
        self._pipeline = Pipeline(config.camera.mount, config.tracking)
        self._fault_log = FaultLog()
        self._feed: Feed | None = None
        wants_poses = source.poses is None and source.pace != "fast"
        with ExitStack() as opened:
            self._links = opened.enter_context(Links(config.mavlink, wants_poses, source.faults))
            self.detectors = opened.enter_context(Detectors(config.detector, source.picture_size))
            self._opened = opened.pop_all()
        self._zero_ns = 0 if source.pace == "fast" else time.monotonic_ns()

    def __enter__(self) -> "Loop":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @property
    def start_ns(self) -> int:
        """The exposure time that a recording calls 0."""
        return self._zero_ns - self._delay_ns

    @property
    def dropped(self) -> int:
        return self._feed.dropped if self._feed else 0

    def __iter__(self) -> Iterator[Outcome]:
        source = self._source
        if source.on_start:
            source.on_start(self._zero_ns)
        frames = paced(source.frames, self._zero_ns) if source.pace == "realtime" else source.frames
        self._feed = feed = self._opened.enter_context(Feed(frames, source.newest_only))
        while True:
            try:
                frame = feed.take(WAIT_S)
            except EndOfFrames:
                return
            if frame is not None:
                yield self.step(frame)

    def step(self, frame: Frame) -> Outcome:
        taken_ns = time.monotonic_ns()
        if self._delay_ns:
            frame = replace(frame, exposure_ns=frame.exposure_ns - self._delay_ns)
        detections = self.detectors.detect(frame)
        detected_ns = time.monotonic_ns()
        # Asked for after the network has run, by when a sample from after the exposure has usually come.
        pose = self._pose_at(frame.exposure_ns)
        result = self._pipeline.update(
            Step(frame, pose, detections, self.detectors.faults, self.detectors.guarded)
        )
        tracked_ns = time.monotonic_ns()
        since_ns = taken_ns if self._source.pace == "fast" else frame.exposure_ns
        self._links.publish(result, since_ns)
        sent_ns = time.monotonic_ns()
        self._fault_log.update(result)
        spent = self.detectors.spent
        stages_ns = {
            "preprocess": spent.preprocess_ns,
            "network": spent.network_ns,
            "decode": detected_ns - taken_ns - spent.preprocess_ns - spent.network_ns,
            "track": tracked_ns - detected_ns,
            "send": sent_ns - tracked_ns,
        }
        return Outcome(frame, result, stages_ns, sent_ns - since_ns)

    def _pose_at(self, time_ns: int) -> Pose | None:
        if self._source.poses:
            return self._source.poses(time_ns - self._zero_ns)
        return self._links.pose_at(time_ns)
