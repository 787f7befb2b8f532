"""What fine-tuning forgets, judged on real pictures that it was never given.

python benchmarks/fine_tuning.py SHARED [STEPS]

The site is one aerial photo of waterfowl that the bundled detector has not seen: half of its tiles train, and
the others judge. It is nothing like the goose photos and the people that are to be remembered.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from goosesight.detection.model import bundled_model, read_model
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.recipe import read_recipe
from goosesight_tools.datasets.sources import Source, load_sets
from goosesight_tools.evaluate.figures import summarize
from goosesight_tools.evaluate.trial import run_trial

RECIPE = Path(__file__).parents[1] / "models/recipes/detector.toml"
SITE = "G56_7Nov2014_4978"
JUDGES = ("geese_photos", "extra/nc_coco", "extra/drone_ground")
WAYS = {"default": [], "site only": ["--general", "0", "--retain", "0"]}


def write_site(source, folder):
    """Every other tile goes to `test/`."""
    coco = json.loads((source / "annotations.json").read_text())
    coco["images"] = [image for image in coco["images"] if image.pop("scene") == SITE]
    ids = {image["id"] for image in coco["images"]}
    coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in ids]
    for number, image in enumerate(coco["images"]):
        (part := folder / ("train", "test")[number % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(source / "images" / image["file_name"], part)
    (folder / "annotations.json").write_text(json.dumps(coco))
    return Source(str(folder), kind="overhead", rename={"bird": "goose"})


def judge(name, model, sets):
    settings = DetectorSettings(model=model, threads=1)
    figures = summarize(run_trial(settings, sets, ["goose", "person"], 1), read_model(model).min_score)
    rows = {f"{Path(row.name).name} {row.label}": row for row in figures.real if row.boxes} | {
        "16 px": figures.ladder[16]
    }
    found = {name: (round(row.ap, 2), round(row.recall, 2)) for name, row in rows.items()}
    alarms = figures.target_free.false_alarms_per_frame
    print(
        f"{name}: AP and recall {json.dumps(found)}; {alarms:.2f} false a frame at {figures.min_score}",
        flush=True,
    )


@click.command(help=__doc__)
@click.argument("shared", type=Path)
@click.argument("steps", default=300)
def main(shared, steps):
    with tempfile.TemporaryDirectory() as scratch:
        site = write_site(shared / "data/waterfowl_nadir", Path(scratch) / "site")
        sources = [site, *(source for source in read_recipe(RECIPE).data if source.path in JUDGES)]
        sets = [group.part("test") for group in load_sets(sources, shared / "data", ())]
        judge("before", bundled_model(), sets)
        for name, options in WAYS.items():
            command = [sys.executable, "-m", "goosesight", "model", "train", site.path, "--from", "bundled"]
            command += [*options, "--steps", str(steps), "--threads", "1", "--out", Path(scratch) / name]
            subprocess.run(command, check=True, capture_output=True)
            judge(name, Path(scratch) / name / "detector.onnx", sets)


if __name__ == "__main__":
    main()
