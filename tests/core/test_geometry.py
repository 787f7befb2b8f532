import math

import numpy as np
import pyrealsense2 as rs
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from goosesight.core import assignment, boxes, kalman, rotations
from goosesight.core.geodesy import Geodetic
from tests.kit.realsense import COLOR

angles = st.tuples(st.floats(-3.1, 3.1), st.floats(-1.5, 1.5), st.floats(-3.1, 3.1))
pixels = st.tuples(st.floats(0, 640), st.floats(0, 480))
box = st.tuples(*[st.floats(0, 500)] * 2, *[st.floats(1, 500)] * 2).map(
    lambda b: (*b[:2], b[0] + b[2], b[1] + b[3])
)


@given(pixels, st.floats(0.1, 100))
def test_project_undoes_deproject(pixel, z_m):
    assert COLOR.project(COLOR.rays(np.array([pixel])) * z_m)[0] == approx(pixel, abs=0.01)


@given(pixels)
def test_deprojection_agrees_with_the_realsense_sdk(pixel):
    k = rs.intrinsics()
    k.width, k.height, k.fx, k.fy, k.ppx, k.ppy = 640, 480, 385, 385, 320, 240
    k.model, k.coeffs = rs.distortion.inverse_brown_conrady, list(COLOR.coeffs)
    expected = rs.rs2_deproject_pixel_to_point(k, [pixel[0] - 0.5, pixel[1] - 0.5], 1)
    assert COLOR.rays(np.array([pixel]))[0] == approx(expected, abs=0.1 / 385)


def test_points_behind_or_far_aside_have_no_pixel():
    assert np.isnan(COLOR.project(np.array([[0, 0, -1.0], [2.2, 0, 1.0]]))).all()


@given(angles)
def test_euler_angles_agree_with_scipy_and_come_back(rpy):
    matrix = rotations.matrix_from_rpy(*rpy)
    assert matrix == approx(Rotation.from_euler("ZYX", rpy[::-1]).as_matrix(), abs=1e-9)
    assert rotations.rpy_from_matrix(matrix) == approx(rpy, abs=1e-6)


@given(angles, angles)
def test_the_turn_rate_leads_from_one_attitude_to_the_other(first, second):
    start, end = rotations.quaternion_from_rpy(*first), rotations.quaternion_from_rpy(*second)
    rate = rotations.turn_rate(start, end, 2)
    assert math.hypot(*rate) <= math.pi / 2 + 1e-9
    reached = rotations.matrix_from_quaternion(rotations.turned(start, rate, 2))
    assert reached == approx(rotations.matrix_from_quaternion(end), abs=1e-6)


@given(st.floats(-85, 85), st.floats(-180, 180), st.tuples(*[st.floats(-1000, 1000)] * 3))
def test_an_offset_on_the_globe_comes_back(lat_deg, lon_deg, ned_m):
    origin = Geodetic(lat_deg, lon_deg, 100)
    assert -180 <= origin.moved(ned_m).lon_deg <= 180
    assert origin.offset_to(origin.moved(ned_m)) == approx(ned_m, abs=1e-5)


@given(box, box)
def test_overlap_is_symmetric_and_at_most_one(a, b):
    overlap = boxes.iou(np.array([a, b]), np.array([a, b]))
    assert overlap == approx(overlap.T)
    assert overlap.diagonal() == approx([1, 1])
    assert 0 <= overlap[0, 1] <= 1 + 1e-9


@given(st.integers(0, 1000))
def test_the_inverse_by_cofactors_is_numpys(seed):
    factors = np.random.default_rng(seed).normal(size=(4, 3, 3))
    matrices = factors @ factors.transpose(0, 2, 1) + 0.01 * np.eye(3)
    inverses, determinants = kalman.invert(matrices)
    assert inverses == approx(np.linalg.inv(matrices))
    assert determinants == approx(np.linalg.det(matrices))


def test_the_assignment_is_scipys():
    gains = np.random.default_rng(0).random((7, 9))
    assert np.array_equal(assignment.linear_sum_assignment(gains, True), linear_sum_assignment(gains, True))
