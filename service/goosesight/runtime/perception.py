"""All that reads a frame's pixels, after which the pipeline's step has no need of them."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from goosesight.core.drift import Drift
from goosesight.core.frame import Frame
from goosesight.core.health import Fault
from goosesight.core.pose import Pose
from goosesight.core.result import Result, Step
from goosesight.core.stereo import clearance_m
from goosesight.core.units import NS_PER_S
from goosesight.detection.card import find_card
from goosesight.pipeline.follower import Follower
from goosesight.pipeline.pipeline import Pipeline, measured
from goosesight.runtime.detectors import Detectors
from goosesight.runtime.scout import Look

log = logging.getLogger(__name__)

STALE_NS = 2 * NS_PER_S  # a look at a frame from before a pause says nothing of the present


class Perception:
    """For each frame: `look`, then `step` for the pipeline, then `learn` from its result."""

    def __init__(
        self, detectors: Detectors, pipeline: Pipeline, pose_at: Callable[[int], Pose | None]
    ) -> None:
        self._detectors, self._pipeline, self._pose_at = detectors, pipeline, pose_at
        self._follower = Follower()
        self._clearance_m: float | None = None
        carded = ((one, find_card(one.model)) for one in detectors.each if one.roles.target)
        watches = ((Drift(card.normal), one.roles.target) for one, card in carded if card)
        self._drift: Drift | None
        self._drift, self._watched = next(watches, (None, frozenset[str]()))
        self._scores = np.zeros(0)  # of that detector's last look

    def look(self, frame: Frame) -> list[Look]:
        """At this frame, and at earlier ones by detectors that have only now finished."""
        self._clearance_m = clearance_m(frame)  # now, before the network pushes the depth out of the cache
        late = [
            look
            for look in self._detectors.collect()
            if frame.exposure_ns - look.frame.exposure_ns < STALE_NS
        ]
        if frame.faults.health == "blind":  # what a covered lens does not show is no evidence of absence
            return late
        return late + self._detectors.detect(
            frame, lambda: self._pipeline.expected(frame, self._pose_at(frame.exposure_ns))
        )

    def step(self, frame: Frame, pose: Pose | None, looks: list[Look], faults: Fault) -> Step:
        found = [look.detections for look in looks if look.frame is frame]
        if self._drifts(frame, looks):
            faults |= Fault.DRIFT
        if not found and self._detectors.skips_frames:
            found.append(self._follower.follow(frame, self._pipeline.expected(frame, pose)))
        late = tuple(self._late(look) for look in looks if look.frame is not frame)
        return measured(
            Step(frame, pose, tuple(found), faults, self._detectors.guarded, late=late),
            lambda _: self._clearance_m,
        )

    def learn(self, looks: list[Look], result: Result) -> None:
        for look in looks if self._detectors.skips_frames else ():
            age_s = (result.exposure_ns - look.frame.exposure_ns) / NS_PER_S
            own = (seen for seen in result.detections if seen.age_s == age_s and not seen.followed)
            self._follower.learn(look.frame, own)

    def _drifts(self, frame: Frame, looks: list[Look]) -> bool:
        if (drift := self._drift) is None:
            return False
        for found in (look.detections for look in looks if look.detections.classes >= self._watched):
            self._scores = found.scores[~found.keep_clear]
        before = drift.off
        if (off := drift.update(frame.bgr, self._scores, frame.exposure_ns)) and drift.off != before:
            log.warning("drift: %s", drift.reason)
        return off

    def _late(self, look: Look) -> Step:
        step = measured(
            Step(look.frame, self._pose_at(look.frame.exposure_ns), (look.detections,)), lambda _: None
        )
        return replace(step, frame=look.frame.without_pixels())
