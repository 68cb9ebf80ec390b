"""Images per second of DataLoader on SSD's recipe, as suites/detection.py has it.

    python detection.py pillow|tensors ANNOTATIONS

Prints one JSON line.
"""

import itertools
import json
import os
import pathlib
import sys
import time
from typing import Any

import torch
from torchvision import datasets, io, ops, tv_tensors
from torchvision.transforms import v2

BATCH, WARM_BATCHES, TIMED_BATCHES = 32, 1, 5  # the last two for each worker


class Objects:
    def __init__(self, annotations: str, pillow: bool) -> None:
        lines = pathlib.Path(annotations).read_text(encoding="utf-8").splitlines()
        self.rows, self.pillow = [json.loads(line) for line in lines], pillow
        self.steps = v2.Compose(
            [
                v2.RandomPhotometricDistort(),
                v2.RandomZoomOut(fill=(123, 117, 104)),
                v2.RandomIoUCrop(),
                v2.RandomHorizontalFlip(),
                v2.SanitizeBoundingBoxes(),
                v2.Resize((300, 300)),
                *([v2.PILToTensor()] if pillow else []),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), inplace=True),
            ]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        row = self.rows[index]
        path = row["image"]
        image = datasets.folder.pil_loader(path) if self.pillow else io.decode_image(path, "RGB")
        height, width = v2.functional.get_size(image)
        pixels = torch.tensor(row["boxes"]) * torch.tensor([width, height, width, height])
        boxes = tv_tensors.BoundingBoxes(
            ops.box_convert(pixels, "xywh", "xyxy"), format="xyxy", canvas_size=(height, width)
        )
        return self.steps(image, {"boxes": boxes, "labels": torch.tensor(row["labels"])})


def collate(rows: list[Any]) -> Any:
    images, targets = zip(*rows, strict=True)
    return torch.utils.data.default_collate(list(images)), targets


def main(variant: str, annotations: str) -> None:
    objects: Any = Objects(annotations, variant == "pillow")
    workers = len(os.sched_getaffinity(0))
    sampler = torch.utils.data.RandomSampler(objects, num_samples=10**7)
    batches = iter(
        torch.utils.data.DataLoader(
            objects, BATCH, sampler=sampler, num_workers=workers, collate_fn=collate
        )
    )
    for _ in itertools.islice(batches, WARM_BATCHES * workers):
        pass
    start = time.perf_counter()
    count = sum(len(images) for images, _ in itertools.islice(batches, TIMED_BATCHES * workers))
    print(json.dumps({"images_per_s": count / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
