"""What a fine-tuning gained and lost: both models on pictures that it did not train on."""

from collections.abc import Iterator

from goosesight_tools.evaluate.figures import Figures, Row

NOTABLE_LOSS = 0.05  # of AP
MIN_BOXES = 20  # with fewer, one box is a notable loss


def change_as_text(site: tuple[Figures, Figures], general: tuple[Figures, Figures]) -> str:
    """Each pair is before and after, on the same pictures."""
    tables = {"Site, held back": list(_pairs(*site)), "General, held back": list(_pairs(*general))}
    width = max(
        len(name) for title, rows in tables.items() for name in (title, *(old.name for old, _ in rows))
    )
    lines = [f"Before -> after, each at its own threshold ({site[0].min_score:g} -> {site[1].min_score:g})."]
    columns = "".join(f"  {name:>12}" for name in ("AP", "recall", "false/frame"))
    for title, rows in tables.items():
        lines += [
            "",
            f"{title:{width}}  {'class':8}  pictures  boxes{columns}" if rows else f"{title}: none.",
        ]
        lines += [_line(old, new, width) for old, new in rows]
    if not tables["Site, held back"]:
        lines += ["", "Nothing shows whether the site gained: add another flight."]
    if lost := [f"{old.label} in {old.name}" for old, new in tables["General, held back"] if _lost(old, new)]:
        lines += ["", f"It has forgotten some of: {', '.join(lost)}. Raise --retain, or add a --recipe."]
    return "\n".join(lines)


def _pairs(before: Figures, after: Figures) -> Iterator[tuple[Row, Row]]:
    old, new = ([*figures.real, *figures.ladder.values(), *figures.simulated] for figures in (before, after))
    return zip(old, new, strict=True)


def _lost(old: Row, new: Row) -> bool:
    return old.boxes >= MIN_BOXES and (old.ap or 0) - (new.ap or 0) > NOTABLE_LOSS


def _line(old: Row, new: Row, width: int) -> str:
    pairs = (
        (old.ap, new.ap),
        (old.recall, new.recall),
        (old.false_alarms_per_frame, new.false_alarms_per_frame),
    )
    cells = ("-" if a is None or b is None else f"{a:.2f} -> {b:.2f}" for a, b in pairs)
    return f"{old.name:{width}}  {old.label:8}  {old.pictures:8}  {old.boxes:5}" + "".join(
        f"  {cell:>12}" for cell in cells
    )
