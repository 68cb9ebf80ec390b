"""CSV, JSON lines and TFRecord files into batches, and how a stream grows with its data."""

import gzip
import pathlib
import random

from harness import Bench, Measure, Result

FILE_SIZE = 12 << 20


def spread(bench: Bench, name: str, contents: bytes, files: int) -> list[pathlib.Path]:
    """One file of the contents repeated, under several names."""
    whole = bench.scratch / name
    whole.write_bytes(contents * max(1, FILE_SIZE // len(contents)))
    links = [bench.scratch / f"{name}-{number}" for number in range(files)]
    for link in links:
        link.symlink_to(whole)
    return links


def rate(bench: Bench, source: str) -> Measure:
    spec = bench.spec(f"pipeline: [{source}, batch: 256]")
    return lambda: float(bench.feedline("run", spec)["rows_per_s"])


def numbers() -> bytes:
    draw = random.Random(0)
    rows = (",".join(f"{draw.gauss(0, 100):.4f}" for _ in range(20)) for _ in range(10_000))
    return "\n".join([*rows, ""]).encode()


def measure_text_formats(bench: Bench) -> None:
    news = bench.data("text/ag_news/test.csv").read_bytes()
    problems = bench.data("text/gsm8k/test.jsonl").read_bytes()
    listed = b"[%s]" % b",".join(problems.splitlines() * (FILE_SIZE // len(problems)))
    for title, reader, contents, source, options in [
        ("CSV of news", "csv_text", news, "csv", "names: [n, title, text], types: {n: int64}"),
        ("CSV of 20 numbers", "csv_numbers", numbers(), "csv", "header: false, types: float32"),
        ("JSON lines of problems", "jsonl", problems, "jsonl", ""),
        ("A JSON list of problems", "json_list", listed, "json", ""),
    ]:
        paths = spread(bench, reader, contents, 2 * bench.cores)
        ours = rate(bench, f"{source}: {{path: '{reader}-*', {options}}}")
        peers = {
            name: bench.peer("csv", "rows_per_s", "files.py", reader, count, *paths[: 2 * count])
            for name, count in [
                ("Python's module", 1),
                ("Python's module on every core", bench.cores),
            ]
        }
        bench.compare(title, "rows/s", ours, peers)


def measure_tfrecords(bench: Bench) -> None:
    for title, name, contents in [
        (
            "7 numbers",
            "penguins",
            gzip.decompress(bench.data("tfrecord/penguin_train.tfrecord.gz").read_bytes()),
        ),
        ("small images", "cifar", bench.data("tfrecord/cifar10_test.tfrecord").read_bytes()),
    ]:
        paths = spread(bench, name, contents, (2 if name == "penguins" else 16) * bench.cores)
        peer = bench.peer("tensorflow", "rows_per_s", "files.py", "tf_data", bench.cores, *paths)
        ours = rate(bench, f"tfrecord: '{name}-*'")
        bench.compare(f"TFRecord of {title}", "rows/s", ours, {"tf.data": peer})


def measure_growth(bench: Bench) -> None:
    member = gzip.compress(bench.data("text/gsm8k/test.jsonl").read_bytes())
    costs = []
    for copies in (40, 400):
        path = bench.scratch / f"joined-{copies}.gz"
        path.write_bytes(member * copies)
        spec = bench.spec(f"pipeline: [jsonl: '{path}', shuffle: 1000, batch: 256]")
        runs = sorted(bench.cost("run", spec) for _ in range(bench.repeats))
        costs.append(runs[bench.repeats // 2])
    for unit, tenth, whole in zip(("s", "peak MiB"), *costs, strict=True):
        title = "A gzip stream of 300 MB"
        bench.record(Result(title, unit, whole, {"a tenth of it": tenth}, lower_is_better=True))


def measure(bench: Bench) -> None:
    measure_text_formats(bench)
    measure_tfrecords(bench)
    measure_growth(bench)
