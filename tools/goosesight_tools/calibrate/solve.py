"""From a survey to an answer, or to the reason why the flight gives none."""

import math
from dataclasses import dataclass

import numpy as np

from goosesight.config import Config
from goosesight.core.pose import Mount
from goosesight.core.units import Array
from goosesight.sources.settings import CameraSettings
from goosesight_tools.calibrate.fine import Fit, fine_fit
from goosesight_tools.calibrate.linking import link
from goosesight_tools.calibrate.rough import rough_fit
from goosesight_tools.calibrate.sightings import Rig, Sightings
from goosesight_tools.calibrate.survey import Survey, Undetermined
from goosesight_tools.calibrate.trajectory import Trajectory

USUAL_MOUNT_DEG = (0.0, -45.0, 0.0)  # only a place to start from, where none is configured
MIN_SIGHTINGS, MAX_SIGHTINGS = 20, 3000
FIRST_SHIFT_RAD, FITTED_SHIFT_RAD = 0.25, 0.03  # between frames, beyond what the poses foresee
# Less motion than this is no more than a plain autopilot's errors.
LEAST_SWING_DEG, LEAST_DEPARTURE_M = 10.0, 1.0
UNSURE_TIMES = 2.0  # as much is asked of a flight whose answer is unsure: those errors may be half its motion
MAX_UNEXPLAINED_RAD = math.radians(1.5)
MAX_DELAY_S = 1.0  # that the config takes

# Each is three angles in degrees and a delay in ms, at 95%.
TOLERANCE = np.array([0.5, 0.5, 0.5, 10.0])
FLOOR = TOLERANCE / 10  # what the misses cannot show, such as a corner's steady bias
WIDEST_BY_SIGHT = 2 * TOLERANCE  # were the poses exact
WIDEST = np.array([3.0, 3.0, 3.0, 30.0])  # with their errors: an answer no better than a protractor's
UNKNOWNS = ("roll", "pitch", "yaw", "the delay")

WHAT_TO_FLY = (
    "fly 5 m or more to each side and back, and towards the still things and back, while swinging the nose "
    "30 degrees each way every few seconds, for 12 s or more"
)


@dataclass(frozen=True)
class Answer:
    kind: str
    seen: Sightings
    fit: Fit

    @property
    def margins(self) -> Array:
        """Half the 95% intervals: about the body's forward, right and down in degrees; of the delay in ms."""
        return _margins(self.fit.sigmas)

    @property
    def explains(self) -> bool:
        return self.fit.unexplained_rad <= MAX_UNEXPLAINED_RAD and abs(self.fit.rig.delay_s) <= MAX_DELAY_S

    @property
    def within_tolerance(self) -> bool:
        return self.explains and bool((self.margins <= TOLERANCE).all())

    @property
    def unsettled(self) -> Array:
        """Which of the four the flight has left open."""
        wide: Array = (_margins(self.fit.sight_sigmas) > WIDEST_BY_SIGHT) | (self.margins > WIDEST)
        return wide

    @property
    def rank(self) -> tuple[bool, int, float]:
        """The least is the best."""
        width = float(np.linalg.norm(self.margins / TOLERANCE))
        return not self.explains, int(self.unsettled.sum()), width


def solve(survey: Survey, config: Config) -> Answer:
    """From the first kind of still thing that meets the tolerance, or else from the best."""
    _check_motion(survey.trajectory)
    answers = []
    for kind in survey.spots:
        if answer := _answer(survey, kind, config):
            answers.append(answer)
            if answer.within_tolerance:
                return answer
    if not answers:
        raise Undetermined(
            f"no still thing stays in view (sought by {', '.join(survey.spots)}); "
            "fly over the marker that `goosesight calibrate --marker marker.png` makes"
        )
    _check_motion(survey.trajectory, UNSURE_TIMES)
    return _checked(min(answers, key=lambda answer: answer.rank))


def configured_rig(camera: CameraSettings) -> Rig:
    mount = camera.mount or Mount(USUAL_MOUNT_DEG)
    return Rig(mount.body_from_camera, camera.delay_ms / 1000, camera.mount_xyz_m)


def _answer(survey: Survey, kind: str, config: Config) -> Answer | None:
    trajectory, start = survey.trajectory, configured_rig(config.camera)
    # Linked with and without the configured mount, which may be far out: the better keeps longer tracks.
    tries = [_sightings(survey, kind, rig, FIRST_SHIFT_RAD) for rig in (start, None)]
    if len(seen := max(tries, key=lambda seen: (seen.lengths**1.5).sum())) < MIN_SIGHTINGS:
        return None
    rig = rough_fit(trajectory, seen, start)
    if len(seen := _sightings(survey, kind, rig, FITTED_SHIFT_RAD).thinned(MAX_SIGHTINGS)) < MIN_SIGHTINGS:
        return None
    return Answer(kind, seen, fine_fit(trajectory, seen, rig, config.tracking))


def _sightings(survey: Survey, kind: str, rig: Rig | None, max_shift_rad: float) -> Sightings:
    frames = survey.spots[kind]
    if kind == "detector" or any(len(set(spots.names)) < len(spots.names) for spots in frames):
        frames = list(link(frames, survey.lens, survey.trajectory, rig, max_shift_rad))
    seen = Sightings.of(frames, survey.lens)
    return seen.select(survey.trajectory.covers(seen.stamps_s - (rig.delay_s if rig else 0)))


def _margins(sigmas: Array) -> Array:
    margins: Array = np.hypot(2 * np.append(np.degrees(sigmas[:3]), 1000 * sigmas[3]), FLOOR)
    return margins


def _check_motion(trajectory: Trajectory, times: float = 1.0) -> None:
    least_m = times * LEAST_DEPARTURE_M
    if trajectory.swing_deg() < times * LEAST_SWING_DEG and trajectory.departure_m(1) < least_m:
        flown = "a hover" if trajectory.departure_m(0) < least_m else "a straight line at one speed"
        raise Undetermined(f"{flown} does not determine the mount and the delay; {WHAT_TO_FLY}")


def _checked(answer: Answer) -> Answer:
    if not answer.explains:
        raise Undetermined(
            "no mount and delay make the pictures agree with the poses; check that the things are still, "
            "and check the intrinsics, the frame rate, and the poses' times and axes (body to NED)"
        )
    if answer.unsettled.any():
        widths = [
            f"{UNKNOWNS[i]} (+-{answer.margins[i]:.1f} {'deg' if i < 3 else 'ms'})"
            for i in np.flatnonzero(answer.unsettled)
        ]
        marker = "" if answer.kind == "marker" else "; a marker also helps (--marker)"
        raise Undetermined(f"this flight does not determine {' or '.join(widths)}; {WHAT_TO_FLY}{marker}")
    return answer
