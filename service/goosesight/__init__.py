"""The perception service: RGB-D frames in, 3D targets out over MAVLink."""
