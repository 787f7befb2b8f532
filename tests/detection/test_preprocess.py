import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from goosesight.detection.layouts import CUSTOMARY_RECIPES
from goosesight.detection.preprocess import Letterbox, Preprocessor, Recipe
from tests.kit.scenes import SHAPES

ORANGE_BGR = (0, 128, 255)


@pytest.mark.parametrize(
    ("size", "padding", "model_box", "expected"),
    [
        ((1280, 720), "center", (100, 240, 200, 340), (200, 200, 400, 400)),
        ((1280, 720), "corner", (100, 100, 200, 200), (200, 200, 400, 400)),
        ((848, 480), "center", (160, 239, 320, 400), (212, 132.5, 424, 345.8)),
        ((640, 480), "center", (100, 180, 200, 280), (100, 100, 200, 200)),
        ((480, 960), "center", (260, 100, 360, 200), (150, 150, 300, 300)),
        ((1280, 720), "stretch", (100, 160, 200, 320), (200, 180, 400, 360)),
    ],
)
def test_the_letterbox_is_undone_as_it_was_applied(size, padding, model_box, expected):
    letterbox = Letterbox.fit((0, 0, *size), 640, 640, padding)
    assert letterbox.to_camera(np.array([model_box]))[0] == approx(expected, abs=0.5)


@given(
    st.integers(200, 1300),
    st.integers(200, 1300),
    st.integers(0, 60),
    st.sampled_from(["center", "corner", "stretch"]),
)
def test_a_patch_is_found_again_where_it_was_painted(width, height, inset, padding):
    picture, tensor = np.zeros((height, width, 3), np.uint8), np.empty((1, 3, 416, 416), np.float32)
    picture[80:150, 100:180] = 255
    letterbox = Preprocessor(Recipe(padding=padding, pad_value=0), tensor)(
        picture, (inset, inset, width, height)
    )
    rows, columns = np.nonzero(tensor[0, 0] > 0.5)
    found = letterbox.to_camera(np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]))
    assert found[0] == approx((100, 80, 180, 150), abs=0.51 * max(width, height, 416) / 416)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("width", "height"), SHAPES)
@pytest.mark.parametrize(
    ("layout", "planes", "pad"), [("yolov8", (1, 0.502, 0), 0.447), ("yolox", (0, 128, 255), 114)]
)
def test_colour_order_range_and_padding_suit_the_model(layout, planes, pad, width, height, dtype):
    tensor = np.empty((1, 3, 640, 640), dtype)
    Preprocessor(CUSTOMARY_RECIPES[layout], tensor)(np.full((height, width, 3), ORANGE_BGR, np.uint8))
    assert tensor[0, :, 320, 320] == approx(planes, abs=0.001)
    assert tensor[0, :, -1, -1] == approx([pad] * 3, abs=0.001)


def test_mean_and_deviation_are_for_the_models_own_planes():
    tensor = np.empty((1, 3, 32, 32), np.float32)
    Preprocessor(CUSTOMARY_RECIPES["detr"], tensor)(np.full((48, 64, 3), ORANGE_BGR, np.uint8))
    assert tensor[0, :, 0, 0] == approx((2.249, 0.205, -1.804), abs=0.001)


def test_a_change_of_shape_leaves_no_old_picture_in_the_padding():
    tensor = np.empty((1, 3, 64, 64), np.float32)
    preprocess = Preprocessor(Recipe(pad_value=0), tensor)
    preprocess(np.full((64, 64, 3), 255, np.uint8))
    preprocess(np.zeros((32, 64, 3), np.uint8))
    assert not tensor.any()


def test_a_frame_allocates_no_image():
    picture = np.zeros((720, 1280, 3), np.uint8)
    preprocess = Preprocessor(Recipe(), np.empty((1, 3, 640, 640), np.float32))
    preprocess(picture)
    tracemalloc.start()
    preprocess(picture)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20_000
