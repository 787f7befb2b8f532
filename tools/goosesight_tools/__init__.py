"""Bench tools: nothing here flies."""
