"""Compares targets with the truth."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from goosesight.core.result import Target
from goosesight_tools.sim.simulation import Sighting

Match = tuple[Target, Sighting]


def horizontal_error_m(target: Target, animal: Sighting) -> float:
    if target.position_m is None or target.reference != "local_ned":
        return math.inf
    return math.dist(target.position_m[:2], animal.position_ned_m[:2])


def match(targets: Sequence[Target], animals: Sequence[Sighting], within_m: float) -> list[Match]:
    """The one-to-one pairing with the least squared error. A goose never pairs with a person or a dog."""
    errors_m = np.full((len(targets), len(animals)), within_m)
    for row, target in enumerate(targets):
        for column, animal in enumerate(animals):
            if (target.role == "target") == (animal.label == "goose"):
                errors_m[row, column] = min(horizontal_error_m(target, animal), within_m)
    pairs = zip(*linear_sum_assignment(errors_m**2), strict=True)
    return [(targets[row], animals[column]) for row, column in pairs if errors_m[row, column] < within_m]


def idf1(frames: Sequence[tuple[Sequence[Target], Sequence[Sighting]]], within_m: float) -> float:
    """Ristani's identity F1: each animal is given the one track that follows it longest."""
    together = Counter(
        (target.id, animal.id)
        for targets, animals in frames
        for target in targets
        for animal in animals
        if horizontal_error_m(target, animal) <= within_m
    )
    counts = np.zeros(np.max([(0, 0), *together], axis=0) + 1)
    for pair, count in together.items():
        counts[pair] = count
    followed = float(counts[linear_sum_assignment(counts, maximize=True)].sum())
    return 2 * followed / max(1, sum(len(targets) + len(animals) for targets, animals in frames))
