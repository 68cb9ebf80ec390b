"""Several draws from one image."""

import numpy as np
import pytest
from imaging import fl, noise, ops, rows_of, saved


def test_each_view_is_a_crop_with_draws_of_its_own():
    image = noise(40, 50, 3)
    windows = {image[y : y + 8, x : x + 8].tobytes() for y in range(40 - 7) for x in range(50 - 7)}
    first, second = (ops.views(ops.random_crop(8), count=6, output=name) for name in "ab")
    rows = rows_of([saved(image, "PNG")] * 2, ops.decode_image(), first, second)
    assert all((row["image"] == image).all() and row["a"].shape == (6, 8, 8, 3) for row in rows)
    crops = {view.tobytes() for row in rows for name in "ab" for view in row[name]}
    assert crops <= windows and len(crops) > 20


def test_batches_hold_the_views_of_their_rows_whatever_the_workers():
    images = noise(10, 30, 30, 3)
    one = ops.views(ops.random_resized_crop(16), ops.normalize(), count=1, output="one")
    many = ops.views(ops.random_resized_crop(12), ops.random_solarize(99), ops.normalize(), count=3)
    with fl.Loader(fl.arrays({"image": images}).map(one, many, workers=1)) as loader:
        rows = list(loader)
    with fl.Loader(fl.arrays({"image": images}).map(one, many, workers=3).batch(4)) as loader:
        batches = list(loader)
    for name, shape in ("one", (10, 1, 3, 16, 16)), ("image", (10, 3, 3, 12, 12)):
        whole = np.concatenate([batch[name] for batch in batches])
        assert whole.shape == shape and (whole == [row[name] for row in rows]).all()


def test_an_untouched_view_is_no_alias_of_the_input():
    images = noise(1, 5, 5, 3)
    data = fl.arrays({"image": images}).map(ops.views(ops.random_grayscale(0), count=1))
    with fl.Loader(data) as loader:
        stack = next(iter(loader))["image"]
    assert (stack == images).all() and not np.shares_memory(stack, images)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (
            ops.random_choice(ops.resize(4), ops.resize(5)),
            "end ops with a transform that gives one",
        ),
        (ops.resize(4, output="small"), "write column 'small'"),
        (ops.encode_image(), "only tensors can be stacked"),
    ],
)
def test_what_cannot_be_stacked_is_refused(op, message):
    with pytest.raises(fl.Error, match=message):
        rows_of([noise(9, 9, 3)], ops.views(op, count=30))


@pytest.mark.parametrize("output", [None, "small"])
@pytest.mark.parametrize(
    "policy",
    [ops.auto_augment("svhn"), ops.rand_augment(config="rand-m5-n1-p1-tweights"), ops.resize(64)],
)
def test_each_view_has_its_own_annotations(policy, output):
    mask = np.zeros((80, 80), np.uint8)
    mask[30:50, 34:46] = 1
    row = {"image": noise(80, 80, 3), "mask": mask, "boxes": np.float32([[34, 30, 46, 50]])}
    views = ops.views(ops.random_crop(64), policy, count=60, output=output)
    with fl.Loader(fl.sequence([row]).map(views, mask="mask", boxes="boxes")) as loader:
        (made,) = loader
    masks, boxes = (made[f"{output}_{it}" if output else it] for it in ("mask", "boxes"))
    assert masks.shape == (60, 64, 64) and len(np.unique(boxes, axis=0)) > 30
    for moved, (box,) in zip(masks, boxes, strict=True):
        y, x = np.nonzero(moved)
        assert np.abs(box - [x.min(), y.min(), x.max() + 1, y.max() + 1]).max() < 2
    assert not output or (made["mask"] == mask).all()
