"""INT8 and FP16 models that are compared with the float one before they are written."""
