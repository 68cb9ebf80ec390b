"""Sizes, crops, their draws, and normalize against torchvision."""

import numpy as np
import pytest
from imaging import (
    errors,
    every_shape,
    fl,
    image_of,
    images_of,
    noise,
    ops,
    places,
    rows_of,
    saved,
    scene,
)

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def by_torchvision(transform, picture):
    return transform(torch.from_numpy(picture).permute(2, 0, 1)).permute(1, 2, 0).numpy()


def test_modes_as_torchvision_spells_them():
    from torchvision.io import ImageReadMode as Mode

    file = saved(noise(4, 4, 2), "PNG")
    for mode, channels in (Mode.GRAY, 1), (Mode.UNCHANGED, 2), (Mode.RGB, 3), (Mode.RGB_ALPHA, 4):
        for spelt in mode, mode.name, str(mode):
            assert image_of(file, ops.decode_image(spelt)).shape == (4, 4, channels)


@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
def test_resize_without_antialias(name):
    picture = scene(200, 300)
    theirs = v2.Resize((77, 90), v2.InterpolationMode(name), antialias=False)
    ours = image_of(picture, ops.resize((77, 90), interpolation=name, antialias=False))
    assert errors(ours, by_torchvision(theirs, picture)).max() <= 2


@pytest.mark.parametrize("options", [{"size": 17}, {"size": 40, "max_size": 50}])
def test_resize_by_the_shorter_side(options):
    pictures = [noise(*shape, 1) for shape in [(37, 53), (53, 37), (300, 211), (9, 9), (7, 100)]]
    for picture, ours in zip(pictures, images_of(pictures, ops.resize(**options)), strict=True):
        assert ours.shape == by_torchvision(v2.Resize(**options), picture).shape


@pytest.mark.parametrize("size", [(1, 1), (20, 20), (22, 31), (40, 56), (2, 400)])
def test_center_crop(size):
    pictures = every_shape()
    for picture, ours in zip(pictures, images_of(pictures, ops.center_crop(size)), strict=True):
        assert errors(ours, by_torchvision(v2.CenterCrop(size), picture)).max() == 0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding": 2, "fill": [1, 2, 3]},
        {"padding": [1, 2], "padding_mode": "edge"},
        {"padding": [1, 2, 3, 0], "padding_mode": "reflect"},
        {"padding": 3, "padding_mode": "symmetric"},
        {"size": [7, 3], "pad_if_needed": True},
    ],
)
def test_random_crop_gives_the_crops_of_torchvision(options):
    picture, options = noise(5, 6, 3), {"size": 4, **options}
    torch.manual_seed(0)
    theirs = {by_torchvision(v2.RandomCrop(**options), picture).tobytes() for _ in range(900)}
    assert {
        crop.tobytes() for crop in images_of([picture] * 900, ops.random_crop(**options))
    } == theirs


def largest_gap(a, b):
    """Between two empirical distributions, as in the Kolmogorov-Smirnov test."""
    levels = np.union1d(a, b)
    below = (np.searchsorted(np.sort(x), levels, "right") / len(x) for x in (a, b))
    return np.abs(np.subtract(*below)).max()


@pytest.mark.parametrize("shape", [(30, 40), (40, 6)])
def test_random_resized_crop_draws_as_torchvision_does(shape):
    row = {"image": noise(*shape), "mask": places(*shape)}
    masks = [r["mask"] for r in rows_of([row] * 3000, ops.random_resized_crop(40, mask="mask"))]
    ours = np.array([[*mask[0, 0], *(mask[-1, -1] - mask[0, 0] + 1)] for mask in masks])
    torch.manual_seed(0)
    draw, blank = v2.RandomResizedCrop.get_params, torch.empty(1, *shape)
    theirs = np.array([draw(blank, [0.08, 1], [3 / 4, 4 / 3]) for _ in masks])
    for column in range(4):
        assert largest_gap(ours[:, column], theirs[:, column]) < 0.05


@pytest.mark.parametrize("layout", ["chw", "hwc"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_normalize(layout, dtype):
    pictures = noise(6, 13, 17, 3)
    theirs = v2.Normalize(MEAN, STD)(torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255)
    theirs = theirs if layout == "chw" else theirs.permute(0, 2, 3, 1)
    step, flip = (
        ops.normalize(MEAN, std=STD, layout=layout, dtype=dtype),
        ops.random_horizontal_flip(1),
    )
    rows, floats = fl.arrays({"image": pictures}), fl.arrays({"image": pictures / 255})
    for data in (
        rows.map(step).batch(6),
        rows.map(flip).map(flip, step).batch(6),
        rows.batch(6).map(step),
        floats.map(step).batch(6),
    ):
        with fl.Loader(data, tensors="torch") as loader:
            torch.testing.assert_close(
                next(iter(loader))["image"], theirs.to(getattr(torch, dtype))
            )


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("first", [ops.to_layout, ops.normalize])
@pytest.mark.parametrize("second", [ops.to_layout, ops.normalize])
def test_channels_that_come_first_are_not_taken_for_lines(channels, first, second):
    """ToTensor and Normalize, moved over as two steps."""
    rows = fl.sequence([{"image": noise(28, 28, channels)}]).map(first())
    for data in rows.map(second()), rows.batch(1).map(second()):
        with pytest.raises(fl.Error, match="channels come first"), fl.Loader(data) as loader:
            list(loader)
