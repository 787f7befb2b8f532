"""Small labelled folders, written as labelling tools write them."""

import json

import cv2
import numpy as np

WIDTH, HEIGHT = 200, 100


def write_image(path, bgr=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    bgr = np.full((HEIGHT, WIDTH, 3), 90, np.uint8) if bgr is None else bgr
    path.write_bytes(cv2.imencode(path.suffix.lower(), bgr)[1].tobytes())


def write_coco(folder, pictures, names=("goose", "person", "dog")):
    """`pictures` holds (BGR, x1 y1 x2 y2 boxes, labels); each is a scene of its own."""
    images, annotations = [], []
    for number, (bgr, boxes, labels) in enumerate(pictures):
        write_image(folder / "images" / f"{number}.png", bgr)
        images.append({"id": number, "file_name": f"{number}.png", "width": bgr.shape[1], "height": len(bgr)})
        for (x1, y1, x2, y2), label in zip(np.asarray(boxes).tolist(), labels, strict=True):
            box = [x1, y1, x2 - x1, y2 - y1]
            annotations.append({"image_id": number, "category_id": names.index(label), "bbox": box})
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(content))
    return folder


def spotted(seed, size=(160, 128), count=3):
    """White squares, labelled goose, on dark ground: a task that a few steps of training can learn."""
    rng = np.random.default_rng(seed)
    bgr = rng.integers(20, 60, (size[1], size[0], 3), np.uint8)
    boxes = []
    for column in range(count):
        side = int(rng.integers(16, 25))
        x, y = column * 50 + int(rng.integers(4, 20)), int(rng.integers(4, size[1] - 30))
        bgr[y : y + side, x : x + side] = 255
        boxes.append([x, y, x + side, y + side])
    return bgr, np.reshape(boxes, (-1, 4)), ["goose"] * count
