"""What is said about a name that does not exist, and about other likely mistakes."""

import json
import pathlib

import feedline as fl
import numpy as np
import pytest
from helpers import write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

START = "train: [range: 4, batch: 2]\n"


@pytest.mark.parametrize(
    ("spec", "ending"),
    [
        ("model: [lstm]", "there is no layer 'lstm'; feedline help lists them"),
        ("model: [attention]", "there is no layer 'attention'; feedline help lists them"),
        ("model: [faltten]", "the nearest is 'flatten'"),
        ("model: [conv]", "the nearest is 'conv2d'"),
        ("model: [BatchNorm]", "the nearest is 'batch_norm'"),
        ("model: [dropout: {rate: 1}]", "'rate'; `feedline help dropout` lists those that it has"),
        ("model: [flatten]\nvalid: [range: 4, map: [drop: index]]", "outside any map"),
        ("model: [flatten]\nvalid: [range: 4, export]", "as feedline --help shows"),
        ("model: [flatten]\nloss: hinge", "there is no loss 'hinge'; feedline help lists them"),
        ("model: [flatten]\ndevice: cpu", "a spec has no key 'device'"),
        ("model: [flatten]\nbatch_size: 8", "end it with `batch: 32`"),
        ("model: [flatten: {trainable: false}]", "has no weights, and so no option 'trainable'"),
    ],
)
def test_only_what_is_near_is_suggested(command, spec, ending):
    write("a.yaml", f"{START}optimizer: sgd\n{spec}")
    assert command("train", "a.yaml", status=2).stderr.endswith(f"{ending}\n")


def test_the_same_in_python():
    with pytest.raises(AttributeError, match=r"no layer 'lstm'$"):
        fl.layers.lstm  # noqa: B018
    with pytest.raises(fl.Error, match="end it with `batch"):
        fl.Model(batch_size=8)


CHAT_MODEL = pathlib.Path(__file__).parents[1] / "ops" / "text" / "chat" / "model"
ROWS = {"image": np.zeros((2, 8, 8, 3), np.uint8)}


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda data: fl.Loader(data, num_workers=2), "`workers` to a source or a map"),
        (lambda data: fl.Loader(data, collate_fn=len), "takes that as collate"),
        (lambda data: data.map(fl.ops.resize(4, boxes=True)), "takes a column's name"),
        (lambda data: data.map(fl.ops.convert_boxes("cxcywh")), "to_format or normalized by name"),
        (lambda data: data.map(fl.ops.views(2, fl.ops.resize(4))), "name the option that is 2"),
        (lambda data: data.map(fl.ops.standardize(mean=0, std=1)), "in `columns`"),
        (lambda data: data.map(fl.ops.standardize(figures=data.describe())), "json.dump"),
        (lambda data: data.map(fl.ops.chat(CHAT_MODEL)), "to prompt and completion"),
        (lambda data: data.pack_examples(8), "put tokenize or chat first"),
        (lambda data: fl.register_storage("abfs", "abfs"), "fsspec.filesystem"),
    ],
)
def test_a_likely_mistake_is_told_its_remedy(mistake, remedy):
    with pytest.raises((fl.Error, TypeError), match=remedy):
        list(fl.Loader(mistake(fl.arrays(ROWS))))


def test_coco_asks_for_the_folder_of_its_images():
    images = [{"id": 1, "file_name": "a.jpg"}]
    write("a.json", json.dumps({"images": images, "annotations": [], "categories": []}))
    with pytest.raises(fl.Error, match="name it as `images`"):
        list(fl.Loader(fl.coco("a.json")))
