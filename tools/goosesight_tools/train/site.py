"""A site's own pictures: their share of a fine-tuning, and which of its few flights are held back."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

import msgspec

from goosesight_tools.datasets.picture import Split
from goosesight_tools.datasets.recipe import TrainingRecipe
from goosesight_tools.datasets.sources import PictureSet, Source

# The shares of the bundled detector's recipe, so that it has not seen the pictures that judge it here.
SIMULATOR = Source("simulator", kind="simulated", validation=0.05, test=0.1)


def with_general(recipe: TrainingRecipe, folders: int, simulated: int) -> tuple[TrainingRecipe, list[Source]]:
    """The recipe for fine-tuning, in which the site and the general set weigh the same; and the site's part.

    The site is the last `folders` sources, or else the whole recipe. A recipe that simulates its own pictures
    is a general set already: alone, it has no site, and is trained on as it stands.
    """
    simulates = any(source.kind == "simulated" for source in recipe.data)
    cut = len(recipe.data) - folders if folders or simulates else 0
    general, site = recipe.data[:cut], recipe.data[cut:]
    if simulated and not simulates:
        general.append(msgspec.structs.replace(SIMULATOR, count=simulated))
    ours, theirs = (sum(source.weight for source in part if source.train) for part in (site, general))
    if ours and theirs:
        site = [msgspec.structs.replace(source, weight=source.weight * theirs / ours) for source in site]
    return msgspec.structs.replace(recipe, data=general + site), site


def share_out(
    sets: list[PictureSet], site: Collection[Source], target: str, say: Callable[[str], None]
) -> list[PictureSet]:
    """Lots drawn for two or three flights often leave none to train on, or none to judge by.

    Then the scene with the most boxes is trained on, or the one with the fewest is held back.
    """
    free = [group for group in sets if group.source in site and _is_drawn(group.source)]
    showing = [picture for group in free for picture in group.pictures if target in picture.labels]
    scenes = [scene for scene, _ in Counter(p.scene for p in showing for _ in p.labels).most_common()]
    splits = {picture.split for picture in showing}
    if scenes and "train" not in splits:
        say(f"{scenes[0]} would be held back, but is trained on, since there is nothing else")
        return _moved(sets, site, scenes[0], "train")
    if len(scenes) > 1 and splits == {"train"}:
        say(f"{scenes[-1]} is held back, to judge the result by")
        return _moved(sets, site, scenes[-1], "validation")
    return sets


def _is_drawn(source: Source) -> bool:
    """Whether its split was left to the default lots."""
    usual = Source(source.path)
    return (source.train, source.validation, source.test) == (usual.train, usual.validation, usual.test)


def _moved(sets: list[PictureSet], site: Collection[Source], scene: str, split: Split) -> list[PictureSet]:
    return [
        replace(group, pictures=[replace(p, split=split) if p.scene == scene else p for p in group.pictures])
        if group.source in site
        else group
        for group in sets
    ]
