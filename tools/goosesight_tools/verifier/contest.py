"""Tries every classifier on every kind of feature by cross-validation, and sets the threshold for recall."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from goosesight.core.units import Array
from goosesight.detection.verifier import Classes
from goosesight_tools.verifier.augment import varied
from goosesight_tools.verifier.classifiers import CLASSIFIERS, Projection
from goosesight_tools.verifier.examples import Examples
from goosesight_tools.verifier.features import extract

FOLDS = 5
MAX_COPIES, MAX_ROWS = 10, 4800  # of a crop, itself included; and in all
# The threshold rejects this share of the look-alikes' copies, unless that is too near the targets or
# needlessly far from them. Fifty geese cannot show where the worst in a hundred lies, so their spread tells.
REJECTED_SHARE = 0.8
LEAST_SIGMAS, MOST_SIGMAS = 1.65, 3.0
TIE = 1e-4  # a drawn vote spares the box
# On a hundred crops, luck alone gives some candidate a lead. To win it must halve the first one's errors.
DECISIVE_SHARE, DECISIVE_AUC = 0.5, 0.01


@dataclass(frozen=True)
class Table:
    """Features of shape (crops, copies, features), by their kind. Copy 0 is the crop itself."""

    features: dict[str, Array]
    labels: Array

    @classmethod
    def of(cls, examples: Examples, rng: np.random.Generator) -> "Table":
        count = len(examples.crops)
        copies = min(MAX_COPIES, MAX_ROWS // count)
        batch = np.array([varied(crop, rng) if n else crop for crop in examples.crops for n in range(copies)])
        features = {kind: rows.reshape(count, copies, -1) for kind, rows in extract(batch).items()}
        return cls(features, examples.labels)

    def rows(self, kind: str, crops: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Every copy of these crops, and its label."""
        chosen = self.features[kind][crops]
        return chosen.reshape(-1, chosen.shape[2]), self.labels[crops].repeat(chosen.shape[1])


@dataclass(frozen=True)
class Candidate:
    """Judged on crops that it was not trained on."""

    features: str
    classifier: str
    bias: Array  # for each class, added to its score: the threshold
    answers: Array  # for each crop, with that bias
    auc: float  # of the targets against all else, on the varied copies too


def hold_contest(examples: Examples, table: Table, rng: np.random.Generator) -> list[Candidate]:
    shape = (*next(iter(table.features.values())).shape[:2], len(examples.classes.names))
    scores: dict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(shape))
    fold_of = folds(examples.labels, examples.groups, rng)
    for kind in table.features:
        for held in (fold_of == fold for fold in np.unique(fold_of)):
            rows, labels = table.rows(kind, ~held)
            project = Projection.fit(rows)
            rows, unseen = project(rows), project(table.rows(kind, held)[0])
            for name, fit in CLASSIFIERS.items():
                scores[kind, name][held] = fit(rows, labels).scores(unseen).reshape(-1, *shape[1:])
    return [_judge(*names, found, examples) for names, found in scores.items()]


def folds(labels: Array, groups: Array, rng: np.random.Generator) -> Array:
    """Each crop's fold. Groups stay whole, and no fold holds the whole of a class."""
    splitter = StratifiedGroupKFold(
        min(FOLDS, len(set(groups))), shuffle=True, random_state=int(rng.integers(2**31))
    )
    fold_of = np.zeros(len(labels), int)
    for fold, (_, held) in enumerate(splitter.split(labels, labels, groups)):
        fold_of[held] = fold
    for label in np.unique(labels):
        if len(set(fold_of[mine := labels == label])) == 1:
            fold_of[groups == groups[mine][0]] = fold_of.max() + 1
    return fold_of


def _judge(features: str, classifier: str, scores: Array, examples: Examples) -> Candidate:
    is_target = np.isin(examples.classes.names, examples.classes.targets)
    wanted = is_target[examples.labels]
    auc = roc_auc_score(wanted.repeat(scores.shape[1]), _lead(scores, is_target).ravel())
    bias = recall_bias(scores, examples.labels, examples.classes)
    return Candidate(features, classifier, bias, (scores[:, 0] + bias).argmax(axis=1), float(auc))


def recall_bias(scores: Array, labels: Array, classes: Classes) -> Array:
    """The head start over rejected classes with which nearly every target wins.

    Keep-clear classes get it too, so that sparing geese never turns a swan into one.
    """
    spared = np.isin(classes.names, classes.targets + classes.keep_clear)
    if spared.all():
        return np.zeros(len(spared))
    leads = _lead(scores, spared)
    targets, rejects = leads[np.isin(classes.names, classes.targets)[labels]], leads[~spared[labels]]
    lowest, highest = (targets.mean() - sigmas * targets.std() for sigmas in (MOST_SIGMAS, LEAST_SIGMAS))
    threshold = np.clip(np.quantile(rejects, REJECTED_SHARE), lowest, highest)
    bias: Array = spared * (max(-threshold, 0.0) + TIE)
    return bias


def _lead(scores: Array, side: Array) -> Array:
    """Of the best class on that side over the best of the others."""
    lead: Array = scores[..., side].max(axis=-1) - scores[..., ~side].max(axis=-1)
    return lead


def winner(candidates: list[Candidate]) -> Candidate:
    """The first is the one that does best on most sites, and stays unless it is clearly beaten."""
    first, best = candidates[0], max(candidates, key=lambda candidate: candidate.auc)
    return best if best.auc - first.auc > max(DECISIVE_AUC, DECISIVE_SHARE * (1 - first.auc)) else first
