"""The training loop, in rounds that each end in a checkpoint."""

import copy
import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight_tools.datasets.recipe import Training
from goosesight_tools.train.batches import MINED_KEPT, Batch, Batches, mine, with_mirrors
from goosesight_tools.train.network import Network
from goosesight_tools.train.optimizer import Optimizer, rate_share
from goosesight_tools.train.stock import Stock
from goosesight_tools.train.targets import loss
from goosesight_tools.train.team import Team

log = logging.getLogger(__name__)

AVERAGE_EVERY = 4  # steps; neighbouring weights differ too little to be worth averaging
AVERAGE_SPAN = 0.05  # of the steps so far

Losses = Callable[[Tensor, list[list[Tensor]]], tuple[Tensor, Tensor]]


class Trainer:
    def __init__(
        self, network: Network, training: Training, device: torch.device, tuning: bool = False
    ) -> None:
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # One site's statistics in the batch norms would spoil every layer for all other pictures.
        self._network.train(not tuning)
        self._training, self._device = training, device
        self._mined: list[Array] = []
        self._bfloat16 = _has_bfloat16(device)
        dtype = torch.bfloat16 if self._bfloat16 else torch.float32
        self._optimizer = Optimizer(network, training.weight_decay, dtype)
        self._judge = _compiled(self._losses, device) if training.compile else self._losses
        can_fork = device.type == "cpu" and sys.platform == "linux"
        self._team = Team(list(network.parameters()), training.processes if can_fork else 1)
        if self._team.size > 1:
            torch.set_num_threads(1)  # a pool of threads does not survive a fork
        self.averaged = copy.deepcopy(network).eval()  # what is exported
        self.step = 0
        self.history: list[dict[str, float]] = []  # one row a round

    def run_round(self, stock: Stock, workers: int, on_step: Callable[[], object]) -> None:
        steps = range(self.step, min(self.step + self._training.round_steps, self._training.steps))
        batches = Batches(
            stock, self._mined, self._training.seed, -(-self._training.batch // self._team.size)
        )

        def lessons(rank: int) -> Iterator[tuple[list[float], list[Array]]]:
            fresh = DataLoader(replace(batches, rank=rank), None, sampler=steps[::2], num_workers=workers)
            return map(self._learn, islice(with_mirrors(fresh), len(steps)))

        if self._team.size > 1:
            self._backward(batches[self.step])  # compiles once, before the fork
        losses, mined = [], []
        with self._team.working(lambda rank: deque(lessons(rank), maxlen=0)):
            for parts, patches in lessons(0):
                losses.append(parts)
                mined += patches
                on_step()
        score_loss, box_loss = np.mean(losses, axis=0).tolist()
        if not np.isfinite(score_loss + box_loss):
            raise GoosesightError(f"training diverged before step {self.step}; lower the learning rate")
        self._mined = (self._mined + mined)[-MINED_KEPT:]
        self.history.append(
            {"step": self.step, "score_loss": score_loss, "box_loss": box_loss, "mined": len(mined)}
        )

    def _backward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        targets = [[maps.to(self._device) for maps in level] for level in batch.targets]
        parts, logits = self._judge(batch.images.to(self._device), targets)
        self._network.zero_grad()
        torch.autograd.backward(parts.sum())
        return parts, logits

    def _learn(self, batch: Batch) -> tuple[list[float], list[Array]]:
        parts, logits = self._backward(batch)
        self._team.average_gradients()
        self._optimizer.step(self._training.learning_rate * rate_share(self.step, self._training.steps))
        self.step += 1
        if self.step % AVERAGE_EVERY == 0 or self.step == self._training.steps:
            self._average(min(1.0, AVERAGE_EVERY / (AVERAGE_SPAN * self.step)))
        return parts.tolist(), mine(batch, logits)

    def _losses(self, images: Tensor, targets: list[list[Tensor]]) -> tuple[Tensor, Tensor]:
        """The parts of the loss, and the small head's logits."""
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16):
            outputs = self._network(images.contiguous(memory_format=torch.channels_last))
        return torch.stack(loss(outputs, targets)), outputs[0][0].detach()

    def _average(self, share: float) -> None:
        for mean, now in zip(
            self.averaged.state_dict().values(), self._network.state_dict().values(), strict=True
        ):
            if mean.is_floating_point():
                mean.lerp_(now, share)

    def save(self, path: Path) -> None:
        """Written beside the last checkpoint and then renamed, so that a cut never loses both."""
        state = {
            "network": self._network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "adam": self._optimizer.adam.state_dict(),
            "momenta": self._optimizer.momenta,
            "mined": torch.from_numpy(np.array(self._mined, np.uint8)),
            "step": self.step,
            "history": self.history,
        }
        partial = path.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(path)

    def restore(self, path: Path) -> None:
        try:
            state = torch.load(path, self._device, weights_only=True)
            self._network.load_state_dict(state["network"])
            self.averaged.load_state_dict(state["averaged"])
            self._optimizer.adam.load_state_dict(state["adam"])
            self._optimizer.momenta = state["momenta"]
            self._mined, self.step, self.history = (
                list(state["mined"].cpu().numpy()),
                state["step"],
                state["history"],
            )
        except Exception as error:  # torch raises half a dozen types for a damaged file
            raise GoosesightError(f"{path}: is not a usable checkpoint; train into a new folder") from error


def _compiled(losses: Losses, device: torch.device) -> Losses:
    """Compiled if this machine can. Without a compiler it trains all the same, only slower."""
    try:
        torch.compile(lambda x: x + 1)(torch.zeros(1, device=device))
    except RuntimeError as error:
        log.warning("training without torch.compile, which failed: %s", str(error).strip().partition("\n")[0])
        return losses
    return torch.compile(losses)


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
