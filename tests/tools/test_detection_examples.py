"""The examples for detection, on the shapes that they draw for themselves."""

import math
import os
import runpy

import feedline as fl
import numpy as np
import pytest
from PIL import Image, ImageColor


@pytest.fixture(scope="module")
def shapes(root):
    return runpy.run_path(f"{root}/examples/python/shapes.py")


@pytest.fixture(scope="module")
def folder(shapes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    shapes["generate"](folder)
    return folder


def rows_of(spec):
    """Each row with its image as levels, H x W x C, and without padding."""
    with fl.load(spec) as loader:
        batches = list(loader)
    for batch in batches:
        for values in zip(*batch.values(), strict=True):
            row = dict(zip(batch, values, strict=True))
            _, height, width = row.get("image_shape", row["image"].shape)
            image = row["image"][:, :height, :width].transpose(1, 2, 0)
            if spec.name != "detection.yaml":
                image = image * (0.229, 0.224, 0.225) + (0.485, 0.456, 0.406)
            yield {**row, "image": 255 * image}


@pytest.mark.parametrize("name", ["detection", "detection_detr", "instances"])
def test_objects_lie_on_their_shapes(shapes, folder, command, name):
    command("show", folder / f"{name}.yaml", "--png", folder / f"{name}.png")
    assert Image.open(folder / f"{name}.png").width > 1000
    counts = []
    for row in rows_of(folder / f"{name}.yaml"):
        boxes, labels = row["boxes"], row["labels"]
        if name == "detection_detr":
            middles, sizes = boxes[:, :2], boxes[:, 2:]
            boxes = np.hstack([middles - sizes / 2, middles + sizes / 2])
            boxes *= np.tile(row["image"].shape[1::-1], 2)
            labels = np.array([1, 2, 5])[labels]
        counts.append(len(boxes))
        for i, (x1, y1, x2, y2) in enumerate(boxes.round().astype(int)):
            colour = ImageColor.getrgb(shapes["COLOURS"][labels[i]])
            coloured = abs(row["image"] - colour).max(-1) < 60
            if name != "instances":
                assert coloured[y1:y2, x1:x2].mean() > 0.2
            elif row["masks"][i].sum() > 500:
                assert coloured[row["masks"][i] > 0].mean() > 0.85
                assert row["keypoints"][i, 1, 0] < row["keypoints"][i, 2, 0]
    assert (len(counts), min(counts), max(counts)) == (16, 0, 3)


@pytest.mark.skipif(not os.getenv("FEED_TEST_MODELS"), reason="needs FEED_TEST_MODELS=1")
@pytest.mark.parametrize("name", ["faster_rcnn", "detr"])
def test_the_models_take_the_batches(root, folder, name):
    train = runpy.run_path(f"{root}/examples/python/{name}.py")["train"]
    losses = list(train(folder, 8))  # an epoch, which has images with no objects
    assert len(losses) == 8 and all(0 < loss < math.inf for loss in losses)
