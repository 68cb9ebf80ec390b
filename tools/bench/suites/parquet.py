"""The photo recipe and a column of text, from Parquet files."""

import subprocess

from harness import HERE, Bench, Measure, Missing

from suites.records import RECIPE

EPOCHS = 3


def rate(bench: Bench, steps: str) -> Measure:
    spec = bench.spec(f"pipeline: [{steps}]")
    return lambda: float(bench.feedline("run", spec, "--epochs", EPOCHS)["rows_per_s"])


def measure(bench: Bench) -> None:
    python = bench.python_with("datasets")
    if python is None:
        raise Missing("it needs the package datasets")

    def write(*words: object) -> None:
        script = HERE / "peers" / "parquet.py"
        subprocess.run([python, script, *map(str, words)], check=True, capture_output=True)

    path = bench.scratch / "photos.parquet"
    write("write_photos", path, bench.photos)
    recipe = f"map: [decode_image, {RECIPE}], select: [image, label], batch: 64"
    folder = rate(bench, f"image_folder: {{path: '{bench.photos}', shuffle: true}}, {recipe}")
    peer = bench.peer("torchvision", "rows_per_s", "parquet.py", "photos", path, bench.cores)
    bench.compare(
        "Photo recipe from Parquet",
        "images/s",
        rate(bench, f"parquet: {{path: '{path}', shuffle: true}}, {recipe}"),
        {"feedline from a folder": folder, "datasets with DataLoader": peer},
    )
    news = bench.data("text/ag_news/test.csv")
    for title, joined in ("documents of 4 kB", 20), ("lines of 200 bytes", 1):
        path = bench.scratch / "text.parquet"
        write("write_text", path, news, joined)
        bench.compare(
            f"A Parquet column of {title}",
            "rows/s",
            rate(bench, f"parquet: {{path: '{path}', columns: [text]}}, batch: 1024"),
            {
                "pyarrow": bench.peer(
                    "pyarrow", "rows_per_s", "parquet.py", "text", path, bench.cores
                )
            },
        )
