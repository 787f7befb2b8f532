"""`goosesight review`: picks what in a flight is worth a look, as crops to sort and frames to label."""
