import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goosesight.core.lens import Lens
from goosesight.core.rotations import matrix_from_rpy
from goosesight_tools.sim.ellipsoids import Ellipsoids

LENS = Lens(640, 480, 400, 400, 319.5, 239.5)
FIRST = np.array([0])


def one(centre, axes):
    return Ellipsoids(np.array([centre], float), np.array([axes], float), np.zeros((1, 3)), np.zeros(1))


def test_sphere_to_the_right_is_boxed_by_its_tangents():
    box = one((3, 0, 4), np.eye(3)).outlines().boxes(LENS, FIRST)[0]
    bearing, half = math.atan2(3, 4), math.asin(1 / 5)
    left, right = (320 + 400 * math.tan(bearing + side * half) for side in (-1, 1))
    assert box == pytest.approx([left, 240 - 400 / math.sqrt(15), right, 240 + 400 / math.sqrt(15)])


def test_ellipsoid_behind_or_beside_the_camera_has_no_box():
    for centre in (0, 0, -5), (2, 0, 0.5):
        assert np.isnan(one(centre, np.eye(3)).outlines().boxes(LENS, FIRST)).all()


def test_ray_enters_the_near_side_where_the_normal_faces_it():
    egg = one((0, 0, 10), np.diag([1, 1, 2]))
    depth_m, on_ball = egg.hits(FIRST, np.array([[0.0, 0.0, 1.0]]))
    assert depth_m == pytest.approx([8])
    assert egg.normals(FIRST, on_ball)[0] == pytest.approx([0, 0, -1])


def test_shadow_falls_away_from_the_sun():
    sun_in_the_east_at_45_degrees = np.array([0, 1, -1]) / math.sqrt(2)
    shadow = one((5, 1, -3), np.eye(3)).shadows(sun_in_the_east_at_45_degrees)
    assert shadow.centres_m[0] == pytest.approx([5, -2, 0])
    assert np.linalg.norm(shadow.axes_m[0], axis=1) == pytest.approx([1, math.sqrt(2), 0])


@settings(max_examples=40)
@given(
    centre=st.tuples(st.floats(-2, 2), st.floats(-2, 2), st.floats(3, 8)),
    radii=st.tuples(*[st.floats(0.3, 1.5)] * 3),
    rpy=st.tuples(*[st.floats(-3, 3)] * 3),
)
def test_outline_covers_just_the_rays_that_pass_through(centre, radii, rpy):
    axes = matrix_from_rpy(*rpy) * radii
    grid = np.linspace(-1.5, 1.5, 101)
    rays = np.stack([*np.meshgrid(grid, grid), np.ones((101, 101))], axis=2) @ np.linalg.inv(axes).T
    miss = np.linalg.norm(np.cross(rays, np.linalg.solve(axes, centre)), axis=2) / np.linalg.norm(
        rays, axis=2
    )
    covered = one(centre, axes).outlines().cover(grid, grid)[0]
    assert covered.any()
    assert covered[miss < 0.999].all()
    assert not covered[miss > 1.001].any()
