"""Flies `goosesight sim --mission` on seeds that development did not use. It gets any other option."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

COUNTS = ("geese_total", "geese_moved_on", "keep_clear_breaches", "fence_breaches", "unseen_approaches")
LEAST = ("closest_goose_m", "closest_person_m", "closest_person_on_map_m", "lowest_m")


def fly(seed: int, options: list[str]) -> dict:
    started_s = time.monotonic()
    command = [sys.executable, "-m", "goosesight", "sim", "--mission", f"--seed={seed}", "--json=-", *options]
    verdict = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    verdict["wall_s"] = round(time.monotonic() - started_s)
    print(
        seed, *(f"{name} {verdict[name]}" for name in (*COUNTS, *LEAST, "duration_s", "wall_s")), flush=True
    )
    return verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--first", type=int, default=7100)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=2)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        (config := Path(folder, "one-core.toml")).write_text("[[detector]]\nthreads = 1")
        seeds = range(arguments.first, arguments.first + arguments.count)
        verdicts = list(pool.map(lambda seed: fly(seed, [f"--config={config}", *options]), seeds))
    for name in (*COUNTS, "duration_s", "wall_s"):
        print(f"{name:26s}{sum(verdict[name] for verdict in verdicts):8.0f} in all")
    for name in LEAST:
        print(f"{name:26s}{min((v[name] for v in verdicts if v[name] is not None), default='-'):8} at least")


if __name__ == "__main__":
    main()
