from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from goosesight.pipeline.pipeline import Pipeline
from tests.kit.scenes import NADIR, OBLIQUE, box_at, depth_image, pose_of, step, watch

HOVER = pose_of((0, 0, -20.3))  # a goose's middle is 20 m below, where a metre is 32 px
GOOSE = box_at(640, 360)


def follow(pipeline, times_s, boxes_at, label="goose", pose=HOVER, **scene):
    return [pipeline.update(step(boxes_at(t_s), label, pose=pose, t_s=t_s, **scene)) for t_s in times_s]


def thirtieths(start_s, end_s):
    return np.arange(round(30 * start_s), round(30 * end_s)) / 30


@pytest.fixture
def tracking():
    """A pipeline that has watched one still goose for a second."""
    follow(pipeline := Pipeline(NADIR), thirtieths(0, 1), lambda _: [GOOSE])
    return pipeline


def test_one_frames_blip_is_never_a_target_however_sure():
    seen = step([GOOSE], "goose", pose=HOVER)
    sure = replace(seen, detections=(replace(seen.detections[0], scores=np.ones(1)),))
    pipeline = Pipeline(NADIR)
    results = [pipeline.update(sure), *follow(pipeline, thirtieths(1 / 30, 2), lambda _: [])]
    assert not any(result.targets for result in results)


def test_speed_and_id_hold_when_the_frame_rate_falls_to_5_hz():
    times_s = [*thirtieths(0, 2), *np.arange(2, 12, 0.2)]
    results = follow(Pipeline(NADIR), times_s, lambda t_s: [box_at(200 + 64 * t_s, 360)])
    assert {target.id for result in results for target in result.targets} == {1}
    for result in results[30:]:
        assert result.targets[0].velocity_m_s == approx((0, 2, 0), abs=0.02)


def test_a_missed_goose_coasts_with_growing_sigma_and_then_goes(tracking):
    results = follow(tracking, thirtieths(1, 2), lambda _: [])
    coasting = [result.targets[0] for result in results if result.targets]
    assert len(coasting) > 10
    assert all(target.coasting for target in coasting)
    assert (np.diff([target.sigma_m[0] for target in coasting]) > 0).all()
    assert results[-1].targets == ()


@pytest.mark.parametrize(
    "elsewhere",
    [{"pose": pose_of((100, 0, -20))}, {"regions": ((0, 0, 100, 100),)}, {"classes": frozenset({"person"})}],
    ids=["out of view", "not searched", "not sought"],
)
def test_not_looking_is_no_evidence_of_absence(tracking, elsewhere):
    confidence = follow(tracking, [1], lambda _: [GOOSE])[0].targets[0].confidence
    [target] = follow(tracking, thirtieths(1.1, 3.5), lambda _: [], **elsewhere)[-1].targets
    assert (target.confidence, target.age_s) == (confidence, approx(2.467, abs=0.001))
    assert follow(tracking, [3.5], lambda _: [GOOSE])[0].targets[0].id == target.id


def test_a_track_out_of_view_expires(tracking):
    assert follow(tracking, thirtieths(1, 4.1), lambda _: [], pose=pose_of((100, 0, -20)))[-1].targets == ()


def test_geese_that_cross_keep_their_ids():
    results = follow(
        Pipeline(NADIR),
        thirtieths(0, 4),
        lambda t_s: [box_at(600 + 20 * t_s, 360), box_at(680 - 20 * t_s, 364)],
    )
    assert {tuple(seen.target_id for seen in result.detections) for result in results[5:]} == {(1, 2)}


@pytest.mark.parametrize("label", ["person", "dog"])
def test_a_keep_clear_sighting_goes_out_at_once_and_first(tracking, label):
    [result] = follow(tracking, [1], lambda _: [GOOSE, box_at(200, 200)], ["goose", label])
    assert [(target.label, target.role) for target in result.targets] == [
        (label, "keep_clear"),
        ("goose", "target"),
    ]
    later = follow(tracking, thirtieths(1.1, 1.9), lambda _: [GOOSE])[-1]
    assert later.targets[0].label == label


def test_a_person_outranks_a_goose_at_the_same_place(tracking):
    [result] = follow(tracking, [1], lambda _: [GOOSE, box_at(642, 358, 24)], ["goose", "person"])
    assert [target.label for target in result.targets] == ["person"]


@pytest.mark.parametrize("pose", [replace(HOVER, epoch=1), None], ids=["reset", "stale pose"])
def test_a_change_of_frame_starts_tracks_afresh_with_new_ids(tracking, pose):
    results = follow(tracking, thirtieths(1, 2), lambda _: [GOOSE], pose=pose)
    assert results[0].targets == ()
    [target] = results[-1].targets
    assert (target.id, target.reference) == (2, "local_ned" if pose else "body_frd")


def test_an_id_survives_the_change_from_ground_to_stereo_range(tracking):
    pipeline, pose = Pipeline(OBLIQUE), pose_of((0, 0, -8.3))
    follow(pipeline, thirtieths(0, 1), lambda _: [GOOSE], pose=pose)
    [target] = follow(pipeline, thirtieths(1, 1.2), lambda _: [GOOSE], pose=pose, depth=depth_image(10_700))[
        -1
    ].targets
    assert (target.id, target.range_source) == (1, "stereo")
    assert np.linalg.norm(target.velocity_m_s) < 0.2


def test_broken_inference_is_blind_and_not_an_empty_field(tracking):
    seen = step([], pose=HOVER, t_s=1)
    broken = replace(seen, detections=(replace(seen.detections[0], bad_rows=8400, broken=True),))
    result = tracking.update(broken)
    assert (result.health, result.targets, result.bad_rows) == ("blind", (), 8400)


edges = st.floats(-200, 1500)


@given(
    st.lists(st.tuples(edges, edges, edges, edges), max_size=6),
    st.sampled_from(["goose", "person", "thing"]),
    st.sampled_from([None, 0, 1, 5000, 65534]),
    st.none()
    | st.builds(pose_of, st.tuples(*[st.floats(-50, 50)] * 3), st.tuples(*[st.floats(-180, 180)] * 3)),
)
def test_any_boxes_and_pose_give_finite_targets(boxes, label, counts, pose):
    result = watch(
        boxes, OBLIQUE, label=label, depth=None if counts is None else depth_image(counts), pose=pose
    )
    for target in result.targets:
        assert np.isfinite([*(target.position_m or target.bearing), *(target.sigma_m or ())]).all()
        assert target.range_m is None or target.range_m > 0


def test_a_guards_person_outranks_another_detectors_goose_between_its_turns_too():
    pipeline, pose = Pipeline(OBLIQUE), pose_of((0, 0, -14))
    guard = step([box_at(640, 356, 30, 54)], "person", classes=frozenset({"person"})).detections
    for index in range(40):
        seen = step([GOOSE], "goose", pose=pose, t_s=index / 30)
        result = pipeline.update(replace(seen, detections=seen.detections + guard * (index in (10, 25))))
        assert [target.label for target in result.targets] == (
            ["person"] if index >= 10 else ["goose"] * (index >= 2)
        )


@pytest.mark.parametrize(
    ("pose", "expected"), [(None, (0, 4.85, 19.4)), (pose_of((50, 0, -20.3), epoch=1), (50, 4.85, -0.9))]
)
def test_a_person_is_carried_across_a_change_of_frame(pose, expected):
    pipeline = Pipeline(NADIR)
    follow(pipeline, [0], lambda _: [box_at(800, 360)], "person")
    [person] = follow(pipeline, [0.1], lambda _: [], pose=pose, classes=frozenset({"goose"}))[0].targets
    assert (person.id, person.position_m) == (1, approx(expected, abs=0.01))
    assert min(person.sigma_m) > 1


def test_a_flier_stays_airborne_through_its_wingbeats_and_lands_again():
    def flapping(t_s):
        return [box_at(300 + 200 * t_s, 360, 48 + 16 * np.sin(2 * np.pi * 4 * t_s) if t_s < 2 else 20)]

    results = follow(Pipeline(NADIR), thirtieths(0, 3.5), flapping)
    assert all(len(result.targets) == 1 and result.targets[0].airborne for result in results[10:60])
    assert [target.airborne for target in results[-1].targets] == [False]


@pytest.mark.parametrize("double", [GOOSE, box_at(644, 356, 8)], ids=["another label", "its neck"])
def test_two_boxes_on_one_goose_are_one_target(double):
    assert len(watch([GOOSE, double], NADIR, label=["goose", "bird"], pose=HOVER).targets) == 1
