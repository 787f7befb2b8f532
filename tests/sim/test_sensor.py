import numpy as np
import pytest

from goosesight.core.pose import Mount, Pose
from goosesight_tools.sim import sensor
from goosesight_tools.sim.renderer import View

LENS = sensor.d455_lens(640, 480)


def wall(depth_m):
    shape = (480, 640)
    return View(
        np.zeros((*shape, 3), np.uint8), np.full(shape, 1 / depth_m, np.float32), np.zeros(shape, bool)
    )


def measured_m(view, limit_m=40):
    depth = sensor.stereo_depth(view, LENS, limit_m, np.random.default_rng(0))
    return depth.counts * depth.scale_m


@pytest.mark.parametrize(("size", "focal_px"), [((640, 480), 385), ((1280, 720), 642), ((1280, 800), 642)])
def test_focal_length_is_the_d455s(size, focal_px):
    assert sensor.d455_lens(*size).fx == pytest.approx(focal_px, abs=0.5)


@pytest.mark.parametrize(("depth_m", "sigma_m"), [(10, 0.19), (20, 0.75)])
def test_depth_noise_grows_as_the_square_of_depth(depth_m, sigma_m):
    depths_m = measured_m(wall(depth_m))
    assert np.median(depths_m[depths_m > 0]) == pytest.approx(depth_m, rel=0.003)
    assert depths_m[depths_m > 0].std() == pytest.approx(sigma_m, rel=0.06)


def test_neighbouring_pixels_share_their_error():
    depths_m = measured_m(wall(10))
    both = (depths_m[:, 2:] > 0) & (depths_m[:, :-2] > 0)
    assert np.corrcoef(depths_m[:, 2:][both], depths_m[:, :-2][both])[0, 1] > 0.8


def test_holes_multiply_towards_the_limit_and_nothing_is_read_beyond_it():
    near, far, beyond = ((measured_m(wall(depth_m), limit_m=20) == 0).mean() for depth_m in (3, 18, 26))
    assert 0.003 < near < 0.03
    assert 0.08 < far < 0.2
    assert beyond == 1


def test_water_and_the_strip_left_of_a_near_thing_have_no_depth():
    view = wall(10)
    view.inverse_depth[:, 300:340] = 1 / 5
    view.water[:, :50] = True
    read = (measured_m(view) > 0).mean(axis=0)
    assert read[[20, 298]].tolist() == [0, 0]
    assert read[[100, 320, 341]].min() > 0.9


@pytest.mark.parametrize(
    ("motion", "streak_px"),
    [
        ({"turn_ned_rad_s": np.array([0, 0, 1.0])}, (385 * 0.03, 0)),
        ({"velocity_ned_m_s": np.array([0, 0, 5.0])}, (0, 385 * 0.03 * 5 / 10)),
        # Sliding right while turning left keeps the wall still.
        ({"turn_ned_rad_s": np.array([0, 0, -1.0]), "velocity_ned_m_s": np.array([0, 10.0, 0])}, (0, 0)),
    ],
)
def test_motion_smears_a_point_without_moving_it(motion, streak_px):
    view = wall(10)
    view.bgr[240, 320] = 255
    pose = Pose(0, np.eye(3), np.zeros(3), **motion)
    blurred = sensor.motion_blur(view, LENS, Mount(), pose, shutter_s=0.03)[:, :, 0]
    rows, columns = np.indices(blurred.shape)
    for places, middle, length_px in zip((columns, rows), (320, 240), streak_px, strict=True):
        assert np.average(places, weights=blurred) == pytest.approx(middle, abs=0.1)
        variance = np.average((places - middle) ** 2, weights=blurred)
        assert variance == pytest.approx(length_px**2 / 12 + 0.25, rel=0.25)


def test_colour_noise_has_the_asked_strength_and_no_bias():
    noisy = sensor.add_noise(np.full((101, 99, 3), 90, np.uint8), np.random.default_rng(0), levels=4)
    assert (noisy.mean(), noisy.std()) == pytest.approx((90, 4), abs=0.1)
