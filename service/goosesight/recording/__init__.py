"""Flight recordings in MCAP, written and read."""
