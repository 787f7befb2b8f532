"""What `model quantize` keeps of third-party models, on photos that neither calibrated nor checked them.

python benchmarks/quantization.py SHARED
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import click

from goosesight.detection.detector import Detector
from goosesight.detection.model import read_model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.quantize import comparison
from goosesight_tools.quantize.samples import read_pictures

MODELS = ("yolox_nano", "yolox_nano_v8_480x640", "yolov5n")
UNSEEN = ("geese_photos", "extra/openimages_scenes", "extra/nc_coco")


@click.command(help=__doc__)
@click.argument("shared", type=Path)
def main(shared):
    pictures = [picture for name in UNSEEN for picture in read_pictures(shared / "data" / name, 100)]
    for name in MODELS:
        model, outcomes = read_model(shared / f"models/{name}.onnx"), []
        with tempfile.TemporaryDirectory() as scratch:
            images, out = shared / "data/extra/coco_outdoor", Path(scratch) / "int8.onnx"
            command = [
                sys.executable,
                "-m",
                "goosesight",
                "model",
                "quantize",
                model.path,
                "--images",
                images,
            ]
            made = subprocess.run([*command, "--out", out], check=True, capture_output=True, text=True)
            for path in (model.path, out):
                with Detector(comparison.seeing_everything(model, DetectorSettings(model=path))) as detector:
                    outcomes.append(comparison.look(detector, pictures))
        print(name, *(line for line in made.stdout.splitlines() if "convolutions" in line))
        print(
            comparison.as_table(comparison.compare(*outcomes, model), "float", "int8"), end="\n\n", flush=True
        )


if __name__ == "__main__":
    main()
