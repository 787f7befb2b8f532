import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goosesight.core.errors import GoosesightError
from goosesight_tools.datasets.picture import IGNORED
from goosesight_tools.datasets.sources import read_folder
from tests.datasets.folders import HEIGHT, WIDTH, write_coco, write_image

BOX_PX = [80, 30, 120, 70]
ROW = "0 0.5 0.5 0.2 0.4"


def yolo(folder, text=ROW, names="names: [goose, person]", image="images/a.jpg", label="labels/a.txt"):
    write_image(folder / image)
    (folder / label).parent.mkdir(parents=True, exist_ok=True)
    (folder / label).write_bytes(text.encode())
    (folder / "data.yaml").write_bytes(names.encode())
    return folder


def coco(folder, image=None, annotation=None, file="images/a.jpg", name="annotations.json"):
    write_image(folder / file)
    content = {
        "images": [{"id": 7, "file_name": "a.jpg", "width": WIDTH, "height": HEIGHT} | (image or {})],
        "annotations": [{"image_id": 7, "category_id": 1, "bbox": [80, 30, 40, 40]} | (annotation or {})],
        "categories": [{"id": 1, "name": " Goose"}],
    }
    (folder / name).write_text(json.dumps(content), encoding="utf-8-sig")
    return folder


def assert_one_goose(folder):
    (picture,) = read_folder(folder)
    assert picture.labels == ("goose",)
    assert picture.load()[1].tolist() == [pytest.approx(BOX_PX)]


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"text": f"\ufeff{ROW}\r\n\r\n  \r\n"},
        {"text": "0.0\t0.5\t0.5\t0.2\t4e-1 "},
        {"text": f"{ROW} 0.93"},
        {"text": "0 0.4 0.3 0.6 0.3 0.5 0.7"},
        {"text": f"{ROW}\n1 0.2 0.2 0 0"},
        {"names": "\ufeffnames:\r\n  1: person\r\n  0: GOOSE\r\n"},
        {"image": "Images/A.JPG", "label": "Labels/a.TXT"},
        {"image": "a.v2.png", "label": "a.v2.txt"},
        {"image": "train/images/a.jpg", "label": "train/labels/a.txt"},
        {"image": "images/val/a.jpg", "label": "labels/val/a.txt"},
    ],
)
def test_yolo_folders_as_people_save_them_give_the_same_box(tmp_path, how):
    assert_one_goose(yolo(tmp_path, **how))


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"image": {"file_name": "C:\\Users\\me\\images\\A.JPG"}},
        {"image": {"id": "7", "width": "200"}},
        {"annotation": {"bbox": [120, 70, -40, -40], "iscrowd": 0}},
        {"annotation": {"segmentation": {"counts": "abc", "size": [1, 2]}}},
        {"image": {"width": 400, "height": 200}, "annotation": {"bbox": [160, 60, 80, 80]}},
        {"file": "valid/a.jpg", "name": "valid/_annotations.coco.json"},
        {"name": "result.json"},
    ],
)
def test_coco_folders_as_people_save_them_give_the_same_box(tmp_path, how):
    assert_one_goose(coco(tmp_path, **how))


@pytest.mark.parametrize("write", [yolo, coco])
def test_stray_files_change_nothing(tmp_path, write):
    write(tmp_path)
    for name in ("images/._a.jpg", "images/Thumbs.db", "README.txt", "notes.json", ".DS_Store"):
        (tmp_path / name).write_bytes(b"\0\5\xff")
    write_image(tmp_path / "__MACOSX" / "a.jpg")
    assert_one_goose(tmp_path)


def test_a_copied_annotation_file_does_not_double_the_pictures(tmp_path):
    shutil.copy(coco(tmp_path) / "annotations.json", tmp_path / "annotations - Copy.json")
    assert_one_goose(tmp_path)


def test_classes_txt_names_the_classes(tmp_path):
    (yolo(tmp_path, "1 0.5 0.5 0.2 0.4") / "data.yaml").unlink()
    (tmp_path / "labels" / "classes.txt").write_bytes(b"dog\r\nGoose\r\n\r\n")
    assert_one_goose(tmp_path)


def test_a_crowd_is_ignored_and_a_polygon_is_kept(tmp_path):
    assert read_folder(coco(tmp_path, annotation={"iscrowd": 1}))[0].labels == (IGNORED,)
    (picture,) = read_folder(coco(tmp_path, annotation={"segmentation": [[80, 30, 120, 30, 100, 70]]}))
    assert picture.outlines[0][0] == pytest.approx(np.array([[0.4, 0.3], [0.6, 0.3], [0.5, 0.7]]))


@pytest.mark.parametrize(
    ("write", "how", "message"),
    [
        (yolo, {"text": f"{ROW}\n0 0,5 0,5 0,2 0,4"}, r"a\.txt: line 2 is not all numbers"),
        (yolo, {"text": "0 100 50 40 40"}, "outside 0..1"),
        (yolo, {"text": "0 nan 0.5 0.2 0.4"}, "outside 0..1"),
        (yolo, {"text": "5 0.5 0.5 0.2 0.4"}, "class 5, which has no name"),
        (yolo, {"text": "0 0.5 0.5"}, "has 3 numbers"),
        (yolo, {"names": "nc: 2"}, "no class names"),
        (yolo, {"names": "names: [goose"}, "not valid YAML"),
        (yolo, {"label": "labels/b.txt"}, "has no picture"),
        (coco, {"image": {"file_name": "b.jpg"}}, "'b.jpg' is missing"),
        (coco, {"image": {"width": 0}}, r"images\[0\].width"),
        (coco, {"annotation": {"category_id": 9}}, "category 9"),
        (coco, {"annotation": {"bbox": [1, 2, 3]}}, "bbox"),
        (coco, {"annotation": {"bbox": [0.4, 0.3, 0.2, 0.4]}}, "fractions"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, write, how, message):
    with pytest.raises(GoosesightError, match=message) as raised:
        read_folder(write(tmp_path, **how))
    assert "\n" not in str(raised.value)


def test_labels_of_another_format_are_not_taken_for_empty_pictures(tmp_path):
    write_image(tmp_path / "a.jpg")
    (tmp_path / "a.xml").write_text("<annotation/>")
    with pytest.raises(GoosesightError, match="COCO or YOLO"):
        read_folder(tmp_path)


corners = st.tuples(st.integers(0, 150), st.integers(0, 60), st.integers(2, 50), st.integers(2, 40))


@given(st.lists(corners, max_size=5))
def test_both_formats_read_back_what_was_written(places):
    boxes = np.array([[x, y, x + w, y + h] for x, y, w, h in places]).reshape(-1, 4)
    rows = [
        f"0 {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}" for x, y, w, h in places
    ]
    with tempfile.TemporaryDirectory() as name:
        blank = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        as_coco = write_coco(Path(name, "coco"), [(blank, boxes, ["goose"] * len(boxes))])
        for folder in (as_coco, yolo(Path(name, "yolo"), "\n".join(rows))):
            assert read_folder(folder)[0].load()[1] == pytest.approx(boxes, abs=1e-6)


@given(st.text("01 .-\nenaif\t,", max_size=30))
def test_any_label_text_gives_sound_boxes_or_one_line(text):
    with tempfile.TemporaryDirectory() as name:
        try:
            boxes = read_folder(yolo(Path(name), text))[0].boxes
        except GoosesightError as error:
            message = str(error)
        else:
            message = "a.txt: line"
            assert ((boxes >= 0) & (boxes <= 1)).all()
        assert "a.txt: line" in message
