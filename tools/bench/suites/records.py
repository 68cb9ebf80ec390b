"""The photo recipe from record files and from a cache, and small rows from compressed blocks."""

import pathlib

from harness import FASHION, Bench, Measure

RECIPE = (
    "random_resized_crop: 224, random_horizontal_flip, "
    "normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}"
)
SHRINK = "decode_image, resize: 256"
CACHED_SHARE, CACHED_EPOCHS = 0.25, 8


def rate(bench: Bench, steps: str, epochs: int = 1) -> Measure:
    spec = bench.spec(f"pipeline: [{steps}]")
    return lambda: float(bench.feedline("run", spec, "--epochs", epochs)["rows_per_s"])


def rate_once_warm(bench: Bench, steps: str) -> Measure:
    """The rate of the epochs after the first, which fills the cache."""
    spec = bench.spec(f"pipeline: [{steps}]")

    def measure_once() -> float:
        cold, both = (bench.feedline("run", spec, "--epochs", n) for n in (1, 1 + CACHED_EPOCHS))
        return float((both["rows"] - cold["rows"]) / (both["seconds"] - cold["seconds"]))

    return measure_once


def pack(bench: Bench, steps: str, name: str) -> pathlib.Path:
    bench.feedline("pack", bench.spec(f"pipeline: [{steps}]"), bench.scratch / name)
    return bench.scratch / name


def measure_photos(bench: Bench) -> None:
    folder = f"image_folder: {{path: '{bench.photos}', shuffle: true"
    train = f"map: {{ops: [decode_image, {RECIPE}]}}, batch: 64"
    from_folder = {"feedline from the folder": rate(bench, f"{folder}}}, {train}")}
    for title, name, steps in [
        ("the original files", "original.feed", ""),
        ("photos of 256 pixels", "small.feed", f", map: {{ops: [{SHRINK}, encode_image]}}"),
    ]:
        packed = pack(bench, f"{folder}}}{steps}", name)
        ours = rate(bench, f"records: {{path: '{packed}', shuffle: true}}, {train}")
        bench.compare(f"Photo recipe from a .feed file of {title}", "images/s", ours, from_folder)

    cached = (
        f"{folder}, split: [0, {CACHED_SHARE}]}}, map: {{ops: [{SHRINK}]}}, cache, "
        f"map: {{ops: [{RECIPE}]}}, batch: 64"
    )
    title = "Photo recipe from a cache of decoded photos of 256 pixels"
    bench.compare(title, "images/s", rate_once_warm(bench, cached), from_folder)


def measure_small_rows(bench: Bench) -> None:
    images, labels = FASHION / "train-images-idx3-ubyte.gz", FASHION / "train-labels-idx1-ubyte.gz"
    idx = f"idx: {{images: '{images}', labels: '{labels}', shuffle: true}}, batch: 256"
    records = f"records: {{path: '{pack(bench, idx, 'fashion.feed')}', shuffle: true"
    bench.compare(
        "Fashion-MNIST, shuffled, from a compressed .feed file",
        "rows/s",
        rate(bench, f"{records}}}, batch: 256", epochs=5),
        {
            "feedline with no block_cache": rate(bench, f"{records}, block_cache: 0}}, batch: 256"),
            "feedline from idx, all in memory": rate(bench, idx, epochs=5),
        },
    )


def measure(bench: Bench) -> None:
    measure_small_rows(bench)
    measure_photos(bench)
