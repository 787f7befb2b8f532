"""`goosesight report`: what a recorded flight saw, as a page, a table and a map layer."""
