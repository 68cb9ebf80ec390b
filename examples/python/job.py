"""One rank of a data-parallel job on Fashion-MNIST. ddp.py and ray_train.py both run it."""

import hashlib
import pathlib
from collections.abc import Callable
from typing import Any

import feedline as fl
import torch
from feedline import ops

FASHION_MNIST = "/usr/share/datasets/fashion-mnist"
SAVE_EVERY = 50

Checkpoint = dict[str, Any]


def batches(folder: str) -> fl.Dataset:
    images = pathlib.Path(folder, "train-images-idx3-ubyte.gz")
    labels = pathlib.Path(folder, "train-labels-idx1-ubyte.gz")
    return (
        fl.idx(images, labels=labels, shuffle=True)
        .map(ops.random_horizontal_flip(), ops.normalize(mean=0.286, std=0.353))
        .batch(128)
    )


def train(
    data: fl.Dataset, epochs: int, resume: Checkpoint | None, save: Callable[[Checkpoint], None]
) -> str:
    """Trains in the current process group, and gives a digest of the final weights."""
    torch.manual_seed(0)
    nn = torch.nn
    net = nn.Sequential(nn.Flatten(), nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 10))
    model = nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)

    with fl.Loader(
        data, seed=7, shard="env", tensors="torch", columns=("image", "label")
    ) as loader:
        # All ranks of this loader have the same state, so one rank's checkpoint serves them all.
        parts: dict[str, Any] = {"net": net, "optimizer": optimizer, "loader": loader}
        if resume:
            for name, part in parts.items():
                part.load_state_dict(resume[name])
        step = resume["step"] if resume else 0

        while loader.epoch < epochs:
            for images, labels in loader:
                optimizer.zero_grad()
                torch.autograd.backward(nn.functional.cross_entropy(model(images), labels))
                optimizer.step()
                step += 1
                if step % SAVE_EVERY == 0:
                    save({"step": step} | {name: it.state_dict() for name, it in parts.items()})

    weights = nn.utils.parameters_to_vector(net.parameters())
    return hashlib.sha256(weights.numpy(force=True).tobytes()).hexdigest()
