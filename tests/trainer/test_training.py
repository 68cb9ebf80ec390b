"""feedline train and predict: against PyTorch, under signals, and on the examples."""

import contextlib
import json
import pathlib
import re
import select
import signal
import struct
import subprocess
import time

import numpy as np
import pytest
from terminal import Terminal

ROWS, BATCH, EPOCHS = 38, 8, 4  # 20 steps, with a short batch in each epoch


def table(folder, **columns):
    """Writes columns as JSON lines, and gives the part of a spec that trains and tests on them."""
    with open(folder / "rows.jsonl", "w") as file:
        for row in zip(*columns.values(), strict=True):
            print(json.dumps(dict(zip(columns, (x.tolist() for x in row), strict=True))), file=file)
    types = {name: str(column.dtype) for name, column in columns.items()}
    source = {"jsonl": {"path": "rows.jsonl", "types": types, "index": True}}
    return {key: [source, {"batch": BATCH}] for key in ("train", "test")}


def write_spec(folder, spec):
    (folder / "spec.yaml").write_text(json.dumps(spec))
    return folder / "spec.yaml"


def wave(*shape, pace=1.7):
    """Numbers that look random, and are the same in every version of NumPy."""
    return np.sin(pace * np.arange(np.prod(shape)) ** 1.5).reshape(shape).astype(np.float32)


def write_tensors(path, tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + tensor.nbytes]
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def read_tensors(path):
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], np.float32)
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


FEATURES, LABELS = wave(ROWS, 5), np.arange(ROWS) % 3
FIRST = {"out.weight": wave(3, 5, pace=0.3), "out.bias": wave(3, pace=0.9)}

# An optimizer with its options, a schedule, PyTorch's equal of that, and the last bias that
# PyTorch ends with.
RECIPES = [
    ("sgd", {}, None, None, 0.557058),
    ("sgd", {"momentum": 0.9, "weight_decay": 0.1}, "constant", None, -0.126234),
    ("sgd", {"momentum": 0.8, "nesterov": True}, None, None, 0.381275),
    ("adam", {}, None, None, 0.125266),
    ("adam", {"betas": [0.7, 0.9], "eps": 0.01, "weight_decay": 0.1}, None, None, -0.063701),
    ("adamw", {}, None, None, 0.119736),
    (
        "adamw",
        {"weight_decay": 0.5},
        {"exponential": 0.5},
        ("ExponentialLR", "epoch", 0.5),
        0.174722,
    ),
    (
        "sgd",
        {},
        {"exponential": {"gamma": 0.9, "unit": "step"}},
        ("ExponentialLR", "step", 0.9),
        0.566437,
    ),
    ("adam", {}, {"step": 2}, ("StepLR", "epoch", 2), 0.321158),
    (
        "sgd",
        {},
        {"step": {"step_size": 3, "gamma": 0.5, "unit": "step"}},
        ("StepLR", "step", 3, 0.5),
        0.567930,
    ),
    ("adam", {}, "cosine", ("CosineAnnealingLR", "step", 20), 0.322942),
    (
        "sgd",
        {},
        {"cosine": {"unit": "epoch", "min_learning_rate": 0.01}},
        ("CosineAnnealingLR", "epoch", 4, 0.01),
        0.565972,
    ),
    ("sgd", {}, {"constant": {"warmup_steps": 8}}, ("LinearLR", "step", 1 / 8, 1, 7), 0.564414),
]


def train_linear(command, folder, optimizer, options, schedule):
    spec = table(folder, x=FEATURES, label=LABELS) | {
        "input": "x",
        "model": [{"fully_connected": {"units": 3, "name": "out"}}],
        "optimizer": {optimizer: {"learning_rate": 0.1, **options}},
        "schedule": schedule,
        "epochs": EPOCHS,
    }
    write_tensors(folder / "first", FIRST)
    command(
        "train", write_spec(folder, spec), "--weights", folder / "first", "--save", folder / "last"
    )
    return read_tensors(folder / "last")


def train_linear_in_torch(torch, name, options, scheduler):
    layer = torch.nn.Linear(5, 3)
    layer.load_state_dict({key[4:]: torch.tensor(value) for key, value in FIRST.items()})
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[name]
    optimizer = kind(layer.parameters(), 0.1, **options)
    kind, unit, *arguments = scheduler or ("ExponentialLR", "epoch", 1)
    schedule = getattr(torch.optim.lr_scheduler, kind)(optimizer, *arguments)
    for _ in range(EPOCHS):
        for rows in torch.arange(ROWS).split(BATCH):
            optimizer.zero_grad()
            logits = layer(torch.tensor(FEATURES)[rows])
            torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS)[rows]).backward()
            optimizer.step()
            if unit == "step" or rows[-1] == ROWS - 1:
                schedule.step()
    return {f"out.{key}": value.numpy().ravel() for key, value in layer.state_dict().items()}


@pytest.mark.parametrize("recipe", RECIPES)
def test_optimizers_end_at_the_bias_that_pytorch_gave(command, tmp_path, recipe):
    ours = train_linear(command, tmp_path, *recipe[:3])
    assert ours["out.bias"][-1] == pytest.approx(recipe[-1], abs=1e-5)


@pytest.mark.parametrize("recipe", RECIPES)
def test_optimizers_follow_pytorch(command, tmp_path, recipe):
    torch = pytest.importorskip("torch")
    ours = train_linear(command, tmp_path, *recipe[:3])
    for name, theirs in train_linear_in_torch(torch, *recipe[:2], recipe[3]).items():
        np.testing.assert_allclose(ours[name], theirs, atol=1e-5)


EVERY_LAYER = [
    {"input": "image"},
    {
        "conv2d": {
            "name": "a",
            "filters": 18,
            "kernel_size": [3, 2],
            "stride": [1, 2],
            "padding": 1,
            "bias": False,
        }
    },
    {"batch_norm": {"name": "norm", "activation": "relu"}},
    {"conv2d": {"name": "b", "filters": 18, "padding": 1, "activation": "gelu"}},
    {"add": {"name": "sum", "inputs": ["norm", "b"]}},
    {"max_pool2d": {"name": "most", "kernel_size": 3, "stride": 2, "padding": 1}},
    {"avg_pool2d": {"name": "mean", "kernel_size": 3, "stride": 2, "padding": 1, "inputs": "sum"}},
    {"concat": ["most", "mean"]},
    {"flatten": {"name": "flat"}},
    {"global_avg_pool": {"name": "whole", "inputs": "sum"}},
    {"input": "ids"},
    {"embedding": {"name": "words", "vocabulary": 9, "features": 6, "padding_id": 0}},
    {"global_avg_pool": {"name": "text"}},
    {"concat": ["flat", "whole", "text"]},
    {"fully_connected": {"name": "hidden", "units": 7, "activation": "tanh"}},
    {"layer_norm": {"name": "even"}},
    {"fully_connected": {"name": "kind", "units": 3}},
    {"fully_connected": {"name": "size", "units": 2, "inputs": "even", "activation": "sigmoid"}},
]


def every_layer_in_torch(nn):
    net = nn.ModuleDict(
        {
            "a": nn.Conv2d(3, 18, (3, 2), (1, 2), 1, bias=False),
            "norm": nn.BatchNorm2d(18),
            "b": nn.Conv2d(18, 18, 3, padding=1),
            "words": nn.Embedding(9, 6, padding_idx=0),
            "hidden": nn.Linear(36 * 4 * 3 + 18 + 6, 7),
            "even": nn.LayerNorm(7),
            "kind": nn.Linear(7, 3),
            "size": nn.Linear(7, 2),
        }
    )

    def forward(torch, image, ids):
        x = net["norm"](net["a"](image)).relu()
        x = x + nn.functional.gelu(net["b"](x))
        pooled = torch.cat([nn.MaxPool2d(3, 2, 1)(x), nn.AvgPool2d(3, 2, 1)(x)], 1)
        real = (ids != 0)[..., None]
        text = (net["words"](ids) * real).sum(1) / real.sum(1).clamp(min=1)
        x = torch.cat([pooled.flatten(1), x.mean((2, 3)), text], 1)
        x = net["even"](net["hidden"](x).tanh())
        return net["kind"](x), net["size"](x).sigmoid()

    return net, forward


@pytest.mark.parametrize("simd", ["none", "avx2"])
def test_every_layer_trains_and_predicts_as_in_pytorch(command, tmp_path, simd):
    torch = pytest.importorskip("torch")
    files = pytest.importorskip("safetensors.torch")
    columns = {
        "image": wave(ROWS, 3, 7, 9),
        "ids": (np.abs(wave(ROWS, 4)) * 1000).astype(np.int64) % 9,
        "label": LABELS,
        "wanted": wave(ROWS, 2),
    }
    spec = table(tmp_path, **columns) | {
        "model": EVERY_LAYER,
        "loss": ["cross_entropy", "mse"],
        "target": ["label", "wanted"],
        "label_smoothing": 0.1,
        "optimizer": {"sgd": 0.01},
        "threads": 2,
    }
    spec, env = write_spec(tmp_path, spec), {"FEEDLINE_SIMD": simd}
    torch.manual_seed(0)
    net, forward = every_layer_in_torch(torch.nn)
    files.save_file(net.state_dict(), tmp_path / "first")
    command("train", spec, "--weights", tmp_path / "first", "--save", tmp_path / "last", env=env)

    image, ids, label, wanted = map(torch.tensor, columns.values())
    optimizer = torch.optim.SGD(net.parameters(), 0.01)
    for rows in torch.arange(ROWS).split(BATCH):
        optimizer.zero_grad()
        kind, size = forward(torch, image[rows], ids[rows])
        loss = torch.nn.functional.cross_entropy(kind, label[rows], label_smoothing=0.1)
        (loss + torch.nn.functional.mse_loss(size, wanted[rows])).backward()
        optimizer.step()
    ours = files.load_file(tmp_path / "last")
    for name, theirs in net.state_dict().items():
        if "num_batches" not in name:
            torch.testing.assert_close(ours[name], theirs, atol=1e-5, rtol=1e-4)

    net.load_state_dict({name: x for name, x in ours.items() if not name.startswith("feedline.")})
    net.eval()
    output = command("predict", spec, tmp_path / "last", env=env).stdout
    lines = [json.loads(line) for line in output.splitlines()]
    for name, theirs in zip(["kind", "size"], forward(torch, image, ids), strict=True):
        predicted = torch.tensor([line["outputs"][name]["output"] for line in lines])
        torch.testing.assert_close(predicted, theirs, atol=1e-5, rtol=0)


@pytest.fixture
def long_run(command, tmp_path):
    """A spec that saves after every few steps, and the tensors that it ends with if left alone."""
    spec = table(tmp_path, image=wave(200, 1, 8, 8), label=np.arange(200) % 3) | {
        "model": [
            {"conv2d": 16},
            "batch_norm",
            "dropout",
            "flatten",
            {"fully_connected": 256},
            {"fully_connected": 3},
        ],
        "optimizer": "adam",
        "schedule": "cosine",
        "epochs": 6,
    }
    spec["train"][0]["jsonl"]["shuffle"] = True
    command("train", write_spec(tmp_path, spec), "--save", tmp_path / "whole")
    return write_spec(tmp_path, spec | {"save_every": 3}), read_tensors(tmp_path / "whole")


def freeze_in_a_save(process, folder):
    """Stops the process while a new checkpoint is half written beside an older one."""
    descriptors = pathlib.Path(f"/proc/{process.pid}/fd")

    def saving():
        try:
            links = descriptors.iterdir()
            links = [it for it in links if it.readlink().is_relative_to(folder)]
            parts = [it for it in links if re.search(r"(\(deleted\)|\.part)$", str(it.readlink()))]
            return (folder / "run").exists() and any(part.stat().st_size for part in parts)
        except FileNotFoundError:
            return False

    while process.poll() is None:
        if saving():
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
            if saving():
                return
            process.send_signal(signal.SIGCONT)
    pytest.fail("the run ended before it was caught in a save")


def assert_same_tensors(path, expected):
    got = read_tensors(path)
    assert got.keys() == expected.keys()
    assert all(np.array_equal(got[name], expected[name]) for name in got)


@pytest.mark.parametrize("signals", [[signal.SIGKILL] * 2, [signal.SIGINT]])
def test_a_killed_run_resumes_to_the_same_weights(command, tmp_path, long_run, signals):
    spec, expected = long_run
    words = ["train", spec, "--save", tmp_path / "run"]
    for number in signals:
        # With a lower priority, it does not run to its end while this process waits for a core.
        line = ["nice", command.path, *words]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
            freeze_in_a_save(process, tmp_path)
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            message = process.stderr.read()
        assert process.returncode == (130 if number == signal.SIGINT else -number)
        assert ("add --resume" in message) == (number == signal.SIGINT)
        words += ["--resume", tmp_path / "run"]
    command(*words)
    assert_same_tensors(tmp_path / "run", expected)
    assert "is complete" in command(*words).stdout


def counting_spec(folder, **keys):
    return write_spec(
        folder,
        {
            "train": [{"range": 4}, {"batch": 2}],
            "input": "index",
            "target": "index",
            "loss": "mse",
            "model": [{"fully_connected": 1}],
            "optimizer": "adam",
        }
        | keys,
    )


@pytest.mark.parametrize("stage", ["compiling", "the test"])
def test_ctrl_c_is_heeded_outside_of_the_run_too(command, tmp_path, stage):
    no_row_in_sight = [{"filter": {"column": "index", "max": -1}}] if stage == "compiling" else []
    spec = counting_spec(tmp_path, test=[{"range": 10**12}, *no_row_in_sight, {"batch": 2}])
    with subprocess.Popen([command.path, "train", spec], stdout=subprocess.PIPE) as process:
        try:
            if stage == "the test":
                next(line for line in process.stdout if line.startswith(b"epoch 1/1"))
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ([], r"epoch 1/1  (░){20}  \d+/500000000000  [\d:]+ left  loss \S"),
        ([{"filter": {"column": "index", "min": 1}}], r"epoch 1/1  \d+ in \d:\d\d  loss \S"),
    ],
)
def test_a_terminal_shows_progress(command, tmp_path, more, expected):
    spec = counting_spec(tmp_path, train=[{"range": 10**12}, *more, {"batch": 2}])
    with contextlib.closing(Terminal(command, "train", spec)) as terminal:
        terminal.expect(expected)


def test_a_dumb_terminal_shows_no_progress(command, tmp_path):
    spec = counting_spec(tmp_path, train=[{"range": 10**12}, {"batch": 2}])
    with contextlib.closing(Terminal(command, "train", spec, kind="dumb")) as terminal:
        assert not select.select([terminal.master], [], [], 1)[0]


def test_a_wrong_spec_is_refused_with_its_line(command, tmp_path):
    spec = tmp_path / "spec.yaml"
    start = "train: [{range: 4}, {batch: 2}]\ninput: index\ntarget: index\n"
    spec.write_text(start + "optimizer: adam\nmodel:\n  - flatten\n  - max_pool2d: 2\n")
    assert (
        "spec.yaml, line 7: layer max_pool2d_1: it needs images"
        in command("train", spec, status=2).stderr
    )
    spec.write_text(start + "model: [flatten]\n")
    assert "has no 'optimizer'" in command("train", spec, status=2).stderr
    spec.write_text(start + "optimizer: adam\nmodel: [{fully_connected: 3}]\n")
    assert (
        "epoch 1, step 2: row 1 of the batch: 'index' is 3"
        in command("train", spec, status=1).stderr
    )


def test_predict_gives_every_test_row_once(command, tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        "train: &rows [{range: 5}, {batch: 2}]\ntest: *rows\ninput: index\ntarget: index\n"
        "optimizer: adam\nmodel: [{fully_connected: 5}]\nepoch_batches: 2\n"
    )
    assert "on 5 rows" in command("train", spec, "--save", tmp_path / "model").stdout
    lines = command("predict", spec, tmp_path / "model").stdout.splitlines()
    assert [json.loads(line)["index"] for line in lines] == list(range(5))


def test_predict_needs_no_labels_and_mentions_bad_rows(command, tmp_path):
    (tmp_path / "new.jsonl").write_text('{"x": [1, 2, 3, 4, 5]}\n{"x": \n')
    source = {"jsonl": {"path": "new.jsonl", "types": {"x": "float32"}, "on_error": "skip"}}
    model = [{"fully_connected": {"units": 3, "name": "out"}}]
    spec = write_spec(tmp_path, {"test": [source, {"batch": 4}], "input": "x", "model": model})
    write_tensors(tmp_path / "first", FIRST)
    done = command("predict", spec, tmp_path / "first")
    expected = FIRST["out.weight"] @ np.arange(1, 6) + FIRST["out.bias"]
    assert json.loads(done.stdout)["output"] == pytest.approx(expected, abs=1e-5)
    assert "1 skipped" in done.stderr


def test_a_score_that_leaves_out_bad_rows_says_so(command, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"index": 1}\n{"index": \n{"index": 2}\n')
    rows = [{"jsonl": {"path": "rows.jsonl", "on_error": "skip"}}, {"batch": 2}]
    done = command("train", counting_spec(tmp_path, valid=rows, test=rows, epochs=2))
    assert re.findall(r"bad rows in the (\w+) data: 1 ", done.stderr) == ["validation", "test"]


def test_the_mlp_example_learns_and_predicts(command, root, fashion_mnist, tmp_path):
    spec = root / "examples" / "fashion_mlp.yaml"
    figures = command.json("train", spec, "--save", tmp_path / "model")
    assert figures["test_accuracy"] > 0.87
    losses = [epoch["loss"] for epoch in figures["epochs"]]
    assert len(losses) == 3 and losses == sorted(losses, reverse=True)
    lines = map(json.loads, command("predict", spec, tmp_path / "model").stdout.splitlines())
    right = [line["prediction"] == line["label"] for line in lines]
    assert len(right) == 10000
    assert np.mean(right) == pytest.approx(figures["test_accuracy"])


@pytest.mark.parametrize("name", ["cnn", "residual"])
def test_the_longer_examples_begin_to_learn(command, root, fashion_mnist, tmp_path, name):
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        (root / "examples" / f"fashion_{name}.yaml").read_text() + "epoch_batches: 60\n"
    )
    assert command.json("train", spec, "--epochs", 1)["test_accuracy"] > 0.65


def test_the_c_example_learns_exclusive_or(build):
    output = subprocess.check_output([build / "examples" / "train"], text=True)
    assert output == "0 xor 0 = 0\n0 xor 1 = 1\n1 xor 0 = 1\n1 xor 1 = 0\n"
