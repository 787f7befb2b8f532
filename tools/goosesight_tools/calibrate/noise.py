"""Why rays miss even under the right mount: each track's jitter and creep, and the autopilot's wander."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import cholesky_banded, solve_banded
from scipy.special import softmax

from goosesight.core.units import Array
from goosesight.pipeline.settings import TrackingSettings
from goosesight_tools.calibrate.sightings import Sightings

LEAST_JITTER_RAD = 1e-4  # 0.04 px at 640x480: no corner is found better
CREEPS_PER_S = 4.0 ** np.arange(-3, 6)  # a random walk's variance, in units of the jitter's
WILD_SIGMAS = 3.0
# Each error of the pose is half quick and half slow. These are the times over which it stays alike.
ATTITUDE_TIMES_S, POSITION_TIMES_S = (2.5, 10.0), (8.0, 30.0)
LEAST_SHAPE_SHARE = 1e-6  # of the variance


@dataclass(frozen=True)
class TrackNoise:
    """For each sighting, the variance in rad² that is its own, and that gained since the one before.

    The second is how a goose that shuffles, or a corner that slides, comes to count for less.
    """

    jitter: Array
    creep: Array

    def whiten(self, seen: Sightings, values: Array) -> tuple[Array, Array]:
        """(N, ...) values as independent ones of unit variance, and the sigma that each was divided by.

        The steps along a track have a tridiagonal covariance, so this takes linear time.
        """
        before = np.roll(self.jitter, 1)
        before[seen.firsts] = 0
        factor = cholesky_banded([self.jitter + before + self.creep, -np.roll(before, -1)], lower=True)
        steps = values - np.roll(values, 1, axis=0)
        steps[seen.firsts] = values[seen.firsts]
        white = solve_banded((1, 0), factor, steps.reshape(len(seen), -1), check_finite=False)
        return white.reshape(values.shape), factor[0]


def track_noise(seen: Sightings, misses: Array, point_slopes: Array) -> TrackNoise:
    """The noise that best explains (N, 3) misses, given that each track's point is free to move."""
    wildness, gaps_s = _wildness(seen, misses), np.diff(seen.stamps_s, prepend=0)
    gaps_s[seen.firsts] = 0
    trials = [
        _trial(seen, misses, point_slopes, TrackNoise(wildness, rate * gaps_s)) for rate in CREEPS_PER_S
    ]
    jitters, log_likelihoods = np.transpose(trials, (1, 0, 2))
    # A short track says little of its own creep, so what the others show is its prior.
    prior = np.ones((len(CREEPS_PER_S), 1))
    for _ in range(5):
        chances = softmax(log_likelihoods + np.log(prior), axis=0)
        prior = chances.sum(axis=1, keepdims=True) + 0.1
    jitter, creep = (chances * jitters).sum(axis=0), CREEPS_PER_S @ (chances * jitters)
    jitter = np.maximum(jitter, np.median(jitter[seen.tracks]))  # no track is trusted for a lucky run
    return TrackNoise(jitter[seen.tracks] * wildness, creep[seen.tracks] * gaps_s)


def _wildness(seen: Sightings, misses: Array) -> Array:
    """1, or as many times the usual variance as it takes to excuse a sighting far from both neighbours."""
    steps = np.linalg.norm(misses - np.roll(misses, 1, axis=0), axis=1)
    steps[seen.firsts] = np.inf
    apart = np.minimum(steps, np.roll(steps, -1))
    usual = max(np.median(apart), LEAST_JITTER_RAD)
    wildness: Array = np.maximum(apart / (WILD_SIGMAS * usual), 1) ** 4
    return wildness


def _trial(seen: Sightings, misses: Array, point_slopes: Array, shape: TrackNoise) -> tuple[Array, Array]:
    """For each track, the scale that suits noise of this shape, and the restricted log-likelihood."""
    white, sigmas = shape.whiten(seen, np.concatenate([point_slopes, misses[:, :, None]], axis=2))
    products = seen.sums(white.transpose(0, 2, 1) @ white)
    normal, pulls = products[:, :4, :4] + 1e-6 * np.eye(4), products[:, :4, 4:]
    left = products[:, 4, 4] - (pulls * np.linalg.solve(normal, pulls)).sum(axis=(1, 2))
    freedom = 2 * seen.lengths - 3  # a miss lies across its ray, and the point took three
    scales = np.maximum(left / freedom, LEAST_JITTER_RAD**2)
    spread = freedom * np.log(scales) + 4 * seen.sums(np.log(sigmas)) + np.linalg.slogdet(normal)[1]
    return scales, -(spread + left / scales) / 2


class Wander:
    """The poses' slow errors, as sums of smooth shapes. Weights of unit variance give the config's sigmas."""

    def __init__(self, stamps_s: Array, accuracy: TrackingSettings) -> None:
        angles_rad = np.radians([accuracy.tilt_sigma_deg, accuracy.tilt_sigma_deg, accuracy.yaw_sigma_deg])
        lengths_m = np.array([accuracy.position_sigma_m, accuracy.position_sigma_m, accuracy.height_sigma_m])
        turns = np.kron(np.diag(angles_rad), _shapes(stamps_s, ATTITUDE_TIMES_S)[:, None])
        shifts = np.kron(np.diag(lengths_m), _shapes(stamps_s, POSITION_TIMES_S)[:, None])
        self.count = turns.shape[2] + shifts.shape[2]
        # Each is (N, 3, count): roll, pitch and heading; north, east and down.
        self.turns_rad = np.pad(turns, ((0, 0), (0, 0), (0, shifts.shape[2])))
        self.shifts_m = np.pad(shifts, ((0, 0), (0, 0), (turns.shape[2], 0)))


def _shapes(stamps_s: Array, times_s: tuple[float, float]) -> Array:
    """(N, shapes): the principal components of a Gaussian process of unit variance."""
    knots_s = np.linspace(stamps_s.min(), stamps_s.max(), 4 + math.ceil(2 * np.ptp(stamps_s)))
    apart_s = knots_s[:, None] - knots_s
    variances, shapes = np.linalg.eigh(np.mean([np.exp(-((apart_s / t) ** 2) / 2) for t in times_s], axis=0))
    kept = variances > LEAST_SHAPE_SHARE * variances.sum()
    sampled: Array = CubicSpline(knots_s, shapes[:, kept] * np.sqrt(variances[kept]))(stamps_s)
    return sampled
