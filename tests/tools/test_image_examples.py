"""Runs each example spec for images as it stands, beside a little made-up data."""

import shutil

import feedline as fl
import numpy as np
import pytest
from PIL import Image

COLORS = np.array([(200, 30, 30), (30, 200, 30), (30, 30, 200)], np.uint8)
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CIFAR = (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The data of all the examples. Wherever the class is n, the colour is COLORS[n]."""
    folder = tmp_path_factory.mktemp("examples")
    for index in range(66):
        path = folder / "photos" / f"class{index % 3}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (90 + index, 120), tuple(COLORS[index % 3])).save(path)

    (folder / "cifar-10-batches-bin").mkdir()
    records = b"".join(bytes([n]) + COLORS[n].repeat(1024).tobytes() for n in range(3))
    for part in range(1, 6):
        (folder / "cifar-10-batches-bin" / f"data_batch_{part}.bin").write_bytes(records * 10)

    (folder / "segmentation").mkdir()
    y, x = np.mgrid[:300, :400]
    labels = ((y // 100 + x // 130) % 3).astype(np.uint8)
    Image.fromarray(COLORS[labels]).save(folder / "segmentation" / "photo.jpg")
    mask = Image.fromarray(labels)
    mask.putpalette(COLORS[::-1].tobytes())
    mask.save(folder / "segmentation" / "labels.png")
    (folder / "segmentation" / "pairs.csv").write_text(
        "photo,labels\n" + "photo.jpg,labels.png\n" * 16
    )
    return folder


@pytest.fixture
def first_batch(command, root, folder):
    def run(name):
        spec = shutil.copy(root / "examples" / f"{name}.yaml", folder)
        command("show", spec, "-n", 2, "--png", folder / f"{name}.png")
        assert Image.open(folder / f"{name}.png").width > 96
        with fl.load(spec) as loader:
            return next(iter(loader))

    return run


@pytest.mark.parametrize(
    ("name", "shape", "mean", "std"),
    [
        ("photos", (64, 3, 224, 224), *IMAGENET),
        ("photos_validation", (64, 3, 224, 224), *IMAGENET),
        ("cifar10", (128, 3, 32, 32), *CIFAR),
    ],
)
def test_images_keep_their_labels(first_batch, name, shape, mean, std):
    batch = first_batch(name)
    assert (batch["image"].shape, batch["image"].dtype) == (shape, np.float32)
    levels = 255 * (batch["image"][:, :, 16, 16] * std + mean)
    assert abs(levels - COLORS[batch["label"]]).max() < 3


def test_the_strong_recipe_gives_soft_labels(first_batch):
    batch = first_batch("photos_strong")
    assert (batch["image"].shape, batch["label"].shape) == ((64, 3, 224, 224), (64, 1000))
    assert abs(batch["label"][:, :3].sum(1) - 1).max() < 1e-6
    assert batch["label"].max(1).min() < 1


def test_deit_gives_smoothed_labels_of_different_photos(first_batch):
    batch = first_batch("deit")
    assert (batch["image"].shape, batch["label"].shape) == ((64, 3, 224, 224), (64, 1000))
    assert abs(batch["label"][:, 3:] - 0.0001).max() < 1e-9
    assert abs(batch["label"].sum(1) - 1).max() < 1e-5
    assert len(set(batch["path"][:63:3])) == 21 and list(batch["path"][:63:3]) == list(
        batch["path"][2::3]
    )


def test_dino_gives_ten_views(first_batch):
    batch = first_batch("dino")
    shapes = [batch[name].shape for name in ("first", "second", "image")]
    assert shapes == [(64, 1, 3, 224, 224), (64, 1, 3, 224, 224), (64, 8, 3, 96, 96)]
    levels = 255 * (batch["image"][..., 16, 16] * IMAGENET[1] + IMAGENET[0])
    gray = np.ptp(levels, axis=2) < 0.01
    assert gray.mean() == pytest.approx(0.2, abs=0.07)
    assert (levels.argmax(2) == batch["label"][:, None])[~gray].all()


def test_segmentation_keeps_masks_on_their_images(first_batch):
    batch = first_batch("segmentation")
    mask = batch["mask"]
    assert (mask.shape, mask.dtype) == ((16, 384, 384), np.int64)
    assert set(np.unique(mask)) == {0, 1, 2, 255}
    assert (batch["image"].argmax(1) == mask)[mask != 255].mean() > 0.99
