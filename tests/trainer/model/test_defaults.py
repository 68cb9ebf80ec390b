"""Classes, checkpoints and the best epoch, where a slip would give wrong figures in silence."""

import json
import pathlib
import struct

import feedline as fl
import numpy as np
import pytest
from feedline import layers, ops, optimizers
from helpers import write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

COLOURS = {"red": b"\xff\0\0", "green": b"\0\xff\0", "blue": b"\0\0\xff"}


def photos(root, *classes):
    for name in classes:
        for i in range(8):
            write(f"{root}/{name}/{i}.ppm", b"P6 2 2 255 " + COLOURS.get(name, b"abc") * 4)
    return fl.image_folder(root, shuffle=True).map(ops.decode_image(), ops.normalize()).batch(4)


def colour_model(**data):
    stack = [layers.flatten(), layers.fully_connected(3)]
    model = fl.Model(stack, optimizer=optimizers.adam(0.05), **data)
    model.compile()
    return model


def test_validation_folder_that_lacks_a_class(command):
    fewer = photos("b", "green", "red")
    model = colour_model(train=photos("a", *COLOURS), valid=fewer)
    assert model.run(epochs=3, save="a.safetensors")[-1].valid.accuracy == 1
    fresh = colour_model(test=fewer)
    fresh.load("a.safetensors")
    assert fresh.evaluate().accuracy == 1

    tuned = colour_model(train=fewer)
    tuned.load("a.safetensors")
    with pytest.raises(fl.Error, match="2 of the model's 3 classes"):
        tuned.run(epochs=1)

    spec = "test: [image_folder: b, map: [decode_image, normalize], batch: 4]\n"
    write("a.yaml", spec + "model: [flatten, fully_connected: 3]")
    lines = map(json.loads, command("predict", "a.yaml", "a.safetensors").stdout.splitlines())
    assert {(line["label"], line["prediction"]) for line in lines} == {(1, 1), (2, 2)}

    with pytest.raises(fl.Error, match="class 'grey'"):
        model.evaluate(photos("c", "grey", "red"))
    with pytest.raises(fl.Error, match="no classes"):
        model.evaluate(photos("a/red"))
    with pytest.raises(fl.Error, match="list of classes"):
        model.evaluate(fewer.map(dict))


def classifier(activation="relu", between=(), last=None, **options):
    draw = np.random.default_rng(0)
    points = draw.normal(size=(64, 4)).astype(np.float32)
    data = fl.arrays({"x": points, "label": (points[:, 0] > 0).astype(np.int64)}, shuffle=True)
    noise = fl.arrays({"x": points, "label": draw.integers(0, 2, 64)})  # so the best epoch is early
    stack = [layers.fully_connected(4, activation=activation, name="hidden"), *between]
    stack.append(layers.fully_connected(2, name="head", activation=last))
    model = fl.Model(
        stack,
        optimizer=optimizers.adam(0.05),
        train=data.batch(16),
        valid=noise.batch(16),
        input="x",
        **options,
    )
    model.compile()
    return model


def tensors_in(path):
    data = pathlib.Path(path).read_bytes()
    return data[8 + struct.unpack_from("<Q", data)[0] :]


def test_a_checkpoint_fits_only_its_own_graph():
    classifier(seed=2**64 - 1).run(epochs=1, save="a")
    with pytest.raises(fl.Error, match=r"hidden.*relu.*hidden.*tanh"):
        classifier("tanh", seed=2**64 - 1).run(epochs=2, resume="a")
    with pytest.raises(fl.Error, match="hidden"):
        classifier("tanh").load("a")
    with pytest.raises(fl.Error, match="dropout"):
        classifier(between=[layers.dropout(0.5)], seed=2**64 - 1).run(epochs=2, resume="a")
    classifier(None, [layers.activation("relu"), layers.dropout(0.5)], "softmax").load("a")
    assert len(classifier(seed=2**64 - 1).run(epochs=2, resume="a")) == 1


def test_the_best_epoch_is_judged_alike_after_a_resume():
    classifier().run(epochs=4, save="a", best_by="accuracy", keep_best=True)
    with pytest.raises(fl.Error, match="best_by: accuracy"):
        classifier().run(epochs=6, resume="a", best_by="loss", keep_best=True)
    classifier().run(epochs=4, save="b")
    with pytest.raises(fl.Error, match="without keep_best"):
        classifier().run(epochs=6, resume="b", keep_best=True)


@pytest.mark.parametrize(("epochs", "keep_best"), [(4, True), (1, False)])
def test_extending_a_finished_run_equals_an_unbroken_one(epochs, keep_best):
    whole = classifier().run(epochs=7, save="whole", keep_best=True)
    classifier().run(epochs=epochs, save="parts", keep_best=keep_best)
    rest = classifier().run(epochs=7, resume="parts", save="parts", keep_best=True)
    assert not whole[3].best
    assert [it.valid.loss for it in rest] == [it.valid.loss for it in whole[epochs:]]
    assert tensors_in("parts") == tensors_in("whole")


def test_overlapping_tensors_are_refused():
    classifier().save("a")
    data = pathlib.Path("a").read_bytes()
    write("a", data.replace(b"[64,80]", b"[60,76]"))
    with pytest.raises(fl.Error, match="overlap"):
        classifier().load("a")


def test_save_replaces_only_a_checkpoint(command):
    foreign = struct.pack("<Q", 8) + b"{}      "
    for name, contents in ("notes.txt", b"mine"), ("torch.safetensors", foreign):
        write(name, contents)
        with pytest.raises(fl.Error, match="not a feedline checkpoint"):
            classifier().run(epochs=1, save=name)
        with pytest.raises(fl.Error, match="not a feedline checkpoint"):
            classifier().save(name)
        assert pathlib.Path(name).read_bytes() == contents
    photos("a", "red", "green")
    spec = "train: [image_folder: a, map: [decode_image, normalize], batch: 4]\n"
    write("a.yaml", spec + "model: [flatten, fully_connected: 2]\noptimizer: adam")
    command("train", "a.yaml", "--save", "w")
    for words in (
        ["--save", "a.yaml"],
        ["--save", "a/red/0.ppm"],
        ["--save", "w", "--weights", "./w"],
    ):
        assert "is an input" in command("train", "a.yaml", *words, status=2).stderr
    write("a.yaml", pathlib.Path("a.yaml").read_text() + "\nsave_best: w")
    assert "is an input" in command("train", "a.yaml", "--weights", "w", status=2).stderr
