"""Tells a detector's family from the shapes of its outputs."""

from collections.abc import Sequence

from goosesight.detection.coco import COCO_NAMES
from goosesight.detection.preprocess import Recipe
from goosesight.detection.settings import Layout

Shape = tuple[int, ...]

STRIDES = (8, 16, 32)
PYRAMIDS = (STRIDES, (*STRIDES, 64), (4, *STRIDES), (16, 32))
YOLOV5_ANCHORS = 3
MAX_END_TO_END_ROWS = 1000  # exporters keep the best 100 or 300
# Columns of a row that are not class scores.
BOX_COLUMNS: dict[Layout, int] = {"yolov8": 4, "yolov5": 5, "yolox": 5, "yolox_decoded": 5}

_YOLOX = Recipe(color_order="bgr", scale=1.0, padding="corner")
CUSTOMARY_RECIPES: dict[Layout, Recipe] = {
    "yolov8": Recipe(),
    "yolov5": Recipe(),
    "end_to_end": Recipe(),
    "yolox": _YOLOX,
    "yolox_decoded": _YOLOX,
    "detr": Recipe(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225), padding="stretch"),
    "detr_sigmoid": Recipe(padding="stretch"),
}


def cell_count(width: int, height: int, strides: Sequence[int] = STRIDES) -> int:
    return sum(-(-width // stride) * -(-height // stride) for stride in strides)


def guess_layout(
    shapes: Sequence[Shape], size: tuple[int, int], classes: int | None, has_exp: bool
) -> Layout | None:
    """None where the shapes fit no family, or fit two. `classes` is the number of names, if any are known."""
    if (logits := detr_logits(shapes)) is not None:
        width = shapes[logits][2]
        if width - 1 == classes:
            return "detr"
        return "detr_sigmoid" if width == (classes or len(COCO_NAMES)) else None
    if len(shapes[0]) != 3:
        return None
    _, rows, columns = shapes[0]
    cells = {cell_count(*size, strides) for strides in PYRAMIDS}
    if (classes and rows == 4 + classes) or (columns in cells and 4 < rows < columns):
        return "yolov8"
    if rows in {YOLOV5_ANCHORS * count for count in cells} and columns > 5:
        return "yolov5"
    if rows in cells:
        # Only YOLOX's decoding takes an exponential, so one in the graph means that it has been done.
        families: dict[int, Layout] = {4: "yolov8", 5: "yolox_decoded" if has_exp else "yolox"}
        return families.get(columns - (classes or len(COCO_NAMES)))
    return "end_to_end" if columns == 6 and rows <= MAX_END_TO_END_ROWS else None


def detr_logits(shapes: Sequence[Shape]) -> int | None:
    """Which of the first two outputs holds class logits, if the other holds one box for each query."""
    if len(shapes) < 2 or len(shapes[0]) != 3 or len(shapes[1]) != 3 or shapes[0][:2] != shapes[1][:2]:
        return None
    return 0 if shapes[1][2] == 4 else 1 if shapes[0][2] == 4 else None


def channels_first(layout: Layout, shape: Shape, classes: int | None) -> bool:
    """Whether a YOLO output is (1, columns, rows)."""
    columns = BOX_COLUMNS[layout] + (classes or 0)
    return shape[1] == columns if classes and columns in shape[1:] else shape[1] < shape[2]


def class_count(layout: Layout, shapes: Sequence[Shape], classes: int | None) -> int | None:
    """How many classes the output holds; None if it does not show. ValueError if the layout is wrong."""
    if layout in ("detr", "detr_sigmoid"):
        if (logits := detr_logits(shapes)) is not None:
            return shapes[logits][2] - (layout == "detr")
    elif len(shape := shapes[0]) == 3:
        if layout != "end_to_end":
            return shape[1 if channels_first(layout, shape, classes) else 2] - BOX_COLUMNS[layout]
        if shape[2] == 6:
            return None
    raise ValueError(f"its output {', '.join(map(str, shapes))} is not in the layout {layout!r}")
