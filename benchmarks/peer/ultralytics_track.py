"""Runs in the peer's own venv: MODEL SOURCE MIN_SCORE memory|source. Prints a JSON line for each frame.

With `memory` the frames are decoded outside the timing, as they are for `goosesight bench`.
"""

import json
import sys
import time

import onnxruntime

network_s = [0.0]


def timed(run):
    def timing(*arguments, **options):
        started_s = time.perf_counter()
        outputs = run(*arguments, **options)
        network_s[0] += time.perf_counter() - started_s
        return outputs

    return timing


def main(model_path, source, min_score, mode):
    session = onnxruntime.InferenceSession
    session.run, session.run_with_iobinding = timed(session.run), timed(session.run_with_iobinding)
    from ultralytics import YOLO
    from ultralytics.data import load_inference_source

    model = YOLO(model_path, task="detect")
    # Person, bird and dog: the classes that goosesight keeps.
    options = {
        "tracker": "bytetrack.yaml",
        "conf": float(min_score),
        "classes": [0, 14, 16],
        "verbose": False,
    }
    if mode == "source":
        for result in model.track(source, stream=True, persist=True, **options):
            print(json.dumps({"frame": 0, "targets": len(result.boxes)}), flush=True)
        return
    for _, [bgr], _ in load_inference_source(source):
        network_s[0], started_s = 0.0, time.perf_counter()
        [result] = model.track(bgr, persist=True, **options)
        host_ms = (time.perf_counter() - started_s - network_s[0]) * 1000
        print(json.dumps({"frame": 0, "host_ms": host_ms, "targets": len(result.boxes)}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
