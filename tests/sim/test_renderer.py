import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goosesight.core.errors import GoosesightError
from goosesight.core.lens import Lens
from goosesight.core.pose import Mount, Pose
from goosesight.core.rotations import matrix_from_rpy
from goosesight_tools.sim.animals import Animal, Intent
from goosesight_tools.sim.ellipsoids import Ellipsoids
from goosesight_tools.sim.renderer import Renderer
from goosesight_tools.sim.terrain import Terrain, Texture, park
from goosesight_tools.sim.world import Light, World

LENS = Lens(320, 240, 200, 200, 159.5, 119.5)
NADIR, TILTED = Renderer(LENS, Mount((0, -90, 0))), Renderer(LENS, Mount((0, -45, 0)))
OVERCAST = Light(np.array([0.0, 0.0, -1.0]), 0.0, np.ones(3))


def plain(white_square=False):
    """Grey ground, 40 m a side. The square spans 2 to 4 m north and 5 to 7 m east."""
    cover = np.full((400, 400, 4), 100, np.uint8)
    if white_square:
        cover[220:240, 250:270, :3] = 200
    grain = np.full((8, 8), 128, np.uint8)
    return Terrain(Texture(cover, 40, cv2.BORDER_REFLECT), Texture(grain, 1, cv2.BORDER_WRAP))


def ball(centre_ned_m, radius_m, bgr=(250, 250, 250)):
    return Ellipsoids(
        np.array([centre_ned_m], float), radius_m * np.eye(3)[None], np.array([bgr]), np.zeros(1)
    )


def hovering(north_m=0.0, east_m=0.0, height_m=10.0, yaw_deg=0.0):
    return Pose(0, matrix_from_rpy(0, 0, math.radians(yaw_deg)), np.array([north_m, east_m, -height_m]))


def centroid(weights):
    rows, columns = np.indices(weights.shape) + 0.5
    return np.average(columns, weights=weights), np.average(rows, weights=weights)


@pytest.mark.parametrize(("yaw_deg", "expected_px"), [(0, (160 + 80, 120 - 40)), (90, (160 - 40, 120 - 80))])
def test_mark_on_the_ground_appears_where_the_heading_puts_it(yaw_deg, expected_px):
    # From 1 m north and 2 m east, the mark is 2 m north and 4 m east, and a metre is 20 px.
    view = NADIR.render(World(plain(white_square=True), OVERCAST), hovering(1, 2, 10, yaw_deg))
    assert centroid(view.bgr[:, :, 0] - 100.0) == pytest.approx(expected_px, abs=0.1)


def test_depth_is_along_the_axis_to_the_ground_and_to_what_stands_on_it():
    view = TILTED.render(World(plain(), OVERCAST, [ball((5, 0, -5), 1)]), hovering())
    assert 1 / view.inverse_depth[120, 160] == pytest.approx(5 * math.sqrt(2) - 1, abs=0.01)
    # The centre of row 219 is 99.5 px below the axis.
    assert 1 / view.inverse_depth[219, 30] == pytest.approx(10 * math.sqrt(2) / (1 + 99.5 / 200), rel=1e-4)


def test_sky_lies_above_the_horizon_and_has_no_depth():
    sunny = Light(np.array([0.0, 0.0, -1.0]), 0.5, np.ones(3))
    view = Renderer(LENS, Mount((0, -math.degrees(math.atan(0.25)), 0))).render(
        World(plain(), sunny), hovering()
    )
    assert np.flatnonzero(view.inverse_depth[:, 0])[0] == 120 - 50
    assert view.bgr[0, 0, 0] > view.bgr[0, 0, 2] + 50


def test_shadow_lies_west_of_a_ball_under_an_eastern_sun():
    light = Light(np.array([0, 1, -1]) / math.sqrt(2), 0.5, np.ones(3))
    view = NADIR.render(World(plain(), light, [ball((0, 0, -3), 0.5)]), hovering())
    assert view.bgr[120, 160 - 60].tolist() == [50, 50, 50]
    assert view.bgr[120, 160 + 60].tolist() == [100, 100, 100]


def test_nearer_figure_hides_a_farther_one_and_the_ground_hides_a_buried_one():
    red, blue = ball((0, 0, -4), 0.3, (0, 0, 250)), ball((0, 0, -1), 0.9, (250, 0, 0))
    view = NADIR.render(World(plain(), OVERCAST, [red, blue, ball((0, 3, 2), 1)]), hovering())
    assert view.bgr[120, 160].argmax() == 2
    assert view.bgr[120, 175].argmax() == 0
    assert (view.bgr[:, 190:] == 100).all()


def test_figure_of_three_pixels_moves_by_fractions_of_a_pixel():
    for east_m in np.arange(5) * 0.01:
        view = NADIR.render(
            World(plain(), OVERCAST, [ball((0, east_m, -1), 0.075, (0, 0, 0))]), hovering(0, 0, 11)
        )
        assert centroid(100.0 - view.bgr[:, :, 0]) == pytest.approx((160 + 20 * east_m, 120), abs=0.1)


@settings(max_examples=20)
@given(
    label=st.sampled_from(["goose", "person", "dog"]),
    heading_rad=st.floats(-3, 3),
    stoop=st.floats(0, 1),
    height_m=st.sampled_from([0.0, 0.5]),
)
def test_box_is_tight_round_what_is_drawn(label, heading_rad, stoop, height_m):
    feet = np.array([4.0, 1.0, -height_m])
    animal = Animal.at(1, label, feet, Intent(heading_rad, 0.5, stoop), np.random.default_rng(0))
    pose = hovering(height_m=4.5)
    empty, full = (TILTED.render(World(plain(), OVERCAST, [], animals), pose) for animals in ([], [animal]))
    rows, columns = np.nonzero(full.inverse_depth != empty.inverse_depth)
    drawn = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert TILTED.boxes([animal.shape()], pose)[0] == pytest.approx(drawn, abs=1.5)


def test_pond_lies_along_its_bearing_beyond_the_shore():
    terrain = park(np.random.default_rng(1), shore_m=6, bearing_rad=math.pi / 2)
    water = NADIR.render(World(terrain, OVERCAST), hovering(height_m=40)).water
    assert np.nonzero(water)[1].min() == pytest.approx(160 + 6 * 5, abs=3)


def test_camera_on_the_ground_and_distorting_lens_are_refused():
    with pytest.raises(GoosesightError, match="not above the ground"):
        NADIR.render(World(plain(), OVERCAST), hovering(height_m=0))
    with pytest.raises(ValueError, match="distortion"):
        Renderer(Lens(320, 240, 200, 200, 160, 120, (0.1, 0, 0, 0, 0)), Mount())
