"""ONNX's protobuf classes, without the 0.4 s that the rest of the `onnx` package takes to import."""

import importlib
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any


def _schema_module() -> Any:
    # The generated module stands alone. Its name is the package's own affair and may change.
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        return importlib.import_module("onnx")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


schema = _schema_module()
