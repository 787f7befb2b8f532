"""The live page of `run --preview`."""
