"""Which of a model's classes are sought, and which are kept clear of."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from goosesight.core.errors import ConfigError
from goosesight.detection.model import Model
from goosesight.detection.settings import DetectorSettings

DEFAULT_TARGETS = frozenset({"goose", "bird"})
NEVER_APPROACHED = frozenset({"person", "dog"})


@dataclass(frozen=True)
class Roles:
    target: frozenset[str]
    keep_clear: frozenset[str]

    def __str__(self) -> str:
        target, keep_clear = (", ".join(sorted(names)) or "none" for names in (self.target, self.keep_clear))
        return f"targets: {target}; keep clear: {keep_clear}"


def assign_roles(model: Model, settings: DetectorSettings) -> Roles:
    asked = _known(settings.target or (), model)
    keep_clear = _known(settings.keep_clear, model) | NEVER_APPROACHED.intersection(model.names)
    if both := asked & keep_clear:
        raise ConfigError(
            f"{model.path}: {min(both)!r} is a keep-clear class and is never approached; "
            "remove it from `target`"
        )
    target = DEFAULT_TARGETS.intersection(model.names) if settings.target is None else asked
    return Roles(target - keep_clear, keep_clear)


def _known(names: Iterable[str], model: Model) -> frozenset[str]:
    wanted = frozenset(name.strip().lower() for name in names)
    for name in sorted(wanted.difference(model.names)):
        close = difflib.get_close_matches(name, model.names, n=1)
        mend = f"did you mean {close[0]!r}?" if close else f"its classes are {', '.join(model.names)}"
        raise ConfigError(f"{model.path}: has no class {name!r}; {mend}")
    return wanted
