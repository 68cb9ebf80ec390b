"""A checkpoint as a whole model: opening it, predicting with no spec, and giving it a new head."""

import json
import os
import pathlib
import re
import shutil
import struct
import subprocess

import feedline as fl
import numpy as np
import pytest
from feedline import layers, ops, optimizers
from helpers import rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SPEC = """
train:
  - image_folder: {path: a, shuffle: true}
  - map: [decode_image, random_resized_crop: 8, random_horizontal_flip, normalize]
  - batch: 8
test:
  - image_folder: a
  - map: [decode_image, resize: 10, center_crop: 8, normalize]
  - batch: {size: 7, drop_last: true}
model:
  - conv2d: {filters: 8, name: body}
  - batch_norm: {activation: relu}
  - global_avg_pool
  - fully_connected: 3
optimizer: {adam: 0.03}
epochs: 8
threads: 1
"""


def photos(folder, **colours):
    """Noisy photos of many sizes. Every seventh has the colour of the next class."""
    image = pytest.importorskip("PIL.Image")
    draw, tints = np.random.default_rng(0), list(colours.values())
    for label, name in enumerate(colours):
        os.makedirs(f"{folder}/{name}")
        for i in range(21):
            tint = tints[(label + (i % 7 == 6)) % len(tints)]
            pixels = draw.normal(tint, 30, (30 + 3 * i, 90 - 2 * i, 3)).clip(0, 255)
            image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/{name}/{i}.jpg")


@pytest.fixture(scope="module")
def trained(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    photos(folder / "a", blue=(50, 50, 200), green=(50, 200, 50), red=(200, 50, 50))
    write(folder / "a.yaml", SPEC)
    return folder, command.json("train", "a.yaml", "--save", "m", cwd=folder)["test_accuracy"]


@pytest.fixture
def accuracy(trained, tmp_path):
    """That of the checkpoint `m`, which is put beside its spec and its photos."""
    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)
    assert 0.8 < trained[1] < 1
    return trained[1]


def split(path):
    data = pathlib.Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    return json.loads(data[8:start]), data[start:]


def tensors(path):
    header, data = split(path)
    del header["__metadata__"]
    return {name: data[slice(*entry["data_offsets"])] for name, entry in header.items()}


def edited(path, edit):
    header, data = split(path)
    model = json.loads(header["__metadata__"]["feedline.model"])
    edit(model)
    header["__metadata__"]["feedline.model"] = json.dumps(model)
    text = json.dumps(header).encode()
    return write("edited", struct.pack("<Q", len(text)) + text + data)


def predictions(command, *words):
    return [json.loads(line) for line in command("predict", *words).stdout.splitlines()]


def test_the_command_needs_no_spec(command, accuracy):
    lines = predictions(command, "m", "a")
    assert lines == predictions(command, "a.yaml", "m")
    right = [line["class"] == pathlib.Path(line["path"]).parent.name for line in lines]
    assert np.mean(right) == pytest.approx(accuracy)
    by_name = {pathlib.Path(line["path"]).name: line["output"] for line in lines[42:]}
    for data, count in ("a/red", 21), ("a/red/3.jpg", 1), ("a/red/1?.jpg", 10):
        some = predictions(command, "m", data)
        assert len(some) == count
        for line in some:
            expected = by_name[pathlib.Path(line["path"]).name]
            assert line["output"] == pytest.approx(expected, abs=1e-5)


def test_the_c_example_agrees_with_evaluate(build, accuracy):
    files = sorted(pathlib.Path("a").glob("*/*"))
    output = subprocess.check_output([build / "examples" / "classify", "m", *files], text=True)
    names = [line.split()[-1] for line in output.splitlines()]
    right = [name == file.parent.name for name, file in zip(names, files, strict=True)]
    assert np.mean(right) == pytest.approx(accuracy)


def test_python_opens_it_and_saves_it_whole_again(accuracy):
    fl.Model.open("m").save("again")
    model = fl.Model.open("again")
    assert model.classes == ["blue", "green", "red"]
    assert model.evaluate(model.prepare(fl.image_folder("a"))).accuracy == pytest.approx(accuracy)
    batch = rows(model.prepare(fl.image_folder("a"), 5))[0]
    assert batch["image"].shape == (5, 3, 8, 8)
    assert model.predict_file(batch["path"][2]) == pytest.approx(model.predict(batch)[2], abs=1e-5)
    with pytest.raises(fl.Error, match="in batches already"):
        model.prepare(fl.range(4).batch(2))
    with pytest.raises(fl.Error, match="a.yaml"):
        model.predict_file("a.yaml")


def test_it_is_a_plain_safetensors_file(accuracy):
    assert pytest.importorskip("safetensors.numpy").load_file("m")["body.bias"].shape == (8,)


def linear(data, outputs=2, **options):
    stack = [layers.flatten(), layers.fully_connected(outputs)]
    model = fl.Model(stack, optimizer=optimizers.sgd(), train=data, **options)
    model.compile()
    model.save("linear")
    return model


def test_image_files_get_in_however_the_training_images_came(accuracy):
    prepare = [ops.decode_image(column="jpg"), ops.resize([4, 4])]
    data = fl.files("a/red/*").rename({"data": "jpg"}).map(prepare).batch(1)
    first = rows(data)[0]
    expected = linear(data, target="image", loss="mse", outputs=48).predict(first)[0]
    assert fl.Model.open("linear").predict_file(first["path"][0]) == pytest.approx(expected)

    write("images", struct.pack(">4I", 0x803, 1, 6, 2) + bytes(range(12)))
    write("labels", struct.pack(">2IB", 0x801, 1, 0))
    data = fl.idx("images", labels="labels").map(ops.scale(0.1)).batch(1)
    expected = linear(data).predict(rows(data)[0])[0]
    file = write("gray.pgm", b"P5 2 6 255 " + bytes(range(12)))
    assert fl.Model.open("linear").predict_file(file) == pytest.approx(expected)

    linear(fl.arrays({"image": np.ones((1, 6, 2, 1)), "label": [0]}).batch(1))
    with pytest.raises(fl.Error, match="learnt from arrays"):
        fl.Model.open("linear").predict_file(file)


def test_it_holds_vocabularies_figures_and_types_but_no_steps_of_the_label(command):
    write("t.csv", "age,size,town,kind\n" + '30,,Oslo,cat\nNA,2,,dog\n50,3,"A, B|",cat\n')
    fl.csv("t.csv").save_vocabulary("towns.txt", column="town")
    write("kinds.txt", "dog\ncat\n")
    write("figures.json", json.dumps(fl.csv("t.csv").describe()))
    steps = [
        ops.lookup(path="kinds.txt", column="kind", output="label"),
        ops.standardize(["age"], figures="figures.json"),
        ops.lookup(path="towns.txt", column="town", one_hot=True),
        ops.stack(["features", "size", "town"], flat=True),
    ]
    table = fl.csv("t.csv", types={"size": "float32"}, fill={"size": 7})
    data = table.map(steps).select(["features", "label"]).batch(3)
    expected = linear(data, input="features").predict(rows(data)[0])
    write("new.csv", re.sub(r",(kind|cat|dog)", "", pathlib.Path("t.csv").read_text()))
    for name in "t.csv", "towns.txt", "kinds.txt", "figures.json":
        os.remove(name)
    lines = predictions(command, "linear", "new.csv")
    assert np.array([line["output"] for line in lines]) == pytest.approx(expected)
    assert [line["class"] for line in lines] == [["dog", "cat"][i] for i in expected.argmax(1)]


@pytest.mark.parametrize("batching", [{"size": 2, "pad": 0}, {"max_tokens": 99, "pad": "[SEP]"}])
def test_it_holds_a_tokenizer_and_takes_any_length(root, batching):
    shutil.copy(root / "tests/fuzz/seeds/tokenizer/wordpiece.json", "tokenizer.json")
    steps = [ops.tokenize("tokenizer.json")]
    data = fl.arrays({"text": ["a b", "b"], "label": [0, 1]}).map(steps)
    stack = [layers.embedding(200, features=4), layers.global_avg_pool(), layers.fully_connected(2)]
    model = fl.Model(stack, train=data.bucket([9], **batching), input="input_ids")
    model.compile()
    model.save("m")
    os.remove("tokenizer.json")
    new = fl.arrays({"text": ["b a b a b", "a"]})
    opened = fl.Model.open("m")
    (batch,) = rows(opened.prepare(new))
    assert (opened.predict(batch) == model.predict(rows(new.map(steps).batch(2, pad=0))[0])).all()


def mean_of_words(data):
    stack = [layers.embedding(9, features=4, name="words"), layers.global_avg_pool()]
    model = fl.Model([*stack, layers.fully_connected(2)], train=data, input="ids")
    model.compile()
    return model


@pytest.mark.parametrize("side", ["right", "left"])
def test_padding_on_either_side_changes_no_output(side):
    lists = [[3], [0, 5, 0, 2], [0, 0], [7, 1, 4]]
    data = fl.sequence([{"ids": np.array(ids), "label": 0} for ids in lists])
    batches = data.batch(4, pad=0, pad_side=side)
    model = mean_of_words(batches)
    alone = np.concatenate([model.predict({"ids": np.array([ids])}) for ids in lists])
    assert model.predict(rows(batches)[0]) == pytest.approx(alone, abs=1e-6)
    model.save("m")
    opened = fl.Model.open("m")
    assert opened.predict(rows(opened.prepare(data))[0]) == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize("starts", [[2, 0], [1, 1], [0, 9], [-1, 0]])
def test_a_column_of_starts_that_no_padding_made_hides_nothing(starts):
    ids = np.array([[1, 2, 3], [4, 5, 6]])
    model = mean_of_words(fl.arrays({"ids": ids, "label": [0, 1]}).batch(2))
    beside = model.predict({"ids": ids, "ids_start": np.array(starts)})
    assert (beside == model.predict({"ids": ids})).all()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda data: data.map(ops.random_horizontal_flip()), "random transform random_horiz"),
        (lambda data: data.map(dict), "runs a program's code"),
        (lambda data: fl.concat(data, data.map(ops.scale(1))), "concat of inputs whose"),
        (lambda data: fl.zip(data, fl.range(1)), "has zip"),
    ],
)
def test_transforms_that_it_cannot_hold_are_never_guessed(make, reason):
    data = fl.arrays({"image": np.ones((1, 5, 5, 1), np.uint8), "label": [0]})
    batches = make(data).batch(1)
    expected = linear(batches).predict(rows(batches)[0])
    model = fl.Model.open("linear")
    assert (model.predict(rows(batches)[0]) == expected).all()
    with pytest.raises(fl.Error, match=reason):
        model.prepare(data)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("read_file", ""),
        ("lookup", "path=a.yaml"),
        ("tokenize", "tokenizer=a.yaml"),
        ("standardize", "figures=a.yaml"),
    ],
)
def test_what_it_names_opens_no_file(accuracy, kind, options):
    step = {"kind": kind, "options": options}
    model = fl.Model.open(edited("m", lambda it: it["transforms"][0]["ops"].append(step)))
    with pytest.raises(fl.Error, match=f"step {kind} that could open a file"):
        model.predict_file("a/red/0.jpg")


def test_its_other_contents_are_checked_too(accuracy):
    cache = {"kind": "cache", "options": ""}
    with pytest.raises(fl.Error, match="step cache"):
        fl.Model.open(edited("m", lambda it: it["transforms"].append(cache))).prepare(fl.range(1))
    assert fl.Model.open(edited("m", lambda it: it.update(options="save=x"))).get("save") is None
    with pytest.raises(fl.Error, match=r"its layers have \d{9,} weights"):
        fl.Model.open(edited("m", lambda it: it["layers"][-1]["options"].update(units="99999999")))
    with pytest.raises(fl.Error, match="shape of 'image' is not known"):
        fl.Model.open(edited("m", lambda it: it.update(shapes={"image": [-3, -8, 8]})))


def test_a_released_checkpoint_loads_and_can_be_made_whole(root):
    released = root / "tests/fuzz/seeds/checkpoint/version-1.safetensors"
    with pytest.raises(fl.Error, match="load it into the model of its spec"):
        fl.Model.open(released)
    model = fl.Model([layers.input("x", shape=4), layers.fully_connected(3)])
    model.compile()
    model.load(released)
    model.save("whole")
    stored = {name: np.frombuffer(data, np.float32) for name, data in tensors(released).items()}
    expected = stored["fully_connected_1.weight"].reshape(3, 4).T + stored["fully_connected_1.bias"]
    assert fl.Model.open("whole").predict(np.eye(4)) == pytest.approx(expected)


def assert_only_the_head_changed(before, after):
    old, new = tensors(before), tensors(after)
    body = [name for name in old if name.startswith(("body.", "batch_norm_1."))]
    assert len(body) == 6 and all(old[name] == new[name] for name in body)
    assert fl.Model.open(after).classes == ["cyan", "yellow"]


def test_the_c_example_gives_it_a_new_head(build, command, accuracy):
    photos("b", cyan=(50, 200, 200), yellow=(200, 200, 50))
    output = subprocess.check_output([build / "examples" / "new_head", "m", "b", "n"], text=True)
    assert "loaded: body, batch_norm_1 (240 weights)\nnot loaded: head (18 weights)" in output
    assert_only_the_head_changed("m", "n")
    assert (
        np.mean([f"/{it['class']}/" in it["path"] for it in predictions(command, "n", "b")]) > 0.8
    )


def test_the_command_trains_a_new_head(command, accuracy):
    photos("b", cyan=(50, 200, 200), yellow=(200, 200, 50))
    spec = re.sub(r": a\b", ": b", SPEC).replace("connected: 3", "connected: 2")
    write("b.yaml", spec + "train_only: fully_connected_1")
    words = ["train", "b.yaml", "--weights", "m"]
    assert "name that one as an exception" in command(*words, status=1).stderr
    slip = command(*words, "--except", "fully_conected_1", status=2)
    assert "the nearest is 'fully_connected_1'" in slip.stderr
    done = command(*words, "--except", "fully_connected_1", "--save", "n", "--json")
    assert "not loaded: fully_connected_1" in done.stderr
    assert json.loads(done.stdout)["test_accuracy"] > 0.8
    assert_only_the_head_changed("m", "n")

    write("b.yaml", spec.replace("filters: 8,", "filters: 8, stride: 2,"))
    assert (
        "body, or one before" in command(*words, "--except", "fully_connected_1", status=1).stderr
    )
    write("b.yaml", spec + "train_only: global_avg_pool_1")
    assert "has no weights" in command("train", "b.yaml", status=2).stderr


def test_a_loaded_head_keeps_its_class_names(accuracy):
    model = fl.Model.open_layers("m")
    model.compile()
    model.load("m", except_="fully_connected_1")
    assert model.classes == []
    assert model.load("m", except_=["body"]).endswith("not loaded: body (224 weights)")
    assert model.classes == ["blue", "green", "red"]


def test_the_new_head_of_the_manual(root, accuracy, capsys):
    photos("flowers", cyan=(50, 200, 200), yellow=(200, 200, 50))
    code = re.search(r"model = fl.Model.open_layers[^`]*", (root / "docs/training.md").read_text())
    exec(
        code[0].replace('"head"', '"fully_connected_1"').replace("cnn.safetensors", "m"), {"fl": fl}
    )
    assert "not loaded: fully_connected_1" in capsys.readouterr().out
    assert_only_the_head_changed("m", "flowers.safetensors")


def test_a_frozen_layer_cannot_thaw_in_a_resumed_run(command, accuracy):
    write("frozen.yaml", SPEC + "train_only: fully_connected_1")
    command("train", "frozen.yaml", "--epochs", "1", "--save", "n")
    refusal = command("train", "a.yaml", "--resume", "n", status=1).stderr
    assert "body was frozen" in refusal and "begin a new run" in refusal


def test_the_command_says_where_a_training_spec_goes(command, accuracy):
    assert "give the spec first" in command("predict", "m", "a.yaml", status=2).stderr


def test_scores_that_are_no_numbers_name_no_class(command):
    write("t.csv", "x,kind\n1,cat\n")
    steps = [ops.standardize(["x"], mean=0, std=1), label_of(["cat", "dog"])]
    linear(fl.csv("t.csv").map(steps).batch(1), input="features")
    data = pathlib.Path("linear").read_bytes()
    size = len(split("linear")[1])
    write("linear", data[:-size] + b"\xff" * size)
    (line,) = predictions(command, "linear", "t.csv")
    assert line["prediction"] is None and "class" not in line


def label_of(vocabulary):
    return ops.lookup(vocabulary, column="kind", output="label")


def test_labels_of_another_vocabulary_are_not_scored():
    table = fl.arrays({"image": np.eye(2), "kind": ["cat", "dog"]})
    same, turned = (table.map(label_of(it)).batch(2) for it in (["cat", "dog"], ["dog", "cat"]))
    with pytest.raises(fl.Error, match="test data.*gives 'dog' the label 0"):
        linear(same, test=turned)
    assert linear(same).evaluate(same).rows == 2
    with pytest.raises(fl.Error, match="training data's vocabulary"):
        fl.Model.open("linear").evaluate(turned)


def test_a_folders_names_are_not_given_to_other_labels(accuracy):
    def warmth(row):
        return {**row, "warm": int(row["label"] == 2), "kind": "warm"}

    data = fl.image_folder("a").map([ops.decode_image(), ops.resize([2, 2])]).map(warmth)
    linear(data.batch(2), outputs=3)
    assert fl.Model.open("linear").classes == ["blue", "green", "red"]
    linear(data.map(label_of(["cold", "warm"])).batch(2))
    assert fl.Model.open("linear").classes == ["cold", "warm"]
    assert linear(data.map(lambda row: {**row, "label": row["warm"]}).batch(2)).classes == []
    assert fl.Model.open("linear").classes == []

    heads = [layers.fully_connected(3, inputs="flat") for _ in range(2)]
    model = fl.Model(
        [layers.flatten(name="flat"), *heads], train=data.batch(2), target=["warm", "label"]
    )
    model.compile()
    model.save("two")
    assert fl.Model.open("two").classes == []
