import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goosesight_tools.datasets.picture import Picture
from goosesight_tools.evaluate.ladder import SPANS_PX, Ladder, range_m

GROUND, GOOSE_PHOTO, OTHER_PHOTO = 10, 60, 120


def photo(level, box=None, size=(600, 400)):
    bgr = np.full((size[1], size[0], 3), level, np.uint8)
    if box:
        bgr[box[1] : box[3], box[0] : box[2]] = 255
    return Picture.from_pixels("a", bgr, np.reshape(box or [], (-1, 4)), ["goose"] if box else [])


def ladder_of(*photos):
    return Ladder([*photos, photo(OTHER_PHOTO)], [photo(GROUND, size=(800, 600))], "goose")


@settings(max_examples=25)
@given(st.sampled_from(SPANS_PX), st.integers(0, 300), st.integers(0, 200), st.integers(64, 200))
def test_each_label_lies_on_its_goose_and_spans_the_rung(span, x, y, side):
    frames = list(ladder_of(photo(GOOSE_PHOTO, [x, y, x + side, y + side])).rung(span, passes=3))
    assert sum(len(frame.labels) for frame in frames) == 3
    for frame in frames:
        bgr, boxes = frame.load()
        assert (boxes[:, 2:] - boxes[:, :2]).max(axis=1) == pytest.approx(span, rel=0.04)
        assert (bgr[..., 0] > 200).sum() == pytest.approx(len(boxes) * span**2, rel=0.3)
        for x1, y1, x2, y2 in np.round(boxes).astype(int):
            assert bgr[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].min() == 255


def test_as_much_is_pasted_without_a_goose_as_with_one():
    (frame,) = ladder_of(photo(GOOSE_PHOTO, [100, 100, 300, 300])).rung(32, passes=4)
    levels = frame.load()[0][..., 0]
    assert (levels == OTHER_PHOTO).sum() == pytest.approx((levels != GROUND).sum() / 2, rel=0.01)


@pytest.mark.parametrize(("span", "count"), [(16, 1), (24, 0)])
def test_a_goose_is_never_enlarged(span, count):
    assert len(list(ladder_of(photo(GOOSE_PHOTO, [0, 0, 20, 20])).rung(span, passes=1))) == count


def test_the_ladder_is_the_same_every_time():
    first, second = (next(ladder_of(photo(GOOSE_PHOTO, [0, 0, 99, 99])).rung(16, 2)) for _ in range(2))
    assert np.array_equal(first.load()[0], second.load()[0])


def test_a_goose_of_fourteen_pixels_is_about_ten_metres_away():
    assert range_m(14) == pytest.approx(9.6, abs=0.05)
