"""The command line of `goosesight model train`."""

import sys
from pathlib import Path

import click
import cv2
import msgspec
from click.core import ParameterSource
from tqdm import tqdm

from goosesight.cli.options import PATH, Number
from goosesight.detection.model import bundled_model
from goosesight.detection.roles import DEFAULT_TARGETS
from goosesight_tools.datasets.picture import read_text
from goosesight_tools.datasets.recipe import find_recipe
from goosesight_tools.train.site import with_general

# A full run would wipe out what the weights already know.
FINE_TUNING = (("learning_rate", 0.001), ("steps", 300))
VERIFIER_OPTIONS = frozenset({"verifier", "out", "target", "keep_clear", "seed"})
TUNING_OPTIONS = frozenset({"general", "retain"})


@click.command()
@click.argument("folders", nargs=-1, type=PATH)
@click.option("--out", "-o", required=True, type=PATH, help="A new folder; for --verifier, a new file.")
@click.option("--recipe", type=PATH, help="A TOML file of data and settings.")
@click.option("--data-root", type=PATH, help="Where the recipe's paths start. Default: beside it.")
@click.option(
    "--from", "start", metavar="WEIGHTS", help="Fine-tune `bundled`, or an earlier run's detector.npz."
)
@click.option("--target", multiple=True, help="A label in FOLDERS that means goose, besides goose and bird.")
@click.option(
    "--general",
    type=click.IntRange(0, 100_000),
    default=400,
    help="With --from: simulated pictures to mix in. Default: 400.",
)
@click.option(
    "--retain",
    type=Number(0, 1),
    default=0.5,
    help="With --from: the old weights' share of the result. Default: 0.5.",
)
@click.option("--verifier", type=PATH, metavar="DIR", help="Train a second look on DIR's folders of crops.")
@click.option(
    "--keep-clear", multiple=True, metavar="CLASS", help="With --verifier: a class never to approach."
)
@click.option("--steps", type=click.IntRange(1), help="Default: the recipe's, or 3000; 300 with --from.")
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
    general: int,
    retain: float,
    verifier: Path | None,
    keep_clear: tuple[str, ...],
    resume: bool,
    workers: int,
    threads: int | None,
    **overrides: float | None,
) -> None:
    """Train a small-object detector on COCO or YOLO FOLDERS, or with --verifier a second look, as ONNX."""
    _check_options(click.get_current_context())
    if verifier:
        from goosesight_tools.verifier.training import train_verifier

        cv2.setNumThreads(0)
        click.echo(train_verifier(verifier, out, target, keep_clear, int(overrides["seed"] or 0)))
        click.echo(f"\n{out}")
        return
    aliases = dict.fromkeys([*sorted(DEFAULT_TARGETS), *(name.lower() for name in target)], "goose")
    plan, root = find_recipe(recipe, folders, data_root, rename=aliases)
    given = {name: value for name, value in overrides.items() if value is not None}
    if start:
        stated = msgspec.toml.decode(read_text(recipe)).get("training", {}) if recipe else {}
        given = {name: value for name, value in FINE_TUNING if name not in stated} | given
    plan = msgspec.structs.replace(plan, training=msgspec.structs.replace(plan.training, **given))
    site = plan.data[len(plan.data) - len(folders) :]
    if start:
        plan, site = with_general(plan, len(folders), general)
    import torch

    from goosesight_tools.train.run import Run, Start

    cv2.setNumThreads(0)  # its pictures are tiny, and its thread pool does not survive the fork of a worker
    if threads:
        torch.set_num_threads(threads)
    run = Run(plan, root, out, workers, threads, lambda line: tqdm.write(line, sys.stderr), site)
    run.train(
        Start(bundled_model() if start == "bundled" else Path(start), retain) if start else None, resume
    )
    click.echo(out / "detector.onnx")


def _check_options(context: click.Context) -> None:
    """An option that would do nothing is refused, not passed over."""
    given = context.params
    for option in context.command.params:
        if context.get_parameter_source(name := option.name or "") is not ParameterSource.COMMANDLINE:
            continue
        written = option.opts[0] if isinstance(option, click.Option) else "FOLDERS"
        if given["verifier"] and name not in VERIFIER_OPTIONS and given[name] != ():
            raise click.UsageError(f"{written} is for a detector; leave it out with --verifier")
        if name == "keep_clear" and not given["verifier"]:
            raise click.UsageError("--keep-clear needs --verifier")
        if name in TUNING_OPTIONS and not given["start"]:
            raise click.UsageError(f"{written} needs --from")
