"""`goosesight model build`: the TensorRT engine for this GPU, checked against ONNX Runtime on it."""

from pathlib import Path

import click
import msgspec

from goosesight.cli import options
from goosesight.config import load_config
from goosesight.core.errors import GoosesightError
from goosesight.detection.blueprint import Blueprint
from goosesight.detection.detector import Detector
from goosesight.detection.engine_cache import rejection_path
from goosesight.detection.model import read_model
from goosesight.detection.settings import DetectorSettings
from goosesight.output.video import fitted
from goosesight.runtime.scout import usual_input
from goosesight_tools.datasets.picture import Picture
from goosesight_tools.quantize import comparison
from goosesight_tools.quantize.samples import read_pictures
from goosesight_tools.sim.scenario import Scenario
from goosesight_tools.sim.simulation import Simulation

PICTURES = 40
NEAR_M = 6.0  # near enough for a COCO model too to see the simulator's geese


@click.command()
@click.argument("model", type=options.PATH, required=False)
@click.option("--config", "config_path", type=options.PATH, help="Gives the detectors and the camera's size.")
@click.option("--images", type=options.PATH, help="A folder or recording to check on. Default: simulated.")
def build(model: Path | None, config_path: Path | None, images: Path | None) -> None:
    """Build the engine of MODEL, or of each configured detector, so that the service starts at once."""
    config = load_config(config_path).with_detector(model=model)
    given = read_pictures(images, PICTURES) if images else []
    for settings in config.detector[: 1 if model else None]:
        size = usual_input(settings) or (config.camera.width, config.camera.height)
        click.echo(build_and_check(settings, size, [_fitted(picture, size) for picture in given]))


def build_and_check(settings: DetectorSettings, size: tuple[int, int], pictures: list[Picture]) -> str:
    """An engine that fails is set aside. Returns what was built, and how it did."""
    model = read_model(settings.model, settings)
    settings = comparison.seeing_everything(model, settings)
    path = Blueprint.of(model, settings).engine_path(*model.input_size(*size))
    rejection_path(path).unlink(missing_ok=True)
    with Detector(msgspec.structs.replace(settings, backend="tensorrt"), size) as detector:
        engine = detector.backend
        pictures = pictures or simulated_pictures(size)
        on_gpu = comparison.look(detector, pictures)
    with Detector(msgspec.structs.replace(settings, backend="cpu"), size) as detector:
        rows = comparison.compare(comparison.look(detector, pictures), on_gpu, model)
    if not path.exists():
        raise GoosesightError(f"{path}: could not be written; run this as the service's user")
    if rows[0].detections < comparison.MIN_BOXES:
        raise GoosesightError(
            f"{model.path}: built, but finds too little in these pictures to be checked; give --images "
            "of what it is to detect"
        )
    if fault := comparison.first_fault(rows, comparison.Limits()):
        path.replace(rejection_path(path))
        raise GoosesightError(
            f"{model.path}: against ONNX Runtime, {engine.name} {fault}; it will not be used"
        )
    table = comparison.as_table(rows, "CPU", "engine")
    return f"{path}\n{engine.name}, on {len(pictures)} pictures: passed\n{table}"


def simulated_pictures(size: tuple[int, int]) -> list[Picture]:
    pictures = []
    for seed, range_m in enumerate((NEAR_M, NEAR_M, 12.0, 20.0)):
        flight = Simulation(
            Scenario(seed, 5, 2, *size, flight="hover", slant_range_m=range_m, stereo_limit_m=0)
        )
        pictures += [
            Picture(f"{seed}, {index}", flight.frame(index).bgr) for index in range(flight.frame_count)
        ]
    return pictures


def _fitted(picture: Picture, size: tuple[int, int]) -> Picture:
    """At the camera's size, as any other would need an engine of its own."""
    return Picture(picture.name, fitted(picture.load()[0], *size))
