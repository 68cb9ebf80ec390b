"""Images per second of DataLoader on the recipe of examples/photos_strong.yaml.

    python augment.py pillow|tensors FOLDER

Mixing runs on the workers, as it does in torchvision's reference scripts. Prints one JSON line.
"""

import itertools
import json
import os
import sys
import time
from typing import Any

import torch
from torchvision import datasets, io
from torchvision.transforms import v2

BATCH, WARM_BATCHES, TIMED_BATCHES = 64, 2, 10  # the last two for each worker
MIX = v2.RandomChoice([v2.MixUp(alpha=0.8, num_classes=1000), v2.CutMix(num_classes=1000)])


def collate(rows: list[Any]) -> Any:
    return MIX(*torch.utils.data.default_collate(rows))


def decode(path: str) -> Any:
    return io.decode_image(path, "RGB")


def main(variant: str, folder: str) -> None:
    steps = [
        v2.RandomResizedCrop(224, antialias=True),
        v2.RandomHorizontalFlip(),
        v2.RandAugment(2, 9, interpolation=v2.InterpolationMode.BILINEAR),
        *([v2.PILToTensor()] if variant == "pillow" else []),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), inplace=True),
        v2.RandomErasing(0.25, inplace=True),
    ]
    read = datasets.folder.pil_loader if variant == "pillow" else decode
    photos = datasets.ImageFolder(folder, v2.Compose(steps), loader=read)
    workers = len(os.sched_getaffinity(0))
    sampler = torch.utils.data.RandomSampler(photos, num_samples=10**7)
    batches = iter(
        torch.utils.data.DataLoader(
            photos, BATCH, sampler=sampler, num_workers=workers, collate_fn=collate
        )
    )
    for _ in itertools.islice(batches, WARM_BATCHES * workers):
        pass
    start = time.perf_counter()
    count = sum(len(images) for images, _ in itertools.islice(batches, TIMED_BATCHES * workers))
    print(json.dumps({"images_per_s": count / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
