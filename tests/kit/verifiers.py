import json

from goosesight.detection.onnx_file import VERIFIER_KEY
from goosesight_tools.verifier.graph import CROPS, Graph


def colour_verifier(path, names=("person", "goose", "other"), **stated):
    """Its classes are the colours blue, green and red."""
    graph = Graph()
    means = graph("ReduceMean", graph("Cast", CROPS, to=1), axes=[1, 2], keepdims=0)
    model = graph.model({"scores": graph("Softmax", means)})
    model.metadata_props.add(
        key=VERIFIER_KEY, value=json.dumps({"names": names, "targets": ["goose"]} | stated)
    )
    path.write_bytes(model.SerializeToString())
    return path
