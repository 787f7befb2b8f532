"""`goosesight model inspect`."""

from pathlib import Path

import click

from goosesight.cli import options
from goosesight.config import load_config
from goosesight.detection.model import read_model
from goosesight.detection.roles import assign_roles


@click.command()
@click.argument("model", type=options.PATH, required=False)
@click.option("--config", "config_path", type=options.PATH, help="Apply its first [[detector]] table.")
def inspect(model: Path | None, config_path: Path | None) -> None:
    """Print what is understood of MODEL, or of the bundled detector."""
    config = load_config(config_path).with_detector(model=model)
    settings, camera = config.detector[0], config.camera
    read = read_model(settings.model, settings)
    recipe, (width, height) = read.recipe, read.input_size(camera.width, camera.height)
    facts = {
        "file": read.path,
        "size": f"{len(read.graph) / 1e6:.1f} MB, {read.precision}",
        "sha256": read.sha256,
        "input": read.input,
        "fed": f"{width}x{height} for a {camera.width}x{camera.height} picture",
        "outputs": ", ".join(map(str, read.outputs)),
        "layout": read.layout,
        "normalize": f"{recipe.color_order}, scale {recipe.scale:.6g}, mean {recipe.mean}, std {recipe.std}",
        "padding": "none: stretched"
        if recipe.padding == "stretch"
        else f"{recipe.padding}, {recipe.pad_value}",
        "thresholds": f"min_score {read.min_score:g}, nms_iou {read.nms_iou:g}",
        "roles": assign_roles(read, settings),
        "classes": f"{len(read.names)}: {', '.join(read.names)}",
    }
    for name, fact in facts.items():
        click.echo(f"{name:11s} {fact}")
