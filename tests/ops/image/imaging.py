"""What the comparisons with Pillow and torchvision share."""

import io

import numpy as np
import pytest

fl = pytest.importorskip("feedline")
Image = pytest.importorskip("PIL.Image")
ImageOps = pytest.importorskip("PIL.ImageOps")
ops = fl.ops

SHAPES = [(1, 1), (1, 5000), (5000, 1), (37, 53), (300, 211)]


def rows_of(rows, *steps, fuse=True, seed=0):
    """The rows after the steps. One that is no dict stands for its image."""
    rows = [row if isinstance(row, dict) else {"image": row} for row in rows]
    with fl.Loader(fl.sequence(rows).map(*steps, fuse=fuse), seed=seed) as loader:
        return list(loader)


def images_of(rows, *steps, **options):
    return [row["image"] for row in rows_of(rows, *steps, **options)]


def image_of(row, *steps, **options):
    return images_of([row], *steps, **options)[0]


def pixels(picture):
    array = np.asarray(picture)
    return array.reshape(*array.shape[:2], -1)


def upright(data):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data)))


def saved(picture, kind, **options):
    if isinstance(picture, np.ndarray):
        picture = Image.fromarray(picture)
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, np.iinfo(dtype).max, shape, dtype, True)


def scene(height, width):
    """Waves in three directions: smooth, yet any shift or turn shows."""
    y, x = np.mgrid[:height, :width] / max(height, width) * 40
    waves = np.stack(
        [np.sin(x + y * y / 30), np.cos(x * 1.3 - y), np.sin(y * 1.7 + x * x / 50)], -1
    )
    return (waves * 110 + 128).astype(np.uint8)


def errors(ours, theirs):
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(np.float64) - theirs)


def every_shape():
    return [noise(*shape, channels) for shape in SHAPES for channels in (1, 2, 3, 4)]


def places(height, width, dtype=np.int32):
    """A mask in which each pixel holds its own line and column."""
    return np.dstack(np.indices((height, width), dtype))
