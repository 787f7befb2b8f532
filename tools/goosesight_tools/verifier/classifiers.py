"""Four of scikit-learn's classifiers, and the arithmetic of each as ONNX nodes.

Each is `basis(x) @ weights + bias`, a handful of whole-array operators whatever the size of the training set.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
import onnx
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from goosesight.core.units import Array
from goosesight_tools.verifier.graph import Graph

COMPONENTS = 96  # bounds the time of fitting, and of a crop in flight
LEAST_SPREAD = 0.1  # of the mean spread: a feature that was silent in training must not be deafening later
SVM_C, SVM_GAMMA, LINEAR_C = 2.0, 0.25, 8.0  # for projected features, whose variances add up to about 1
NEIGHBOURS = 25  # about three crops, with their varied copies
STUMPS = 60


@dataclass(frozen=True)
class Projection:
    """Standardizes features and keeps their principal components."""

    mean: Array
    matrix: Array

    @classmethod
    def fit(cls, table: Array) -> "Projection":
        mean, spread = table.mean(axis=0), table.std(axis=0)
        scale = np.maximum(spread, LEAST_SPREAD * spread.mean() + 1e-6) * len(spread) ** 0.5
        pca = PCA(min(COMPONENTS, *table.shape), svd_solver="randomized", iterated_power=2, random_state=0)
        with np.errstate(invalid="ignore"):  # blank crops have no variance to share out
            return cls(mean, (pca.fit((table - mean) / scale).components_ / scale).T.astype(np.float32))

    def __call__(self, table: Array) -> Array:
        projected: Array = (table - self.mean) @ self.matrix
        return projected

    def nodes(self, graph: Graph, table: str) -> str:
        return graph("MatMul", graph("Sub", table, self.mean), self.matrix)


@dataclass(frozen=True)
class Fitted:
    """Both give (N, classes) scores, of which the highest wins."""

    scores: Callable[[Array], Array]  # by scikit-learn
    nodes: Callable[[Graph, str], str]


def svm(rows: Array, labels: Array) -> Fitted:
    model = OneVsRestClassifier(SVC(C=SVM_C, gamma=SVM_GAMMA, class_weight="balanced")).fit(rows, labels)
    weights = np.zeros((len(rows), len(model.estimators_)))
    for column, one in zip(weights.T, model.estimators_, strict=True):
        column[one.support_] = one.dual_coef_[0]
    support, bias = weights.any(axis=1), np.concatenate([one.intercept_ for one in model.estimators_])

    def nodes(graph: Graph, x: str) -> str:
        kernel = graph("Exp", graph("Mul", _squared_distances(graph, x, rows[support]), -SVM_GAMMA))
        return graph("Gemm", kernel, _by_class(weights[support]), _by_class(bias[None]))

    return Fitted(_decisions(model), nodes)


def linear(rows: Array, labels: Array) -> Fitted:
    model = LogisticRegression(C=LINEAR_C, class_weight="balanced", max_iter=1000).fit(rows, labels)
    weights, bias = _by_class(model.coef_.T), _by_class(model.intercept_[None])
    return Fitted(_decisions(model), lambda graph, x: graph("Gemm", x, weights, bias))


def neighbours(rows: Array, labels: Array) -> Fitted:
    count = min(NEIGHBOURS, int(np.bincount(labels).min()))
    model = KNeighborsClassifier(count, algorithm="brute").fit(rows, labels)

    def nodes(graph: Graph, x: str) -> str:
        nearest = graph("TopK", _squared_distances(graph, x, rows), [count], largest=0)
        votes = graph("Gather", np.eye(len(model.classes_))[labels], nearest)
        return graph("ReduceMean", votes, axes=[1], keepdims=0)

    return Fitted(model.predict_proba, nodes)


def boosting(rows: Array, labels: Array) -> Fitted:
    stump = DecisionTreeClassifier(max_depth=1, max_features=0.25)
    model = AdaBoostClassifier(stump, n_estimators=STUMPS, random_state=0).fit(rows, labels)
    trees, classes = [one.tree_ for one in model.estimators_], len(model.classes_)
    shares = model.estimator_weights_[: len(trees), None] / model.estimator_weights_.sum()
    # SAMME: a stump gives its share to the class of its leaf, and takes as much from the others together.
    ballots = (np.eye(classes) * classes - 1) / (classes - 1)
    below, above = (
        shares * ballots[[tree.value[side[0]].argmax() for tree, side in zip(trees, sides, strict=True)]]
        for sides in ([tree.children_left for tree in trees], [tree.children_right for tree in trees])
    )

    def nodes(graph: Graph, x: str) -> str:
        asked = graph("Gather", x, [max(tree.feature[0], 0) for tree in trees], axis=1)
        over = graph("Greater", asked, [tree.threshold[0] for tree in trees])
        return graph("Gemm", graph("Cast", over, to=onnx.TensorProto.FLOAT), above - below, below.sum(axis=0))

    return Fitted(_decisions(model), nodes)


def _squared_distances(graph: Graph, x: str, rows: Array) -> str:
    across = graph("Gemm", x, -2 * rows.T, (rows**2).sum(axis=1))
    return graph("Add", across, graph("ReduceSumSquare", x, axes=[1]))


def _decisions(model: Any) -> Callable[[Array], Array]:
    return lambda rows: _by_class(model.decision_function(rows).reshape(len(rows), -1))


def _by_class(columns: Array) -> Array:
    """For two classes scikit-learn keeps only the second's lead over the first."""
    return np.hstack([-columns, columns]) / 2 if columns.shape[1] == 1 else columns


CLASSIFIERS: Mapping[str, Callable[[Array, Array], Fitted]] = MappingProxyType(
    {"RBF SVM": svm, "linear": linear, "nearest neighbours": neighbours, "AdaBoost": boosting}
)
