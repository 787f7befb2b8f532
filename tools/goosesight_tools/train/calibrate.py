"""Turn raw scores into probabilities and choose the default threshold, on validation scenes."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from goosesight.core.units import Array
from goosesight_tools.datasets.recipe import Limits
from goosesight_tools.datasets.sources import PictureSet
from goosesight_tools.evaluate.scoring import match, mistaken_scores
from goosesight_tools.evaluate.trial import Trial
from goosesight_tools.train.graph import Calibration

MIN_EXAMPLES = 10  # right ones, and wrong ones, to fit two numbers on
FIT_FROM_SCORE = 0.02  # the swarm of detections below this is never used, and would decide the fit
THRESHOLD_RANGE = (0.3, 0.99)
AMPLE_TARGETS, AMPLE_TARGET_FREE = 100, 50


def is_ample(sets: Sequence[PictureSet], target: str) -> bool:
    """Whether these real pictures can improve on a calibration that was fitted on many scenes."""
    real = [picture for group in sets if group.source.kind != "simulated" for picture in group.pictures]
    counts = [picture.labels.count(target) for picture in real]
    return sum(counts) >= AMPLE_TARGETS and counts.count(0) >= AMPLE_TARGET_FREE


def calibrate(trial: Trial, limits: Limits) -> Calibration | None:
    """`trial` is of a model with the default Calibration. None if it holds too little to go by."""
    matches = match(trial.real + trial.pasted or trial.simulated, trial.target)
    scores, correct = (
        values[matches.scores >= FIT_FROM_SCORE] for values in (matches.scores, matches.correct)
    )
    if min(correct.sum(), (~correct).sum()) < MIN_EXAMPLES:
        return None
    temperature, bias = fit_temperature(scores, correct)
    # With no target-free picture to judge by, the wrong boxes on the others are the false alarms.
    frames = trial.target_free or trial.real or trial.simulated
    alarms, people = match(frames, trial.target), mistaken_scores(trial.real, "person", trial.target)
    raw = max(
        score_to_beat(alarms.scores[~alarms.correct], limits.false_alarms_per_frame * len(frames)),
        score_to_beat(people, limits.people_as_targets * len(people)),
    )
    threshold = math.floor(100 * expit(logit(raw) / temperature + bias) + 1) / 100
    return Calibration(
        round(Calibration.temperature * temperature, 3), bias, float(np.clip(threshold, *THRESHOLD_RANGE))
    )


def fit_temperature(scores: Array, correct: Array) -> tuple[float, float]:
    """The likeliest temperature and bias. Focal loss shifts scores as well as flattening them."""
    logits = logit(scores.clip(1e-6, 1 - 1e-6))

    def surprise(guess: Array) -> float:
        scaled = logits / guess[0] + guess[1]
        return float(np.mean(np.logaddexp(0, scaled) - correct * scaled))

    temperature, bias = minimize(surprise, [1.0, 0.0], bounds=[(0.2, 5), (-5, 5)]).x
    return round(float(temperature), 3), round(float(bias), 3)


def score_to_beat(mistakes: Array, allowed: float) -> float:
    """The score above which so few `mistakes` remain that new scenes should also stay within `allowed`.

    A count of n varies by its square root, and by more when mistakes come in clusters, as those of one
    scene do. So n + 2 sqrt(n) is what must fit.
    """
    count = math.floor((math.sqrt(allowed + 1) - 1) ** 2)
    return float(np.sort(mistakes)[::-1][count]) if count < len(mistakes) else 0.0
