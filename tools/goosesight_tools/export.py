"""`goosesight model export`: a Hugging Face detector as an ONNX file that the service runs."""

import json
import re
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np
import onnx

from goosesight.core.errors import ConfigError, GoosesightError
from goosesight.core.units import Array
from goosesight.detection.model import INPUT_STEP_PX, read_model
from goosesight.detection.onnx_file import METADATA_KEY
from goosesight.detection.onnx_runtime import run_once
from goosesight.detection.settings import Description, Layout

OPSET = 17  # has per-channel Q/DQ, GridSample and LayerNormalization; TensorRT 8.6 reads it
LAYOUTS: dict[str, Layout] = {
    "detr": "detr",
    "rt_detr": "detr_sigmoid",
    "rt_detr_v2": "detr_sigmoid",
    "d_fine": "detr_sigmoid",
}
TIMM_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
CAMERA_SIZE = (640, 480)
# DETR's softmax is sure of nearly everything, and its own examples keep only 0.7 or more.
MIN_SCORES = {"detr": 0.7, "detr_sigmoid": 0.4}
MAX_DRIFT = 0.02  # between torch's scores and the exported file's


def describe(model: onnx.ModelProto, names: Sequence[str], description: Description, **notes: object) -> None:
    """Put into the file all that the service must know to run it. `notes` are for people."""
    stated = {key: value for key, value in msgspec.to_builtins(description).items() if value is not None}
    onnx.helper.set_model_props(
        model, {"names": json.dumps(list(names)), METADATA_KEY: json.dumps(stated | notes)}
    )


def _parse_size(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match or any(int(side) % INPUT_STEP_PX or not 64 <= int(side) <= 4096 for side in match.groups()):
        raise click.BadParameter(
            f"give width and height, multiples of {INPUT_STEP_PX} from 64 to 4096, such as 640x480"
        )
    return int(match[1]), int(match[2])


@click.command()
@click.argument("source")
@click.option("--out", "-o", required=True, type=click.Path(path_type=Path), help="The ONNX file to write.")
@click.option("--size", callback=_parse_size, metavar="WxH", help="Default: the model's own, or 640x480.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def export(source: str, out: Path, size: tuple[int, int] | None, force: bool) -> None:
    """Export a DETR, RT-DETR or D-FINE detector. SOURCE is a hub name or a local folder."""
    if out.is_dir() or (out.exists() and not force):
        raise GoosesightError(
            f"{out}: already exists; name another file{'' if out.is_dir() else ' or add --force'}"
        )
    try:
        # Beside the destination, so that only a file that passed its check gets there, by one rename.
        with tempfile.TemporaryDirectory(dir=out.parent) as folder:
            _export(source, size, trial := Path(folder) / "model.onnx")
            model = read_model(trial)
            trial.replace(out)
    except OSError as error:
        raise GoosesightError(
            f"{out}: {error.strerror}; name a file in a folder that can be written"
        ) from None
    click.echo(f"{out}: {model.layout}, {len(model.names)} classes, input {model.input}")


def _export(source: str, size: tuple[int, int] | None, path: Path) -> None:
    network, processor = _load(source)
    description = preprocessing(LAYOUTS[network.config.model_type], processor)
    width, height = size or own_size(processor)
    probe = np.random.default_rng(0).random((1, 3, height, width), np.float32)
    expected = _trace(network, probe, path)
    model = onnx.load(path)
    for output, result in zip(model.graph.output, expected, strict=True):
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, result.shape))
    labels = network.config.id2label
    describe(
        model,
        [labels.get(index, f"class {index}") for index in range(network.config.num_labels)],
        description,
        source=Path(source).name if Path(source).is_dir() else source,
    )
    try:
        logits, _ = run_once(model.SerializeToString(), probe)
    except ValueError as error:
        raise ConfigError(f"{source}: its export does not run ({error}); try another --size") from None
    # Sorted, since queries that tie may come out in another order.
    ours, theirs = (np.sort(np.tanh(values / 2), axis=None) / 2 for values in (logits, expected[0]))
    if not np.abs(ours - theirs).max() <= MAX_DRIFT:
        raise ConfigError(
            f"{source}: its export answers otherwise than torch; try other versions of torch and transformers"
        )
    onnx.save(model, path)


def _load(source: str) -> tuple[Any, dict[str, Any]]:
    """The network, and its preprocessing as a plain dict: the processor classes would need torchvision."""
    import torch  # noqa: F401  transformers loads without it, and fails later
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        stated, _ = transformers.PretrainedConfig.get_config_dict(source)
        if (family := stated.get("model_type")) not in LAYOUTS:
            raise ConfigError(
                f"{source}: its model type is {family!r}; name one of type {', '.join(LAYOUTS)}"
            )
        processor, _ = transformers.ImageProcessingMixin.get_image_processor_dict(source)
        network, report = _from_pretrained(source, stated)
    except ConfigError:
        raise
    except Exception as error:  # the hub client, safetensors and transformers share no base class
        cause = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f"{source}: cannot be loaded ({cause}); give a hub name or a saved model's folder"
        ) from None
    if missing := report["missing_keys"]:
        raise ConfigError(f"{source}: has no weights for {min(missing)}; name a trained detector")
    return network.float().eval(), processor


def _from_pretrained(source: str, stated: dict[str, Any]) -> Any:
    """DETR's checkpoints name timm's ResNet, which needs torchvision; transformers has the same net."""
    import transformers

    options = {"attn_implementation": "eager", "output_loading_info": True}
    backbone = stated.get("backbone_config") or {}
    depths = TIMM_RESNET_DEPTHS.get(backbone.get("backbone") or stated.get("backbone") or "")
    if stated["model_type"] != "detr" or not depths or not stated.get("use_timm_backbone", True):
        return transformers.AutoModelForObjectDetection.from_pretrained(source, **options)
    if stated.get("dilation"):
        raise ConfigError(f"{source}: a dilated (DC5) backbone cannot be exported; name the plain model")
    resnet = transformers.ResNetConfig(depths=depths, out_indices=[1, 2, 3, 4])
    native = {"backbone_config": resnet, "backbone": None, "backbone_kwargs": None}
    native |= {"use_timm_backbone": False, "use_pretrained_backbone": False}
    weights = {native_name(name): tensor for name, tensor in _read_weights(source).items()}
    return transformers.DetrForObjectDetection.from_pretrained(
        None, config=transformers.DetrConfig(**stated | native), state_dict=weights, **options
    )


def _read_weights(source: str) -> Any:
    from transformers.modeling_utils import load_state_dict
    from transformers.utils import cached_file

    try:
        return load_state_dict(cached_file(source, "model.safetensors"))
    except OSError:
        return load_state_dict(cached_file(source, "pytorch_model.bin"))


def native_name(name: str) -> str:
    """The name in transformers' ResNet of a weight of timm's. Any other name is kept."""
    match = re.fullmatch(
        r"(.*backbone\..*model\.)(?:layer(\d)\.(\d+)\.)?(conv|bn|downsample\.)(\d)(\..+)", name
    )
    if not match:
        return name
    prefix, stage, block, kind, number, tensor = match.groups()
    part = "convolution" if kind == "conv" or (kind, number) == ("downsample.", "0") else "normalization"
    if stage is None:
        return f"{prefix}embedder.embedder.{part}{tensor}"
    branch = "shortcut" if kind == "downsample." else f"layer.{int(number) - 1}"
    return f"{prefix}encoder.stages.{int(stage) - 1}.layers.{block}.{branch}.{part}{tensor}"


def preprocessing(layout: Layout, processor: dict[str, Any]) -> Description:
    """What the model's preprocessor_config.json does, in the service's terms."""
    normalized = processor.get("do_normalize", layout == "detr")
    return Description(
        layout=layout,
        color_order="rgb",
        scale=processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1.0,
        mean=tuple(processor.get("image_mean", (0.485, 0.456, 0.406))) if normalized else (0, 0, 0),
        std=tuple(processor.get("image_std", (0.229, 0.224, 0.225))) if normalized else (1, 1, 1),
        # DETR was trained on pictures of their true shape, the others on pictures squeezed to a square.
        padding="center" if layout == "detr" else "stretch",
        min_score=MIN_SCORES[layout],
    )


def own_size(processor: dict[str, Any]) -> tuple[int, int]:
    size = processor.get("size")
    return (size["width"], size["height"]) if isinstance(size, dict) and size.get("width") else CAMERA_SIZE


def _trace(network: Any, probe: Array, path: Path) -> list[Array]:
    """Write the graph, and return torch's own answer for `probe`."""
    import torch

    class Outputs(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            result = self.network(pixel_values=images)
            return result.logits, result.pred_boxes

    module, images = Outputs().eval(), torch.from_numpy(probe)
    try:
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # tracing warns of every size that it makes a constant
            expected = [result.numpy() for result in module(images)]
            names = ["logits", "pred_boxes"]
            torch.onnx.export(
                module,
                (images,),
                path,
                input_names=["images"],
                output_names=names,
                opset_version=OPSET,
                dynamo=False,
            )
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f"the model cannot be exported at this size ({cause}); try another --size"
        ) from None
    return expected
