"""Trains the second look: folders of crops in, one ONNX file out. Nothing here imports torch."""
