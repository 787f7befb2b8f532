"""One training run and its folder: checkpoint, curves, model and validation report."""

import csv
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from tqdm import tqdm

from goosesight.core.errors import GoosesightError
from goosesight.detection.settings import DetectorSettings
from goosesight_tools.datasets.outputs import check_fresh_folder, make_folder
from goosesight_tools.datasets.picture import Split
from goosesight_tools.datasets.recipe import TrainingRecipe
from goosesight_tools.datasets.sources import PictureSet, Source, background_notes, load_sets
from goosesight_tools.evaluate.command import write_report
from goosesight_tools.evaluate.figures import Figures, as_text, summarize
from goosesight_tools.evaluate.plots import new_plot
from goosesight_tools.evaluate.trial import Trial, run_trial
from goosesight_tools.train.calibrate import calibrate, is_ample
from goosesight_tools.train.change import change_as_text
from goosesight_tools.train.graph import (
    Calibration,
    read_calibration,
    read_weights,
    write_onnx,
    write_weights,
)
from goosesight_tools.train.network import Network, best_device
from goosesight_tools.train.site import share_out
from goosesight_tools.train.stock import gather
from goosesight_tools.train.trainer import Trainer

LADDER_PASSES = 3


@dataclass(frozen=True)
class Start:
    """What a fine-tuning starts from."""

    weights: Path
    retain: float  # their share of the weights that are exported


@dataclass(frozen=True)
class Run:
    recipe: TrainingRecipe
    data_root: Path
    folder: Path
    workers: int
    threads: int | None
    say: Callable[[str], None]
    site: list[Source]  # the user's own part of the recipe's data

    def train(self, start: Start | None, resume: bool) -> None:
        self._check_folder(resume)
        torch.manual_seed(self.recipe.training.seed)
        classes, checkpoint = self.recipe.classes, self.folder / "checkpoint.pt"
        network = read_weights(start.weights, classes) if start else Network(len(classes))
        tuning = start if self.site else None
        trainer = Trainer(network, self.recipe.training, device := best_device(), tuning=bool(tuning))
        if resume:
            trainer.restore(checkpoint)
        splits: tuple[Split, ...] = ("train", "validation", "test") if tuning else ("train", "validation")
        sets = share_out(load_sets(self.recipe.data, self.data_root, splits), self.site, classes[0], self.say)
        self._describe(sets)
        stock = gather([group.part("train") for group in sets], classes)
        make_folder(self.folder)
        (self.folder / "recipe.json").write_bytes(msgspec.json.format(msgspec.json.encode(self.recipe)))
        trainer.save(checkpoint)
        steps = self.recipe.training.steps
        with tqdm(desc=f"training on {device}", total=steps, initial=trainer.step, disable=None) as progress:
            while trainer.step < steps:
                trainer.run_round(stock, self.workers, progress.update)
                trainer.save(checkpoint)
                write_curves(trainer.history, self.folder)
                self.say(
                    "step {step}: score loss {score_loss:.3f}, box loss {box_loss:.3f}".format(
                        **trainer.history[-1]
                    )
                )
        if tuning:
            self._finish_tuning(trainer.averaged.cpu(), tuning, sets)
        else:
            self.export(trainer.averaged.cpu(), [group.part("validation") for group in sets])

    def _finish_tuning(self, tuned: Network, start: Start, sets: list[PictureSet]) -> None:
        original, known = read_weights(start.weights, self.recipe.classes), read_calibration(start.weights)
        blend(tuned, original, start.retain)
        calibration = self.export(tuned, [group.part("validation") for group in sets], known)
        site = [group.part("validation", "test") for group in sets if group.source in self.site]
        # The few pictures of a site are all needed; the general set's judge only if they set no threshold.
        unused: tuple[Split, ...] = ("validation", "test") if calibration is known else ("test",)
        general = [group.part(*unused) for group in sets if group.source not in self.site]
        on_site, on_general = (
            (self._figures(original, known, part), self._figures(tuned, calibration, part))
            for part in (site, general)
        )
        (self.folder / "before_after.txt").write_text((text := change_as_text(on_site, on_general)) + "\n")
        self.say(f"\n{text}")

    def _figures(self, network: Network, calibration: Calibration, sets: list[PictureSet]) -> Figures:
        with tempfile.TemporaryDirectory() as scratch:
            trial = self._try(network, calibration, sets, Path(scratch), ladder_passes=1)
        return summarize(trial, calibration.min_score)

    def _check_folder(self, resume: bool) -> None:
        saved = self.folder / "recipe.json"
        if not resume:
            check_fresh_folder(self.folder, "add --resume to go on with it, or name a new folder")
        elif not saved.is_file():
            raise GoosesightError(f"{self.folder}: holds no run to resume; leave out --resume")
        elif saved.read_bytes() != msgspec.json.format(msgspec.json.encode(self.recipe)):
            raise GoosesightError(
                f"{saved}: this run began with other settings; repeat its command with --resume"
            )

    def _describe(self, sets: list[PictureSet]) -> None:
        """Say what is in each split, and stop now if there is nothing to learn."""
        target = self.recipe.classes[0]
        # The general set's geese must not hide that the site's are under another name.
        site = [group for group in sets if group.source in self.site]
        judged = site if background_notes(site, self.recipe.classes) else sets
        labels = {label for group in judged for picture in group.pictures for label in picture.labels}
        if not any(target in p.labels for group in judged for p in group.part("train").pictures):
            mend = "add scenes" if target in labels else "name your label for it with --target"
            found = ", ".join(sorted(labels)) or "none"
            raise GoosesightError(
                f"no training scene has a box labelled {target!r} (labels found: {found}); {mend}"
            )
        for group in sets:
            train, validation = (len(group.part(split).pictures) for split in ("train", "validation"))
            self.say(f"{group.source.path}: {train} pictures to train on, {validation} to validate on")
        for note in background_notes(sets, self.recipe.classes):
            self.say(note)

    def export(
        self, network: Network, validation: list[PictureSet], known: Calibration | None = None
    ) -> Calibration:
        classes, path = self.recipe.classes, self.folder / "detector.onnx"
        write_weights(network, classes, path.with_suffix(".npz"))
        calibration = None
        if not known or is_ample(validation, classes[0]):
            raw = self._try(network, Calibration(), validation, self.folder)
            calibration = calibrate(raw, self.recipe.limits)
        if calibration is None:
            outcome = "stay as they were" if known else "are guesses"
            self.say(f"too few validation finds to calibrate on: temperature and threshold {outcome}")
            calibration = known or Calibration()
        trial = self._try(network, calibration, validation, self.folder)
        if trial.sets:
            figures = summarize(trial, calibration.min_score)
            write_report(trial, figures, self.folder / "validation")
            if calibration is not known:
                self.say(f"On the validation scenes, which also set the threshold:\n{as_text(figures)}")
        return calibration

    def _try(
        self,
        network: Network,
        calibration: Calibration,
        sets: list[PictureSet],
        folder: Path,
        ladder_passes: int = LADDER_PASSES,
    ) -> Trial:
        classes, path = self.recipe.classes, folder / "detector.onnx"
        write_onnx(network, classes, calibration, path)
        settings = DetectorSettings(
            model=path, target=(classes[0],), keep_clear=tuple(classes[1:]), threads=self.threads
        )
        return run_trial(settings, sets, classes, ladder_passes)


def blend(tuned: Network, original: Network, retain: float) -> None:
    """Moves the tuned weights part of the way back. That keeps what the general set cannot show."""
    for mine, theirs in zip(tuned.state_dict().values(), original.state_dict().values(), strict=True):
        if mine.is_floating_point():
            mine.lerp_(theirs, retain)


def write_curves(history: list[dict[str, float]], folder: Path) -> None:
    with (folder / "curves.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(history[0]))
        table.writeheader()
        table.writerows(history)
    figure, axes = new_plot("Training loss, the mean of each round", "step", "loss for an object")
    for name in history[0]:
        if name.endswith("_loss"):
            axes.plot([row["step"] for row in history], [row[name] for row in history], ".-", label=name)
    axes.set_ylim(bottom=0)
    axes.legend()
    figure.savefig(folder / "curves.png", dpi=110)
