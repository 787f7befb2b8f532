"""ONNX's protobuf classes, without the 0.4 s that the rest of the `onnx` package takes to import."""

from goosesight.core.lone_module import lone_module

schema = lone_module("onnx", "onnx_ml_pb2")
