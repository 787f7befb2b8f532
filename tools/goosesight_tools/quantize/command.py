"""`goosesight model quantize`."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import onnx

from goosesight.cli import options
from goosesight.config import load_config
from goosesight.core.errors import ConfigError, GoosesightError
from goosesight.detection.engine_cache import write_atomically
from goosesight.detection.half import to_single
from goosesight.detection.model import Model, read_model
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.datasets.recipe import read_recipe
from goosesight_tools.datasets.sources import load_sets
from goosesight_tools.quantize.comparison import Limits, as_table, first_fault
from goosesight_tools.quantize.converters import Fp16, Int8
from goosesight_tools.quantize.samples import Samples, read_pictures, spread
from goosesight_tools.quantize.search import Search

log = logging.getLogger(__name__)

SHARE = options.Number(0, 1)


@click.command()
@click.argument("path", metavar="MODEL", type=options.PATH)
@click.option("--images", type=options.PATH, multiple=True, help="A folder or a recording; may be repeated.")
@click.option("--precision", type=click.Choice(["int8", "fp16"], False), default="int8", show_default=True)
@click.option("--out", "-o", type=options.PATH, required=True, help="The new ONNX file.")
@click.option("--recipe", type=options.PATH, help="Also use a training recipe's validation scenes.")
@click.option("--data-root", type=options.PATH, help="Where the recipe's paths start. Default: beside it.")
@click.option("--config", "config_path", type=options.PATH, help="Its first [[detector]] describes MODEL.")
@click.option("--max-images", type=click.IntRange(2, 3000), default=300, show_default=True, help="In all.")
@click.option(
    "--max-lost", type=SHARE, default=Limits.lost_share, show_default=True, help="Of the detections."
)
@click.option(
    "--max-ap-loss", type=SHARE, default=Limits.ap_loss, show_default=True, help="Where labels exist."
)
def quantize(
    path: Path,
    images: tuple[Path, ...],
    precision: str,
    out: Path,
    recipe: Path | None,
    data_root: Path | None,
    config_path: Path | None,
    max_images: int,
    max_lost: float,
    max_ap_loss: float,
) -> None:
    """Convert MODEL for TensorRT, and write it only if it still sees what the float model sees."""
    if not images and not recipe:
        raise click.UsageError("give --images: pictures like those that the model will see")
    options.check_outputs([out], [path, recipe, config_path, *images])
    if out.exists():
        raise GoosesightError(f"{out}: already exists; remove it or name another")
    settings = load_config(config_path).with_detector(model=path).detector[0]
    model = source = read_model(path, settings)
    if model.precision in ("int8", precision):
        raise ConfigError(f"{path}: is already quantized to {model.precision}; give the float model")
    if model.precision == "fp16":
        single = replace(model.input, dtype=np.dtype(np.float32))
        model = replace(model, graph=to_single(model.graph).SerializeToString(), input=single)
    groups = [read_pictures(place, math.ceil(max_images / len(images))) for place in images]
    samples = Samples.split([*groups, *(_validation(recipe, data_root, max_images) if recipe else ())])
    search, limits = Search(model, settings, samples), Limits(max_lost, max_ap_loss)
    log.info(
        "calibrating on %d pictures, checking on %d others", len(samples.calibration), len(samples.check)
    )
    convert = (Int8 if precision == "int8" else Fp16)(model, samples.calibration)
    best = search.best(convert, limits)
    click.echo(as_table(best.rows, "float", precision))
    if fault := first_fault(best.rows, limits):
        mend = "use --precision fp16" if precision == "int8" else "run it with `fp16 = false`"
        raise GoosesightError(
            f"{path}: with {len(best.exempt)} of {len(convert.layers)} convolutions in float, {precision} "
            f"still {fault}, so nothing was written; {mend}"
        )
    convolutions = [node.name for node in best.graph.graph.node if node.op_type == "Conv"]
    unfit = convert.overflowing if isinstance(convert, Fp16) else set(convolutions).difference(convert.layers)
    in_float = dict.fromkeys([*best.exempt, *sorted(unfit)])
    converted = sum(layer not in in_float for layer in convolutions)
    click.echo(f"\n{converted} of {len(convolutions)} convolutions are in {precision}.")
    if in_float:
        click.echo(f"Left in float, most sensitive first: {', '.join(in_float)}")
    write_atomically(out, _with_provenance(best.graph, source))
    click.echo(f"Wrote {out}")


def _validation(path: Path, root: Path | None, most: int) -> Iterator[list[Picture]]:
    """Scales are learnt from pictures, so a set that may only judge is left out."""
    sources = [source for source in read_recipe(path).data if source.train]
    for group in load_sets(sources, root or path.parent, ["validation"]):
        yield spread(group.part("validation").pictures, math.ceil(most / len(sources)))


def _with_provenance(graph: onnx.ModelProto, model: Model) -> bytes:
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(model.graph).metadata_props}
    onnx.helper.set_model_props(graph, metadata | {"quantized_from": model.sha256})
    return bytes(graph.SerializeToString())
