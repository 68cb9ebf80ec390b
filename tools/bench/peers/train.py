"""Seconds per epoch and test accuracy of PyTorch on the CPU, on Fashion-MNIST.

The data is normalized beforehand and held in one tensor, so no loader slows PyTorch down.
Adam at 0.001, batches of 128, cross-entropy. Prints one JSON line.
"""

import argparse
import gzip
import json
import pathlib
import time

import torch
from torch import nn

MEAN, STD = 0.286, 0.353


def network(name: str) -> nn.Sequential:
    if name == "mlp":
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


def tensors(folder: pathlib.Path, split: str) -> tuple[torch.Tensor, torch.Tensor]:
    def read(name: str, header: int) -> torch.Tensor:
        data = bytearray(gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(data, dtype=torch.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 1, 28, 28)
    return (images / 255 - MEAN) / STD, read("labels-idx1", 8).long()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["mlp", "cnn"])
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    images, labels = tensors(args.folder, "train")
    model = network(args.model)
    optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)
    seconds = []
    for _ in range(args.epochs):
        start = time.perf_counter()
        for chosen in torch.split(torch.randperm(len(labels)), 128):
            optimizer.zero_grad()
            torch.autograd.backward(
                nn.functional.cross_entropy(model(images[chosen]), labels[chosen])
            )
            optimizer.step()
        seconds.append(time.perf_counter() - start)
    images, labels = tensors(args.folder, "t10k")
    with torch.no_grad():
        accuracy = (model(images).argmax(1) == labels).float().mean().item()
    print(json.dumps({"epoch_s": min(seconds), "test_accuracy": accuracy}))


if __name__ == "__main__":
    main()
