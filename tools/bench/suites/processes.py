"""Datasets written in Python, with processes=True and under DataLoader with as many workers."""

import statistics
import subprocess

from harness import BUILD, HERE, Bench, Missing, Result, run_json

DATASETS = {
    "text": ("Pure Python", "torch"),
    "albumentations": ("albumentations", "albumentations"),
    "tiny": ("Tiny items", "torch"),
}
FIGURES = {"rows_per_s": "rows/s", "mib": "MiB", "start": "s to the first batch"}
SIDES = "feedline", "DataLoader"


def measure(bench: Bench) -> None:
    if subprocess.run(["ninja", "-C", BUILD, "package"], capture_output=True).returncode:
        raise Missing("it needs the package: meson configure build -Dpython=true && ninja -C build")
    if not bench.python_with("torch"):
        raise Missing("it needs PyTorch; see --python")
    script, path = HERE / "peers" / "own_python.py", {"PYTHONPATH": str(BUILD / "python")}
    for name, (title, module) in DATASETS.items():
        python = bench.python_with(module)
        if python is None:
            continue
        photos = [bench.photos] if name == "albumentations" else []
        rounds = [
            [run_json([python, script, side, name, *photos], path) for side in SIDES]
            for _ in range(bench.repeats)
        ]
        for key, unit in FIGURES.items():
            ours, theirs = (statistics.median(it[side][key] for it in rounds) for side in (0, 1))
            title_of = f"{title} in processes"
            bench.record(Result(title_of, unit, ours, {SIDES[1]: theirs}, key != "rows_per_s"))
