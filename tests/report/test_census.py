from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.census import CASES, fly
from goosesight_tools.report.census import take_census
from goosesight_tools.report.route import Route
from goosesight_tools.report.tracks import Tracks
from tests.kit.scenes import NADIR, lens_of, pose_of, target

LENS = lens_of(100, 100, 100)  # from 10 m it shows 5 m to each side


def census_of(*looks):
    """Each look lasts 2 s: its time, the aircraft's north, and the birds by id with their north and east."""
    tracks, route = Tracks(), Route(NADIR)
    for start_s, north_m, birds, *more in looks:
        for t_s in start_s + np.arange(5) / 2:
            route.add(t_s, pose := pose_of((north_m, 0, -10)), LENS)
            fields = {"velocity_m_s": (0, 0, 0)} | dict(*more)
            tracks.add(t_s, [target(id, position_m=(*at, 0), **fields) for id, at in birds.items()], pose)
    return take_census(tracks, route)


def test_a_bird_seen_again_under_new_ids_is_one_bird():
    census = census_of((0, 0, {1: (0, 0)}), (20, 0, {2: (1, 1)}), (300, 0, {3: (0, 2)}))
    assert (census.count, census.bird_of) == (1, {1: 1, 2: 1, 3: 1})


def test_birds_seen_together_are_never_one_however_close():
    assert census_of((0, 0, {1: (0, 0), 2: (0, 0.1)}), (9, 0, {3: (0, 0)})).count == 2


def test_flocks_in_two_places_add_up():
    assert census_of((0, 0, {1: (0, 0), 2: (0, 2)}), (9, 40, {3: (40, 0), 4: (40, 2), 5: (42, 0)})).count == 5


def test_a_shift_of_the_whole_flock_by_more_than_its_spacing_adds_no_bird():
    before, after = (
        {first + i: (i - 3 + shift_m, 0) for i in range(5)} for first, shift_m in [(1, 0), (6, 1.5)]
    )
    assert census_of((0, 0, before), (30, 0, after)).count == 5


def test_a_bird_on_new_ground_is_new_but_one_that_left_its_place_empty_is_not():
    first = (0, 0, {1: (3, 0)})
    assert census_of(first, (20, 11, {2: (8, 0)})).count == 2
    assert census_of(first, (20, 5.5, {2: (8, 0)})).count == 1


def test_a_walking_bird_is_known_again_along_its_course():
    later = (17, 18, {2: (15, 0)})
    assert census_of((0, 0, {1: (0, 0)}, {"velocity_m_s": (1, 0, 0)}), later).count == 1
    assert census_of((0, 0, {1: (0, 0)}, {"velocity_m_s": (-1, 0, 0)}), later).count == 2


def test_people_are_not_birds():
    assert census_of((0, 0, {1: (0, 0)}, {"label": "person"})).count == 0


def test_chains_hold_across_hundreds_of_tracks():
    looks = [(5 * look, 0, {7 * look + i + 1: (i - 3, 0) for i in range(7)}) for look in range(80)]
    assert census_of(*looks).count == 7


@settings(max_examples=25)
@given(st.lists(st.lists(st.tuples(st.floats(-20, 20), st.floats(-20, 20)), max_size=4), max_size=4))
def test_no_bird_has_two_tracks_at_once(flocks):
    looks = [(5 * n, 0, dict(enumerate(flock, 10 * n + 1))) for n, flock in enumerate(flocks)]
    census = census_of(*looks)
    assert max(map(len, flocks), default=0) <= census.count <= sum(map(len, flocks))
    assert all(len({census.bird_of[id] for id in birds}) == len(birds) for _, _, birds in looks)


@pytest.mark.parametrize("case", ["10 grazing, looked at four times", "20 geese 5 m apart, surveyed"])
def test_the_count_is_within_a_tenth_of_the_simulators(case):
    kind, scenario = CASES[case]
    tracks, route, _ = fly(kind(replace(scenario, seed=2000)))
    assert len(tracks.by_id) > 1.3 * scenario.geese
    assert take_census(tracks, route).count == pytest.approx(scenario.geese, rel=0.1)
