"""Loads one module of a library without the rest of its package."""

import importlib
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any


def lone_module(package: str, name: str) -> Any:
    """The name is the library's own affair and may change; then the whole package stands in for it."""
    top, *below = package.split(".")
    found = find_spec(top)
    folders = ["/".join([root, *below]) for root in (found and found.submodule_search_locations) or ()]
    spec = PathFinder.find_spec(f"{package}.{name}", folders)
    if spec is None or spec.loader is None:
        return importlib.import_module(package)
    spec.loader.exec_module(module := module_from_spec(spec))
    return module
