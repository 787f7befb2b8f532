"""Writes what a trial measured as the model's card."""

import os
from pathlib import Path

import msgspec

from goosesight.core.drift import MIN_PICTURES, Normal, look_at
from goosesight.core.errors import GoosesightError
from goosesight.detection.card import Card, Rung, card_path, network_zoom
from goosesight.detection.model import Model
from goosesight_tools.evaluate.figures import Figures
from goosesight_tools.evaluate.ladder import FRAME_SIZE
from goosesight_tools.evaluate.scoring import match
from goosesight_tools.evaluate.trial import Trial


def check_card_place(path: Path) -> None:
    """Before the trial, which takes a while."""
    if path.exists():
        raise GoosesightError(f"{path}: already exists; delete it to measure the model again")
    if not os.access(path.parent, os.W_OK):
        raise GoosesightError(f"{path}: its folder cannot be written; copy the model to one that can")


def write_card(model: Model, trial: Trial, figures: Figures) -> list[str]:
    """Returns what to tell the user: where it is, and what it lacks."""
    card, path = measure_card(model, trial, figures), card_path(model.path)
    path.write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")
    lines = [f"Wrote {path}"]
    if not card.ladder:
        lines.append("It has no ladder for `plan`: that needs labelled photos, --ground and a ladder pass.")
    if card.normal.brightness is None:
        lines.append(f"It cannot flag drift: that needs {MIN_PICTURES} pictures or more.")
    return lines


def measure_card(model: Model, trial: Trial, figures: Figures) -> Card:
    zoom, min_score = network_zoom(model, *FRAME_SIZE), figures.min_score
    overhead = [one for source, outcomes in trial.sets if source.kind == "overhead" for one in outcomes]
    looks = [
        look_at(one.picture.load()[0], one.scores[one.labels == trial.target], min_score)
        for one in trial.real + trial.simulated
    ]
    return Card(
        sha256=model.sha256,
        min_score=min_score,
        ladder=tuple(
            Rung(round(span_px * zoom, 2), round(row.ap or 0, 3), round(row.recall or 0, 3))
            for span_px, row in figures.ladder.items()
        ),
        overhead_recall=match(overhead, trial.target).recall(min_score) if overhead else None,
        normal=Normal.of(looks, min_score),
    )
