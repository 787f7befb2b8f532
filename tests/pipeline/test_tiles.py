"""The schedule and the mosaic, with a network that boxes each white patch."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from goosesight.core import boxes as geometry
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight.pipeline.mosaic import Mosaic
from goosesight.pipeline.schedule import MOSAICS, USUAL_MOSAIC, Schedule
from tests.kit.models import constant_model, yolov8_output
from tests.kit.scenes import box_at

NONE = np.zeros((0, 4))


@pytest.fixture
def mosaic(tmp_path):
    """White is a goose, and pure red a person."""
    model = constant_model(
        tmp_path / "m.onnx", yolov8_output([], 2, 50), shape=(1, 3, 576, 576), names=["goose", "person"]
    )
    detector = Detector(DetectorSettings(model=model), USUAL_MOSAIC, weak_share=0.5)

    def run():
        red, green, _ = detector.backend.input_buffer(*USUAL_MOSAIC)[0] > 0.6
        rows = []
        for kind, mask in enumerate((green, red & ~green)):
            for x, y, width, height, _ in cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]:
                rows.append(((x, y, x + width, y + height), 0.9, kind))
        return [yolov8_output(rows, 2, 50)]

    detector.backend.run = run
    return Mosaic(detector, (1280, 720), USUAL_MOSAIC)


def picture(*geese, person=None):
    bgr = np.zeros((720, 1280, 3), np.uint8)
    for box, colour in [*((goose, 255) for goose in geese), *[(person, (0, 0, 255))] * bool(person)]:
        x1, y1, x2, y2 = map(int, box)
        bgr[y1:y2, x1:x2] = colour
    return bgr


@given(
    st.integers(64, 2000), st.integers(64, 1200), st.sampled_from(MOSAICS), st.floats(0, 1), st.floats(0, 1)
)
def test_a_box_of_up_to_32_px_lies_whole_in_some_tile(width, height, input_size, across, down):
    x, y = across * (width - 31), down * (height - 31)
    regions = np.array([tile.region for tile in Schedule((width, height), input_size).tiles])
    assert geometry.intersections(np.array([[x, y, x + 31, y + 31]]), regions).max() == approx(31 * 31)


@given(
    st.sampled_from(MOSAICS), st.lists(st.tuples(st.integers(-50, 1330), st.integers(-50, 770)), max_size=200)
)
def test_however_many_crops_are_wanted_patches_keep_apart_and_the_sweep_goes_on(input_size, places):
    schedule, wanted = (
        Schedule((1280, 720), input_size),
        np.reshape([box_at(*place, 10) for place in places], (-1, 4)),
    )
    plans = [schedule.next(wanted) for _ in schedule.tiles]
    assert [plan.tile for plan in plans] == schedule.tiles
    patches = [plans[0].reduced, plans[0].tile, *plans[0].crops]
    windows, regions = np.array([(patch.window, patch.region) for patch in patches]).transpose(1, 0, 2)
    assert np.count_nonzero(geometry.intersections(windows, windows)) == len(patches)
    assert (geometry.clip(windows, (0, 0, *input_size)) == windows).all()
    assert (geometry.clip(regions, (0, 0, 1280, 720)) == regions).all()


@pytest.mark.parametrize("place", [(3, 3), (200, 100), (448, 100), (430, 360), (640, 384), (1277, 717)])
def test_a_small_goose_is_found_within_one_sweep_whole_and_once_even_on_a_seam(mosaic, place):
    goose = box_at(*place, 6)
    looks = [mosaic.detect(picture(goose), NONE).boxes.tolist() for _ in range(6)]
    assert {tuple(map(tuple, boxes)) for boxes in looks} - {()} == {(goose,)}


def test_a_track_is_searched_at_every_look_and_only_searched_places_count_as_such(mosaic):
    goose = box_at(900, 600, 6)
    for _ in range(6):
        found = mosaic.detect(picture(goose), np.array([box_at(905, 596, 6)]))
        assert found.boxes.tolist() == [list(goose)]
        assert geometry.inside(np.array([[900, 600]]), np.array(found.regions))
        assert geometry.areas(np.array(found.regions)).sum() < 1280 * 720 / 5


def test_a_speck_in_the_reduced_view_gets_a_crop_at_the_next_look(mosaic):
    goose = box_at(1100, 600, 16)
    assert [mosaic.detect(picture(goose), NONE).boxes.tolist() for _ in range(2)] == [[], [list(goose)]]


def test_a_person_across_seams_is_one_box_at_every_look_whatever_the_flock(mosaic):
    person = box_at(440, 370, 60, 150)
    crowd = np.array([box_at(x, y, 8) for x in range(600, 1200, 70) for y in range(40, 700, 70)])
    for _ in range(6):
        found = mosaic.detect(picture(person=person), crowd)
        assert (found.labels.tolist(), found.boxes[0]) == (["person"], approx(person, abs=4))


def test_a_doubtful_or_smaller_box_never_stands_for_a_sure_person(mosaic):
    in_reduced = (26.7, 410.7, 53.3, 464)  # 100 to 200 across and 100 to 300 down, in the picture
    for rival in (((100, 100, 200, 300), 0.2, 1), ((120, 250, 160, 290), 0.95, 1)):
        mosaic.schedule = Schedule((1280, 720), USUAL_MOSAIC)
        mosaic._detector._keep_clear_min_score = 0.15  # as a guard's
        mosaic._detector.backend.run = lambda rival=rival: [
            yolov8_output([(in_reduced, 0.5, 1), rival], 2, 50)
        ]
        assert approx(0.5) in mosaic.detect(picture(), NONE).scores.tolist()


@pytest.mark.parametrize("size", [(32, 32), (4000, 3), (1, 1), (33, 700)])
def test_a_picture_of_any_shape_can_be_searched(mosaic, size):
    odd = Mosaic(mosaic._detector, size, USUAL_MOSAIC)
    assert len(odd.detect(np.zeros((*size[::-1], 3), np.uint8), np.array([box_at(1, 1, 2)]))) == 0
