"""The one frame loop behind run, replay, bench and the simulator."""

import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

import msgspec

from goosesight.config import Config
from goosesight.core.errors import GoosesightError
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.pose import Pose
from goosesight.core.result import Result, Step
from goosesight.core.units import to_ns
from goosesight.pipeline.pipeline import Pipeline
from goosesight.recording.recorder import Recorder, Watch
from goosesight.recording.schema import Entry, StepRecord
from goosesight.recording.shelf import Shelf
from goosesight.runtime import systemd
from goosesight.runtime.detectors import Detectors
from goosesight.runtime.links import Links
from goosesight.runtime.perception import Perception
from goosesight.runtime.scout import Look
from goosesight.runtime.source import Source
from goosesight.runtime.vitals import Vitals
from goosesight.sources.feeds import EndOfFrames, Feed, paced

WAIT_S = 0.1
CAPTURE_HANG_S = 6.0  # longer than any call of a healthy driver


@dataclass(frozen=True)
class Outcome:
    frame: Frame
    result: Result
    stages_ns: dict[str, int]  # together, from the frame in memory to its bytes sent
    latency_ns: int  # from the exposure or, at a fast pace, from the frame in memory
    step: Step


class Loop:
    """Use it in a `with`, and iterate. Links open first, so that they say "blind" while a model loads."""

    def __init__(self, config: Config, source: Source, shelf: Shelf | None = None) -> None:
        self._source, self._live = source, source.faults is not None
        self._delay_ns, self._ttl_ns = to_ns(config.camera.delay_ms / 1000), to_ns(config.tracking.ttl_s)
        self._pipeline = Pipeline(config.camera.mount, config.tracking)
        self._feed: Feed | None = None
        self._lasting = Fault.NONE if config.camera.mount else Fault.NO_MOUNT
        self._vitals, period_s = Vitals(), 1 / source.fps if source.newest_only else None
        self._links = links = source.wiring or Links(
            config.mavlink,
            wants_poses=source.poses is None and source.pace != "fast",
            faults=self._faults_between_frames if self._live else None,
            figures=lambda: self._vitals.figures,
        )
        self.recorder = recorder = Recorder(shelf, not self._live, links.clock_ns) if shelf else None
        with ExitStack() as opened:
            if recorder:
                opened.callback(recorder.close)  # last, so that it has the links' last word
            opened.enter_context(self._vitals)
            opened.enter_context(links.plugged_in(recorder.add_traffic if recorder else None))
            self.detectors = opened.enter_context(
                Detectors(() if source.steps else config.detector, source.picture_size, period_s)
            )
            self._perception = Perception(self.detectors, self._pipeline, self._pose_at)
            if recorder:
                station = links.station
                watch = Watch(
                    lambda: station.vehicle.armed, lambda: station.last.faults, lambda: self._vitals.figures
                )
                recorder.start(self._about(config), watch)
            self._opened = opened.pop_all()
        gc.freeze()  # or each full collection would crawl through the libraries, and pause a frame
        self._zero_ns = 0 if source.pace == "fast" else links.clock_ns()
        self._clock_offset_ns: int | None = None  # from exposures to the monotonic clock, for the recorder

    def __enter__(self) -> "Loop":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()
        gc.unfreeze()

    @property
    def start_ns(self) -> int:
        """The exposure time that a recording calls 0."""
        return self._zero_ns - self._delay_ns

    @property
    def dropped(self) -> int:
        return self._feed.dropped if self._feed else 0

    def __iter__(self) -> Iterator[Outcome]:
        source, watchdog = self._source, systemd.Watchdog()
        if source.pace == "lockstep":
            yield from (self.step(frame) for frame in source.frames if frame)
            return
        if source.on_start:
            source.on_start(self._zero_ns)
        frames = paced(source.frames, self._zero_ns) if source.pace == "realtime" else source.frames
        self._feed = feed = self._opened.enter_context(Feed(frames, source.newest_only))
        while True:
            self._links.check()
            if self._live and feed.silent_s > CAPTURE_HANG_S:
                raise GoosesightError("the camera's driver hangs")
            watchdog.feed(self._links.station.last.faults)
            try:
                frame = feed.take(WAIT_S)
            except EndOfFrames:
                return
            if frame is not None:
                yield self.step(frame)
                if self._live:
                    self.detectors.mend()

    def step(self, frame: Frame) -> Outcome:
        taken_ns = time.monotonic_ns()
        if self._delay_ns:
            frame = replace(frame, exposure_ns=frame.exposure_ns - self._delay_ns)
        recorded = self._source.steps(frame.index) if self._source.steps else None
        looks = [] if recorded else self._perception.look(frame)
        detected_ns = time.monotonic_ns()
        step = self._recall(frame, recorded) if recorded else self._perceive(frame, looks, detected_ns)
        memory = self._pipeline.memory if (recorder := self.recorder) and recorder.active else None
        result = self._pipeline.update(step)
        tracked_ns = time.monotonic_ns()
        since_ns = taken_ns if self._source.pace == "fast" else frame.exposure_ns
        self._links.publish(result, since_ns)
        sent_ns, latency_ns = time.monotonic_ns(), self._links.clock_ns() - since_ns
        self._perception.learn(looks, result)
        if recorder and memory:
            if self._clock_offset_ns is None:
                self._clock_offset_ns = since_ns - frame.exposure_ns
            recorder.add(Entry(step, memory, result), frame.exposure_ns + self._clock_offset_ns)
        spent = [look.spent for look in looks if look.frame is frame]
        preprocess_ns, network_ns = sum(s.preprocess_ns for s in spent), sum(s.network_ns for s in spent)
        stages_ns = {
            "preprocess": preprocess_ns,
            "network": network_ns,
            "decode": detected_ns - taken_ns - preprocess_ns - network_ns,
            "track": tracked_ns - detected_ns,
            "send": sent_ns - tracked_ns,
        }
        return Outcome(frame, result, stages_ns, latency_ns, step)

    def _perceive(self, frame: Frame, looks: list[Look], now_ns: int) -> Step:
        # Asked for after the network has run, by when a sample from after the exposure has usually come.
        pose, faults = self._pose_at(frame.exposure_ns), frame.faults | self.detectors.faults
        if self._live:
            faults |= self._vitals.update(pose, self.detectors.took_ns, now_ns) | self._links.station.fault
            faults |= self.recorder.fault if self.recorder else Fault.NONE
            faults |= Fault.STALLED if now_ns - frame.exposure_ns > self._ttl_ns else Fault.NONE
        return self._perception.step(frame, pose, looks, faults)

    def _recall(self, frame: Frame, recorded: StepRecord) -> Step:
        if recorded.memory:
            self._pipeline.memory = recorded.memory.memory().moved(frame.exposure_ns - recorded.exposure_ns)
        return recorded.step(frame)

    def _pose_at(self, time_ns: int) -> Pose | None:
        if self._source.poses:
            return self._source.poses(time_ns - self._zero_ns)
        return self._links.pose_at(time_ns)

    def _faults_between_frames(self) -> Fault:
        faults = self._lasting | (self._source.faults() if self._source.faults else Fault.NONE)
        return faults | (self.recorder.fault if self.recorder else Fault.NONE)

    def _about(self, config: Config) -> dict[str, str]:
        return {
            "config": msgspec.json.encode(config, enc_hook=str).decode(),
            "models": msgspec.json.encode(self.detectors.about).decode(),
            "fps": str(self._source.fps),
            "delay_ns": str(self._delay_ns),
        }
