"""The photo recipe from a Parquet file that `datasets` wrote."""

import subprocess

from harness import HERE, Bench, Measure, Missing

from suites.records import RECIPE

EPOCHS = 3


def rate(bench: Bench, steps: str) -> Measure:
    spec = bench.spec(f"pipeline: [{steps}]")
    return lambda: float(bench.feedline("run", spec, "--epochs", EPOCHS)["rows_per_s"])


def write(bench: Bench, module: str, *words: object) -> None:
    python = bench.python_with(module)
    if python is None:
        raise Missing(f"it needs the package {module}")
    script = HERE / "peers" / "parquet.py"
    subprocess.run([python, script, *map(str, words)], check=True, capture_output=True)


def measure(bench: Bench) -> None:
    path = bench.scratch / "photos.parquet"
    write(bench, "datasets", "write_photos", path, bench.photos)
    recipe = f"map: [decode_image, {RECIPE}], select: [image, label], batch: 64"
    folder = rate(bench, f"image_folder: {{path: '{bench.photos}', shuffle: true}}, {recipe}")
    peer = bench.peer("torchvision", "rows_per_s", "parquet.py", "photos", path, bench.cores)
    bench.compare(
        "Photo recipe from Parquet",
        "images/s",
        rate(bench, f"parquet: {{path: '{path}', shuffle: true}}, {recipe}"),
        {"feedline from a folder": folder, "datasets with DataLoader": peer},
    )
