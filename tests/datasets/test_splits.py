from collections import Counter, defaultdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goosesight.core.errors import ConfigError
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.datasets.recipe import read_recipe
from goosesight_tools.datasets.sources import Source, load_sets, split_scenes
from tests.datasets.folders import write_image

BUNDLED_RECIPE = Path(__file__).parents[2] / "models" / "recipes" / "detector.toml"


def pictures_of(scenes):
    return [Picture(scene, Path(scene), scene) for scene in scenes]


def test_shares_are_kept():
    counts = Counter(split_scenes(pictures_of(map(str, range(4000))), Source("a", test=0.3)).values())
    assert [counts[name] / 4000 for name in ("train", "validation", "test")] == pytest.approx(
        [0.6, 0.1, 0.3], abs=0.02
    )


@given(st.lists(st.text(), max_size=10), st.lists(st.text(), max_size=10))
def test_more_data_never_moves_a_scene(first, more):
    before, after = (split_scenes(pictures_of(scenes), Source("a")) for scenes in (first, more + first))
    assert before.items() <= after.items()


def test_a_set_that_may_only_judge_gives_nothing_to_training():
    splits = split_scenes(pictures_of(map(str, range(200))), Source("a", train=False))
    assert set(splits.values()) == {"validation", "test"}


def test_sub_folders_are_scenes_and_can_be_named(tmp_path):
    for name in ("pond/1.jpg", "pond/2.jpg", "lawn/1.jpg"):
        write_image(tmp_path / "images" / name)
    (group,) = load_sets([Source(".", validation=[], test=["pond"])], tmp_path, ())
    assert [(p.scene, p.split) for p in group.pictures] == [
        ("lawn", "train"),
        ("pond", "test"),
        ("pond", "test"),
    ]
    with pytest.raises(ConfigError, match="no scene 'pnod'"):
        load_sets([Source(".", test=["pnod"])], tmp_path, ())


def test_a_folders_own_split_holds_except_where_it_leaks(tmp_path):
    for name in ("train/images/a.rf.1.jpg", "valid/images/a.rf.2.jpg", "train/images/b.rf.3.jpg"):
        write_image(tmp_path / name)
    (group,) = load_sets([Source(".")], tmp_path, ())
    assert [(p.scene, p.split) for p in group.pictures] == [
        ("a", "validation"),
        ("b", "train"),
        ("a", "validation"),
    ]


def test_a_misspelt_recipe_key_is_named(tmp_path):
    (path := tmp_path / "recipe.toml").write_text('[[data]]\npath = "a"\nwieght = 2\n')
    with pytest.raises(ConfigError, match="wieght"):
        read_recipe(path)


def test_the_bundled_recipe_holds_out_scenes_of_every_real_set(shared):
    real = [source for source in read_recipe(BUNDLED_RECIPE).data if source.kind != "simulated"]
    for group in load_sets(real, shared / "data", ()):
        splits = defaultdict(set)
        for picture in group.pictures:
            splits[picture.scene].add(picture.split)
        assert all(len(found) == 1 for found in splits.values())
        assert len(group.part("train").pictures) < len(group.pictures)
        if Path(group.source.path).name.startswith(("nc_", "unlicensed_")):
            assert not group.part("train").pictures


def test_class_names_in_a_recipe_match_whatever_their_case(tmp_path):
    (path := tmp_path / "a.toml").write_text(
        'classes = ["Goose"]\n[[data]]\npath = "a"\nrename.Bird = "GOOSE"'
    )
    recipe = read_recipe(path)
    assert (recipe.classes, recipe.data[0].rename) == (["goose"], {"bird": "goose"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('classes = ["goose", "Goose"]\n[[data]]\npath = "a"', "a name of its own"),
        ('[[data]]\npath = "a"\nvalidation = 0.6\ntest = 0.6', "more than 1"),
    ],
)
def test_a_recipe_that_contradicts_itself_is_refused(tmp_path, text, message):
    (path := tmp_path / "a.toml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_recipe(path)
