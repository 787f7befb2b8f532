"""How large a network's tensors get on real pictures, fed through the flight preprocess."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import onnx
from tqdm import tqdm

from goosesight.core.units import Array
from goosesight.detection.model import Model
from goosesight.detection.onnx_runtime import OnnxRuntimeBackend
from goosesight_tools.datasets.picture import Picture

BINS = 2048
INT8_MAX = 127
SMALLEST_PEAK = 1e-6  # TensorRT refuses a scale of 0
# Above 2, so that the few large values, which are the small objects, weigh more than the many small ones.
ERROR_POWER = 3


def tensors_on(
    model: Model, graph: onnx.ModelProto, names: Collection[str], pictures: Sequence[Picture]
) -> Iterator[dict[str, Array]]:
    """These tensors' values, for each picture."""
    probed = onnx.ModelProto()
    probed.CopyFrom(graph)
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    backend = OnnxRuntimeBackend(probed.SerializeToString(), model.input.dtype)
    for picture in tqdm(pictures, "calibrating", unit="picture", disable=None, leave=False):
        bgr = picture.load()[0]
        model.preprocessor(backend.input_buffer(*model.input_size(*bgr.shape[1::-1])))(bgr)
        yield dict(zip(names, backend.run(), strict=True))


def peaks(
    model: Model, graph: onnx.ModelProto, names: Collection[str], pictures: Sequence[Picture]
) -> dict[str, float]:
    """The largest magnitude of each that is a float tensor."""
    found: dict[str, float] = {}
    for tensors in tensors_on(model, graph, names, pictures):
        for name, values in tensors.items():
            if values.dtype.kind == "f" and values.size:
                found[name] = max(found.get(name, SMALLEST_PEAK), float(values.max()), -float(values.min()))
    return found


def int8_scales(
    model: Model, graph: onnx.ModelProto, names: Collection[str], pictures: Sequence[Picture]
) -> dict[str, float]:
    """For each tensor, the symmetric scale that loses least between rounding and clipping."""
    peak = peaks(model, graph, names, pictures)
    counts = {name: np.zeros(BINS + 1) for name in peak}
    for tensors in tensors_on(model, graph, peak, pictures):
        for name, values in tensors.items():
            bins = (np.abs(values.ravel()) * (BINS / peak[name])).astype(np.intp)
            counts[name] += np.bincount(np.minimum(bins, BINS), minlength=BINS + 1)
    levels = np.arange(BINS + 1) / BINS
    steps = np.linspace(0.1, 1, 91)[:, None] / INT8_MAX
    errors = np.abs(levels - np.minimum(np.round(levels / steps), INT8_MAX) * steps) ** ERROR_POWER
    return {name: peak[name] * float(steps[(errors @ counts[name]).argmin(), 0]) for name in peak}
