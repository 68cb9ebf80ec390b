"""A dataset written in Python, in as many worker processes as there are cores.

own_python.py new|fork|DataLoader text|albumentations|tiny PHOTOS

Both sides are programs that have imported PyTorch and get its tensors. The rate leaves out the
first epoch. Memory is the peak, in the last epoch, of the processes' anonymous pages, each counted
once, and of the shared memory that has come since the start.
"""

import json
import os
import pathlib
import random
import sys
import time
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from proc import family, kibibytes

WORKERS = len(os.sched_getaffinity(0))


class Text:
    """Hashed character trigrams, with some words dropped."""

    batch = 64

    def __init__(self) -> None:
        rng = random.Random(0)
        words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(4, 9))) for _ in range(5000)]
        self.texts = [" ".join(rng.choices(words, k=200)) for _ in range(3000 * WORKERS)]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: int) -> Any:
        text = " ".join(word for word in self.texts[index].split() if random.random() > 0.1)
        ids = [zlib.crc32(text[at : at + 3].encode()) % 50000 for at in range(768)]
        return np.array(ids), index % 4


class Albumentations:
    batch = 64

    def __init__(self) -> None:
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
        import albumentations
        import cv2

        cv2.setNumThreads(0)
        self.files = sorted(map(str, pathlib.Path(sys.argv[3]).glob("*/*")))[: 320 * WORKERS]
        self.cv2 = cv2
        self.transform = albumentations.Compose(
            [
                albumentations.RandomResizedCrop((224, 224)),
                albumentations.HorizontalFlip(),
                albumentations.RandomBrightnessContrast(),
                albumentations.Normalize(),
            ]
        )

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        image = self.cv2.imread(self.files[index], self.cv2.IMREAD_COLOR_RGB)
        return self.transform(image=image)["image"], index % 10


class Tiny:
    batch = 256

    def __init__(self) -> None:
        self.features = np.ones((60_000 * WORKERS, 16), np.float32)

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: int) -> Any:
        return self.features[index], index % 10


def open_loader(side: str, items: Any) -> Iterable[Any]:
    if side == "DataLoader":
        loader: Iterable[Any] = torch.utils.data.DataLoader(
            items, items.batch, shuffle=True, num_workers=WORKERS, persistent_workers=True
        )
        return loader
    import feedline as fl

    how: Any = side == "new" or side
    data = fl.sequence(items, names=("x", "y"), shuffle=True, processes=how, workers=WORKERS)
    return fl.Loader(data.batch(items.batch), tensors="torch", columns=("x", "y"))


def shared() -> int:
    """The machine's, since no process maps a batch that is on its way from DataLoader's workers."""
    return kibibytes(pathlib.Path("/proc/meminfo"), "Shmem")


def mebibytes(shared_before: int) -> float:
    files = [it / "smaps_rollup" for it in family()]
    own = sum(kibibytes(file, "Pss_Anon") for file in files)
    return (own + shared() - shared_before) / 1024


def main() -> None:
    items: Any = {"text": Text, "albumentations": Albumentations, "tiny": Tiny}[sys.argv[2]]()
    before, begun = shared(), time.perf_counter()
    loader = open_loader(sys.argv[1], items)
    first, *_ = (time.perf_counter() - begun for _ in loader)

    start = time.perf_counter()
    rows = sum(len(labels) for _ in range(2) for _, labels in loader)
    seconds = time.perf_counter() - start
    every = len(items) // items.batch // 8
    peak = max(mebibytes(before) for step, _ in enumerate(loader) if step % every == 0)
    print(json.dumps({"rows_per_s": rows / seconds, "mib": peak, "start": first}))


if __name__ == "__main__":
    main()
