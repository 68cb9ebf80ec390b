"""Fine-tunes DETR on what shapes.py has made. It needs transformers, timm and scipy.

python detr.py FOLDER [STEPS]
"""

import itertools
import pathlib
import sys
from collections.abc import Iterator
from typing import Any

import feedline as fl
import torch
from transformers import DetrForObjectDetection

CLASSES = 3


def collate(batch: dict[str, Any]) -> dict[str, Any]:
    images = batch["image"]
    mask = torch.zeros_like(images[:, 0], dtype=torch.int64)
    for own, (_, height, width) in zip(mask, batch["image_shape"], strict=True):
        own[:height, :width] = 1
    pairs = zip(batch["boxes"], batch["labels"], strict=True)
    labels = [{"boxes": boxes, "class_labels": classes} for boxes, classes in pairs]
    return {"pixel_values": images, "pixel_mask": mask, "labels": labels}


def train(folder: pathlib.Path, steps: int = 40) -> Iterator[float]:
    torch.manual_seed(0)
    model = DetrForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50", num_labels=CLASSES, ignore_mismatched_sizes=True
    ).train()
    model.model.backbone.requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
    with fl.load(folder / "detection_detr.yaml", tensors="torch", collate=collate) as loader:
        epochs = itertools.chain.from_iterable(itertools.repeat(loader))
        for inputs in itertools.islice(epochs, steps):
            loss = model(**inputs).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()


if __name__ == "__main__":
    for step, loss in enumerate(train(pathlib.Path(sys.argv[1]), *map(int, sys.argv[2:])), 1):
        print(f"step {step}: loss {loss:.3f}")
