import pytest

from goosesight.core.errors import GoosesightError
from goosesight_tools.datasets.sources import Source, background_notes, load_sets, read_folder
from tests.kit.folders import write_image


def pictures(folder, *names):
    for name in names:
        write_image(folder / f"{name}.png", 0, (8, 8, 3))
    return folder


def labels(folder, *names):
    (folder / "classes.txt").write_text("Canada Goose")
    (folder / "labels").mkdir()
    for name in names:
        (folder / f"labels/{name}.txt").write_text("0 0.5 0.5 0.2 0.2")
    return folder


def test_a_scene_that_the_recipe_holds_out_is_not_trained_on_whatever_its_folder_says(tmp_path):
    pictures(tmp_path, "images/train/north/1", "images/train/south/1", "images/val/east/1")
    [group] = load_sets([Source(".", test=["north"])], tmp_path, ())
    assert {p.scene: p.split for p in group.pictures} == {
        "north": "test",
        "south": "train",
        "east": "validation",
    }


@pytest.mark.parametrize(
    ("names", "scenes"),
    [(["pond/1", "pond/2", "lawn/3"], {"pond", "lawn"}), (["data/1", "data/2"], {"1", "2"})],
)
def test_several_sub_folders_are_scenes(tmp_path, names, scenes):
    assert {picture.scene for picture in read_folder(pictures(tmp_path, *names))} == scenes


def test_labels_left_behind_by_moved_pictures_are_refused(tmp_path):
    with pytest.raises(GoosesightError, match=r"2\.txt: has no picture"):
        read_folder(labels(pictures(tmp_path, "images/1", "images/pond/2"), "1", "2"))


def test_labels_that_count_as_background_are_told(tmp_path):
    sets = load_sets([Source(".")], labels(pictures(tmp_path, "images/1"), "1"), ())
    assert "(1 of 'canada goose')" in background_notes(sets, ["goose"])[0]
