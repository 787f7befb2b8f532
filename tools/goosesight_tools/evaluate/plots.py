"""The plots of an evaluation. Figures are made without pyplot, so no display is needed."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from goosesight_tools.evaluate.figures import Figures
from goosesight_tools.evaluate.ladder import range_m
from goosesight_tools.evaluate.scoring import Matches, match
from goosesight_tools.evaluate.trial import Trial

RELIABILITY_BINS = 8
MIN_PER_BIN = 5  # fewer detections say nothing of a rate


def write_plots(trial: Trial, figures: Figures, folder: Path) -> None:
    groups = {"real, unpasted": trial.real, "ladder": trial.pasted, "simulated": trial.simulated}
    pooled = {name: match(outcomes, trial.target) for name, outcomes in groups.items() if outcomes}
    curves = {source.path: match(outcomes, trial.target) for source, outcomes in trial.sets}
    curves |= {f"ladder, {span} px": match(outcomes, trial.target) for span, outcomes in trial.ladder.items()}
    plots = {
        "precision_recall": _precision_recall(curves, figures),
        "reliability": _reliability(pooled),
        "confusion": _confusion(figures, "real, unpasted" if trial.real else "simulated"),
    }
    if figures.ladder:
        plots["ladder"] = _ladder(figures)
    for name, figure in plots.items():
        figure.savefig(folder / f"{name}.png", dpi=110)


def new_plot(title: str, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((7, 5), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    return figure, axes


def _precision_recall(curves: dict[str, Matches], figures: Figures) -> Figure:
    title = f"{figures.classes[0]}: dots mark the threshold, {figures.min_score:g}"
    figure, axes = new_plot(title, "recall", "precision")
    for name, matches in curves.items():
        if matches.ap is None:
            continue
        found = matches.correct.cumsum()
        recall, precision = found / len(matches.truth_scores), found / np.arange(1, len(found) + 1)
        style = "--" if name.startswith("ladder") else "-"
        (line,) = axes.plot(recall, precision, style, label=f"{Path(name).name} (AP {matches.ap:.2f})")
        kept = int((matches.scores >= figures.min_score).sum())
        axes.plot(recall[:kept][-1:], precision[:kept][-1:], "o", color=line.get_color())
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    if axes.lines:
        axes.legend(loc="lower left", fontsize="small")
    return figure


def _reliability(groups: dict[str, Matches]) -> Figure:
    figure, axes = new_plot(
        "Does a score mean what it says?", "mean score", "share of detections that are right"
    )
    axes.plot([0, 1], [0, 1], ":", color="grey", label="perfectly calibrated")
    for name, matches in groups.items():
        bins = np.minimum(matches.scores * RELIABILITY_BINS, RELIABILITY_BINS - 1).astype(int)
        counts = np.bincount(bins)
        full = counts >= MIN_PER_BIN
        score, right = (np.bincount(bins, v)[full] / counts[full] for v in (matches.scores, matches.correct))
        axes.plot(score, right, "o-", label=name)
    axes.legend(loc="upper left")
    return figure


def _confusion(figures: Figures, pictures: str) -> Figure:
    counts, names = np.array(figures.confusion), [*figures.classes, "nothing"]
    figure, axes = new_plot(
        f"Boxes at threshold {figures.min_score:g}: {pictures}",
        "detected as (shade: share of the row)",
        "labelled as",
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.grid(False)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    for (row, column), count in list(np.ndenumerate(counts))[:-1]:
        color = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=color)
    return figure


def _ladder(figures: Figures) -> Figure:
    figure, axes = new_plot("Range ladder: shrunk and pasted photos", "range for a D455 at 640x480, m", "")
    ranges_m, rows = [range_m(span) for span in figures.ladder], figures.ladder.values()
    aps = [row.ap or 0 for row in rows]
    axes.plot(ranges_m, aps, "o-", label=f"AP at IoU {figures.match_iou:g}")
    axes.plot(ranges_m, [row.recall or 0 for row in rows], "s--", label=f"recall at {figures.min_score:g}")
    for span, x, y in zip(figures.ladder, ranges_m, aps, strict=True):
        axes.annotate(f"{span} px", (x, y), (3, 6), textcoords="offset points")
    axes.set(xlim=(0, max(ranges_m) + 2), ylim=(0, 1.05))
    axes.legend(loc="best")
    return figure
