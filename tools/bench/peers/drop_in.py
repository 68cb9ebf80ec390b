"""One program, in which only the import of DataLoader differs.

python drop_in.py feedline|torch DATASET WORKERS [PHOTOS]

The time is that of whole epochs, with the start of their workers. The memory is the peak of the
process and all below it, without mapped files. It is that of a further epoch, since looking at it
takes time.
"""

import contextlib
import json
import os
import pathlib
import random
import sys
import threading
import time
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from proc import family, kibibytes

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"


def image_folder(photos: str) -> tuple[Any, int, int]:
    from torchvision import datasets, transforms

    crop, flip = transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()
    recipe = transforms.Compose(
        [crop, flip, transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    )
    return datasets.ImageFolder(photos, recipe), 64, 1


def image_folder_v2(photos: str) -> tuple[Any, int, int]:
    from torchvision import datasets
    from torchvision.transforms import v2

    steps = [v2.ToImage(), v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    steps += [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    return datasets.ImageFolder(photos, v2.Compose(steps)), 64, 1


def leading_part(photos: str) -> tuple[Any, int, int]:
    dataset, *rest = image_folder(photos)
    dataset.transform.transforms.insert(2, lambda image: image.point(lambda level: 255 - level))
    return dataset, *rest


class Albumented:
    def __init__(self, photos: str) -> None:
        import albumentations as a
        import cv2
        from albumentations.pytorch import ToTensorV2

        cv2.setNumThreads(0)
        self.files = sorted(pathlib.Path(photos).glob("*/*"))
        steps = [a.RandomResizedCrop((224, 224)), a.HorizontalFlip(), a.RandomBrightnessContrast()]
        self.transform = a.Compose([*steps, a.Normalize(), ToTensorV2()])

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Any:
        import cv2

        image = cv2.cvtColor(cv2.imread(str(self.files[index])), cv2.COLOR_BGR2RGB)
        return self.transform(image=image)["image"], index


class Sentences:
    """Splits, looks up and masks words, in Python alone."""

    def __init__(self) -> None:
        words = [f"word{number}" for number in range(5000)]
        self.ids = {word: number for number, word in enumerate(words)}
        self.lines = [" ".join(random.choices(words, k=512)) for _ in range(2000)]

    def __len__(self) -> int:
        return 8 * len(self.lines)

    def __getitem__(self, index: int) -> Any:
        ids = [self.ids[word.lower()] for word in self.lines[index % len(self.lines)].split()]
        masked = [0 if random.random() < 0.15 else it for it in ids]
        return {"input_ids": torch.tensor(masked), "labels": torch.tensor(ids)}


class Tiny:
    def __init__(self) -> None:
        self.features = np.random.rand(100_000, 16).astype("float32")

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: int) -> Any:
        return self.features[index], index % 10


def tensors(_: str) -> tuple[Any, int, int]:
    columns = torch.rand(100_000, 16), torch.randint(10, (100_000,))
    return torch.utils.data.TensorDataset(*columns), 64, 2


# Each gives the dataset, the batch size and the epochs.
DATASETS = {
    "image_folder": image_folder,
    "image_folder_v2": image_folder_v2,
    "leading_part": leading_part,
    "albumentations": lambda photos: (Albumented(photos), 64, 1),
    "python": lambda _: (Sentences(), 32, 2),
    "tiny": lambda _: (Tiny(), 64, 2),
    "tensors": tensors,
}


def mebibytes() -> float:
    """Shared memory counts by its files, since no process need map a batch that is on its way.
    It is 0 if a process came or went meanwhile, which would have its pages counted twice."""
    private, shared = 0, {}
    with contextlib.suppress(OSError):
        members = family()
        for folder in members:
            private += 1024 * kibibytes(folder / "smaps_rollup", "Pss_Anon")
            for file in folder.glob("fd/*"):
                with contextlib.suppress(OSError):  # it has just been closed
                    if os.readlink(file).startswith(("/dev/shm/", "/memfd:")):
                        status = file.stat()
                        shared[status.st_dev, status.st_ino] = 512 * status.st_blocks
        if family() == members:
            return (private + sum(shared.values())) / 2**20
    return 0


def peak_memory(batches: Iterable[Any]) -> float:
    done, readings = threading.Event(), []

    def watch() -> None:
        while not done.wait(0.02):
            readings.append(mebibytes())

    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in batches:
        pass
    done.set()
    watcher.join()
    return max([*readings, mebibytes()])


def main(package: str, name: str, workers: str, photos: str = "") -> None:
    if package == "feedline":
        from feedline.torch import DataLoader
    else:
        from torch.utils.data import DataLoader  # type: ignore[assignment,unused-ignore]

    dataset, batch_size, epochs = DATASETS[name](photos)
    loader: Any = DataLoader(dataset, batch_size, shuffle=True, num_workers=int(workers))
    start = time.perf_counter()
    batches = sum(1 for _ in range(epochs) for _ in loader)
    rate = len(dataset) * batches / len(loader) / (time.perf_counter() - start)
    print(json.dumps({"rows_per_s": rate, "memory": peak_memory(loader)}))


main(*sys.argv[1:])
