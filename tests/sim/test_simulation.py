import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from goosesight.core.errors import GoosesightError
from goosesight.core.pose import Mount
from goosesight_tools.sim.scenario import FLIGHTS, Scenario
from goosesight_tools.sim.simulation import Simulation

GEESE_ONLY = Scenario(people=0, dogs=0)


def places(sightings):
    return np.array([sighting.position_ned_m for sighting in sightings])


def test_frame_depends_on_the_seed_but_not_on_which_frames_came_before():
    scenario = Scenario(width=160, height=120)
    steady, jumpy = Simulation(scenario), Simulation(scenario)
    expected = [steady.frame(index) for index in range(61) if index % 10 == 0][-1]
    jumpy.truth(90)
    frame = jumpy.frame(60)
    assert frame.exposure_ns == 2_000_000_000
    assert (frame.bgr == expected.bgr).all()
    assert (frame.depth.counts == expected.depth.counts).all()
    assert jumpy.truth(60) == steady.truth(60)
    assert (Simulation(replace(scenario, seed=1)).frame(60).bgr != frame.bgr).mean() > 0.5


def test_goose_seen_from_above_has_its_true_size_and_depth():
    scenario = replace(GEESE_ONLY, geese=1, flight="hover", slant_range_m=4, mount=Mount((0, -90, 0)))
    simulation = Simulation(scenario)
    (goose,) = simulation.truth(0)
    x1, y1, x2, y2 = goose.box_xyxy_px
    assert goose.position_ned_m == pytest.approx((0, 0, -0.3), abs=0.03)
    assert goose.range_m == pytest.approx(3.7, abs=0.3)
    assert 0.7 < math.hypot(x2 - x1, y2 - y1) * goose.range_m / 385 < 1.1
    counts = simulation.frame(0).depth.counts[round(y1) : round(y2), round(x1) : round(x2)]
    back_m = simulation.true_pose(0).agl_m - 0.43
    assert np.percentile(counts[counts > 0], 10) / 1000 == pytest.approx(back_m, abs=0.1)


@pytest.mark.parametrize("flight", FLIGHTS)
def test_flock_stays_in_view(flight):
    simulation = Simulation(Scenario(seed=2, flight=flight))
    for index in range(0, simulation.frame_count, 15):
        assert all(goose.box_xyxy_px for goose in simulation.truth(index) if goose.label == "goose")


def test_walking_flock_keeps_its_speed_and_spacing():
    simulation = Simulation(replace(GEESE_ONLY, geese=20, spacing_m=1, goose_speed_m_s=0.6, flight="hover"))
    start, end = simulation.truth(0), simulation.truth(150)
    assert np.linalg.norm(places(end) - places(start), axis=1) == pytest.approx(3)
    assert (places(end) - places(start)) / 5 == pytest.approx(np.array([g.velocity_ned_m_s for g in end]))
    nearest_m = np.sort(squareform(pdist(places(end))), axis=1)[:, 1]
    assert nearest_m.min() > 0.7
    assert np.median(nearest_m) == pytest.approx(1, abs=0.15)


def test_grazers_and_passers_by_wander_but_stay_near():
    simulation = Simulation(Scenario())
    start, end = simulation.truth(0), simulation.truth(600)
    moved_m = np.linalg.norm(places(end) - places(start), axis=1)
    assert [(animal.id, animal.label) for animal in end[-3:]] == [(10, "goose"), (11, "person"), (12, "dog")]
    assert moved_m.min() > 0.01
    assert moved_m[:10].max() < 0.8
    assert not any(animal.airborne for animal in end)


def test_every_other_goose_takes_off_and_leaves_the_picture():
    simulation = Simulation(replace(GEESE_ONLY, geese=4, takeoffs=True))
    assert not any(goose.airborne for goose in simulation.truth(180))
    geese = simulation.truth(450)
    assert [goose.airborne for goose in geese] == [True, False, True, False]
    assert geese[0].velocity_ned_m_s[2] == pytest.approx(-2.5)
    assert geese[0].box_xyxy_px is None


def test_delayed_frame_shows_an_earlier_moment_under_the_same_stamp():
    scenario = replace(GEESE_ONLY, geese=1, flight="yaw", goose_speed_m_s=0, width=160, height=120)
    prompt, late = Simulation(scenario), Simulation(replace(scenario, delay_ms=100))
    assert late.truth(3)[0].box_xyxy_px == pytest.approx(prompt.truth(0)[0].box_xyxy_px)
    frame = late.frame(3)
    assert frame.exposure_ns == 100_000_000
    unlike = [np.abs(frame.bgr - prompt.frame(index).bgr.astype(int)).mean() for index in (0, 3)]
    assert unlike[0] < 0.6 * unlike[1]


def test_reported_pose_is_exact_unless_noise_is_asked_for():
    exact, noisy = Simulation(GEESE_ONLY), Simulation(replace(GEESE_ONLY, pose_noise=True))
    assert (exact.reported_pose(1).position_ned_m == noisy.true_pose(1).position_ned_m).all()
    assert 0.05 < math.dist(noisy.reported_pose(1).position_ned_m, noisy.true_pose(1).position_ned_m) < 2


def test_empty_scene_without_stereo_still_renders_at_an_odd_size():
    simulation = Simulation(replace(GEESE_ONLY, geese=0, stereo_limit_m=0, width=101, height=53))
    frame = simulation.frame(0)
    assert (frame.bgr.shape, frame.depth, simulation.truth(0)) == ((53, 101, 3), None, [])


@pytest.mark.parametrize(
    "mistake",
    [
        {"flight": "loop"},
        {"fps": 0},
        {"geese": -1},
        {"duration_s": math.nan},
        {"mount": Mount((0, math.inf, 0))},
    ],
)
def test_impossible_scenario_is_refused_by_name(mistake):
    with pytest.raises(GoosesightError, match=next(iter(mistake))):
        Scenario(**mistake)
