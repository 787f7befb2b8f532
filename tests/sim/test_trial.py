"""Ranging and tracking against the simulator's truth. benchmarks/ gives the figures, over more seeds."""

import math
from dataclasses import replace

import numpy as np
from pytest import approx

from goosesight_tools.sim.oracle import Oracle
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.scoring import horizontal_error_m, idf1, match
from goosesight_tools.sim.simulation import Sighting, Simulation
from goosesight_tools.sim.trial import fly
from tests.kit.scenes import target

FAR = Scenario(
    duration_s=5, people=0, dogs=0, flight="yaw", slant_range_m=20, stereo_limit_m=0, pose_rate_hz=10
)


def flight(oracle=None, **changes):
    return list(fly(Simulation(replace(FAR, **changes)), oracle or Oracle()))


def ids(moments):
    return {one.id for moment in moments for one in moment.result.targets}


def test_a_walking_goose_at_20_m_is_placed_timed_and_kept_while_yawing():
    moments = flight(geese=1, goose_speed_m_s=0.6)
    pairs = [(moment.result.targets[0], moment.truth[0]) for moment in moments[30:]]
    assert np.percentile([horizontal_error_m(*pair) for pair in pairs], 95) < 0.5
    assert [math.hypot(*goose.velocity_m_s) for goose, _ in pairs] == approx([0.6] * len(pairs), abs=0.15)
    assert ids(moments) == {1}


def test_a_dense_flock_keeps_its_identities():
    assert idf1([(m.result.targets, m.truth) for m in flight(geese=20, spacing_m=1.0)], 0.5) >= 0.9


def test_a_false_box_in_every_frame_makes_under_one_target_a_minute():
    assert len(ids(flight(Oracle(false_per_frame=1), geese=0, duration_s=120, flight="hover"))) < 2


def test_with_noisy_poses_the_truth_lies_within_two_sigma_most_of_the_time():
    within = []
    for seed in range(40):
        last = flight(geese=1, seed=seed, duration_s=0.5, pose_noise=True)[-1]
        [goose], [truth] = last.result.targets, last.truth
        within += list(np.abs(np.subtract(goose.position_m, truth.position_ned_m))[:2] / goose.sigma_m[:2])
    assert 0.7 < math.sqrt(np.mean(np.square(within))) < 1.2


def goose(number, north_m):
    return Sighting(number, "goose", (north_m, 0, 0), (0, 0, 0), False, None, 10)


def test_a_swap_of_ids_halfway_halves_idf1():
    geese, at = [goose(1, 0), goose(2, 5)], lambda track, north_m: target(track, position_m=(north_m, 0, 0))
    before, after = ([at(1, 0), at(2, 5)], geese), ([at(2, 0), at(1, 5)], geese)
    assert (idf1([before, before], 0.5), idf1([before, after], 0.5)) == (1, 0.5)


def test_a_far_target_or_one_of_the_wrong_role_matches_nothing():
    targets = [target(1, position_m=(3, 0, 0)), target(2, "person", position_m=(0, 0, 0))]
    assert match(targets, [goose(1, 0)], 1) == []
    assert match(targets, [goose(1, 0)], 4) == [(targets[0], goose(1, 0))]
