"""Images per second of DataLoader on the recipes of examples/deit.yaml and examples/dino.yaml.

    python deit_dino.py deit|dino FOLDER

Both give normalized float32 batches on the CPU, as feedline does. Prints one JSON line.
"""

import itertools
import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import torch
from PIL import ImageFilter
from torchvision import datasets, transforms

BATCH = 64
WORKERS = len(os.sched_getaffinity(0))


def deit(folder: str) -> Iterator[Any]:
    """The arguments are those of DeiT's main.py. As there, the training loop mixes the batches."""
    from timm.data import Mixup, create_dataset, create_loader

    loader = create_loader(
        create_dataset("", folder, split=""),
        224,
        BATCH,
        is_training=True,
        use_prefetcher=False,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
        num_workers=WORKERS,
    )
    mix = Mixup(mixup_alpha=0.8, cutmix_alpha=1.0, label_smoothing=0.1, num_classes=1000)
    return (mix(*batch) for _ in itertools.count() for batch in loader)


def blur(image: Any) -> Any:
    """DINO blurs with Pillow, which is several times faster than torchvision's GaussianBlur."""
    return image.filter(ImageFilter.GaussianBlur(torch.empty(1).uniform_(0.1, 2).item()))


def dino_view(size: int, scale: tuple[float, float], blurred: float, solarized: float) -> Any:
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(
                size, scale, interpolation=transforms.InterpolationMode.BICUBIC
            ),
            transforms.RandomHorizontalFlip(),
            transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            transforms.RandomGrayscale(0.2),
            transforms.RandomApply([blur], blurred),
            *([transforms.RandomSolarize(128, solarized)] if solarized else []),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )


def dino(folder: str) -> Iterator[Any]:
    views = [dino_view(224, (0.4, 1), 1, 0), dino_view(224, (0.4, 1), 0.1, 0.2)]
    views += [dino_view(96, (0.05, 0.4), 0.5, 0)] * 8
    photos = datasets.ImageFolder(folder, lambda photo: [view(photo) for view in views])
    sampler = torch.utils.data.RandomSampler(photos, num_samples=10**7)
    return iter(torch.utils.data.DataLoader(photos, BATCH, sampler=sampler, num_workers=WORKERS))


def main(recipe: str, folder: str) -> None:
    torch.set_num_threads(1)  # the workers have the cores
    batches, timed = (deit(folder), 8) if recipe == "deit" else (dino(folder), 3)
    for _ in itertools.islice(batches, WORKERS):
        pass
    start = time.perf_counter()
    count = sum(len(labels) for _, labels in itertools.islice(batches, timed * WORKERS))
    print(json.dumps({"images_per_s": count / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
