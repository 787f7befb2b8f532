"""The squares that a verifier sees, and the files that it refuses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goosesight.core.errors import ConfigError
from goosesight.detection.model import bundled_model
from goosesight.detection.verifier import Verifier, crops
from tests.kit.verifiers import colour_verifier

NOISE = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)


def test_a_crop_is_the_centred_square_of_twice_the_longer_side():
    [crop] = crops(NOISE, np.array([[30.0, 22, 40, 28]]))
    assert np.array_equal(crop, NOISE[15:35, 25:45])


@given(st.integers(-5, 85), st.integers(-5, 65), st.integers(2, 60), st.integers(0, 60))
def test_past_the_picture_its_edge_is_repeated(x, y, half_long, half_short):
    half_short = min(half_short, half_long)
    [crop] = crops(NOISE, np.array([[x - half_short, y - half_long, x + half_short, y + half_long]], float))
    rows, columns = (np.arange(centre - 2 * half_long, centre + 2 * half_long) for centre in (y, x))
    assert np.array_equal(crop, NOISE[rows.clip(0, 59)][:, columns.clip(0, 79)])


def test_crops_are_no_smaller_than_8_px_and_no_larger_than_256():
    bgr = np.zeros((1200, 1600, 3), np.uint8)
    bgr[344:856, 544:1056] = 200
    tiny, huge = crops(bgr, np.array([[5.0, 5, 5, 5], [544, 344, 1056, 856]]))
    assert (tiny.shape, huge.shape) == ((8, 8, 3), (256, 256, 3))
    assert np.array_equal(huge, np.pad(np.full((128, 128, 3), 200), [(64, 64), (64, 64), (0, 0)]))


def test_each_of_many_boxes_gets_its_own_class(tmp_path):
    bgr = np.eye(3, dtype=np.uint8)[None].repeat(40, axis=0).repeat(40, axis=1) * 200
    boxes = np.tile([[15.0, 15, 25, 25], [55, 15, 65, 25], [95, 15, 105, 25]], (50, 1))
    labels, scores = Verifier(colour_verifier(tmp_path / "v.onnx")).classify(bgr, boxes)
    assert labels.tolist() == ["person", "goose", "other"] * 50
    assert scores == pytest.approx(1)


def test_no_boxes_get_no_answers(tmp_path):
    labels, scores = Verifier(colour_verifier(tmp_path / "v.onnx")).classify(NOISE, np.zeros((0, 4)))
    assert (len(labels), len(scores)) == (0, 0)


def test_a_person_is_keep_clear_whatever_the_file_says(tmp_path):
    verifier = Verifier(
        colour_verifier(tmp_path / "v.onnx", targets=["person", "goose"], keep_clear=["other"])
    )
    assert (verifier.keep_clear, verifier.targets) == ({"person", "other"}, {"goose"})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.write_bytes(b""), "not an ONNX model"),
        (lambda path: path.write_bytes(colour_verifier(path).read_bytes()[:90]), "cut off"),
        (lambda path: path.write_bytes(bundled_model().read_bytes()), "no verifier"),
        (lambda path: colour_verifier(path, names=7), "damaged"),
        (lambda path: colour_verifier(path, names=["goose", "other"]), "a score for each"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(tmp_path, capfd, make, cause):
    make(path := tmp_path / "v.onnx")
    with pytest.raises(ConfigError, match=rf"^.*v\.onnx: .*{cause}.*--verifier DIR`$"):
        Verifier(path)
    assert capfd.readouterr() == ("", "")
