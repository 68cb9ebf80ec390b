"""ops.apply, and the loader's collate."""

import io
import pickle

import feedline as fl
import numpy as np
import pytest
from feedline import ops
from helpers import column, rows
from PIL import Image, ImageOps

PIXELS = np.arange(2 * 4 * 6 * 3, dtype="uint8").reshape(2, 4, 6, 3)


def test_apply_changes_one_column():
    data = fl.arrays({"image": PIXELS, "label": [3, 4]})
    changed = rows(pickle.loads(pickle.dumps(data.map(ops.apply(np.negative, "label")))))
    assert [row["label"] for row in changed] == [-3, -4]
    assert np.array_equal([row["image"] for row in changed], PIXELS)


def test_torchvision_is_not_given_arrays_that_it_would_pass_over():
    v2 = pytest.importorskip("torchvision.transforms.v2")
    data, resize = fl.arrays({"image": PIXELS}), v2.Resize((2, 2))
    for late in resize, v2.Compose([v2.RandomApply([resize]), v2.ToImage()]):
        with pytest.raises(TypeError, match=r"Resize does not work on .* pil=True"):
            ops.apply(late)
        with pytest.raises(TypeError, match="Resize does not work on"):
            data.map(late)
    assert column(data.map(ops.apply(resize, pil=True)), "image")[0].shape == (2, 2, 3)
    early = v2.Compose([v2.ToImage(), resize])
    assert column(data.map(ops.apply(early)), "image")[0].shape == (3, 2, 2)


def test_apply_reaches_a_member():
    data = fl.sequence([{"target": {"boxes": np.ones((1, 4)), "id": 7}}])
    (target,) = column(data.map(ops.apply(lambda boxes: boxes * 2, "target.boxes")), "target")
    assert (target["boxes"].tolist(), target["id"]) == ([[2, 2, 2, 2]], 7)


@pytest.mark.parametrize("channels", [1, 3])
def test_apply_gives_a_pil_image(channels):
    pixels = PIXELS[..., :channels]
    data = fl.arrays({"image": pixels}).map(ops.apply(ImageOps.mirror, pil=True))
    assert np.array_equal(column(data, "image"), pixels[:, :, ::-1])


def test_apply_opens_a_file_for_pil():
    Image.fromarray(PIXELS[0]).save(file := io.BytesIO(), "png")
    data = fl.sequence([{"image": file.getvalue()}]).map(ops.apply(ImageOps.flip, pil=True))
    assert np.array_equal(column(data, "image"), [PIXELS[0, ::-1]])


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (ops.apply(abs, "label"), "no column 'label'; the row has image"),
        (ops.apply(lambda image: None), "must give the new 'image'"),
        (ops.apply(abs, pil=True), r"H x W x C of uint8, and the column is float64\[4, 6, 3\]"),
    ],
)
def test_apply_says_what_is_wrong(op, words):
    with pytest.raises(fl.Error, match=words):
        rows(fl.arrays({"image": PIXELS / 2}).map(op))


@pytest.mark.parametrize("collate", [lambda b: b[0] * 2, lambda b: None, len])
def test_collate_may_give_anything(collate):
    got = rows(fl.range(6).batch(2), columns=["index"], collate=collate)
    np.testing.assert_equal(got, [collate((np.arange(at, at + 2),)) for at in (0, 2, 4)])


def test_a_failure_of_collate_loses_no_batch_and_is_not_the_end():
    failures = [StopIteration()]

    def collate(batch):
        if failures:
            raise failures.pop()
        return batch["index"]

    with fl.Loader(fl.range(3), collate=collate) as loader:
        batches = iter(loader)
        with pytest.raises(fl.Error, match="StopIteration"):
            next(batches)
        assert list(batches) == [0, 1, 2]
