"""Resizes, flips and masks against Pillow and NumPy, and fused against unfused."""

import numpy as np
import pytest
from imaging import (
    Image,
    errors,
    every_shape,
    fl,
    image_of,
    images_of,
    noise,
    ops,
    pixels,
    places,
    rows_of,
    upright,
)

TOLERANCES = {"nearest": 0, "box": 1, "bilinear": 1, "hamming": 1, "bicubic": 2, "lanczos": 2}


@pytest.fixture(scope="module")
def photos(shared_data):
    files = [file.read_bytes() for file in sorted(shared_data.glob("photos/*/*"))]
    return files, [upright(data).convert("RGB") for data in files]


def assert_close_fused_or_not(files, steps, expected):
    for fuse in True, False:
        for ours, theirs in zip(images_of(files, *steps, fuse=fuse), expected, strict=True):
            assert errors(ours, pixels(theirs)).mean() <= 1


def test_the_validation_recipe_on_every_photo(photos):
    expected = []
    for picture in photos[1]:
        size = [256 * side // min(picture.size) for side in picture.size]
        left, top = (round((side - 224) / 2) for side in size)
        resized = picture.resize(size, Image.BILINEAR)
        expected.append(resized.crop((left, top, left + 224, top + 224)))
    steps = ops.decode_image(), ops.resize(256), ops.center_crop(224)
    assert_close_fused_or_not(photos[0], steps, expected)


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


@pytest.mark.parametrize("name", TOLERANCES)
@pytest.mark.parametrize("size", [(1, 1), (24, 31), (100, 7), (401, 333)])
def test_resize_matches_pillow(name, size):
    # Pillow clips between its passes too, but makes them in the other order: so no extremes.
    pictures = [picture // 2 + 64 for picture in every_shape()]
    for picture, ours in zip(
        pictures, images_of(pictures, ops.resize(size, interpolation=name)), strict=True
    ):
        planes = [Image.fromarray(plane) for plane in picture.transpose(2, 0, 1)]
        theirs = np.dstack(
            [plane.resize(size[::-1], Image.Resampling[name.upper()]) for plane in planes]
        )
        assert errors(ours, theirs).max() <= TOLERANCES[name]


@pytest.mark.parametrize(
    "step",
    [
        lambda name: ops.resize(13, interpolation=name),
        lambda name: ops.random_resized_crop(13, interpolation=name),
        lambda name: ops.random_rotation((10, 80), interpolation=name),
    ],
)
def test_a_random_filter_is_bilinear_or_bicubic_and_moves_no_draw(step):
    drawn, *fixed = (
        np.array(images_of([noise(30, 30, 3)] * 400, step(name)))
        for name in ("random", "bilinear", "bicubic")
    )
    linear, cubic = ((drawn == it).all((1, 2, 3)) for it in fixed)
    assert (linear | cubic).all() and linear.sum() == pytest.approx(200, abs=45)


def test_a_resize_with_a_random_filter_cannot_be_cached():
    with pytest.raises(fl.Error, match="random transform"):
        fl.arrays({"image": noise(1, 9, 9)}).map(ops.resize(4, interpolation="random")).cache()


@pytest.mark.parametrize(
    ("spelt", "name"),
    [
        ("InterpolationMode.NEAREST_EXACT", "nearest"),
        ("nearest-exact", "nearest"),
        *(
            (Image.Resampling[name.upper()], name)
            for name in ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
        ),
    ],
)
def test_filters_as_torchvision_spells_them(spelt, name):
    ours, named = (image_of(noise(30, 30), ops.resize(9, interpolation=it)) for it in (spelt, name))
    assert (ours == named).all()


def test_a_warp_refuses_a_filter_of_resizes():
    with pytest.raises(fl.Error, match="one of nearest, bilinear, bicubic, random, not 'lanczos'"):
        ops.random_rotation(9, interpolation="lanczos")


def test_a_sliver_goes_through_the_validation_recipe():
    ours = image_of(np.full((1, 5000, 3), 9, np.uint8), ops.resize(256), ops.center_crop(224))
    assert ours.shape == (224, 224, 3)
    assert (ours == 9).all()


def test_flips():
    pictures = every_shape()
    for step, axis in (ops.random_horizontal_flip, 1), (ops.random_vertical_flip, 0):
        for picture, ours in zip(pictures, images_of(pictures, step(1)), strict=True):
            assert (ours == np.flip(picture, axis)).all()
        flipped = [
            image[0, 0] for image in images_of([np.eye(2, dtype=np.uint8)] * 2000, step(0.3))
        ]
        assert flipped.count(0) == pytest.approx(600, abs=70)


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


def test_to_layout():
    pictures = [*every_shape(), noise(3, 4, 7), noise(3, 4, 3, dtype=np.uint16)]
    for picture, ours in zip(pictures, images_of(pictures, ops.to_layout()), strict=True):
        assert ours.dtype == picture.dtype
        assert errors(ours, picture.transpose(2, 0, 1)).max() == 0
