"""Fits the camera's mount and delay from a flight over still things."""
