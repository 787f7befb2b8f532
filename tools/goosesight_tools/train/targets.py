"""What each head should answer for a set of boxes, and the loss against that."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from goosesight.core.boxes import areas, centres, clip, sizes
from goosesight.core.units import Array
from goosesight_tools.train.network import Level, Maps

NO_CLASS = -1  # an ignored box
MIN_VISIBLE = 0.4  # of a box cut by an edge; less is neither object nor background
SIZE_SLACK = 1.3  # a head is not blamed for finding an object this far outside its own range
SPREAD = 0.2  # of a box's side: the standard deviation of the bell round its centre
CORE = 0.7  # cells this high on the bell are positives, so a score says "goose", not "its exact centre"
BOX_FROM = 0.3  # cells this high on the bell learn the box, since any of them may be the peak
BOX_WEIGHT = 0.75
MAX_OFFSET_SHARE = 2.0  # that of an 8 px side; the centre of a thinner box is mostly noise


class Targets(NamedTuple):
    """Weights and values on one head's grid."""

    positive: Array  # (classes, H, W)
    negative: Array  # (classes, H, W)
    box: Array  # (4, H, W)
    box_weight: Array  # (1, H, W), summing to 1 for each object


def encode(boxes: Array, labels: Array, class_count: int, side_px: int, level: Level) -> Targets:
    """`boxes` may overhang the square picture: their full size decides which head answers."""
    cells = side_px // level.stride
    blank = np.zeros((class_count, cells, cells), np.float32)
    grid = (cells, cells)
    targets = Targets(blank, blank + 1, np.zeros((4, *grid), np.float32), np.zeros((1, *grid), np.float32))
    seen = clip(boxes, (0, 0, side_px, side_px))
    span = sizes(boxes).max(axis=1)
    near = (span > level.min_px / SIZE_SLACK) | (level.stride == 4)
    near &= (span < level.max_px * SIZE_SLACK) | (labels == NO_CLASS)
    own = (span >= level.min_px) & (span <= level.max_px) & (labels != NO_CLASS)
    own &= areas(seen) >= MIN_VISIBLE * areas(boxes)
    near &= areas(seen) > 0
    for box, label in zip(seen[near & ~own] / level.stride, labels[near & ~own], strict=True):
        x1, y1, x2, y2 = box.astype(int)
        targets.negative[slice(None) if label == NO_CLASS else label, y1 : y2 + 1, x1 : x2 + 1] = 0
    if own.any():
        _draw(targets, seen[own] / level.stride, labels[own], level)
    return targets


def _draw(targets: Targets, boxes: Array, labels: Array, level: Level) -> None:
    """`boxes` are in cells. Where bells overlap, a cell belongs to the higher."""
    count, cells = len(boxes), targets.box.shape[-1]
    middle, extent = centres(boxes), sizes(boxes)
    offsets = middle[:, :, None] - (np.arange(cells) + 0.5)  # (N, 2, cells)
    along = np.exp(-0.5 * (offsets / np.maximum(SPREAD * extent, 0.55)[:, :, None]) ** 2)
    along = np.where(along > 0.01, along / along.max(axis=2, keepdims=True), 0).astype(np.float32)
    bells = along[:, 1, :, None] * along[:, 0, None, :]
    highest = bells.max(axis=0)
    rows, columns = np.nonzero(highest)
    owner, height = bells[:, rows, columns].argmax(axis=0), highest[rows, columns]
    core = height >= CORE
    shares = np.maximum(np.bincount(owner, core, count), 1)
    targets.positive[labels[owner], rows, columns] = core / shares[owner]
    targets.negative[labels[owner], rows, columns] *= ~core * (1 - height) ** 4
    weight = height * (height >= BOX_FROM)
    targets.box_weight[0, rows, columns] = weight / np.maximum(np.bincount(owner, weight, count), 1)[owner]
    targets.box[:2, rows, columns] = offsets[owner, 0, columns], offsets[owner, 1, rows]
    targets.box[2:, rows, columns] = np.log(extent * level.stride / level.unit_px)[owner].T


def loss(outputs: list[Maps], targets: list[list[Tensor]]) -> tuple[Tensor, Tensor]:
    """Focal loss on the scores and L1 on the boxes, each for an object. `targets` are batched Targets."""
    score_terms, box_terms, objects = [], [], []
    for (logits, boxes), (positive, negative, box, box_weight) in zip(outputs, targets, strict=True):
        logits = logits.float().contiguous()
        chance, miss = logits.sigmoid(), functional.softplus(-logits)
        score_terms.append(
            (positive * (1 - chance) ** 2 * miss + negative * chance**2 * (miss + logits)).sum()
        )
        error = (boxes.float().contiguous() - box).abs() * box_weight
        # An offset counts as a share of the box's side, so that large boxes do not take all the effort.
        shares = (-box[:, 2:]).exp().clamp(max=MAX_OFFSET_SHARE)
        box_terms.append((error[:, :2] * shares).sum() / 2 + error[:, 2:].sum())
        objects.append(positive.sum())
    count = torch.stack(objects).sum().clamp(min=1)
    return torch.stack(score_terms).sum() / count, BOX_WEIGHT * torch.stack(box_terms).sum() / count
