"""Rows per second of the usual readers of CSV, JSON lines, TFRecord and WebDataset files.

    python files.py READER WORKERS FILE...

Python's modules only parse: they make no batches, and each process keeps its rows to itself.
"""

import csv
import json
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WARM_BATCHES = 4


def csv_text(path: str) -> int:
    with open(path, newline="", encoding="utf-8") as file:
        return sum(1 for row in csv.reader(file) if int(row[0]))


def csv_numbers(path: str) -> int:
    with open(path, newline="", encoding="utf-8") as file:
        return sum(1 for row in csv.reader(file) if list(map(float, row)))


def jsonl(path: str) -> int:
    with open(path, encoding="utf-8") as file:
        return sum(1 for _ in map(json.loads, file))


def json_list(path: str) -> int:
    with open(path, encoding="utf-8") as file:
        return len(json.load(file))


def in_processes(read: Callable[[str], int], paths: list[str], workers: int) -> float:
    with multiprocessing.Pool(workers) as pool:
        start = time.perf_counter()
        return sum(pool.map(read, paths)) / (time.perf_counter() - start)


def rate_once_warm(sizes: Iterable[int]) -> float:
    batches = iter(sizes)
    for _ in range(WARM_BATCHES):
        next(batches)
    start = time.perf_counter()
    return sum(batches) / (time.perf_counter() - start)


def tf_data(paths: list[str], workers: int) -> float:
    """tf.data's fastest way: each file is batched by itself, whole batches are parsed at once,
    and they are counted outside of Python."""
    import tensorflow as tf

    first = tf.train.Example.FromString(next(iter(tf.data.TFRecordDataset(paths))).numpy())
    types = {"bytes_list": tf.string, "float_list": tf.float32, "int64_list": tf.int64}
    features = {
        name: tf.io.FixedLenFeature([], types[feature.WhichOneof("kind")])
        for name, feature in first.features.feature.items()
    }
    name = next(iter(features))
    batches = (
        tf.data.Dataset.from_tensor_slices(paths)
        .interleave(
            lambda path: tf.data.TFRecordDataset(path, buffer_size=1 << 20).batch(256),
            workers,
            num_parallel_calls=workers,
        )
        .map(lambda records: tf.io.parse_example(records, features), workers)
        .prefetch(2)
    )

    def count(data: Any) -> int:
        return int(data.reduce(0, lambda rows, batch: rows + tf.shape(batch[name])[0]))

    count(batches.take(WARM_BATCHES))
    start = time.perf_counter()
    return count(batches) / (time.perf_counter() - start)


def web_dataset(paths: list[str], workers: int) -> float:
    """The package's own recipe for ImageNet, with batches made in the workers."""
    import torch
    import webdataset
    from torchvision import transforms as t

    steps = [
        t.RandomResizedCrop(224),
        t.RandomHorizontalFlip(),
        t.ToTensor(),
        t.Normalize(MEAN, STD),
    ]
    data = (
        webdataset.WebDataset(paths, shardshuffle=len(paths))
        .shuffle(1000)
        .decode("pil")
        .to_tuple("jpg", "cls")
        .map_tuple(t.Compose(steps), None)
        .batched(64)
    )
    loader = torch.utils.data.DataLoader(data, batch_size=None, num_workers=workers)
    return rate_once_warm(len(labels) for _, labels in loader)


def main() -> None:
    name, workers, paths = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
    modules = {read.__name__: read for read in (csv_text, csv_numbers, jsonl, json_list)}
    if name in modules:
        rate = in_processes(modules[name], paths, workers)
    else:
        rate = {"tf_data": tf_data, "web_dataset": web_dataset}[name](paths, workers)
    print(json.dumps({"rows_per_s": rate}))


if __name__ == "__main__":
    main()
