"""Datasets written in Python, with processes=True and under DataLoader with as many workers."""

import itertools
import statistics

from harness import HERE, Bench, Missing, Result, package_environment, run_json

DATASETS = {
    "text": ("Pure Python", "torch"),
    "albumentations": ("albumentations", "albumentations"),
    "tiny": ("Tiny items", "torch"),
}
FIGURES = {
    "rows_per_s": "rows/s",
    "mib": "MiB",
    "start": "s to the first batch",
}
OURS = {"new": "processes=True", "fork": 'processes="fork"'}
PEER = "DataLoader"


def measure(bench: Bench) -> None:
    if not bench.python_with("torch"):
        raise Missing("it needs PyTorch; see --python")
    script, path = HERE / "peers" / "own_python.py", package_environment()
    for name, (title, module) in DATASETS.items():
        python = bench.python_with(module)
        if python is None:
            continue
        photos = [bench.photos] if name == "albumentations" else []
        rounds = [
            {side: run_json([python, script, side, name, *photos], path) for side in (*OURS, PEER)}
            for _ in range(bench.repeats)
        ]
        for (side, option), (key, unit) in itertools.product(OURS.items(), FIGURES.items()):
            ours, peer = (statistics.median(run[it][key] for run in rounds) for it in (side, PEER))
            bench.record(
                Result(f"{title}, {option}", unit, ours, {PEER: peer}, key != "rows_per_s")
            )
