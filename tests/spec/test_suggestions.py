"""What is said about a name that does not exist."""

import feedline as fl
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
        ("model: [dropout: {rate: 1}]", "'rate'; feedline help lists those that it has"),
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
