"""Fine-tuning on a site: what is mixed in, what is held back, and what is kept."""

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from pytest import approx

from goosesight.core.errors import GoosesightError
from goosesight.detection.model import bundled_model, read_model
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.datasets.recipe import TrainingRecipe
from goosesight_tools.datasets.sources import PictureSet, Source
from goosesight_tools.review.command import review
from goosesight_tools.train.command import train
from goosesight_tools.train.graph import read_weights
from goosesight_tools.train.network import Network
from goosesight_tools.train.run import blend
from goosesight_tools.train.site import share_out, with_general
from tests.datasets.folders import spotted, write_coco
from tests.kit.folders import write_image
from tests.kit.models import goose_model


def weights(recipe):
    return {source.path: source.weight for source in recipe.data}


def test_without_a_recipe_the_simulator_is_the_general_set_and_weighs_as_much_as_the_site():
    recipe, site = with_general(TrainingRecipe([Source("a"), Source("b")]), 2, 400)
    assert weights(recipe) == {"simulator": 1, "a": 0.5, "b": 0.5}
    assert [source.path for source in site] == ["a", "b"]


def test_a_recipe_beside_folders_is_the_general_set():
    data = [
        Source("photos", weight=6),
        Source("judge", train=False),
        Source("sim", "simulated", 3),
        Source("a"),
    ]
    assert weights(with_general(TrainingRecipe(data), 1, 400)[0]) == {
        "photos": 6,
        "judge": 1,
        "sim": 3,
        "a": 9,
    }


def test_a_recipe_alone_is_the_site():
    recipe, site = with_general(TrainingRecipe([Source("a", weight=3), Source("b")]), 0, 400)
    assert (weights(recipe), len(site)) == ({"simulator": 1, "a": 0.75, "b": 0.25}, 2)


def test_a_recipe_that_simulates_is_trained_on_as_it_stands():
    recipe = TrainingRecipe([Source("photos", weight=6), Source("sim", "simulated", 3)])
    assert with_general(recipe, 0, 400) == (recipe, [])


@pytest.mark.parametrize(
    ("source", "drawn", "expected"),
    [
        (Source("a"), ["test"], ["train"]),
        (Source("a"), ["train"], ["train"]),
        (Source("a"), ["test", "validation"], ["test", "train"]),
        (Source("a"), ["train", "train"], ["validation", "train"]),
        (Source("a"), ["train", "test"], ["train", "test"]),
        (Source("a", validation=[], test=[]), ["train", "train"], ["train", "train"]),
    ],
)
def test_few_flights_leave_one_to_train_on_and_if_they_can_one_to_judge_by(source, drawn, expected):
    flights = [
        Picture("", np.zeros(0), f"flight {n}", labels=("goose",) * n, split=split)
        for n, split in enumerate(drawn, 1)
    ]
    [group] = share_out([PictureSet(source, flights)], [source], "goose", print)
    assert [picture.split for picture in group.pictures] == expected


def test_the_result_keeps_the_stated_share_of_the_old_weights():
    tuned, original = Network(1), Network(1)
    torch.nn.init.constant_(tuned.large.boxes.bias, 1)
    torch.nn.init.constant_(original.large.boxes.bias, 5)
    blend(tuned, original, 0.25)
    assert tuned.large.boxes.bias.tolist() == approx([2] * 4)


def test_two_reviews_fine_tune_the_bundled_detector_with_figures_before_and_after(tmp_path):
    model, threads = goose_model(tmp_path / "goose.onnx"), torch.get_num_threads()
    for name, grey in (("monday", 90), ("friday", 150)):
        picture = write_image(tmp_path / f"{name}.png", grey)
        CliRunner().invoke(review, f"{picture} --model {model} --out {tmp_path}/reviews/{name}")
    options = f"--from bundled --general 9 --steps 2 --batch 2 --threads 1 --out {tmp_path}/run"
    result = CliRunner().invoke(train, f"{tmp_path}/reviews {options}", catch_exceptions=False)
    torch.set_num_threads(threads)
    text = (tmp_path / "run/before_after.txt").read_text()
    assert text in result.output
    rows = {tuple(row[:2]): row[2:] for row in map(str.split, text.splitlines())}
    assert rows[f"{tmp_path}/reviews", "goose"][:2] == ["1", "1"]
    assert rows["simulator", "goose"][0] == "1"
    assert rows["simulator", "goose"][-2] == "->"
    # One held-back picture is no ground for a new threshold, nor two steps for new batch norms.
    assert read_model(tmp_path / "run/detector.onnx").min_score == read_model().min_score
    old, new = (read_weights(path, ["goose"]) for path in (bundled_model(), tmp_path / "run/detector.npz"))
    assert torch.equal(old.up16.block[1].running_mean, new.up16.block[1].running_mean)


def test_the_simulators_geese_do_not_hide_that_the_sites_have_another_name(tmp_path):
    bgr, boxes, _ = spotted(0)
    folder = write_coco(tmp_path / "site", [(bgr, boxes, ["branta"] * 3)], names=["branta"])
    options = f"{folder} --from bundled --general 2 --out {tmp_path}/run"
    with pytest.raises(GoosesightError, match=r"labels found: branta\).*--target"):
        CliRunner().invoke(train, options, catch_exceptions=False)
