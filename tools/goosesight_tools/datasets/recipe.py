"""The recipe file: which pictures, split how, and how long to train. Evaluation reads it too."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import click
import msgspec

from goosesight.core.errors import ConfigError
from goosesight_tools.datasets.picture import class_name, read_text
from goosesight_tools.datasets.sources import Share, Source

Count = Annotated[int, msgspec.Meta(gt=0)]
Rate = Annotated[float, msgspec.Meta(ge=0)]


class Training(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[training]` table."""

    steps: Count = 3000
    batch: Count = 12
    learning_rate: Rate = 0.004
    weight_decay: Rate = 0.1
    round_steps: Count = 250  # between checkpoints, which is also when mined negatives come into use
    processes: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1  # share each batch, on a CPU
    compile: bool = False  # torch.compile: nearly twice as fast on a CPU, but it needs a C++ compiler
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0


class Limits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the default threshold must keep to on the validation scenes."""

    false_alarms_per_frame: Rate = 0.1
    people_as_targets: Share = 0.005


class TrainingRecipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    data: Annotated[list[Source], msgspec.Meta(min_length=1)]
    classes: Annotated[list[str], msgspec.Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: ["goose", "person", "dog"]  # the first is the target
    )
    training: Training = Training()
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "classes", [class_name(name) for name in self.classes])
        if len(set(self.classes) - {""}) < len(self.classes):
            raise ValueError("each of `classes` needs a name of its own")


def find_recipe(
    recipe: Path | None, folders: Sequence[Path], root: Path | None, **shared: Any
) -> tuple[TrainingRecipe, Path]:
    """The recipe that a command line asks for, and the folder that its paths start from.

    `folders` join the recipe's own data, as sources with the settings `shared`.
    """
    if not recipe and not folders:
        raise click.UsageError("name a folder of labelled pictures, or a --recipe")
    extra = [Source(str(folder.absolute() if recipe else folder), **shared) for folder in folders]
    if not recipe:
        return TrainingRecipe(extra), root or Path()
    found = read_recipe(recipe)
    return msgspec.structs.replace(found, data=found.data + extra), root or recipe.parent


def read_recipe(path: Path) -> TrainingRecipe:
    try:
        return msgspec.toml.decode(read_text(path), type=TrainingRecipe)
    except msgspec.DecodeError as error:
        raise ConfigError(f"{path}: {error}; the keys are listed in docs/training.md") from None
