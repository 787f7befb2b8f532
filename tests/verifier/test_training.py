"""Train a verifier, and run the file as the service does."""

import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx

from goosesight.detection.verifier import Classes, Verifier, as_input
from goosesight_tools.train.command import train
from goosesight_tools.verifier.classifiers import CLASSIFIERS
from goosesight_tools.verifier.contest import Candidate, Table, recall_bias, winner
from goosesight_tools.verifier.examples import Examples
from goosesight_tools.verifier.features import extract
from goosesight_tools.verifier.training import Trained, train_verifier
from tests.verifier.shapes import picture, two_classes, write_crops

KINDS = ("goose", "other", "swan")
WITHOUT_TORCH = """
import sys
from goosesight.cli import main
try:
    main()
finally:
    assert "torch" not in sys.modules
"""


def batch(kinds, count, seed):
    rng = np.random.default_rng(seed)
    return as_input([picture(kind, rng) for kind in kinds for _ in range(count)])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    for kind in KINDS:
        write_crops(folder / kind.title(), kind, 8)
    out = folder / "models/site.onnx"
    command = [sys.executable, "-c", WITHOUT_TORCH, "model", "train", "--verifier", folder, "--out", out]
    done = subprocess.run([*command, "--keep-clear", "swan"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return out, done


def test_what_was_taught_is_told_apart_in_a_frame(trained):
    verifier, rng = Verifier(trained[0]), np.random.default_rng(5)
    frame = np.hstack([picture(kind, rng, 48) for kind in KINDS])
    boxes = np.array([[12.0, 12, 36, 36], [60, 12, 84, 36], [108, 12, 132, 36]])
    assert verifier.classify(frame, boxes)[0].tolist() == list(KINDS)
    assert (verifier.names, verifier.targets, verifier.keep_clear) == (KINDS, {"goose"}, {"swan"})


def test_the_report_compares_every_candidate_and_gives_the_confusion_matrix(trained):
    rows = [line.split() for line in trained[1].stdout.splitlines()]
    assert sum(row[:1] in (["detector"], ["HOG"], ["Haar-like"]) for row in rows) == 12
    assert [*KINDS, "precision", "recall", "F1", "in", "flight"] in rows
    assert ["swan", "0", "0", "8", "1.00", "1.00", "1.00", "keep-clear"] in rows
    assert "has only 8 crops" in trained[1].stderr


@pytest.fixture(scope="module", params=[2, 3])
def lesson(request):
    kinds = KINDS[: request.param]
    labels = np.arange(len(kinds)).repeat(5)
    # Labels at random leave no gap between the classes, in which a wrong formula could hide.
    examples = Examples(Classes(kinds, ("goose",)), batch(kinds, 5, 0), np.roll(labels, 2), labels, "crop")
    unseen = batch(KINDS, 7, 1)
    return examples.classes, Table.of(examples, np.random.default_rng(0)), unseen, extract(unseen)


@pytest.mark.parametrize(
    ("features", "classifier"),
    [*(("detector", name) for name in CLASSIFIERS), ("HOG", "RBF SVM"), ("Haar-like", "AdaBoost")],
)
def test_the_file_answers_as_scikit_learn_does(lesson, tmp_path, features, classifier):
    classes, table, unseen, its_features = lesson
    bias = np.array([0.3, 0, 0])[: len(classes.names)]
    model = Trained.fit(Candidate(features, classifier, bias, np.zeros(0), 1.0), table)
    (tmp_path / "v.onnx").write_bytes(model.as_onnx(classes))
    expected = model.scores(its_features[features])
    assert expected.std(axis=0).min() > 0.01
    assert Verifier(tmp_path / "v.onnx").scores(unseen) == approx(expected, abs=1e-4)


@pytest.mark.parametrize(("look_alikes", "head_start"), [(-9, 2.0), (-1.5, 1.5), (3, 0.65)])
def test_the_threshold_stays_between_1_65_and_3_sigmas_below_the_geese(look_alikes, head_start):
    """The geese lead by 1, give or take 1. Swans get the same head start, and so never become geese."""
    scores = np.array([[0.0, 0, -20], [2, 0, -20], [look_alikes, 0, -20]])[:, None]
    bias = recall_bias(scores, np.array([0, 0, 1]), Classes(KINDS, ("goose",), ("swan",)))
    assert bias == approx([head_start, 0, head_start], abs=1e-3)


@pytest.mark.parametrize(("aucs", "index"), [((0.97, 0.98), 0), ((0.995, 1.0), 0), ((0.8, 0.85, 0.95), 2)])
def test_only_a_clear_lead_unseats_the_usual_winner(aucs, index):
    candidates = [Candidate("", "", np.zeros(2), np.zeros(0), auc) for auc in aucs]
    assert winner(candidates) is candidates[index]


def test_geese_and_a_keep_clear_class_are_enough(tmp_path):
    report = train_verifier(two_classes(tmp_path, 5), tmp_path / "v.onnx", keep_clear=("other",))
    assert report.splitlines()[-1].split() == ["other", "0", "5", "1.00", "1.00", "1.00", "keep-clear"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--verifier", "crops", "--steps", "5"], "--steps is for a detector"),
        (["--verifier", "crops", "photos"], "FOLDERS is for a detector"),
        (["photos", "--keep-clear", "swan"], "--keep-clear needs --verifier"),
        (["photos", "--retain", "0"], "--retain needs --from"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(arguments, cause):
    assert cause in CliRunner().invoke(train, [*arguments, "--out", "nowhere"]).output


def test_a_verifier_is_never_overwritten(trained):
    before = (out := trained[0]).read_bytes()
    result = CliRunner().invoke(train, ["--verifier", str(out.parents[1]), "--out", str(out)])
    assert "already exists" in str(result.exception)
    assert out.read_bytes() == before
