"""How small an animal a model still finds often enough, by the ladder on its card."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from goosesight.core.errors import GoosesightError
from goosesight.detection.card import Card, Rung
from goosesight.detection.model import Model

# Cautious on purpose: general-purpose nano models find next to nothing at 16 px.
UNMEASURED_PX = 32.0


@dataclass(frozen=True)
class Acuity:
    min_px: float  # at the network's input
    recall: float  # in one look, at that size
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: Model, card: Card | None, recall: float, min_px: float | None) -> "Acuity":
        """The size at which the ladder reaches `recall`, or else its recall at `min_px`."""
        if card is None or not card.ladder:
            min_px = min_px or UNMEASURED_PX
            note = (
                f"{model.path.name} has {'no ladder on its' if card else 'no'} card, so it is ASSUMED to "
                f"find {recall:.0%} of the animals of {min_px:g} px; measure it with `model eval --card`."
            )
            return cls(min_px, recall, (note,))
        rungs = sorted(card.ladder, key=lambda rung: rung.span_px)
        if min_px is not None:
            return cls._at(rungs, min_px)
        if (span_px := _span_px(rungs, recall)) is None:
            raise GoosesightError(
                f"{model.path}: its recall is at most {max(rung.recall for rung in rungs):g} on the ladder, "
                f"never {recall:g}; lower --recall, or use a better model"
            )
        return cls(span_px, max(recall, rungs[0].recall))

    @classmethod
    def _at(cls, rungs: Sequence[Rung], span_px: float) -> "Acuity":
        spans_px, recalls = zip((0, 0), *((rung.span_px, rung.recall) for rung in rungs), strict=True)
        note = f"The ladder stops at {spans_px[1]:g} px; below that, recall is ASSUMED to fall with size."
        return cls(span_px, float(np.interp(span_px, spans_px, recalls)), (note,) * (span_px < spans_px[1]))


def _span_px(rungs: Sequence[Rung], recall: float) -> float | None:
    """Never below the lowest rung, where nothing was measured."""
    if rungs[0].recall >= recall:
        return rungs[0].span_px
    for low, high in itertools.pairwise(rungs):
        if high.recall >= recall:
            return float(np.interp(recall, (low.recall, high.recall), (low.span_px, high.span_px)))
    return None
