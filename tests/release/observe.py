"""Runs the programs of release 0.1.0, which programs.txt holds as they were, and sums up what
they give. As a script, with that release's package on PYTHONPATH, it records all that
test_release.py expects:

    python observe.py RELEASE/include RELEASE/build
"""

import contextlib
import hashlib
import io
import itertools
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import types
from unittest import mock

import feedline as fl
import inputs
import numpy as np

HERE = pathlib.Path(__file__).resolve().parent
_parts = re.split(r"^==> (.*) <==\n", (HERE / "programs.txt").read_text(), flags=re.M)
PROGRAMS = dict(zip(_parts[1::2], _parts[2::2], strict=True))

# A network with every kind of tensor that a checkpoint holds, and little of each.
NETWORK = """
train:
  - idx:
      images: fashion/train-images-idx3-ubyte.gz
      labels: fashion/train-labels-idx1-ubyte.gz
      shuffle: true
  - map: [random_horizontal_flip, normalize: {mean: 0.5, std: 0.3}]
  - batch: 32
model:
  - conv2d: {filters: 4, stride: 2, bias: false}
  - batch_norm: {activation: relu}
  - global_avg_pool
  - dropout: 0.2
  - fully_connected: 10
optimizer: {adamw: {learning_rate: 0.05, weight_decay: 0.05}}
"""


def prepare():
    """Fills the working folder."""
    inputs.write_all(HERE.parents[1])
    inputs.write("photos.yaml", PROGRAMS["manual/README-1.yaml"])
    inputs.write("network.yaml", NETWORK)
    for path in HERE.glob("*.feed"):
        shutil.copy(path, ".")


def whole_spec(text):
    """Puts around a fragment what its page left out."""
    if text.startswith("  - "):
        return "pipeline:\n  - image_folder: photos\n" + text
    if text.startswith("model:"):
        source = "jsonl: {path: offers.jsonl, types: {image: float32, price: float32}}"
        return f"train: [{source}, map: [reshape: [1, 3, 3]], batch: 1]\noptimizer: sgd\n{text}"
    if not text.startswith("- "):
        return text.replace("/usr/share/datasets/fashion-mnist", "fashion")
    first = ["read_file: {column: image, output: image}", "read_file: {column: mask, output: mask}"]
    if "decode_image" not in text:
        first += ["decode_image", "decode_image: {column: mask, output: mask, mode: unchanged}"]
    steps = "".join(f"- {step}\n" for step in first) + text
    return "pipeline:\n- csv: pairs.csv\n- map:\n    ops:\n" + textwrap.indent(steps, "    ")


def of_value(value):
    """Pixels may improve, so they and floats are a few means, as shares of their range. Any other
    value is a hash."""
    if isinstance(value, bytes) and value.startswith(b"\xff\xd8"):
        return "a JPEG"
    array = np.asarray(value)
    kind = f"{array.dtype.kind}{array.shape}"
    if array.dtype.kind != "f" and array.ndim < 3:
        text = repr(array.tolist()).replace(os.getcwd(), ".")
        return f"{kind} {hashlib.sha256(text.encode()).hexdigest()[:8]}"
    array = np.nan_to_num(np.atleast_2d(array[:8] if array.ndim > 3 else array))
    left, top = array[..., : -(-array.shape[-1] // 2)], array[..., : -(-array.shape[-2] // 2), :]
    scale = 255 if array.dtype == np.uint8 else 4
    means = [part.mean() / scale for it in (left, top) for part in it[:8]]
    return [kind, *[round(float(mean), 3) for mean in means]]


def of_batches(loader, count=2):
    return [
        {name: of_value(value) for name, value in batch.items()}
        for batch in itertools.islice(loader, count)
    ]


def of_history(model):
    return [round(it.train.loss, 4) for it in model.history]


def of_spec(text, state):
    """Its first batch and the state after it; then what follows `state`, into the next epoch."""
    inputs.write("spec.yaml", whole_spec(text))
    with fl.load("spec.yaml") as loader:
        seen = {"first": of_batches(loader, 1), "state": state or loader.state_dict()}
    with fl.load("spec.yaml") as loader:
        loader.load_state_dict(seen["state"])
        seen["resumed"] = of_batches(loader, 1)
        loader.set_epoch(1)
        seen["next epoch"] = of_batches(loader, 1)
    if re.search(r"^model:", text, re.M):
        model = fl.Model.from_spec("spec.yaml")
        model.compile()
        model.run(epochs=1)
        seen["losses"] = of_history(model)
    return seen


def of_python(text):
    hub = types.SimpleNamespace(hf_hub_download=lambda _, name: f"gpt2/{name}")
    names = {"fl": fl}
    with contextlib.redirect_stdout(io.StringIO()), contextlib.ExitStack() as stack:
        if "huggingface_hub" in text:
            stack.enter_context(mock.patch.dict(sys.modules, huggingface_hub=hub))
        exec(text, names)
    names.pop("kept", None)  # its draws are PyTorch's
    return {
        name: of_batches(fl.Loader(it, seed=7), 1) if isinstance(it, fl.Dataset) else of_history(it)
        for name, it in names.items()
        if isinstance(it, fl.Dataset | fl.Model)
    }


def of_c(text, include, build):
    library = [f"-L{build}", f"-Wl,-rpath,{build}", "-lfeedline"]
    words = ["cc", "-Wall", "-Werror", f"-I{include}", "-xc", "-", *library]
    subprocess.run(words, input=text, text=True, check=True)
    return subprocess.check_output("./a.out", text=True)


def of_program(name, include, build, state=None):
    if name.endswith(".c"):
        return of_c(PROGRAMS[name], include, build)
    return of_python(PROGRAMS[name]) if name.endswith(".py") else of_spec(PROGRAMS[name], state)


def of_records():
    return {
        "in order": of_batches(fl.Loader(fl.records("table.feed").batch(50, pad=0))),
        "shuffled": of_batches(fl.Loader(fl.records("table.feed", shuffle=True), seed=7)),
    }


def network():
    model = fl.Model.from_spec("network.yaml")
    model.compile()
    return model


def of_checkpoint():
    loaded, resumed = network(), network()
    loaded.load(HERE / "network.safetensors")
    resumed.run(epochs=3, resume=HERE / "network.safetensors")
    image = inputs.picture(3, 28, 28, 1).reshape(1, 1, 28, 28) / np.float32(128)
    return {
        "predicted": [round(float(it), 4) for it in loaded.predict(image)[0]],
        "losses": of_history(resumed),
    }


def write_files():
    fl.image_folder("train").save(HERE / "photos.feed", shard_rows=1)
    table = fl.csv("news.csv", names=["label", "title", "text"], types={"label": "float32"})
    table.map(fl.ops.tokenize("gpt2/tokenizer.json")).save(HERE / "table.feed", block_size=1024)
    model = network()
    model.set_callback(lambda at: (at.epoch, at.step) == (1, 2) and model.stop(), every=1)
    with contextlib.suppress(fl.Error):
        model.run(epochs=3, save=HERE / "network.safetensors")


def record(include, build):
    prepare()
    write_files()
    prepare()
    seen = {name: of_program(name, include, build) for name in PROGRAMS}
    seen |= {"records": of_records(), "checkpoint": of_checkpoint()}
    lines = [f"{json.dumps(name)}: {json.dumps(it)}" for name, it in seen.items()]
    (HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    places = [os.path.abspath(it) for it in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        record(*places)
