"""The last fit: mount, delay, every point and the poses' wander together, with the uncertainty of it.

It is Gauss-Newton on whitened misses. Between steps, each track's noise is estimated afresh from its misses,
and the size of the wander from its marginal likelihood; so exact poses give a tight answer, and a plain
autopilot's a wide one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from goosesight.core.units import Array
from goosesight.pipeline.settings import TrackingSettings
from goosesight_tools.calibrate import sightings as geometry
from goosesight_tools.calibrate.noise import TrackNoise, Wander, track_noise
from goosesight_tools.calibrate.sightings import Rig, Sightings
from goosesight_tools.calibrate.trajectory import Trajectory

RIG = 4  # unknowns: three angles and the delay. The wander's weights follow them.
STEPS = 6
WANDER_LEAVES = 0.5  # of the misses, at most, if it is to be believed
WANDER_SCALES = 2.0 ** np.arange(-10, 2, 0.5)  # of the configured sigmas
UNKNOWN_SIGMA = 0.5  # radians or seconds: what is reported of an unknown that the flight says nothing of
DIFFERENCE_S = 0.06  # to each side; over less, the poses' jitter would pass for motion that shows the delay
BLOCK_S = 0.5  # errors that all tracks share, such as vibration, are taken to be independent beyond this


@dataclass(frozen=True)
class Fit:
    """Sigmas are of turns about the body's forward, right and down, in radians; and of the delay, in s."""

    rig: Rig
    sigmas: Array
    sight_sigmas: Array  # were the poses exact
    unexplained_rad: float  # the median miss, once the wander is taken out as well


@dataclass(frozen=True)
class _Problem:
    """Whitened and linearised, with the points eliminated. Its last column holds the misses."""

    rows: Array  # (N, 3, unknowns + 1)
    point_steps: Array  # (tracks, 4, unknowns + 1): how the points answer to each column

    @classmethod
    def of(cls, seen: Sightings, noise: TrackNoise, columns: Array, point_slopes: Array) -> "_Problem":
        rows, slopes = (noise.whiten(seen, part)[0] for part in (columns, point_slopes))
        point_steps = []
        for first, length in zip(seen.firsts, seen.lengths, strict=True):
            own, slope = (part[first : first + length].reshape(3 * length, -1) for part in (rows, slopes))
            # The identity holds what the track leaves open: the point's scale, and at times its range.
            point_steps.append(np.linalg.solve(slope.T @ slope + np.eye(4), slope.T @ own))
            rows[first : first + length] -= (slope @ point_steps[-1]).reshape(length, 3, -1)
        return cls(rows / np.sqrt(_sharing(seen, rows[:, :, -1])), np.array(point_steps))

    def products(self) -> Array:
        flat = self.rows.reshape(-1, self.rows.shape[2])
        products: Array = flat.T @ flat
        return products


def _sharing(seen: Sightings, misses: Array) -> float:
    """How many sightings are worth one independent one, as those of a frame share its pose's jitter."""
    frames = np.unique(seen.stamps_s, return_inverse=True)[1]
    together = sum((np.bincount(frames, component) ** 2).sum() for component in misses.T)
    return max(float(together / (1 + (misses**2).sum())), 1.0)


def fine_fit(trajectory: Trajectory, seen: Sightings, rig: Rig, accuracy: TrackingSettings) -> Fit:
    """Fitted with wander and without. Where the wander explains little, it only widens the uncertainty.

    What it has found then may be the things' own doing: the centre of a goose's box shifts with the view.
    """
    wander = Wander(seen.stamps_s, accuracy)
    # At first the wander is as configured, lest the tracks' creep be blamed for it.
    loose = _fit(trajectory, seen, rig, wander, [np.ones(1)] * 2 + [WANDER_SCALES] * STEPS)
    tight = _fit(trajectory, seen, rig, wander, [WANDER_SCALES[:1]] * STEPS)
    if loose.unexplained_rad < WANDER_LEAVES * tight.unexplained_rad:
        return loose
    apart = np.abs(tight.rig.step_to(loose.rig))
    return replace(tight, sigmas=np.max([tight.sigmas, loose.sigmas, apart / 2], axis=0))


def _fit(trajectory: Trajectory, seen: Sightings, rig: Rig, wander: Wander, schedule: list[Array]) -> Fit:
    """`schedule` has, for each step, the scales that the wander may have."""
    points, weights = geometry.triangulate(seen, *rig.rays(trajectory, seen)), np.zeros(wander.count)
    for scales in schedule:
        columns, point_slopes = _linearise(trajectory, seen, rig, points, wander, weights)
        problem = _Problem.of(seen, track_noise(seen, columns[:, :, -1], point_slopes), columns, point_slopes)
        step, covariance = _step(problem.products(), weights, scales)
        rig, weights = rig.moved(step), weights + step[RIG:]
        points = points - problem.point_steps @ np.append(step, 1)
    sight = np.linalg.inv(problem.products()[:RIG, :RIG] + np.eye(RIG) / UNKNOWN_SIGMA**2)
    variances = (_variances(seen, problem, step, one) for one in (covariance, sight))
    sigmas, sight_sigmas = map(np.sqrt, variances)
    unexplained_rad = float(np.median(np.linalg.norm(columns[:, :, -1], axis=1)))
    return Fit(rig, sigmas, np.minimum(sight_sigmas, sigmas), unexplained_rad)


def _linearise(
    trajectory: Trajectory, seen: Sightings, rig: Rig, points: Array, wander: Wander, weights: Array
) -> tuple[Array, Array]:
    """The misses' slopes by the unknowns, with the misses as a last column; and those by the points."""
    ned_from_body = trajectory.at(seen.stamps_s - rig.delay_s)[0]
    # An autopilot's tilt errs about the body's axes, and its heading about the vertical.
    error_axes = ned_from_body.copy()
    error_axes[:, :, 2] = (0, 0, 1)
    turns = Rotation.from_rotvec(np.einsum("nij,nj->ni", error_axes, wander.turns_rad @ weights))

    def look(later_s: float) -> tuple[Array, Array, Array]:
        rays, offsets_m = rig.moved(np.array([0, 0, 0, later_s])).rays(trajectory, seen)
        offsets_m += wander.shifts_m @ weights
        return turns.apply(rays), offsets_m, geometry.towards(points[seen.tracks], offsets_m)

    looks = [look(later_s) for later_s in (-DIFFERENCE_S, DIFFERENCE_S, 0)]
    less, more, misses = (rays - geometry.unit(vectors) for rays, _, vectors in looks)
    rays, offsets_m, vectors = looks[-1]
    by_turn = np.cross(rays[:, None], np.eye(3))  # (N, 3, 3), for a turn about north, east or down
    by_vector = -geometry.across(geometry.unit(vectors)) / np.linalg.norm(vectors, axis=1)[:, None, None]
    by_shift = -by_vector * points[seen.tracks, 3, None, None]
    columns = [
        by_turn @ turns.as_matrix() @ ned_from_body,
        (more - less)[:, :, None] / (2 * DIFFERENCE_S),
        by_turn @ error_axes @ wander.turns_rad + by_shift @ wander.shifts_m,
        misses[:, :, None],
    ]
    return np.concatenate(columns, axis=2), by_vector @ geometry.point_slopes(offsets_m)


def _step(products: Array, weights: Array, scales: Array) -> tuple[Array, Array]:
    """The step and its covariance, averaged over the wander's scales by how likely each is."""
    normal, now = products[:-1, :-1], np.pad(weights, (RIG, 0))
    pull = normal @ now - products[:-1, -1]
    means, covariances, log_likelihoods = [], [], []
    for scale in scales:
        priors = np.repeat([UNKNOWN_SIGMA, scale], [RIG, len(weights)])
        factor = cho_factor(normal * np.outer(priors, priors) + np.eye(len(now)))
        covariances.append(priors[:, None] * cho_solve(factor, np.diag(priors)))
        means.append(priors * cho_solve(factor, priors * pull))
        log_likelihoods.append(pull @ means[-1] / 2 - np.log(np.diag(factor[0])).sum())
    chances = softmax(log_likelihoods - scales**2 / 2)  # far above the configured sigmas is unlikely
    apart = np.array(means) - (mean := chances @ means)
    covariance = np.tensordot(chances, covariances, 1) + (chances * apart.T) @ apart
    return mean - now, covariance


def _variances(seen: Sightings, problem: _Problem, step: Array, covariance: Array) -> Array:
    """What the model expects, and on top how much tracks, or stretches of time, really disagree."""
    pulls = np.einsum("nik,ni->nk", problem.rows[:, :, : len(covariance)], problem.rows @ np.append(step, 1))
    sways = pulls @ covariance[:, :RIG]
    blocks = ((seen.stamps_s - seen.stamps_s.min()) / BLOCK_S).astype(int)
    spreads = [
        [(np.bincount(groups, sway) ** 2).sum() for sway in sways.T] for groups in (seen.tracks, blocks)
    ]
    variances: Array = np.diag(covariance)[:RIG] + np.max(spreads, axis=0)
    return variances
