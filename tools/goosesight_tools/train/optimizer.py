"""Muon (Jordan and others, 2024) for the convolutions: momentum, made orthogonal before each step.

Every direction of a layer then learns at one pace, which matters when training is short.
"""

import math

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
ADAM_RMS = 0.2  # the typical size of an AdamW step; matching it lets both share one learning rate
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # a quintic that drives singular values towards 1 in five rounds
WARM_UP = 0.02
MAX_WARM_UP_STEPS = 200
COOL_DOWN = 0.64
COOLING_POWER = 1.5  # gradient noise limits the loss, so more steps at a low rate pay


def orthogonalize(matrix: Tensor) -> Tensor:
    a, b, c = NEWTON_SCHULZ
    x: Tensor = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def rate_share(step: int, steps: int) -> float:
    """Of the full learning rate: up, level, then down."""
    cooling = math.pow((steps - step) / (COOL_DOWN * steps), COOLING_POWER)
    return min((step + 1) / min(WARM_UP * steps, MAX_WARM_UP_STEPS), 1.0, cooling)


class Optimizer:
    """Muon for the hidden convolutions; AdamW for heads and batch norms."""

    def __init__(self, network: nn.Module, weight_decay: float, dtype: torch.dtype = torch.float32) -> None:
        """`dtype` is that of the orthogonalization, for which bfloat16 is exact enough."""
        named = dict(network.named_parameters())
        hidden = [name for name, p in named.items() if p.ndim == 4 and name.endswith(".0.weight")]
        self._hidden = [named.pop(name) for name in hidden]
        self._decay, self._dtype = weight_decay, dtype
        self.momenta = [torch.zeros_like(weight) for weight in self._hidden]
        self.adam = torch.optim.AdamW(named.values(), betas=(0.9, 0.99), weight_decay=0, foreach=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        for weight, momentum in zip(self._hidden, self.momenta, strict=True):
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            update = orthogonalize(weight.grad.lerp(momentum, MOMENTUM).flatten(1).to(self._dtype)).float()
            weight.mul_(1 - rate * self._decay)
            weight.sub_(update.view(weight.shape), alpha=rate * ADAM_RMS * max(update.shape) ** 0.5)
