"""Which tracks and frames of a flight are picked, and why."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as changed

from goosesight.core.detections import Detections
from goosesight.core.result import Detection
from goosesight_tools.review.cases import Cases
from goosesight_tools.review.disputes import disputed
from goosesight_tools.review.frames import Frames
from goosesight_tools.review.sightings import Sightings

GROUND = np.random.default_rng(0).integers(0, 256, (12, 40, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
TENTH_NS = 100_000_000


def box(x):
    return (x, 40.0, x + 10, 50.0)


def seen(frame, *things, coasting=(), disputes=(), bgr=GROUND):
    """Each thing is its x, its score and its track; there are ten frames a second."""
    found = [Detection("goose", "target", s, box(x), None, None, None, "none", None, t) for x, s, t in things]
    boxes = np.reshape([one.box_xyxy_px for one in found], (-1, 4))
    return Sightings(
        frame, frame * TENTH_NS, bgr, found, boxes, np.isin(boxes[:, 0], disputes), list(coasting)
    )


def pick(flight, keeper):
    for sightings in flight:
        keeper.add(sightings)
    return keeper.chosen()


def test_each_track_is_one_case_with_its_reason():
    def frame(index):
        things = [(20, 0.95, 1), (70, 0.6, 2), (120, 0.95, 3)] + [(170, 0.95, 4)] * (index % 4 > 0)
        return seen(
            index,
            *things,
            *[(220, 0.9, None)] * (index in (5, 8)),
            coasting=[4] * (index % 4 == 0),
            disputes=[120],
        )

    assert [(case.name, case.reason) for case in pick(map(frame, range(40)), Cases(10))] == [
        ("track0003", "disputed"),
        ("track0004", "flickering"),
        ("track0002", "uncertain"),
        ("blip0005", "brief"),
        ("track0001", "steady"),
    ]


def test_the_boxes_before_a_track_is_confirmed_belong_to_it():
    flight = [seen(i, (50 + 3 * i, 0.99 if i == 1 else 0.9, 7 if i > 2 else None)) for i in range(9)]
    [case] = pick(flight, Cases(10))
    assert (case.name, case.sightings, case.look.frame) == ("track0007", 9, 1)


@pytest.mark.parametrize("late", [False, True])
def test_a_followed_track_is_as_uncertain_as_its_detector_says(late):
    def frame(index):
        found = seen(index, (50, 0.6, 1))
        [detected] = found.detections
        followed = replace(found, detections=[changed(detected, score=0.99, followed=True)])
        if index % 6 != 5:
            return followed
        return replace(followed, late=(changed(detected, age_s=0.2),)) if late else found

    [case] = pick(map(frame, range(30)), Cases(10))
    assert (case.reason, round(case.score, 2), case.look.frame) == ("uncertain", 0.6, 0 if late else 5)


def test_a_crop_within_the_picture_is_preferred_to_a_surer_one_at_its_edge():
    [case] = pick([seen(0, (0, 0.99, 1)), seen(1, (30, 0.8, 1))], Cases(10))
    assert np.array_equal(case.look.crop, GROUND[35:55, 25:45])


def test_a_stone_that_keeps_coming_back_is_one_case_but_twins_are_two():
    stone = [seen(50 * turn, (50, 0.8, None)) for turn in range(20)]
    twins = [seen(0, (50, 0.8, 1), (90, 0.8, 2), bgr=np.zeros_like(GROUND))]
    assert (len(pick(stone, Cases(10))), len(pick(twins, Cases(10)))) == (1, 2)


def test_a_swarm_of_blips_does_not_crowd_out_a_track():
    flight = [seen(30 * n, (10, 0.95, 1), (60 + 8 * n, 0.4 + n / 100, None)) for n in range(25)]
    assert [(case.reason, round(case.score, 2)) for case in pick(flight, Cases(3))] == [
        ("brief", 0.4),
        ("steady", 0.95),
        ("brief", 0.41),
    ]


def test_the_most_doubtful_frame_of_each_two_seconds_is_kept():
    flight = [seen(i, (50, 0.5 if i in (7, 33) else 0.9, 1), bgr=GROUND // 2 + i) for i in range(40)]
    assert [picked.frame for picked in pick(flight, Frames(10))] == [7, 33]


def test_a_still_scene_gives_one_frame_and_unrelated_photos_one_each():
    still = [seen(i, (50, 0.8, 1)) for i in range(100)]
    photos = [seen(i, (50, 0.8, None), bgr=np.full_like(GROUND, 60 * i)) for i in range(4)]
    assert (len(pick(still, Frames(10))), len(pick(photos, Frames(10)))) == (1, 4)


def test_memory_does_not_grow_with_the_flight():
    cases, frames, rng, held = Cases(5), Frames(5), np.random.default_rng(1), []
    tracemalloc.start()
    for index in range(600):  # twenty minutes, with a new track and a new blip in each frame
        things = (20, rng.random(), index + 1), (rng.uniform(60, 300), rng.random(), None)
        cases.add(sightings := seen(20 * index, *things, bgr=np.roll(GROUND, 7 * index)))
        frames.add(sightings)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < 1.2 * held[150]


def found(*things, classes=("goose", "person"), region=(0, 0, 320, 96), broken=False):
    boxes, labels = np.reshape([box(x) for x, _ in things], (-1, 4)), np.array([n for _, n in things], object)
    return Detections(
        boxes, np.ones(len(boxes)), labels, labels == "person", (region,), frozenset(classes), 0, broken
    )


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (found(), True),
        (found((50, "person"), classes=["person"]), True),
        (found((51, "bird"), classes=["bird"]), False),
        (found(classes=["bird"]), True),
        (found((58, "goose")), False),  # a late answer, of a frame in which it lay a little aside
        (found(classes=["person"]), False),
        (found(region=(100, 0, 320, 96)), False),
        (found(broken=True), False),
    ],
)
def test_only_a_detector_that_looked_can_dispute_a_box(other, expected):
    assert disputed(np.array([box(50)]), [found((50, "goose")), other]).tolist() == [expected]
