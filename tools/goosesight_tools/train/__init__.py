"""`goosesight model train`: from labelled folders to an ONNX file that the service runs."""
