"""From examples to a verifier file, and the figures that say how far to trust it."""

import logging
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import onnx
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from goosesight.core.errors import GoosesightError
from goosesight.core.units import Array
from goosesight.detection.onnx_file import VERIFIER_KEY
from goosesight.detection.verifier import Classes
from goosesight_tools.datasets.outputs import make_folder
from goosesight_tools.verifier.classifiers import CLASSIFIERS, Fitted, Projection
from goosesight_tools.verifier.contest import Candidate, Table, hold_contest, winner
from goosesight_tools.verifier.examples import Examples, read_examples
from goosesight_tools.verifier.features import FEATURES
from goosesight_tools.verifier.graph import Graph

log = logging.getLogger(__name__)

ENOUGH_CROPS = 24  # of a class; with fewer, the threshold is mostly luck
USEFUL_SHARE = 0.5  # of the look-alikes, rejected


@dataclass(frozen=True)
class Trained:
    """A candidate, fitted on every crop."""

    candidate: Candidate
    project: Projection
    fitted: Fitted

    @classmethod
    def fit(cls, candidate: Candidate, table: Table) -> "Trained":
        rows, labels = table.rows(candidate.features)
        project = Projection.fit(rows)
        return cls(candidate, project, CLASSIFIERS[candidate.classifier](project(rows), labels))

    def scores(self, features: Array) -> Array:
        """By scikit-learn: what the file's graph must answer too."""
        scores: Array = softmax(self.fitted.scores(self.project(features)) + self.candidate.bias, axis=1)
        return scores

    def as_onnx(self, classes: Classes) -> bytes:
        graph, chosen = Graph(), self.candidate
        rows = self.project.nodes(graph, FEATURES[chosen.features](graph))
        scores = graph("Softmax", graph("Add", self.fitted.nodes(graph, rows), chosen.bias))
        model = graph.model({"scores": scores})
        stated = msgspec.to_builtins(classes) | {"features": chosen.features, "classifier": chosen.classifier}
        onnx.helper.set_model_props(model, {VERIFIER_KEY: msgspec.json.encode(stated).decode()})
        return bytes(model.SerializeToString())


def train_verifier(
    folder: Path, out: Path, targets: tuple[str, ...] = (), keep_clear: tuple[str, ...] = (), seed: int = 0
) -> str:
    """Writes `out`, and gives the report."""
    if out.exists():
        raise GoosesightError(f"{out}: already exists; remove it, or name a new file such as site.onnx")
    examples, rng = read_examples(folder, targets, keep_clear), np.random.default_rng(seed)
    make_folder(out.parent)
    table = Table.of(examples, rng)
    candidates = hold_contest(examples, table, rng)
    chosen = winner(candidates)
    out.write_bytes(Trained.fit(chosen, table).as_onnx(examples.classes))
    _warn(examples, chosen)
    return "\n".join([*_contest_lines(examples, candidates, chosen), "", *_class_lines(examples, chosen)])


def _warn(examples: Examples, chosen: Candidate) -> None:
    if (counts := np.bincount(examples.labels)).min() < ENOUGH_CROPS:
        name = examples.classes.names[counts.argmin()]
        log.warning("%s has only %d crops: trust neither the figures nor the threshold", name, counts.min())
    if (rejected := _shares(examples, chosen)[1]) is not None and rejected < USEFUL_SHARE:
        log.warning("it rejects few look-alikes; check how the crops are sorted, and add more")


def _shares(examples: Examples, candidate: Candidate) -> tuple[float, float | None]:
    """Of the targets, those let through; of the look-alikes, if there are any, those rejected."""
    classes, labels, answers = examples.classes, examples.labels, candidate.answers
    target = np.isin(classes.names, classes.targets)
    reject = ~np.isin(classes.names, classes.targets + classes.keep_clear)
    rejected = float(reject[answers[reject[labels]]].mean()) if reject.any() else None
    return float(target[answers[target[labels]]].mean()), rejected


def _contest_lines(examples: Examples, candidates: list[Candidate], chosen: Candidate) -> list[str]:
    lines = [f"Cross-validation on {len(examples.labels)} crops, split by {examples.grouped_by}."]
    if examples.grouped_by == "crop":
        lines.append("If several crops show the same thing, these figures are too good.")
    lines += ["", f"{'features':10} {'classifier':18}    AUC  targets kept  look-alikes rejected"]
    for one in candidates:
        kept, rejected = _shares(examples, one)
        cells = f"{one.auc:6.3f} {kept:13.2f} {'-' if rejected is None else f'{rejected:.2f}':>21}"
        lines.append(f"{one.features:10} {one.classifier:18} {cells}" + "  <- chosen" * (one is chosen))
    return lines


def _class_lines(examples: Examples, chosen: Candidate) -> list[str]:
    classes, pair = examples.classes, (examples.labels, chosen.answers)
    figures = np.transpose(precision_recall_fscore_support(*pair, zero_division=0)[:3])
    roles = dict.fromkeys(classes.targets, "passes") | dict.fromkeys(classes.keep_clear, "keep-clear")
    width = max(5, *map(len, classes.names))
    lines = [
        "Confusion matrix of the chosen one: a row for each folder, a column for each answer.",
        "",
        " ".join(f"{name:>{width}}" for name in ("", *classes.names))
        + "  precision  recall    F1  in flight",
    ]
    for name, row, (precision, recall, f1) in zip(
        classes.names, confusion_matrix(*pair), figures, strict=True
    ):
        counts = " ".join(f"{count:{width}}" for count in row)
        role = roles.get(name, "rejected")
        lines.append(f"{name:{width}} {counts} {precision:10.2f} {recall:7.2f} {f1:5.2f}  {role}")
    return lines
