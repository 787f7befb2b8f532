"""A constant-velocity Kalman filter over N tracks at once: states (N, 6), covariances (N, 6, 6)."""

import numpy as np

from goosesight.core.assignment import linear_sum_assignment
from goosesight.core.units import Array

GATE = 16.3  # chi-squared with three degrees of freedom, 99.9%
MATCH_REWARD = 30.0  # above the cost of any match inside the gate

_EYE = np.eye(6)
_SHIFT = np.eye(6, k=3)
_POSITION, _CROSSED, _VELOCITY = (
    np.diag([1.0, 1, 1, 0, 0, 0]),
    _SHIFT + _SHIFT.T,
    np.diag([0.0, 0, 0, 1, 1, 1]),
)


def predict(states: Array, covariances: Array, dt_s: float, agility_m2_s3: Array) -> tuple[Array, Array]:
    """x = F x and P = F P F' + Q, for white-noise acceleration of the given density."""
    f = _EYE + dt_s * _SHIFT
    q = _POSITION * (dt_s**3 / 3) + _CROSSED * (dt_s**2 / 2) + _VELOCITY * dt_s
    return states @ f.T, f @ covariances @ f.T + agility_m2_s3[:, None, None] * q


def correct(states: Array, covariances: Array, points: Array, noise: Array) -> tuple[Array, Array]:
    """The update for a measured position: K = P H' S^-1, x += K (z - H x), P -= K H P."""
    gain = covariances[:, :, :3] @ invert(covariances[:, :3, :3] + noise)[0]
    corrected = covariances - gain @ covariances[:, :3]
    step = (gain @ (points - states[:, :3])[:, :, None])[:, :, 0]
    return states + step, (corrected + corrected.transpose(0, 2, 1)) / 2


def invert(matrices: Array) -> tuple[Array, Array]:
    """Inverses and determinants of (N, 3, 3) symmetric matrices, by cofactors: LAPACK is slow at this."""
    flat = matrices.reshape(-1, 9)
    cofactors = flat[:, _MINORS[0]] * flat[:, _MINORS[1]] - flat[:, _MINORS[2]] * flat[:, _MINORS[3]]
    determinants = (flat[:, :3] * cofactors[:, :3]).sum(axis=1)
    return (cofactors / determinants[:, None]).reshape(-1, 3, 3), determinants


_MINORS = np.array(
    [
        [3 * ((row + down) % 3) + (column + across) % 3 for row in range(3) for column in range(3)]
        for down, across in ((1, 1), (2, 2), (1, 2), (2, 1))
    ]
)


def assign(
    rows: Array, columns: Array, residuals: Array, spreads: Array, bonus: Array
) -> tuple[Array, Array]:
    """The likeliest one-to-one choice of candidate pairs, and their Mahalanobis distances squared.

    Pair k joins track rows[k] to point columns[k], with residual (K, 3) and its covariance (K, 3, 3).
    """
    inverses, determinants = invert(spreads)
    distances = (residuals[:, None, :] @ inverses @ residuals[:, :, None])[:, 0, 0]
    gated = np.flatnonzero(distances <= GATE)
    if not len(gated):
        return gated, distances[gated]
    # Leaving a pair unmatched gains nothing, so no chain of poor matches is forced to make room for one more.
    gains = np.zeros((rows.max() + 1, columns.max() + 1))
    pair_at = np.full(gains.shape, -1)
    cells = rows[gated], columns[gated]
    gains[cells] = np.maximum(
        MATCH_REWARD - distances[gated] - np.log(determinants[gated]) + bonus[gated], 1e-3
    )
    pair_at[cells] = gated
    chosen = pair_at[linear_sum_assignment(gains, maximize=True)]
    chosen = chosen[chosen >= 0]
    return chosen, distances[chosen]
