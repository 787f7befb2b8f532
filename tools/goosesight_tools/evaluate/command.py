"""The command line of `goosesight model eval`."""

from pathlib import Path

import click
import msgspec

from goosesight.cli.options import PATH
from goosesight.core.errors import GoosesightError
from goosesight.detection.card import card_path
from goosesight.detection.model import read_model
from goosesight.detection.roles import DEFAULT_TARGETS
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.outputs import check_fresh_folder, make_folder
from goosesight_tools.datasets.picture import Split
from goosesight_tools.datasets.recipe import find_recipe
from goosesight_tools.datasets.sources import Source, background_notes, load_sets
from goosesight_tools.evaluate.card import check_card_place, write_card
from goosesight_tools.evaluate.errors import write_contact_sheet
from goosesight_tools.evaluate.figures import Figures, as_text, summarize
from goosesight_tools.evaluate.plots import write_plots
from goosesight_tools.evaluate.trial import Trial, run_trial


@click.command()
@click.argument("folders", nargs=-1, type=PATH)
@click.option("--model", type=PATH, help="An ONNX detector. Default: the bundled one.")
@click.option("--recipe", type=PATH, help="A training recipe, whose held-out scenes are scored.")
@click.option("--data-root", type=PATH, help="Where the recipe's paths start. Default: beside it.")
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "test"]),
    help="Default: test for a recipe; all of a folder.",
)
@click.option("--ground", multiple=True, type=PATH, help="Bird-free aerial pictures; turns the ladder on.")
@click.option("--target", multiple=True, help="A class of the model, or a label, that counts as a goose.")
@click.option("--min-score", type=click.FloatRange(0, 1, min_open=True), help="Default: the model's own.")
@click.option(
    "--ladder-passes", type=click.IntRange(0), default=3, show_default=True, help="Pastes of each photo."
)
@click.option("--threads", type=click.IntRange(1, 256), help="CPU threads for the model.")
@click.option("--out", "-o", type=PATH, help="A new folder for figures.json, plots and the worst errors.")
@click.option("--card", is_flag=True, help="Write the model's card beside it, for plan and the drift flag.")
def evaluate(
    folders: tuple[Path, ...],
    model: Path | None,
    recipe: Path | None,
    data_root: Path | None,
    split: Split | None,
    ground: tuple[Path, ...],
    target: tuple[str, ...],
    min_score: float | None,
    ladder_passes: int,
    threads: int | None,
    out: Path | None,
    card: bool,
) -> None:
    """Score a detector on COCO or YOLO FOLDERS, and on the range ladder."""
    aliases = dict.fromkeys([*DEFAULT_TARGETS, *(name.lower() for name in target)], "goose")
    plan, root = find_recipe(recipe, folders, data_root, rename=aliases)
    if out:
        check_fresh_folder(out)
    described = read_model(model)
    if card:
        check_card_place(card_path(described.path))
    own_target = tuple({plan.classes[0]}.intersection(described.names))
    settings = DetectorSettings(
        model=model,
        target=tuple(name for name in target if name.lower() in described.names) or own_target or None,
        keep_clear=tuple(name for name in plan.classes[1:] if name in described.names),
        min_score=min_score or described.min_score,
        threads=threads,
    )
    split = split or ("test" if recipe else None)
    sets = [group.part(split) if split else group for group in load_sets(plan.data, root, [split or "test"])]
    if not any(group.pictures for group in sets):
        raise GoosesightError(f"no scene falls in the {split} split; choose another --split or add pictures")
    labelled = any(plan.classes[0] in picture.labels for group in sets for picture in group.pictures)
    if not labelled and (unknown := [name for name in target if name.lower() not in described.names]):
        raise GoosesightError(f"--target {unknown[0]}: neither the model nor the labels have that class")
    for note in background_notes(sets, plan.classes):
        click.echo(note, err=True)
    sets += load_sets([Source(str(folder), "ground", rename=aliases) for folder in ground], Path(), ())
    trial = run_trial(settings, sets, plan.classes, ladder_passes)
    figures = summarize(trial, min_score or described.min_score)
    click.echo(as_text(figures))
    if out:
        write_report(trial, figures, out)
    if card:
        click.echo("\n".join(write_card(described, trial, figures)), err=True)


def write_report(trial: Trial, figures: Figures, folder: Path) -> None:
    make_folder(folder)
    (folder / "figures.json").write_bytes(msgspec.json.format(msgspec.json.encode(figures)) + b"\n")
    write_plots(trial, figures, folder)
    for name, outcomes in (("real", trial.real), ("ladder", trial.pasted), ("simulated", trial.simulated)):
        if outcomes:
            write_contact_sheet(outcomes, trial.target, figures.min_score, folder / f"errors_{name}.png")
