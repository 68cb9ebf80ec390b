"""Resizes, crops, flips and normalize against Pillow and torchvision."""

import numpy as np
import pytest
from imaging import (
    Image,
    errors,
    fl,
    image_of,
    images_of,
    noise,
    ops,
    pixels,
    rows_of,
    scene,
    upright,
)

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")

SHAPES = [(1, 1), (1, 5000), (5000, 1), (37, 53), (300, 211)]
FILTERS = {"nearest": Image.NEAREST, "bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def by_torchvision(transform, picture):
    return transform(torch.from_numpy(picture).permute(2, 0, 1)).permute(1, 2, 0).numpy()


def every_shape():
    return [noise(*shape, channels) for shape in SHAPES for channels in (1, 2, 3, 4)]


def places(height, width, dtype=np.int32):
    """A mask in which each pixel holds its own line and column."""
    return np.dstack(np.indices((height, width), dtype))


@pytest.fixture(scope="module")
def photos(shared_data):
    files = [file.read_bytes() for file in sorted(shared_data.glob("photos/*/*"))]
    return files, [upright(data).convert("RGB") for data in files]


def assert_close_fused_or_not(files, steps, expected):
    for fuse in True, False:
        for ours, theirs in zip(images_of(files, *steps, fuse=fuse), expected, strict=True):
            assert errors(ours, pixels(theirs)).mean() <= 1


def test_the_validation_recipe_on_every_photo(photos):
    steps = ops.decode_image(), ops.resize(256), ops.center_crop(224)
    theirs = v2.Compose([v2.Resize(256), v2.CenterCrop(224)])
    assert_close_fused_or_not(photos[0], steps, [theirs(picture) for picture in photos[1]])


def test_the_training_recipe_on_every_photo(photos):
    """The box is read from a mask, whose first and last pixels a large enough result keeps."""
    masks = [places(picture.height, picture.width, np.int16) for picture in photos[1]]
    rows = [{"image": np.zeros(mask.shape[:2], np.uint8), "mask": mask} for mask in masks]
    lines = rows_of(rows, ops.random_resized_crop([2000, 1], mask="mask"))
    columns = rows_of(rows, ops.random_resized_crop([1, 2000], mask="mask"))
    expected = []
    for picture, down, across in zip(photos[1], lines, columns, strict=True):
        (top, bottom), (left, right) = down["mask"][[0, -1], 0, 0], across["mask"][0, [0, -1], 1]
        crop = picture.crop((left, top, right + 1, bottom + 1))
        expected.append(crop.resize((224, 224), Image.BILINEAR))
    assert_close_fused_or_not(
        photos[0], [ops.decode_image(), ops.random_resized_crop(224)], expected
    )


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("size", [(1, 1), (24, 31), (100, 7), (401, 333)])
def test_resize_matches_pillow(name, size):
    # Pillow clips between its passes too, but makes them in the other order: so no extremes.
    pictures = [picture // 2 + 64 for picture in every_shape()]
    for picture, ours in zip(
        pictures, images_of(pictures, ops.resize(size, interpolation=name)), strict=True
    ):
        planes = [Image.fromarray(plane) for plane in picture.transpose(2, 0, 1)]
        theirs = np.dstack([plane.resize(size[::-1], FILTERS[name]) for plane in planes])
        assert errors(ours, theirs).max() <= {"nearest": 0, "bilinear": 1, "bicubic": 2}[name]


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


def test_a_sliver_goes_through_the_validation_recipe():
    ours = image_of(np.full((1, 5000, 3), 9, np.uint8), ops.resize(256), ops.center_crop(224))
    assert ours.shape == (224, 224, 3)
    assert (ours == 9).all()


@pytest.mark.parametrize("size", [(1, 1), (20, 20), (22, 31), (40, 56), (2, 400)])
def test_center_crop(size):
    pictures = every_shape()
    for picture, ours in zip(pictures, images_of(pictures, ops.center_crop(size)), strict=True):
        assert errors(ours, by_torchvision(v2.CenterCrop(size), picture)).max() == 0


def test_flips():
    pictures = every_shape()
    for step, axis in (ops.random_horizontal_flip, 1), (ops.random_vertical_flip, 0):
        for picture, ours in zip(pictures, images_of(pictures, step(1)), strict=True):
            assert (ours == np.flip(picture, axis)).all()
        flipped = [
            image[0, 0] for image in images_of([np.eye(2, dtype=np.uint8)] * 2000, step(0.3))
        ]
        assert flipped.count(0) == pytest.approx(600, abs=70)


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


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int64, np.float32])
def test_a_mask_moves_with_its_image(dtype):
    picture = noise(45, 61)
    steps = (
        ops.resize(70, interpolation="nearest", mask="mask"),
        ops.random_horizontal_flip(mask="mask"),
        ops.random_crop(64, padding=9, fill=255, mask_fill=255, mask="mask"),
        ops.random_resized_crop(50, interpolation="nearest", mask="mask"),
        ops.random_vertical_flip(mask="mask"),
        ops.center_crop([41, 56], mask="mask"),
    )
    for row in rows_of([{"image": picture, "mask": picture.astype(dtype)}] * 30, *steps):
        assert row["mask"].dtype == dtype
        assert errors(row["mask"], row["image"]).max() == 0


def test_any_order_of_steps_is_the_same_fused():
    steps = [
        ops.resize(33),
        ops.resize([50, 20], interpolation="bicubic"),
        ops.resize(41, interpolation="nearest"),
        ops.center_crop([30, 17]),
        ops.random_crop(19, pad_if_needed=True),
        ops.random_resized_crop(25),
        ops.random_horizontal_flip(),
        ops.random_vertical_flip(),
    ]
    rng, pictures = np.random.default_rng(0), [noise(37, 53, c) for c in (1, 2, 3, 4)]
    for _ in range(150):
        recipe = [
            *(steps[i] for i in rng.integers(len(steps), size=5)),
            ops.normalize(0.5, std=0.2),
        ]
        fused, unfused = (images_of(pictures, *recipe, fuse=fuse) for fuse in (True, False))
        assert all(errors(a, b).max() == 0 for a, b in zip(fused, unfused, strict=True)), recipe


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


def test_to_layout():
    pictures = [*every_shape(), noise(3, 4, 7), noise(3, 4, 3, dtype=np.uint16)]
    for picture, ours in zip(pictures, images_of(pictures, ops.to_layout()), strict=True):
        assert ours.dtype == picture.dtype
        assert errors(ours, picture.transpose(2, 0, 1)).max() == 0
