"""Rows per second of a peer loader when rows are tiny, so that its own cost shows.

rows.py PEER FOLDER: Fashion-MNIST from memory, shuffled, a random flip, normalize to float32, and
batches of 256.
"""

import gzip
import json
import os
import pathlib
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

BATCH, MEAN, STD = 256, 0.286, 0.353
WORKERS = len(os.sched_getaffinity(0))

Epoch = Callable[[], Iterable[Any]]


def read(name: str, header: int) -> Any:
    data = gzip.decompress(pathlib.Path(sys.argv[2], name).read_bytes())
    return np.frombuffer(data, np.uint8, offset=header).copy()


def torch_loader(images: Any, labels: Any) -> Epoch:
    import torch

    class Rows:
        def __len__(self) -> int:
            return len(labels)

        def __getitem__(self, index: int) -> Any:
            image = torch.from_numpy(images[index])
            if torch.rand(1) < 0.5:
                image = image.flip(-1)
            return image.float().div_(255).sub_(MEAN).div_(STD), labels[index]

    rows: Any = Rows()
    loader = torch.utils.data.DataLoader(
        rows, BATCH, shuffle=True, num_workers=WORKERS, persistent_workers=True
    )
    return lambda: loader


def tf_data(images: Any, labels: Any) -> Epoch:
    import tensorflow as tf

    def prepare(image: Any, label: Any) -> Any:
        flipped = tf.cast(tf.image.random_flip_left_right(image), tf.float32)
        return (flipped / 255 - MEAN) / STD, label

    rows = tf.data.Dataset.from_tensor_slices((images.reshape(-1, 28, 28, 1), labels))
    batches = rows.shuffle(len(labels)).map(prepare, WORKERS).batch(BATCH).prefetch(2)
    return lambda: batches


def numpy_batches(images: Any, labels: Any) -> Epoch:
    """No loader at all: whole batches, vectorized by hand on one thread."""

    def epoch() -> Iterator[Any]:
        rng = np.random.default_rng()
        for chosen in np.array_split(rng.permutation(len(labels)), len(labels) // BATCH):
            batch = images[chosen]
            flipped = rng.random(len(chosen)) < 0.5
            batch[flipped] = batch[flipped, ..., ::-1]
            yield batch * np.float32(1 / 255 / STD) - np.float32(MEAN / STD), labels[chosen]

    return epoch


PEERS = {peer.__name__: peer for peer in (torch_loader, tf_data, numpy_batches)}


def main() -> None:
    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28)
    labels = read("train-labels-idx1-ubyte.gz", 8).astype(np.int64)
    epoch = PEERS[sys.argv[1]](images, labels)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        for _ in epoch():
            pass
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"rows_per_s": len(labels) / min(seconds)}))


if __name__ == "__main__":
    main()
