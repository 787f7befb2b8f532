"""scipy's optimal assignment, without the 38 MB that the rest of `scipy.optimize` takes."""

import importlib
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

import scipy


def _solver_module() -> Any:
    # The solver is an extension module that stands alone. Its name is scipy's own affair and may change.
    spec = PathFinder.find_spec("scipy.optimize._lsap", [f"{folder}/optimize" for folder in scipy.__path__])
    if spec is None or spec.loader is None:
        return importlib.import_module("scipy.optimize")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


linear_sum_assignment = _solver_module().linear_sum_assignment
