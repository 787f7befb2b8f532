"""Folders of crops whose classes anyone can tell apart."""

import cv2
import numpy as np


def picture(kind, rng, side=32):
    """On grass: a dark bird with a neck, a pale stone, or a white bar."""
    bgr = (rng.normal(0, 6, (side, side, 3)) + rng.normal((50, 110, 70), 8)).clip(0, 255).astype(np.uint8)
    x, y = (side / 2 + rng.normal(0, side / 40, 2)).astype(int).tolist()
    reach = side // 4
    if kind == "goose":
        cv2.ellipse(bgr, (x, y + reach // 3), (reach, reach // 2), 0, 0, 360, (50, 60, 70), -1)
        cv2.line(bgr, (x + reach // 2, y), (x + reach // 2, y - reach), (10, 10, 10), max(1, side // 16))
    elif kind == "other":
        cv2.circle(bgr, (x, y), reach, (60, 140, 230), -1)
    else:
        cv2.rectangle(bgr, (x - reach // 3, y - reach), (x + reach // 3, y + reach), (250, 250, 250), -1)
    return bgr


def write_crops(folder, kind, count=6, name="{}.png", seed=0, side=32):
    rng = np.random.default_rng([seed, *str(folder.name + name).encode()])
    for number in range(count):
        (path := folder / name.format(number)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(path.suffix.lower(), picture(kind, rng, side))[1].tobytes())


def two_classes(folder, count=6):
    for kind in ("goose", "other"):
        write_crops(folder / kind, kind, count)
    return folder
