import math

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from goosesight.core.boxes import iou
from goosesight.core.errors import ConfigError
from goosesight.detection.coco import COCO_NAMES
from goosesight.detection.decode import suppress
from goosesight.detection.detector import Detector
from goosesight.detection.settings import DetectorSettings
from goosesight.sources.open import open_clip
from tests.kit.models import brightness_model, constant_model, yolov8_output

BOX = (100, 240, 200, 340)
AEROPLANE = (225, 93, 445, 320)  # in the middle of its clip
# Where that box of a 640x640 input lies in the picture.
PLACES = {
    (1280, 720): (200, 200, 400, 400),
    (640, 480): (100, 160, 200, 260),
    (848, 480): (132.5, 133.9, 265, 266.5),
    (512, 640): (36, 240, 136, 340),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.onnx"


def detect(model, size=(1280, 720), **settings):
    with Detector(DetectorSettings(model=model, **settings), size) as detector:
        return detector.detect(np.zeros((size[1], size[0], 3), np.uint8))


def with_objectness(classes, kind):
    table = np.zeros((1, 25200, 5 + classes))
    table[0, 7, :5], table[0, 7, 5 + kind] = (150, 290, 100, 100, 0.9), 0.8
    return table


def end_to_end():
    table = np.zeros((1, 300, 6))
    table[0, 0] = (*BOX, 0.72, 2)
    return table


@pytest.mark.parametrize("size", PLACES, ids=str)
@pytest.mark.parametrize(
    ("output", "names"),
    [
        (yolov8_output([(BOX, 0.72, 2)], 80), None),
        (yolov8_output([(BOX, 0.72, 2)], 80).transpose(0, 2, 1), None),
        (with_objectness(80, 2), None),
        (end_to_end(), COCO_NAMES),
        (yolov8_output([(BOX, 0.72, 1)], 2), ["bus", "car"]),
        (with_objectness(1, 0), ["car"]),
        (yolov8_output([(BOX, 0.72, 1)], 2, count=3), ["bus", "car"]),
    ],
    ids=["v8", "v8 rows", "v5", "end to end", "two classes", "one class", "any count"],
)
def test_each_layout_gives_the_one_box(file, output, names, size):
    found = detect(constant_model(file, output, names=names), size, target=("car",))
    assert (list(found.labels), found.scores) == (["car"], approx([0.72]))
    assert found.boxes[0] == approx(PLACES[size], abs=0.5)


def test_raw_yolox_rows_are_decoded_on_their_grid(file):
    table = np.zeros((1, 8400, 85))
    row = 6400 + 5 * 40 + 9  # stride 16, column 9, row 5
    table[0, row, :5], table[0, row, 5 + 14] = (0.5, 0.25, math.log(2), math.log(3), 0.9), 0.8
    found = detect(constant_model(file, table))
    assert (list(found.labels), found.boxes[0]) == (["bird"], approx((272, 120, 336, 216)))


@pytest.mark.parametrize(
    ("logits", "score"), [([0, 3, 0], 0.909), ([-5, 1], 0.731)], ids=["softmax", "sigmoid"]
)
def test_detr_queries_are_fractions_of_the_picture(file, logits, score):
    nothing = [-9, -9, 9][: len(logits)]
    model = constant_model(file, [[logits, nothing]], [[[0.25, 0.5, 0.1, 0.2]] * 2], names=["cat", "Goose"])
    found = detect(model)
    assert (list(found.labels), found.scores) == (["goose"], approx([score], abs=0.001))
    assert found.boxes[0] == approx((256, 288, 384, 432), abs=0.01)


def test_a_layout_that_cannot_be_told_is_refused_with_its_shape(file):
    with pytest.raises(ConfigError, match=r"\(1, 77, 13\) cannot be told.*`layout`"):
        detect(constant_model(file, np.zeros((1, 77, 13))))


def test_config_can_state_what_the_file_cannot(file):
    model = constant_model(file, yolov8_output([(BOX, 0.72, 1)], 2, count=77))
    assert list(detect(model, layout="yolov8", names=("duck", "goose")).labels) == ["goose"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"names": COCO_NAMES}, "3 classes but 80 names"),
        ({"target": ("persn",)}, "no class 'persn'; did you mean 'person'"),
        ({"target": ("person",)}, "'person' is a keep-clear class and is never approached"),
        ({"input_size": (320, 320)}, "not 320x320"),
    ],
)
def test_settings_that_do_not_fit_the_model_stop_start_up(file, settings, message):
    model = constant_model(file, yolov8_output([(BOX, 0.9, 1)], 3), names=["pad", "person", "car"])
    assert list(detect(model).labels) == ["person"]
    with pytest.raises(ConfigError, match=message):
        detect(model, **settings)


@pytest.mark.parametrize("output", [yolov8_output([], 3), end_to_end()], ids=["three", "count unknown"])
def test_unnamed_classes_that_may_not_be_cocos_do_not_get_its_names(file, output):
    with pytest.raises(ConfigError, match="classes have no names"):
        detect(constant_model(file, output))


def test_people_are_kept_clear_of_whatever_the_config_says(file):
    model = constant_model(file, yolov8_output([(BOX, 0.9, 0), ((0, 200, 50, 250), 0.8, 15)], 80))
    found = detect(model, keep_clear=("cat",))
    assert (list(found.labels), list(found.keep_clear)) == (["person", "cat"], [True, True])


@pytest.mark.parametrize(
    ("shape", "dtype", "settings", "picture", "fed", "rows"),
    [
        ((1, 3, 640, 640), np.float16, {}, (1280, 720), (1, 3, 640, 640), (140, 500)),
        ((1, 3, 384, 640), np.float32, {}, (1280, 720), (1, 3, 384, 640), (12, 372)),
        (
            ("batch", 3, "h", "w"),
            np.float32,
            {"input_size": (640, 640)},
            (1280, 720),
            (1, 3, 640, 640),
            (140, 500),
        ),
        (("batch", 3, "h", "w"), np.float32, {}, (640, 480), (1, 3, 480, 640), (0, 480)),
        ((1, 3, "h", "w"), np.float32, {}, (848, 480), (1, 3, 480, 864), (0, 480)),
        ((1, 3, "h", "w"), np.float32, {}, (1280, 720), (1, 3, 736, 1280), (8, 728)),
    ],
)
def test_the_input_is_read_from_the_model(file, shape, dtype, settings, picture, fed, rows):
    model = constant_model(file, yolov8_output([], 1, 10), shape=shape, dtype=dtype, names=["goose"])
    with Detector(DetectorSettings(model=model, **settings), picture) as detector:
        detector.detect(np.zeros((picture[1], picture[0], 3), np.uint8))
        tensor = detector.backend.input_buffer(fed[3], fed[2])
    black = np.flatnonzero(tensor[0, 0, :, 320] == 0)
    assert (tensor.shape, tensor.dtype, (black[0], black[-1] + 1)) == (fed, dtype, rows)


def test_half_precision_nan_and_infinity_are_counted_and_left_out(file):
    rows = [(BOX, math.nan, 0), (BOX, 0.9, 0), ((100, 150, 400, 450), 0.9, 0), ((110, 150, 410, 450), 0.8, 0)]
    output = yolov8_output(rows, 1)
    output[0, 2, 1] = math.inf
    found = detect(constant_model(file, output, dtype=np.float16, names=["goose"]))
    assert (found.boxes.tolist(), found.bad_rows, found.broken) == ([[200, 20, 800, 620]], 2, False)


@pytest.mark.parametrize("shape", [(1, 84, 8400), (1, 25200, 85), (1, 8400, 85), (1, 300, 6)])
def test_an_output_of_nan_is_broken_and_not_empty(file, shape):
    found = detect(constant_model(file, np.full(shape, math.nan), names=COCO_NAMES))
    assert (len(found), found.broken) == (0, True)


def test_suppression_stays_within_a_class(file):
    rows = [
        ((100, 200, 200, 400), 0.9, 0),
        ((100, 210, 200, 410), 0.8, 0),
        ((100, 200, 200, 400), 0.7, 1),
        ((480, 300, 540, 400), 0.85, 0),
        ((540, 300, 600, 400), 0.6, 0),
    ]
    found = detect(constant_model(file, yolov8_output(rows, 80)), (640, 640), target=("bicycle",))
    assert found.scores == approx([0.9, 0.85, 0.7, 0.6])
    assert list(found.labels) == ["person", "person", "bicycle", "person"]
    assert found.boxes.tolist() == [list(rows[index][0]) for index in (0, 3, 2, 4)]


@given(st.integers(0, 10_000))
def test_every_box_is_kept_or_covered_by_a_better_one_of_its_class(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 100, (40, 2))
    boxes, scores, classes = (
        np.hstack([corners, corners + rng.uniform(10, 60, (40, 2))]),
        rng.random(40),
        rng.integers(0, 3, 40),
    )
    kept = suppress(boxes, scores, classes, 0.5)
    beaten = (
        (iou(boxes, boxes[kept]) > 0.5)
        & (classes[:, None] == classes[kept])
        & (scores[:, None] < scores[kept])
    )
    assert sorted(kept) == np.flatnonzero(~beaten.any(axis=1)).tolist()


def test_boxes_found_in_a_region_are_in_camera_pixels(file):
    with Detector(DetectorSettings(model=brightness_model(file))) as detector:
        found = detector.detect(np.full((480, 640, 3), 255, np.uint8), [(100, 200, 164, 264)])
    assert (found.boxes.tolist(), found.regions) == ([[110, 210, 120, 220]], ((100, 200, 164, 264),))


@pytest.mark.parametrize(
    "name", ["yolox_nano", "yolox_nano_v8_480x640", "yolox_nano_v8_640x640", "yolov5n", "yolov8n_int8"]
)
def test_real_exports_agree_on_the_real_aeroplane(shared, name):
    frames = list(open_clip(shared / "data/rgbd/d435_airplane").frames)
    settings = DetectorSettings(model=shared / f"models/{name}.onnx", target=("airplane",), min_score=0.2)
    with Detector(settings) as detector:
        found = [detector.detect(frame.bgr) for frame in frames]
    best = np.array([one.boxes[one.labels == "airplane"][0] for one in found if "airplane" in one.labels])
    assert len(best) >= 5
    assert iou(np.median(best, axis=0)[None], np.array([AEROPLANE]))[0, 0] > 0.9


def test_separate_weights_are_read_from_constant_nodes_too(tmp_path):
    model = onnx.load(
        constant_model(
            path := tmp_path / "m.onnx", yolov8_output([((0, 0, 9, 9), 0.9, 0)], 1), names=["goose"]
        )
    )
    for weights in list(model.graph.initializer):
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [weights.name], value=weights))
    del model.graph.initializer[:]
    onnx.save(model, path, save_as_external_data=True, location="m.data", convert_attribute=True)
    with Detector(DetectorSettings(model=path)) as detector:
        assert len(detector.detect(np.zeros((640, 640, 3), np.uint8))) == 1
