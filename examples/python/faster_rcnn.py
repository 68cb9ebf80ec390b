"""Trains torchvision's Faster R-CNN from scratch, on what shapes.py has made.

python faster_rcnn.py FOLDER [STEPS]
"""

import itertools
import pathlib
import sys
from collections.abc import Iterator
from typing import Any

import feedline as fl
import torch
from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn

CLASSES = 6  # the largest category id, and 0 for the background


def collate(batch: dict[str, Any]) -> tuple[Any, Any]:
    pairs = zip(batch["boxes"], batch["labels"], strict=True)
    return batch["image"], [{"boxes": boxes, "labels": labels} for boxes, labels in pairs]


def train(folder: pathlib.Path, steps: int = 40) -> Iterator[float]:
    torch.manual_seed(0)
    model = fasterrcnn_mobilenet_v3_large_320_fpn(
        weights=None,
        weights_backbone=None,
        num_classes=CLASSES,
        min_size=160,  # this and the next keep it quick on a CPU
        box_batch_size_per_image=32,
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    with fl.load(folder / "detection.yaml", tensors="torch", collate=collate) as loader:
        epochs = itertools.chain.from_iterable(itertools.repeat(loader))
        for images, targets in itertools.islice(epochs, steps):
            loss = sum(model(images, targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()


if __name__ == "__main__":
    for step, loss in enumerate(train(pathlib.Path(sys.argv[1]), *map(int, sys.argv[2:])), 1):
        print(f"step {step}: loss {loss:.3f}")
