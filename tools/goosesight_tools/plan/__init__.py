"""`goosesight plan`: the height, spacing and speed of a survey."""
