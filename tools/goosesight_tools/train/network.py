"""The detector: plain convolutions and ReLU, which every runtime fuses and INT8 barely hurts."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from goosesight.detection.preprocess import Recipe

# Centred on the padding grey, so that a letterbox and a convolution's own zero padding look alike.
PREPROCESS = Recipe(mean=(114 / 255,) * 3, std=(0.25,) * 3)
PRIOR_LOGIT = -4.6  # 1% everywhere at first, or empty cells swamp the early steps


@dataclass(frozen=True)
class Level:
    """One head: its grid, and the objects it answers for, by their longer side."""

    stride: int
    min_px: float
    max_px: float

    @property
    def unit_px(self) -> float:
        """The size that an output of 0 stands for."""
        return 4.0 * self.stride


SMALL, LARGE = LEVELS = Level(4, 4, 60), Level(16, 40, 192)

Maps = tuple[Tensor, Tensor]  # (B, classes, H, W) logits; (B, 4, H, W) centre offset in cells and log size


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (kernel // 2) if stride < 4 else 1
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, channels: int, dilation: int = 1) -> None:
        super().__init__()
        self.block = _block(channels, channels, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = x + self.block(x)
        return total


class _Head(nn.Module):
    """Scores and boxes have a convolution each, so that no INT8 scale has to span both."""

    def __init__(self, channels: int, classes: int, split: int) -> None:
        super().__init__()
        self.split = split  # each feature answers for split x split cells: a finer grid at almost no cost
        self.scores = nn.Conv2d(channels, classes * split**2, 1)
        self.boxes = nn.Conv2d(channels, 4 * split**2, 1)
        for convolution, bias in ((self.scores, PRIOR_LOGIT), (self.boxes, 0.0)):
            assert convolution.bias is not None
            nn.init.normal_(convolution.weight, std=0.01)
            nn.init.constant_(convolution.bias, bias)

    def forward(self, x: Tensor) -> Maps:
        scores, boxes = self.scores(x), self.boxes(x)
        if self.split == 1:
            return scores, boxes
        return functional.pixel_shuffle(scores, self.split), functional.pixel_shuffle(boxes, self.split)


class Network(nn.Module):
    """Channel counts are multiples of 16, the width of a CPU vector and of an INT8 tensor-core tile."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.down8 = nn.Sequential(_block(3, 32, 5, 4), _block(32, 48, stride=2), _Residual(48))
        self.down16 = nn.Sequential(_block(48, 64, stride=2), _Residual(64))
        self.down32 = nn.Sequential(
            _block(64, 96, stride=2), _Residual(96), _Residual(96, dilation=2), _block(96, 64, 1)
        )
        self.up16 = _Residual(64)
        self.across = _block(64, 48, 1)
        self.up8 = nn.Sequential(_block(48, 32), _block(32, 64, 1))
        self.small = _Head(64, classes, split=2)
        self.large = _Head(64, classes, split=1)

    def forward(self, images: Tensor) -> list[Maps]:
        """One pair of maps for each of LEVELS. Height and width must be multiples of 32."""
        fine = self.down8(images)
        middle = self.down16(fine)
        wide = self.up16(middle + _double(self.down32(middle)))
        return [self.small(self.up8(fine + _double(self.across(wide)))), self.large(wide)]

    def large_only(self, images: Tensor) -> Maps:
        """The second of `forward`'s answers, for a height and width that need not be multiples of 32."""
        middle = self.down16(self.down8(images))
        context = functional.interpolate(self.down32(middle), size=middle.shape[2:])
        maps: Maps = self.large(self.up16(middle + context))
        return maps


def _double(x: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(x, scale_factor=2.0)
    return doubled


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
