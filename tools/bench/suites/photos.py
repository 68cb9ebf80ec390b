"""The ImageNet training recipe: its rate, its memory, and the time to its first batch."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

from harness import HERE, Bench, Result, run_json
from recipes import FLOOR, TORCHVISION, example_on, floor_on, run_of

PEERS = {name: ("torchvision", peer) for name, peer in TORCHVISION.items()} | {
    "tf.data": ("tensorflow", "tf_data"),
    "DALI on the CPU": ("nvidia.dali", "dali_cpu"),
    "SPDL": ("spdl", "spdl"),
    "MindSpore": ("mindspore", "mindspore"),
}

Figures = dict[str, float]


def our_figures(bench: Bench, run: list[object], first: object) -> Figures:
    """Memory is the peak, and the first batch is timed as a whole process, from start to exit."""
    words = [str(word) for word in (bench.command, *run, "--json")]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss
    start = time.perf_counter()
    bench.feedline("run", first)
    return {
        "images_per_s": report["rows_per_s"],
        "memory_mib": peak / 1024,
        "first_batch_s": time.perf_counter() - start,
    }


def contenders(bench: Bench) -> dict[str, Callable[[], Figures]]:
    run = run_of(bench, "photos.yaml", bench.photos, 4000 * bench.cores)
    first = bench.spec(example_on("photos.yaml", bench.photos) + "  - take: 1\n")
    found: dict[str, Callable[[], Figures]] = {"feedline": partial(our_figures, bench, run, first)}
    if floor := floor_on(bench.photos):
        found[FLOOR] = partial(run_json, floor)
    for name, (module, peer) in PEERS.items():
        if python := bench.python_with(module):
            words = [python, HERE / "peers" / "images.py", peer, bench.photos]
            found[name] = partial(run_json, words)
    return found


def measure(bench: Bench) -> None:
    present = contenders(bench)
    rounds = [{name: run() for name, run in present.items()} for _ in range(bench.repeats)]
    for key, title, unit, names in (
        ("images_per_s", "The training recipe", "images/s", [FLOOR, *PEERS]),
        ("memory_mib", "Memory for the training recipe", "MiB", list(PEERS)),
        ("first_batch_s", "Time to the first batch, with imports", "s", list(PEERS)),
    ):
        medians = {
            name: statistics.median(figures[name][key] for figures in rounds)
            for name in ("feedline", *names)
            if name in present
        }
        peers = {name: medians.get(name) for name in names}
        bench.record(Result(title, unit, medians["feedline"], peers, unit != "images/s"))
