"""Lightning, Hugging Face's Trainer and accelerate, on two ranks: killed, and resumed.

FEED_TEST_MATRIX=1 runs every kind of data with every place for the checkpoint.
"""

import importlib.util
import itertools
import json
import os
import pathlib
import signal
import subprocess
import sys

import feedline as fl
import pytest

ROWS, EPOCHS = 40, 3
QUIET = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
DEFAULTS = {"ranks": 2, "workers": 0, "seed": None, "dropout": 0.2, "reload": 0, "accumulate": 1}

# Steps between checkpoints (0: each epoch's end), and the batches before the kill. An epoch has 5.
PLACES = {"middle": (7, 9), "last batch": (5, 7), "epoch's end": (0, 7)}


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    for module in "accelerate", "lightning", "transformers":
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")
    complaints = tmp_path_factory.mktemp("ranks") / "stderr"
    with (
        complaints.open("a") as stderr,
        subprocess.Popen(
            [sys.executable, pathlib.Path(__file__).with_name("ranks.py")],
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr, "text": True},
            env={**os.environ, **QUIET},
        ) as server,
    ):

        def run(folder, name, expected=0, **options):
            """For each rank, the rows of each step, and then the weights if it came so far."""
            folder.mkdir(exist_ok=True)
            stderr.truncate(0)
            options = {
                **DEFAULTS,
                "kill_after": None,
                "folder": str(folder),
                "name": name,
                **options,
            }
            print(json.dumps(options), file=server.stdin, flush=True)
            codes = json.loads(server.stdout.readline() or "[]")
            assert expected in codes and (expected or not any(codes)), complaints.read_text()
            logs = sorted(folder.glob(f"{name}-*.jsonl"))
            return [[*map(json.loads, log.read_text().splitlines())] for log in logs]

        run.complaints = complaints.read_text
        yield run


def epochs_of(ranks):
    steps = (len(ranks[0]) - 1) // EPOCHS
    return [
        [row for log in ranks for batch in log[start : start + steps] for row in batch]
        for start in range(0, steps * EPOCHS, steps)
    ]


def check(train, folder, framework, data, place, **options):
    save_every, kill_after = PLACES.get(place, place)
    options |= {"framework": framework, "data": data, "save_every": save_every}
    unbroken = train(folder / "unbroken", "unbroken", **options)
    epochs = epochs_of(unbroken)
    assert [sorted(rows) for rows in epochs] == [list(range(ROWS))] * EPOCHS
    assert len({*map(tuple, epochs)}) == EPOCHS

    train(folder / "broken", "killed", -signal.SIGKILL, kill_after=kill_after, **options)
    resumed = train(folder / "broken", "resumed", **options)
    saved = (save_every * options.get("accumulate", 1)) or 5
    assert resumed == [log[options.get("saved", saved) :] for log in unbroken]


FRAMEWORKS = "lightning", "transformers", "accelerate"
CASES = [
    *itertools.product(FRAMEWORKS, ["DataLoader", "Loader", "no length"], ["middle"]),
    ("lightning", "no length", "last batch"),
    ("lightning", "epoch_batches", "epoch's end"),
    ("transformers", "iterable", "last batch"),
    ("accelerate", "epoch_batches", "last batch"),
]
if os.getenv("FEED_TEST_MATRIX"):
    KINDS = "DataLoader", "iterable", "Loader", "epoch_batches", "no length"
    CASES = list(itertools.product(FRAMEWORKS, KINDS, PLACES))
    # To Hugging Face's Trainer, data with no length is one long epoch.
    CASES.remove(("transformers", "iterable", "epoch's end"))
    CASES.remove(("transformers", "no length", "epoch's end"))


@pytest.mark.parametrize(("framework", "data", "place"), CASES)
def test_each_row_once_and_the_weights_of_an_unbroken_run(train, tmp_path, framework, data, place):
    check(train, tmp_path, framework, data, place, workers=int(place == "middle"))


def test_hugging_faces_trainer_on_a_dataset_with_accumulated_gradients(train, tmp_path):
    check(train, tmp_path, "transformers", "dataset", (4, 9), accumulate=2, saved=7)


@pytest.mark.parametrize(
    ("data", "place", "options"),
    [
        ("Loader", "epoch's end", {"reload": 1}),
        ("DataLoader", "middle", {}),
        ("no length", (13, 15), {"ranks": 1}),
        ("iterable", (13, 15), {"ranks": 1, "seed": 1}),
    ],
)
def test_lightning_without_the_callback(train, tmp_path, data, place, options):
    check(train, tmp_path, "lightning alone", data, place, dropout=0, **options)


def test_lightning_without_the_callback_is_refused_where_it_would_go_wrong(train, tmp_path):
    options = {"framework": "lightning alone", "data": "no length", "save_every": 0, "ranks": 1}
    train(tmp_path, "killed", -signal.SIGKILL, kill_after=12, **options)
    train(tmp_path, "resumed", 1, **options)
    assert "add the callback feedline.torch.lightning.ExactResume()" in train.complaints()


def test_what_the_frameworks_look_for_names_the_remedy(torch):
    from feedline.torch import DataLoader

    with pytest.warns(UserWarning, match=r"feedline\.torch\.accelerate\.prepare"):
        assert not DataLoader(range(3))._is_accelerate_prepared
    with pytest.raises(AttributeError, match=r"feedline\.torch\.transformers\.Trainer"):
        _ = fl.Loader(fl.range(3)).batch_sampler
