"""The command line of `goosesight model train`."""

import sys
from pathlib import Path

import click
import cv2
import msgspec
from tqdm import tqdm

from goosesight.detection.model import bundled_model
from goosesight.detection.roles import DEFAULT_TARGETS
from goosesight_tools.datasets.picture import read_text
from goosesight_tools.datasets.recipe import find_recipe

PATH = click.Path(path_type=Path)
FINE_TUNING_RATE = 0.001  # the full rate would wipe out what the weights already know


@click.command()
@click.argument("folders", nargs=-1, type=PATH)
@click.option("--out", "-o", required=True, type=PATH, help="A new folder for the model and its checkpoint.")
@click.option("--recipe", type=PATH, help="A TOML file of data and settings.")
@click.option("--data-root", type=PATH, help="Where the recipe's paths start. Default: beside it.")
@click.option(
    "--from", "start", metavar="WEIGHTS", help="Fine-tune `bundled`, or an earlier run's detector.npz."
)
@click.option("--target", multiple=True, help="A label in FOLDERS that means goose, besides goose and bird.")
@click.option("--steps", type=click.IntRange(1), help="Default: the recipe's, or 3000.")
@click.option("--batch", type=click.IntRange(1, 1024), help="Pictures a step. Default: the recipe's, or 12.")
@click.option("--learning-rate", type=click.FloatRange(0, 1), help="Default: 0.004, or 0.001 with --from.")
@click.option("--seed", type=click.IntRange(0, 2**32), help="Default: the recipe's, or 0.")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint in the --out folder.")
@click.option(
    "--workers", type=click.IntRange(0, 256), default=0, help="Processes that make pictures. Default: none."
)
@click.option("--threads", type=click.IntRange(1, 256), help="CPU threads for the network.")
def train(
    folders: tuple[Path, ...],
    out: Path,
    recipe: Path | None,
    data_root: Path | None,
    start: str | None,
    target: tuple[str, ...],
    resume: bool,
    workers: int,
    threads: int | None,
    **overrides: float | None,
) -> None:
    """Train a small-object detector on COCO or YOLO FOLDERS, and export it as ONNX."""
    aliases = dict.fromkeys([*sorted(DEFAULT_TARGETS), *(name.lower() for name in target)], "goose")
    plan, root = find_recipe(recipe, folders, data_root, rename=aliases)
    given = {name: value for name, value in overrides.items() if value is not None}
    if start and not (
        recipe and "learning_rate" in msgspec.toml.decode(read_text(recipe)).get("training", {})
    ):
        given.setdefault("learning_rate", FINE_TUNING_RATE)
    plan = msgspec.structs.replace(plan, training=msgspec.structs.replace(plan.training, **given))
    import torch

    from goosesight_tools.train.run import Run

    cv2.setNumThreads(0)  # its pictures are tiny, and its thread pool does not survive the fork of a worker
    if threads:
        torch.set_num_threads(threads)
    weights = bundled_model() if start == "bundled" else Path(start) if start else None
    Run(plan, root, out, workers, threads, lambda line: tqdm.write(line, sys.stderr)).train(weights, resume)
    click.echo(out / "detector.onnx")
