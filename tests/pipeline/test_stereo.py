"""Depth at a box. Scenes are laid out round the middle, so that each holds at every image shape."""

import numpy as np
import pytest
from pytest import approx

from goosesight.core.lens import Lens
from tests.kit.scenes import LENS, SHAPES, box_at, depth_image, lens_of, pose_of, watch


@pytest.fixture(params=SHAPES, ids=str)
def lens(request):
    return lens_of(*request.param)


def around_middle(lens, x1, y1, x2, y2):
    u, v = lens.width // 2, lens.height // 2
    return (u + x1, v + y1, u + x2, v + y2)


@pytest.mark.parametrize("code", [0, 65535])
def test_codes_for_no_reading_are_not_distances(lens, code):
    box, hole = around_middle(lens, -40, -40, 40, 40), around_middle(lens, -40, -40, 8, 40)
    [seen] = watch([box], depth=depth_image(4000, (hole, code), lens=lens), lens=lens).detections
    assert (seen.range_source, seen.position_camera_m[2]) == ("stereo", approx(4, abs=0.001))


@pytest.mark.parametrize("code", [0, 65535])
@pytest.mark.parametrize(("label", "source"), [("thing", "none"), ("goose", "size")])
def test_without_any_reading_the_next_source_takes_over(lens, code, label, source):
    box = around_middle(lens, -40, -40, 40, 40)
    result = watch([box], label=label, depth=depth_image(4000, (box, code), lens=lens), lens=lens)
    [seen], [target] = result.detections, result.targets
    assert seen.range_source == target.range_source == source
    if source == "none":
        assert seen.position_camera_m is target.position_m is target.range_m is None
        assert target.bearing == approx([1, 0, 0], abs=0.002)
    else:
        assert seen.range_m == approx(640 * 0.65 / 80, rel=0.01)


@pytest.mark.parametrize(
    ("around", "strip", "half_width"), [(3000, 9000, 10), (9000, 3000, 15)], ids=["legs", "pole"]
)
def test_background_in_the_box_is_passed_over(lens, around, strip, half_width):
    box, middle = (
        around_middle(lens, -50, -100, 50, 100),
        around_middle(lens, -half_width, -100, half_width, 100),
    )
    depth = depth_image(9000, (box, around), (middle, strip), lens=lens)
    [seen] = watch([box], depth=depth, lens=lens).detections
    assert seen.position_camera_m[2] == approx(3, abs=0.001)


def test_boxes_at_and_past_the_edges_read_their_own_pixels():
    near, left, corner = (160, 460, 240, 540), (-40, 300, 80, 420), (1200, 660, 1320, 760)
    depth = depth_image(7000, (near, 2000), (left, 3000), (corner, 3000))
    result = watch([near, left, corner, (1300, 10, 1400, 90), (50, 50, 50, 90)], depth=depth)
    positions = [seen.position_camera_m for seen in result.detections]
    assert np.array(positions) == approx(
        np.array([(-1.375, 0.438, 2), (-2.813, 0, 3), (2.813, 1.547, 3)]), abs=0.002
    )


def test_a_box_past_the_corner_is_clipped_at_every_shape(lens):
    box = (lens.width - 80, lens.height - 60, lens.width + 40, lens.height + 40)
    [seen] = watch([box], depth=depth_image(7000, (box, 3000), lens=lens), lens=lens).detections
    expected = ((lens.width / 2 - 40) * 3 / 640, (lens.height / 2 - 30) * 3 / 640, 3)
    assert seen.position_camera_m == approx(expected, abs=0.002)


def test_range_is_along_the_ray_and_depth_along_the_axis():
    result = watch([box_at(1120, 600)], depth=depth_image(4000))
    assert result.detections[0].position_camera_m == approx((3, 1.5, 4), abs=0.002)
    assert [result.detections[0].range_m, result.targets[0].range_m] == approx([5.220] * 2, abs=0.002)


def test_distortion_is_undone():
    # x = 0.5 gives r^2 = 0.25, so k1 = -0.2 draws it in to 0.475.
    bent = Lens(1280, 720, 640, 640, LENS.cx, LENS.cy, (-0.2, 0, 0, 0, 0))
    [seen] = watch([box_at(640 + 640 * 0.475, 360)], depth=depth_image(4000), lens=bent).detections
    assert seen.position_camera_m == approx((2, 0, 4), abs=0.002)


def test_sigma_grows_with_the_square_of_range():
    near, middle, far = (
        watch([box_at(640, 360)], depth=depth_image(counts)).detections[0].range_sigma_m
        for counts in (2000, 10_000, 20_000)
    )
    assert near < 0.19 < middle < 0.75 < far < 1


def test_clearance_is_the_nearest_surface_and_not_a_speckle():
    depth = depth_image(
        9000, (box_at(640, 360, 24), 2500), (box_at(100, 100, 2), 300), ((0, 600, 400, 720), 0)
    )
    assert watch([], depth=depth).clearance_m == approx(2.5, abs=0.01)


@pytest.mark.parametrize("depth", [None, depth_image(0), depth_image(65535)])
def test_clearance_without_depth_is_unknown(depth):
    assert watch([], depth=depth, pose=pose_of()).clearance_m is None
