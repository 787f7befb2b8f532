"""goosesight beside Ultralytics `track`, on the same ONNX files and frames."""
