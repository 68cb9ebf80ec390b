"""Batches of images of unequal size, and of rows with any number of objects."""

import json

import feedline as fl
import numpy as np
import pytest
from feedline import ops
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

BOXES = [[[1.5, 2, 3, 4]], [], [[5.5, 6, 7, 8], [9, 10, 11, 12]]]
NAMES = [["cat"], [], ["dog", "é"]]


def objects():
    lines = [json.dumps({"boxes": b, "names": n}) for b, n in zip(BOXES, NAMES, strict=True)]
    return fl.jsonl(write("objects.jsonl", "\n".join(lines)))


def of(*items):
    return fl.sequence(list(items))


def lists(entries):
    return [entry.tolist() for entry in entries]


def test_height_and_width_are_padded_and_the_true_sizes_given():
    random = np.random.default_rng(0)
    images = [random.random(shape, "float32") for shape in [(3, 50, 50), (3, 20, 70)]]
    data = of(
        *(
            {"image": it, "mask": it[0], "boxes": np.ones((n, 4)), "labels": np.ones(n, int)}
            for it, n in zip(images, (1, 3), strict=True)
        )
    )
    (batch,) = rows(data.batch(2, pad=-1, pad_multiple=32, pad_axes=[-2, -1]))
    for image, padded, mask in zip(images, batch["image"], batch["mask"], strict=True):
        widths = [(0, 0), (0, 64 - image.shape[1]), (0, 96 - image.shape[2])]
        assert np.array_equal(padded, np.pad(image, widths, constant_values=-1))
        assert np.array_equal(mask, padded[0])
    assert batch["image_shape"].tolist() == [[3, 50, 50], [3, 20, 70]]
    assert batch["mask_shape"].tolist() == [[50, 50], [20, 70]]
    assert (batch["boxes"].shape, batch["labels"].shape) == ((2, 3, 4), (2, 3))
    assert batch["boxes_length"].tolist() == batch["labels_length"].tolist() == [1, 3]
    assert "image_length" not in batch

    with pytest.raises(fl.Error, match=r"'image' is float32\[3, 50, 50\], so .* needs pad_axes"):
        rows(data.batch(2, pad=0, pad_multiple=32))
    with pytest.raises(fl.Error, match=r"pad_axes has 2, and column 'mask' .* \[-2, -1\]"):
        rows(data.batch(2, pad=0, pad_multiple=32, pad_axes=[1, 2]))
    (batch,) = rows(data.batch(2, pad=0))
    assert batch["image"].shape == (2, 3, 50, 70)
    assert batch["image_shape"].tolist() == [[3, 50, 50], [3, 20, 70]]


def test_the_masks_of_objects_are_padded_as_their_image_is_but_with_zeros():
    row = {"image": np.ones((20, 40, 3), "uint8"), "boxes": np.ones((1, 4))}
    data = of({**row, "masks": np.ones((1, 20, 40), "uint8")})
    (batch,) = rows(data.batch(1, pad=114, pad_multiple=32, pad_axes=[0, 1]))
    assert (batch["image"].shape, batch["masks"].shape) == ((1, 32, 64, 3), (1, 1, 32, 64))
    assert np.array_equal(batch["masks"][:, 0], batch["image"][..., 0] != 114)


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
def test_a_row_with_no_objects_is_ordinary(order):
    data = of(*({"boxes": BOXES[i]} for i in order))
    (batch,) = rows(data.batch(3, pad=0))
    lengths = batch["boxes_length"]
    assert [it[:n].tolist() for it, n in zip(batch["boxes"], lengths, strict=True)] == [
        BOXES[i] for i in order
    ]
    (entries,) = column(data.batch(3, ragged="boxes"), "boxes")
    assert [(it.shape, it.dtype) for it in entries] == [((len(BOXES[i]), 4), "f8") for i in order]


def test_ragged_columns_are_lists_whatever_their_shapes():
    (batch,) = rows(objects().batch(3, ragged=["boxes", "names"]))
    assert (lists(batch["boxes"]), batch["names"]) == (BOXES, NAMES)
    same = of(*({"x": np.full(3, i, "uint8"), "n": i, "word": "a"} for i in range(4)))
    batches = same.batch(2, ragged=["x", "n", "word"])
    first = rows(batches.cache().rename({"x": "y"}))[0]
    assert (lists(first["y"]), first["n"], first["word"]) == ([[0] * 3, [1] * 3], [0, 1], ["a"] * 2)
    (twice,) = column(batches.batch(2), "n")
    assert twice == [[0, 1], [2, 3]]


def test_mistakes_are_named():
    with pytest.raises(fl.Error, match="set pad for this column, or name it in ragged"):
        rows(objects().batch(3))
    with pytest.raises(fl.Error, match="ragged: there is no column 'box'"):
        rows(objects().batch(3, ragged="box"))
    with pytest.raises(fl.Error, match="'boxes' is in both pad and ragged"):
        objects().batch(3, ragged="boxes", pad={"boxes": 0})
    with pytest.raises(fl.Error, match="bytes"):
        rows(objects().batch(3, ragged=["boxes", "names"]).map(ops.scale(2, column="boxes")))


def doubled(batch):
    batch["target"]["boxes"] = [2 * boxes for boxes in batch["target"]["boxes"]]
    return batch


@pytest.mark.parametrize("processes", [False, True])
def test_a_function_after_batch_keeps_lists_of_equal_arrays(processes):
    data = of(*({"target": {"boxes": np.full((1, 4), i), "id": np.array([i])}} for i in (1, 2)))
    (target,) = column(data.batch(2, ragged="target").map(doubled, processes=processes), "target")
    assert type(target["boxes"]) is type(target["id"]) is list
    assert (lists(target["boxes"]), lists(target["id"])) == ([[[2] * 4], [[4] * 4]], [[1], [2]])


def test_entries_become_tensors():
    torch = pytest.importorskip("torch")
    (batch,) = rows(objects().batch(3, ragged=["boxes", "names"]), tensors="torch")
    assert [type(entry) for entry in batch["boxes"]] == [torch.Tensor] * 3
    assert (lists(batch["boxes"]), batch["names"]) == (BOXES, NAMES)


def test_writers_and_describe_see_the_rows():
    data = objects().batch(3, ragged=["boxes", "names"])
    data.save("all.feed")
    data.export("all.jsonl")
    for again in fl.records("all.feed"), fl.jsonl("all.jsonl"):
        assert lists(column(again, "boxes")) == BOXES
        assert list(map(list, column(again, "names"))) == NAMES
    assert data.describe()["columns"]["boxes"]["max"] == 12


def test_the_command_prints_entries(command):
    objects()
    spec = "pipeline: [jsonl: objects.jsonl, batch: {size: 3, ragged: [boxes, names]}]"
    shown = command("show", write("spec.yaml", spec)).stdout.splitlines()
    assert [json.loads(line)["boxes"] for line in shown] == BOXES
    whole = json.loads(command("show", "spec.yaml", "--batches").stdout)
    assert whole == {"boxes": BOXES, "names": NAMES}
    assert "[2, 4]" in command("check", "spec.yaml").stdout
