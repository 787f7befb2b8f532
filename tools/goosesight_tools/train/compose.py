"""Make one training picture: a background crowded with small things, of which only some are targets.

Whatever is done to a target is also done to things that are none, so a seam or a blob proves nothing.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from goosesight.core.boxes import centres, sizes
from goosesight.core.units import Array
from goosesight_tools.train.augment import degrade, disguise, log_uniform, random_linear, recolor
from goosesight_tools.train.canvas import SIDE_PX, Canvas, View, feather
from goosesight_tools.train.network import LARGE
from goosesight_tools.train.stock import Photo, Pool, Stock

SMALL_PX = (7, 44)  # most objects are put at mission range
MEDIUM_PX = (32, 72)
MAX_PATCH_PX = 120
MAX_ZOOM = 1.6
DISGUISED = 0.2  # of whatever holds no target
# Mean pastes on a crowded canvas.
TARGET_PHOTOS, OTHER_PHOTOS, TARGET_CUTOUTS, OTHER_CUTOUTS, BLOBS, MINED = 7.0, 5.0, 2.0, 2.5, 1.5, 3.0
SIMULATED = 0.8  # of each class


class Composer:
    def __init__(self, stock: Stock, mined: Sequence[Array], rng: np.random.Generator) -> None:
        self._stock, self._mined, self._rng = stock, mined, rng

    def compose(self) -> Canvas:
        photo = self._stock.everything.draw(self._rng)
        view = self._background(photo)
        canvas = Canvas.of(view, self._backdrop() if view.leaves_gaps() else None)
        self._vary(canvas)
        # Some stay as they were taken, since nothing is pasted in flight.
        if self._rng.random() < (0.9 if not len(canvas.boxes) else 0.6):
            self._crowd(canvas)
        canvas.bgr = degrade(recolor(canvas.bgr, self._rng), self._rng)
        return canvas

    def _vary(self, canvas: Canvas) -> None:
        if 0 not in canvas.labels and self._rng.random() < DISGUISED:
            canvas.bgr = disguise(canvas.bgr, self._rng)

    def _backdrop(self) -> Array | None:
        """What shows round a small background: mostly more to learn from, sometimes a letterbox's grey."""
        if not self._stock.empty or self._rng.random() < 0.2:
            return None
        return self._background(self._stock.empty.draw(self._rng)).pixels()

    def _background(self, photo: Photo) -> View:
        rng = self._rng
        smallest = min(SIDE_PX / photo.size.min(), 1.0)
        zoom, focus = log_uniform(rng, smallest, 1.3), rng.random(2) * photo.size
        if photo.kind == "simulated":
            zoom = log_uniform(rng, 0.85, 1.2)
        if len(photo.boxes) and rng.random() < 0.8:
            row = rng.integers(len(photo.boxes))
            focus = centres(photo.boxes)[row] + rng.uniform(-0.3, 0.3, 2) * SIDE_PX / zoom
            if photo.kind == "photos" and rng.random() < 0.75:
                zoom = min(log_uniform(rng, 48, LARGE.max_px) / sizes(photo.boxes)[row].max(), MAX_ZOOM)
                focus = centres(photo.boxes)[row] + rng.uniform(-0.2, 0.2, 2) * SIDE_PX / zoom
        reach = np.minimum(SIDE_PX / zoom, photo.size) / 2
        linear = random_linear(rng, zoom, photo.kind in ("ground", "overhead"), tilt=rng.random() < 0.3)
        return View(photo, focus.clip(reach, photo.size - reach), linear, SIDE_PX, SIDE_PX)

    def _crowd(self, canvas: Canvas) -> None:
        rng, stock = self._rng, self._stock
        photos = [stock.with_target] * rng.poisson(TARGET_PHOTOS)
        photos += [stock.without_target] * rng.poisson(OTHER_PHOTOS / 2)
        photos += [stock.side_views or stock.without_target] * rng.poisson(OTHER_PHOTOS / 2)
        for turn in rng.permutation(len(photos)):
            if photos[turn]:
                self._paste_photo(canvas, photos[turn].draw(rng))
        for label, pool in enumerate(stock.simulated):
            for _ in range(rng.poisson(SIMULATED) if pool else 0):
                self._paste_simulated(canvas, pool.draw(rng), label)
        for _ in range(rng.poisson(MINED) if self._mined else 0):
            patch = np.rot90(self._mined[int(rng.integers(len(self._mined)))], 2 * (rng.random() < 0.2))
            self._paste_patch(
                canvas, Canvas(np.ascontiguousarray(patch[:, :: 1 - 2 * rng.integers(2)])), True
            )
        for pool in [stock.cutouts[0]] * rng.poisson(TARGET_CUTOUTS) + self._other_cutouts():
            if pool:
                self._paste_cutout(canvas, self._cutout(pool.draw(rng)))
        for _ in range(rng.poisson(BLOBS) if stock.without_target else 0):
            self._paste_cutout(canvas, self._blob())

    def _other_cutouts(self) -> list[Pool]:
        """A rare class is drawn more often than its share, though not as often as a common one."""
        pools = self._stock.cutouts[1:]
        shares = np.sqrt([len(pool) for pool in pools])
        counts = self._rng.poisson(OTHER_CUTOUTS * shares / max(shares.sum(), 1))
        return [pool for pool, count in zip(pools, counts, strict=True) for _ in range(count)]

    def _object_px(self) -> float:
        return log_uniform(self._rng, *(SMALL_PX if self._rng.random() < 0.85 else MEDIUM_PX))

    def _paste_photo(self, canvas: Canvas, photo: Photo) -> None:
        """All of a shrunk photo, or the part round one object."""
        rng, span_px = self._rng, self._object_px()
        if 0 in photo.labels or (len(photo.boxes) and rng.random() < 0.6):
            row = rng.integers(len(photo.boxes))
            zoom = min(span_px / sizes(photo.boxes)[row].max(), MAX_ZOOM)
            focus = centres(photo.boxes)[row]
        else:
            zoom = min(span_px * log_uniform(rng, 1.1, 6) / photo.size.max(), MAX_ZOOM)
            focus = rng.random(2) * photo.size
        self._paste_window(canvas, photo, focus, zoom, span_px)

    def _paste_simulated(self, canvas: Canvas, photo: Photo, label: int) -> None:
        """The part round one animal, at about its own size unless it is near."""
        box = photo.boxes[[self._rng.choice(np.flatnonzero(photo.labels == label))]]
        zoom = min(log_uniform(self._rng, 0.85, 1.2), log_uniform(self._rng, *MEDIUM_PX) / sizes(box).max())
        self._paste_window(canvas, photo, centres(box)[0], zoom, zoom * sizes(box).max())

    def _paste_window(self, canvas: Canvas, photo: Photo, focus: Array, zoom: float, span_px: float) -> None:
        rng = self._rng
        linear = random_linear(rng, zoom, photo.kind in ("ground", "overhead"), tilt=rng.random() < 0.3)
        whole = np.abs(linear).max(axis=1) * photo.size[np.abs(linear).argmax(axis=1)]
        window = np.minimum(whole, span_px * log_uniform(rng, 1.5, 5) * rng.uniform(0.85, 1.2, 2)).clip(
            4, MAX_PATCH_PX
        )
        reach = np.minimum(window / whole, 1)[np.abs(linear).argmax(axis=0)] * photo.size / 2
        centre = (focus + rng.uniform(-0.4, 0.4, 2) * reach).clip(reach, photo.size - reach)
        patch = Canvas.of(View(photo, centre, linear, int(window[0]), int(window[1]))).trimmed()
        self._paste_patch(canvas, patch, soft=rng.random() < 0.5)

    def _paste_patch(self, canvas: Canvas, patch: Canvas, soft: bool) -> None:
        height, width = patch.bgr.shape[:2]
        if corner := canvas.find_room(width, height, self._rng):
            self._vary(patch)
            patch.bgr = recolor(patch.bgr, self._rng, strength=0.6)
            edge_px = max(1.0, self._rng.uniform(0.03, 0.2) * min(width, height))
            canvas.paste(patch, *corner, feather(width, height, edge_px) if soft else None)

    def _cutout(self, photo: Photo) -> Canvas:
        rng = self._rng
        zoom = min(self._object_px() / sizes(photo.boxes).max(), MAX_ZOOM)
        linear = random_linear(rng, zoom, photo.kind != "photos" or rng.random() < 0.15)
        if photo.labels[0] != 0 and rng.random() < 0.5:
            linear[1] *= rng.uniform(0.5, 1)  # from above, a person is foreshortened
        width, height = np.ceil(np.abs(linear) @ photo.size).clip(2, SIDE_PX).astype(int).tolist()
        return Canvas.of(View(photo, photo.size / 2, linear, width, height))

    def _blob(self) -> Canvas:
        """A scrap of a target-free photo with a ragged outline: a stone, a clod, litter."""
        rng, side = self._rng, int(self._object_px()) + 2
        photo = self._stock.without_target.draw(rng)
        linear = random_linear(rng, log_uniform(rng, 0.15, 1), any_way_up=True)
        patch = Canvas.of(View(photo, rng.uniform(0.2, 0.8, 2) * photo.size, linear, side, side))
        angles = np.linspace(0, 2 * np.pi, rng.integers(4, 10), endpoint=False) + rng.random() * np.pi
        radii = rng.uniform(0.5, 1, (len(angles), 1)) * rng.uniform(0.5, 1, 2) * side / 2
        outline = side / 2 + radii * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        mask = cv2.fillPoly(np.zeros((side, side), np.uint8), [outline.astype(np.int32)], (255,), cv2.LINE_AA)
        return Canvas(np.dstack([patch.bgr, mask]))

    def _paste_cutout(self, canvas: Canvas, patch: Canvas) -> None:
        rng = self._rng
        height, width = patch.bgr.shape[:2]
        if corner := canvas.find_room(width, height, rng):
            alpha = patch.bgr[..., 3] * np.float32(1 / 255)
            if rng.random() < 0.4:
                x, y = (corner + rng.normal((0, 0.1), 0.15) * (width, height)).astype(int).tolist()
                canvas.shade(alpha * np.float32(rng.uniform(0.2, 0.6)), x, y)
            patch.bgr = recolor(cv2.cvtColor(patch.bgr, cv2.COLOR_BGRA2BGR), rng, strength=0.8)
            self._vary(patch)
            canvas.paste(patch, *corner, alpha)
