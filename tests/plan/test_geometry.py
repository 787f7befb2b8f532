import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx

from goosesight.core.lens import Lens
from goosesight.core.pose import Mount
from goosesight_tools.plan.patch import Patch

LENS = Lens(640, 480, 320, 320, 319.5, 239.5)  # its edges are 1 to the side and 0.75 down, a metre out


def test_straight_down_the_patch_is_the_whole_picture():
    patch = Patch.of(LENS, Mount((0, -90, 0)), height_m=10, reach_m=10)
    assert (patch.swath_m, patch.length_m(9)) == approx((20, 15))


def test_a_camera_on_its_side_swaps_swath_and_length():
    patch = Patch.of(LENS, Mount((90, -90, 0)), height_m=10, reach_m=12)
    assert (patch.swath_m, patch.length_m(0)) == approx((15, 20))


def test_at_45_degrees_the_patch_is_a_trapezium():
    # Depth is (ahead + 7) / sqrt 2. The reach is at 7 m ahead; the bottom row, 7 * 0.25 / 1.75 = 1 m ahead.
    patch = Patch.of(LENS, Mount((0, -45, 0)), height_m=7, reach_m=14 / 2**0.5)
    near, far = 8 / 2**0.5, 14 / 2**0.5
    assert patch.corners_m == approx(np.array([[1, -near], [7, -far], [7, far], [1, near]]))
    assert (patch.length_m(0), patch.length_m(0.75 * far)) == approx((6, 3.5))


@pytest.mark.parametrize("pitch", [-90, -45, 40])
def test_from_too_high_there_is_no_patch(pitch):
    assert Patch.of(LENS, Mount((0, pitch, 0)), height_m=20, reach_m=10).swath_m == 0


@given(st.floats(-40, 40), st.floats(-120, -15), st.floats(-30, 30), st.floats(1, 9), st.floats(0.05, 0.95))
def test_the_length_is_how_long_the_lens_shows_an_animal_within_reach(roll, pitch, yaw, height_m, share):
    patch = Patch.of(LENS, mount := Mount((roll, pitch, yaw)), height_m, reach_m=10)
    assume(patch.swath_m > 0.1)
    aside_m, ahead_m, lengths_m = share * patch.swath_m / 2, np.arange(-20, 20, 0.01), []
    for right_m in (-aside_m, aside_m):
        points = np.stack(np.broadcast_arrays(ahead_m, right_m, height_m), axis=1) @ mount.body_from_camera
        pixels = LENS.project(points)
        lengths_m.append(
            0.01 * (((pixels > 0) & (pixels < (640, 480))).all(axis=1) & (points[:, 2] < 10)).sum()
        )
    assert patch.length_m(aside_m) == approx(min(lengths_m), abs=0.02)
