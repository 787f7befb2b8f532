"""Batches as a function of the step, and the false alarms mined from them."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from goosesight.core.boxes import intersections
from goosesight.core.units import Array
from goosesight_tools.train.canvas import SIDE_PX
from goosesight_tools.train.compose import Composer
from goosesight_tools.train.network import LEVELS, PREPROCESS, SMALL
from goosesight_tools.train.stock import Stock
from goosesight_tools.train.targets import encode

MIRROR_DELAY = 4  # batches
MINED_PX = 48
MINED_MIN_SCORE = 0.25
MINED_KEPT = 3000


class Batch(NamedTuple):
    images: Tensor  # (B, 3, H, W), normalized
    targets: list[list[Tensor]]  # batched Targets, for each level
    bgr: Tensor  # (B, H, W, 3)
    boxes: list[Tensor]

    def mirrored(self) -> "Batch":
        """Left for right. A second lesson from the same pictures costs far less than making new ones."""
        targets = [[maps.flip(-1) for maps in level] for level in self.targets]
        for _, _, box, _ in targets:
            box[:, 0].neg_()
        boxes = [(found * torch.tensor([-1, 1, -1, 1]))[:, [2, 1, 0, 3]] for found in self.boxes]
        shift = torch.tensor([SIDE_PX, 0, SIDE_PX, 0])
        return Batch(self.images.flip(-1), targets, self.bgr.flip(2), [found + shift for found in boxes])


@dataclass(frozen=True)
class Batches(Dataset[Batch]):
    """Seeded by the step, so neither resuming nor the number of workers changes what is seen."""

    stock: Stock
    mined: list[Array]
    seed: int
    size: int
    rank: int = 0  # of the process, where several share a step

    def __getitem__(self, step: int) -> Batch:
        composer = Composer(self.stock, self.mined, np.random.default_rng([self.seed, step, self.rank]))
        canvases = [composer.compose() for _ in range(self.size)]
        images = np.empty((len(canvases), 3, SIDE_PX, SIDE_PX), np.float32)
        for canvas, image in zip(canvases, images, strict=True):
            PREPROCESS.normalize(canvas.bgr, image)
        targets = []
        for level in LEVELS:
            each = [encode(c.boxes, c.labels, len(self.stock.cutouts), SIDE_PX, level) for c in canvases]
            targets.append([torch.from_numpy(np.stack(maps)) for maps in zip(*each, strict=True)])
        bgr = torch.from_numpy(np.stack([canvas.bgr for canvas in canvases]))
        return Batch(torch.from_numpy(images), targets, bgr, [torch.from_numpy(c.boxes) for c in canvases])


def with_mirrors(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Each batch, and its mirror image a few steps later, when momentum has partly forgotten it."""
    waiting: deque[Batch] = deque()
    for batch in batches:
        yield batch
        waiting.append(batch.mirrored())
        if len(waiting) > MIRROR_DELAY:
            yield waiting.popleft()
    yield from waiting


def mine(batch: Batch, logits: Tensor) -> list[Array]:
    """The patch round each picture's worst false target, if no labelled object reaches into it.

    `logits` are the small head's. Training has computed them anyway, so mining costs no inference.
    """
    wrong = logits[:, 0].detach().float().sigmoid().cpu() * (batch.targets[0][1][:, 0] == 1)
    scores, cells = wrong.flatten(1).max(dim=1)
    patches = []
    for index in torch.nonzero(scores > MINED_MIN_SCORE).flatten().tolist():
        cell = np.array(divmod(int(cells[index]), wrong.shape[2]))
        y, x = ((cell + 0.5) * SMALL.stride - MINED_PX / 2).clip(0, SIDE_PX - MINED_PX).astype(int)
        if not intersections(
            np.array([[x, y, x + MINED_PX, y + MINED_PX]]), batch.boxes[index].numpy()
        ).any():
            patches.append(batch.bgr[index, y : y + MINED_PX, x : x + MINED_PX].numpy().copy())
    return patches
