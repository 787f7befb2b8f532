"""Folders of crops, as people really sort them."""

import shutil

import cv2
import numpy as np
import pytest

from goosesight.core.errors import GoosesightError
from goosesight_tools.verifier.contest import folds
from goosesight_tools.verifier.examples import read_examples
from tests.verifier.shapes import two_classes, write_crops


def counts(examples):
    return dict(zip(examples.classes.names, np.bincount(examples.labels).tolist(), strict=True))


def test_any_names_formats_and_letter_case_are_read_and_strays_passed_over(tmp_path, caplog):
    write_crops(tmp_path / "Geese", "goose", 3, "Gänse ({}).JPG", side=8)
    write_crops(tmp_path / "goose", "goose", 3, "deep/er/{}.webp", side=300)
    write_crops(tmp_path / "OTHER", "other", 6, "{}.bmp")
    write_crops(tmp_path / "__MACOSX/other", "other")
    write_crops(tmp_path, "other", 1)
    (tmp_path / "empty").mkdir()
    for name in (".DS_Store", "._0.bmp", "Thumbs.db", "notes.txt", "cut.png"):
        (tmp_path / "OTHER" / name).write_text("honk")
    cv2.imwrite(str(tmp_path / "OTHER/grey.png"), np.full((20, 14), 40000, np.uint16))
    cv2.imwrite(str(tmp_path / "OTHER/speck.png"), np.zeros((4, 4, 4), np.uint8))
    assert counts(read_examples(tmp_path)) == {"goose": 6, "other": 7}
    assert "cut.png: is cut off" in caplog.text
    assert "speck.png: is 4x4" in caplog.text


def test_several_reviews_are_read_together_less_what_is_unsorted(tmp_path):
    write_crops(tmp_path / "monday/crops/goose", "goose")
    write_crops(tmp_path / "monday/crops/other", "other")
    write_crops(tmp_path / "monday/crops/unsorted/brief", "other")
    write_crops(tmp_path / "monday/images", "other")
    write_crops(tmp_path / "friday/crops/other", "other", seed=1)
    assert counts(read_examples(tmp_path)) == {"goose": 6, "other": 12}


@pytest.mark.parametrize("first", ["june/monday/crops", "geese/crops", "."])
def test_reviews_are_read_together_whatever_their_depths_and_names(tmp_path, first):
    for seed, home in enumerate((first, "friday/crops")):
        write_crops(tmp_path / home / "goose", "goose", seed=seed)
        write_crops(tmp_path / home / "other/birds", "other", seed=seed)
    write_crops(tmp_path / "friday/images", "other", seed=2)
    assert counts(read_examples(tmp_path)) == {"goose": 12, "other": 12}


def test_a_copy_counts_once_and_a_crop_in_two_classes_not_at_all(tmp_path):
    two_classes(tmp_path)
    shutil.copy(tmp_path / "goose/0.png", tmp_path / "goose/0 copy.png")
    shutil.copy(tmp_path / "other/0.png", tmp_path / "goose/wrong.png")
    assert counts(read_examples(tmp_path)) == {"goose": 6, "other": 5}


def test_roles_come_from_the_options_and_people_are_always_keep_clear(tmp_path):
    for name in ("Duck", "Swan", "people", "bird"):
        write_crops(tmp_path / name, "goose")
    classes = read_examples(tmp_path, ["duck"], ["SWAN", "dog"]).classes
    assert (classes.targets, classes.keep_clear) == (("duck",), ("person", "swan"))


@pytest.mark.parametrize(
    ("folders", "options", "cause"),
    [
        ({}, {}, "no class has crops"),
        ({"goose": 9}, {}, "only the class 'goose'"),
        ({"goose": 9, "unsorted": 9}, {}, "only the class 'goose'"),
        ({"goose": 9, "other": 2}, {}, r"too few different crops \(other has 2\)"),
        ({"rock": 6, "other": 6}, {}, "none of other, rock is a target"),
        ({"goose": 6, "other": 6}, {"keep_clear": ["swam"]}, "no crops of 'swam'"),
        ({"goose": 6, "person": 6}, {"targets": ["person"]}, "cannot be a --target"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(tmp_path, folders, options, cause):
    for name, count in folders.items():
        write_crops(tmp_path / name, "goose", count)
    with pytest.raises(GoosesightError, match=cause):
        read_examples(tmp_path, **options)


@pytest.mark.parametrize(
    ("name", "grouped_by", "groups"),
    [
        ("pond{group}-1f00ba__track000{{}}__frame000010.png", "flight", 3),
        ("pond-1f00ba__blip000{group}__frame00001{{}}.png", "track", 3),
        ("Flight_{group}_{{}}.png", "flight", 3),
        ("flight1_track{group}_{{}}.png", "track", 3),
        ("day {group}/{{}}.png", "flight", 3),
        ("IMG_{group}{{}}.png", "crop", 12),
    ],
)
def test_crops_are_grouped_as_coarsely_as_their_names_allow(tmp_path, name, grouped_by, groups):
    for kind in ("goose", "other"):
        for group in range(3):
            write_crops(tmp_path / kind, kind, 2, name.format(group=group))
    examples = read_examples(tmp_path)
    assert (examples.grouped_by, len(set(examples.groups))) == (grouped_by, groups)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_groups_whole_and_leave_every_class_something_to_train_on(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 2], [40, 20, 6])
    groups = np.concatenate([rng.integers(6, size=60), np.repeat(rng.permutation(8)[:2], 3)])
    fold_of = folds(labels, groups, rng)
    assert all(len(set(fold_of[groups == group])) == 1 for group in groups)
    assert all(set(labels[fold_of != fold]) == {0, 1, 2} for fold in fold_of)
