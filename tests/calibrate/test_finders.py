"""Markers, ground and boxes, as spots."""

import cv2
import numpy as np
import pytest
from cv2 import aruco
from pytest import approx

from goosesight.core.detections import Detections
from goosesight.core.lens import Lens
from goosesight_tools.calibrate.ground import GroundFollower
from goosesight_tools.calibrate.marker import MarkerFinder, write_marker
from goosesight_tools.calibrate.survey import box_spots
from tests.kit.calibration import marker_picture


def last_marker(picture):
    finder = MarkerFinder()
    for index in range(11):
        finder.add(index, picture)
    return finder.frames[-1]


@pytest.mark.parametrize(
    ("dictionary", "id"),
    [
        (aruco.DICT_4X4_250, 200),
        (aruco.DICT_5X5_100, 7),
        (aruco.DICT_6X6_250, 23),
        (aruco.DICT_7X7_50, 1),
        (aruco.DICT_ARUCO_ORIGINAL, 582),
        (aruco.DICT_APRILTAG_36h11, 3),
    ],
)
def test_a_marker_of_any_dictionary_gives_its_corners(dictionary, id):
    spots = last_marker(np.pad(marker_picture(dictionary, id), 20, constant_values=120))
    assert sorted(spots.pixels.round().tolist()) == [[44, 44], [44, 188], [188, 44], [188, 188]]
    assert len(set(spots.names)) == 4


def test_the_printed_marker_reads_at_the_size_that_is_advised(tmp_path):
    write_marker(tmp_path / "m.png")
    # A twelfth of the range is 32 px at 640x480, or 23 px seen at 45 degrees. The margin adds a third.
    small = cv2.resize(cv2.imread(str(tmp_path / "m.png"), 0), (43, 30), interpolation=cv2.INTER_AREA)
    picture = cv2.GaussianBlur(np.pad(small, ((225, 225), (298, 299)), constant_values=100), (5, 5), 0.6)
    assert last_marker(picture).pixels.mean(axis=0) == approx([319.5, 240], abs=0.3)


def follow(pictures):
    follower = GroundFollower()
    for index, picture in enumerate(pictures):
        follower.add(index, picture)
    return follower.frames


def test_ground_is_followed_but_not_the_landing_gear():
    rng = np.random.default_rng(0)
    ground, gear = (
        cv2.GaussianBlur(rng.integers(0, 256, (240, 400), np.uint8), (7, 7), 1.5) for _ in range(2)
    )
    first, *_, last = follow(
        np.vstack([ground[:180, 3 * i : 3 * i + 320], gear[:60, :320]]) for i in range(5)
    )
    _, before, after = np.intersect1d(first.names, last.names, return_indices=True)
    assert np.median(last.pixels[after] - first.pixels[before], axis=0) == approx([-12, 0], abs=0.05)
    assert last.pixels[:, 1].max() < 188


def test_a_few_things_on_a_blank_field_are_not_ground():
    picture = np.pad(marker_picture()[::4, ::4], 100, constant_values=100)
    assert follow(np.roll(picture, 3 * index, axis=1) for index in range(5)) == []


def test_a_box_cut_by_the_pictures_edge_is_left_out():
    found = Detections(np.array([[0, 10, 20, 30], [100, 100, 120, 110], [630, 5, 640, 20]]), np.ones(3))
    assert box_spots(0, [found], Lens(640, 480, 400, 400, 320, 240)).pixels.tolist() == [[110, 105]]
