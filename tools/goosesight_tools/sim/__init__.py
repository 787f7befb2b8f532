"""A simulated world, camera and flight, with the truth about each."""
