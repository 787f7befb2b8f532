import json

import cv2
import numpy as np

INTRINSICS = {"width": 640, "height": 480, "fx": 400, "fy": 400, "cx": 319.5, "cy": 239.5}
POSES_HEADER = "t_s,north_m,east_m,down_m,qw,qx,qy,qz,agl_m"


def write_image(path, value, shape=(480, 640, 3), dtype=np.uint8):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), np.full(shape, value, dtype))[1].tobytes())
    return path


def write_depth(path, counts):
    return write_image(path, counts, (480, 640), np.uint16)


def write_clip(folder, frames=3, depth=True, **intrinsics):
    """Frame i has the grey level i and is 6 m away."""
    for index in range(frames):
        write_image(folder / f"color/{index}.png", index)
        if depth:
            write_depth(folder / f"depth/{index}.png", 6000)
    (folder / "intrinsics.json").write_text(json.dumps(INTRINSICS | intrinsics))
    return folder


def write_field(folder, model, url, more=""):
    """A lit scene for the software camera, and the config to fly over it with. Returns the config."""
    write_image(write_clip(folder, 1) / "color/0.png", 120)
    (config := folder / "config.toml").write_text(
        f'[camera]\nmount_rpy_deg = [0, -90, 0]\n[[detector]]\nmodel = "{model}"\nthreads = 1\n'
        f'[[mavlink.link]]\nurl = "{url}"\n{more}'
    )
    return config
