"""The pictures that training is fed: labels must follow the pixels through every step."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from goosesight_tools.datasets.picture import Picture
from goosesight_tools.datasets.sources import PictureSet, Source
from goosesight_tools.train.augment import random_linear
from goosesight_tools.train.batches import Batch, Batches, mine, with_mirrors
from goosesight_tools.train.canvas import SIDE_PX, Canvas, View
from goosesight_tools.train.network import LEVELS, SMALL
from goosesight_tools.train.stock import Photo, cut_out, gather
from goosesight_tools.train.targets import encode
from tests.datasets.folders import spotted


def disc_photo():
    rows, columns = np.indices((200, 300)) + 0.5
    bgr = np.zeros((200, 300, 3), np.uint8)
    bgr[np.hypot(columns - 180, rows - 80) < 30] = 255
    return Photo.build(bgr, np.array([[150.0, 50, 210, 110]]), np.array([0]), "photos")


def batch_of(boxes):
    boxes = np.array(boxes, float)
    levels = [encode(boxes, np.zeros(len(boxes), int), 1, SIDE_PX, level) for level in LEVELS]
    bgr = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (1, SIDE_PX, SIDE_PX, 3), np.uint8))
    targets = [[torch.from_numpy(maps)[None] for maps in level] for level in levels]
    return Batch(bgr.permute(0, 3, 1, 2).float(), targets, bgr, [torch.from_numpy(boxes)])


@pytest.fixture(scope="module")
def batches():
    pictures = [Picture.from_pixels(str(seed), *spotted(seed, count=seed % 4)) for seed in range(8)]
    return Batches(gather([PictureSet(Source("spots"), pictures)], ["goose"]), [], seed=0, size=4)


@given(st.integers(0, 10**6), st.floats(0.12, 1.5), st.booleans())
def test_a_box_follows_its_object_through_any_view(seed, zoom, any_way_up):
    linear = random_linear(np.random.default_rng(seed), zoom, any_way_up)
    canvas = Canvas.of(View(disc_photo(), np.array([170.0, 90]), linear, 200, 180))
    rows, columns = np.nonzero(canvas.bgr[..., 0] > 128)
    seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert canvas.boxes[0] == pytest.approx(seen, abs=1.2)


def test_a_goose_without_an_outline_is_cut_out_by_its_colour():
    cutout = cut_out(disc_photo(), 0, [])
    assert (cutout.pyramid[0][..., 3] > 0).sum() == pytest.approx(np.pi * 30**2, rel=0.05)


def test_a_paste_finds_no_room_on_top_of_an_object():
    canvas = Canvas(np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8), np.array([[120.0, 120, 136, 136]]))
    assert canvas.find_room(200, 200, np.random.default_rng(0)) is None


def test_a_batch_depends_on_its_step_alone(batches):
    first, other, again = batches[5], batches[6], batches[5]
    assert torch.equal(first.images, again.images)
    assert not torch.equal(first.images, other.images)


def test_composed_labels_lie_on_the_bright_squares(batches):
    batch = batches[0]
    grey = batch.bgr.float().mean(dim=3).unfold(1, 4, 4).unfold(2, 4, 4).mean(dim=(3, 4))
    positive = batch.targets[0][0][:, 0]
    assert positive.sum() > 10
    assert (positive * (grey > 140)).sum() > 0.9 * positive.sum()


def test_a_mirrored_batch_has_the_targets_of_the_mirrored_boxes():
    batch = batch_of([[11, 30, 32, 47], [101, 90, 190, 150]])
    mirrored, expected = batch.mirrored(), batch_of([[224, 30, 245, 47], [66, 90, 155, 150]])
    torch.testing.assert_close(mirrored.targets, expected.targets)
    torch.testing.assert_close(mirrored.boxes, expected.boxes)
    assert torch.equal(mirrored.images[..., 0], batch.images[..., -1])


def test_each_batch_is_served_once_each_way():
    served = with_mirrors(batch_of([[left, 0, 100, 20]]) for left in range(7))
    assert sorted(batch.boxes[0][0, 0].item() for batch in served) == [*range(7), *[156] * 7]


@pytest.mark.parametrize(("row", "column", "count"), [(40, 30, 1), (4, 4, 0), (4, 10, 0)])
def test_mining_keeps_a_false_alarm_unless_a_goose_is_in_the_patch(row, column, count):
    batch = batch_of([[10, 10, 26, 26]])
    logits = torch.full((1, 1, *[SIDE_PX // SMALL.stride] * 2), -9.0)
    logits[0, 0, row, column] = 3
    patches = mine(batch, logits)
    assert len(patches) == count
    assert all(np.array_equal(patch, batch.bgr[0, 138:186, 98:146]) for patch in patches)
