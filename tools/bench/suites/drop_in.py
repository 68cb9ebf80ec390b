"""feedline.torch.DataLoader against PyTorch's, with the import as the only change."""

import statistics

from harness import HERE, Bench, Result, package_environment, run_json

# The title, the module that it needs, and whether it reads photos.
DATASETS = {
    "image_folder": ("ImageFolder with the ImageNet recipe", "torchvision", True),
    "image_folder_v2": ("the same in v2, on tensors", "torchvision", True),
    "leading_part": ("the same with a lambda after the flip", "torchvision", True),
    "albumentations": ("a dataset with albumentations", "albumentations", True),
    "python": ("a dataset in pure Python", "torch", False),
    "tiny": ("tiny items", "torch", False),
    "tensors": ("TensorDataset", "torch", False),
}


def compare(bench: Bench, name: str, workers: int) -> None:
    title, module, reads_photos = DATASETS[name]
    python = bench.python_with(module)
    if python is None:
        print(f"\nThe drop-in on {title} was left out: it needs {module}")
        return
    words = [name, workers, *([bench.photos] if reads_photos else [])]
    script, environment = HERE / "peers" / "drop_in.py", package_environment()
    rounds = [
        [run_json([python, script, it, *words], environment) for it in ("feedline", "torch")]
        for _ in range(bench.repeats)
    ]
    title = f"Drop-in: {title}" + ("" if workers else ", with no workers")
    for key, heading, unit in (
        ("rows_per_s", title, "rows/s"),
        ("memory", f"{title}; memory", "MiB"),
    ):
        ours, theirs = (statistics.median(it[side][key] for it in rounds) for side in (0, 1))
        bench.record(Result(heading, unit, ours, {"DataLoader": theirs}, key == "memory"))


def measure(bench: Bench) -> None:
    for name in DATASETS:
        compare(bench, name, bench.cores)
    compare(bench, "tiny", 0)
