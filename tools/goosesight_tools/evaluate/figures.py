"""A trial's figures at one threshold, as data and as a table."""

from collections.abc import Sequence
from dataclasses import dataclass

from goosesight.detection.detector import MAX_DETECTIONS
from goosesight_tools.evaluate.ladder import range_m
from goosesight_tools.evaluate.scoring import MATCH_IOU, Outcome, confusion, match, mistaken_scores
from goosesight_tools.evaluate.trial import Trial


@dataclass(frozen=True)
class Row:
    """One class on one set of pictures. None is a figure that those pictures cannot give."""

    name: str
    label: str
    pictures: int
    boxes: int
    ap: float | None
    ap_coco: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    false_alarms_per_frame: float


@dataclass(frozen=True)
class Figures:
    min_score: float
    match_iou: float
    ladder: dict[int, Row]
    real: list[Row]
    simulated: list[Row]
    target_free: Row | None
    crowded_pictures: int  # reached the service's limit on boxes, which cuts the tail off AP
    people: int
    people_as_targets: int
    classes: list[str]
    confusion: list[list[int]]  # on real pictures if there are any; see scoring.confusion


def summarize(trial: Trial, min_score: float) -> Figures:
    real: list[Row] = []
    simulated: list[Row] = []
    for source, outcomes in trial.sets:
        present = {label for outcome in outcomes for label in outcome.picture.labels} | {trial.target}
        rows = [_row(source.path, outcomes, label, min_score) for label in trial.classes if label in present]
        (simulated if source.kind == "simulated" else real).extend(rows)
    people = mistaken_scores(trial.real, "person", trial.target)
    return Figures(
        min_score=min_score,
        match_iou=MATCH_IOU,
        ladder={
            span: _row(f"{span} px ({range_m(span):.0f} m)", outcomes, trial.target, min_score)
            for span, outcomes in trial.ladder.items()
        },
        real=real,
        simulated=simulated,
        target_free=_row("all", trial.target_free, trial.target, min_score) if trial.target_free else None,
        crowded_pictures=sum(
            len(o.scores) >= MAX_DETECTIONS for o in trial.real + trial.pasted + trial.simulated
        ),
        people=len(people),
        people_as_targets=int((people >= min_score).sum()),
        classes=list(trial.classes),
        confusion=confusion(trial.real or trial.simulated, trial.classes, min_score).tolist(),
    )


def _row(name: str, outcomes: Sequence[Outcome], label: str, min_score: float) -> Row:
    matches = match(outcomes, label)
    return Row(
        name=name,
        label=label,
        pictures=len(outcomes),
        boxes=len(matches.truth_scores),
        ap=matches.ap,
        ap_coco=matches.ap_coco,
        precision=matches.precision(min_score),
        recall=matches.recall(min_score),
        f1=matches.f1(min_score),
        false_alarms_per_frame=matches.false_alarms(min_score) / len(outcomes),
    )


def as_text(figures: Figures) -> str:
    groups = {
        "Range ladder (pasted)": list(figures.ladder.values()),
        "Real, unpasted": figures.real,
        "Simulated": figures.simulated,
    }
    width = max(len(name) for title, rows in groups.items() for name in (title, *(row.name for row in rows)))
    columns = ("pictures", "boxes", "AP", "AP50:95", "precision", "recall", "F1", "false/frame")
    lines = [f"Threshold {figures.min_score:g}; boxes match at IoU {figures.match_iou:g}."]
    for title, rows in groups.items():
        if rows:
            lines += ["", f"{title:{width}}  {'class':8}" + "".join(f"  {name:>5}" for name in columns)]
        for row in rows:
            shares = row.ap, row.ap_coco, row.precision, row.recall, row.f1, row.false_alarms_per_frame
            cells = [row.pictures, row.boxes, *("-" if share is None else f"{share:.3f}" for share in shares)]
            padded = (f"  {cell:>{max(len(name), 5)}}" for cell, name in zip(cells, columns, strict=True))
            lines.append(f"{row.name:{width}}  {row.label:8}" + "".join(padded))
    return "\n".join([*lines, "", *_safety_lines(figures)]).rstrip()


def _safety_lines(figures: Figures) -> list[str]:
    lines, target = [], figures.classes[0]
    if free := figures.target_free:
        rate = free.false_alarms_per_frame
        lines.append(f"False alarms a frame on {free.pictures} real pictures with no {target}: {rate:.3f}")
    if people := figures.people:
        boxed = figures.people_as_targets
        lines.append(f"Real people boxed as {target}: {boxed} of {people} ({boxed / people:.2%})")
    if crowded := figures.crowded_pictures:
        lines.append(f"{crowded} pictures reached the limit of {MAX_DETECTIONS} boxes, so AP may read low.")
    return lines
