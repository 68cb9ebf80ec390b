"""`chat` with `pack_examples`, the example and the guide. FEED_TEST_MODELS=1 adds SmolLM2's own
weights to a tiny model of its architecture, which takes a minute or two."""

import collections
import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import chat_models
import numpy as np
import pytest

fl = pytest.importorskip("feedline")

LENGTH = 2048


def write_chats(path, chats):
    path.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    return path


@pytest.fixture(scope="module")
def examples(smollm2, gsm8k, tmp_path_factory):
    path = write_chats(tmp_path_factory.mktemp("gsm8k") / "chats.jsonl", gsm8k)
    return fl.jsonl(path, index=True, shuffle=True).map(fl.ops.chat(smollm2))


@pytest.fixture(scope="module")
def labels_by_ids(examples):
    with fl.Loader(examples) as loader:
        return {tuple(row["input_ids"]): row["labels"] for row in loader}


def tiny_llama(torch, transformers, words):
    """Its weights are large enough for a token to depend clearly on those before it."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=words, num_hidden_layers=2, initializer_range=0.3, **sizes
    )
    return transformers.LlamaForCausalLM(config)


def real_folder():
    if not os.environ.get("FEED_TEST_MODELS"):
        pytest.skip("needs FEED_TEST_MODELS=1")
    hub = pytest.importorskip("huggingface_hub")
    return hub.snapshot_download(chat_models.SMOLLM2, allow_patterns=["*.json", "*.safetensors"])


def unpack(row):
    """The ids of each example. Padding is 0, which SmolLM2's template has no use for."""
    parts = np.split(row["input_ids"], np.flatnonzero(row["position_ids"] == 0)[1:])
    return [tuple(part) for part in parts if part.any()]


def test_chats_fill_the_rows_whole_and_resume(examples, labels_by_ids, gsm8k):
    packed = examples.pack_examples(LENGTH)
    with fl.Loader(packed, seed=3) as loader:
        rows, states = zip(*((row, loader.state_dict()) for row in loader), strict=True)
    found = collections.Counter(ids for row in rows for ids in unpack(row))
    assert found == collections.Counter(labels_by_ids.keys())
    assert len(found) == len(gsm8k)
    assert sum(map(len, found)) / (len(rows) * LENGTH) >= 0.98

    for done in (1, 50, len(rows) - 2):
        with fl.Loader(packed, seed=3) as loader:
            loader.load_state_dict(states[done - 1])
            np.testing.assert_equal(list(loader), list(rows[done:]))


@pytest.mark.parametrize("which", ["tiny", "SmolLM2"])
def test_a_packed_row_has_the_loss_of_its_examples(
    torch, transformers, examples, labels_by_ids, which
):
    if which == "tiny":
        model = tiny_llama(torch, transformers, 500)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(
            real_folder(), dtype=torch.float32
        )

    def summed_loss(input_ids, labels, **more):
        words = model.config.vocab_size  # the tiny one has the ids folded into its own
        batch = {"input_ids": np.array(input_ids) % words, "labels": np.fmod(labels, words), **more}
        batch = {name: torch.tensor(column)[None] for name, column in batch.items()}
        with torch.no_grad():
            return model.eval()(**batch, use_cache=False, num_items_in_batch=1).loss.item()

    with fl.Loader(examples.pack_examples(LENGTH)) as loader:
        row = next(iter(loader))
    alone = sum(summed_loss(ids, labels_by_ids[ids]) for ids in unpack(row))
    assert summed_loss(**row) == pytest.approx(alone, rel=1e-5)
    assert summed_loss(row["input_ids"], row["labels"]) != pytest.approx(alone, rel=1e-4)


@pytest.mark.parametrize("which", ["tiny", "SmolLM2"])
def test_the_example_learns(torch, transformers, root, tmp_path, monkeypatch, capsys, which):
    if which == "tiny":
        folder, rate = chat_models.save(tmp_path / "model", "qwen"), 1e-2
        tiny_llama(torch, transformers, 512).save_pretrained(folder)
    else:
        folder, rate = real_folder(), 5e-5
    chat = [chat_models.say("user", "Who sat?"), chat_models.say("assistant", "The cat sat.")]
    words = [write_chats(tmp_path / "chats.jsonl", [chat] * 3), tmp_path / "tuned"]
    words += ["--model", folder, "--rate", rate, "--steps", 5, "--length", 128]
    monkeypatch.setattr(sys, "argv", ["example", *map(str, words)])
    runpy.run_path(str(root / "examples/python/chat_fine_tuning.py"), run_name="__main__")
    losses = list(map(float, re.findall(r"loss (\S+)", capsys.readouterr().out)))
    assert len(losses) == 5
    assert losses[-1] < 0.8 * losses[0]

    def ids_by(folder):
        with fl.Loader(fl.jsonl(words[0]).map(fl.ops.chat(folder))) as loader:
            return next(iter(loader))["input_ids"].tolist()

    assert ids_by(tmp_path / "tuned") == ids_by(folder)


def test_the_programs_of_the_guide(torch, transformers, root, tmp_path, monkeypatch, capsys):
    folder = chat_models.save(tmp_path / "model", "qwen")
    tiny_llama(torch, transformers, 512).save_pretrained(folder)
    monkeypatch.setattr(
        pytest.importorskip("huggingface_hub"), "snapshot_download", lambda *_, **__: folder
    )
    monkeypatch.chdir(tmp_path)
    chat = [chat_models.say("user", "the cat"), chat_models.say("assistant", "sat")]
    write_chats(tmp_path / "chats.jsonl", [chat] * 3)
    names = {}
    for code in re.findall(
        r"```python\n(.*?)```", (root / "docs/fine-tuning.md").read_text(), re.S
    ):
        exec(code, names)
    assert re.search(r"s ?a ?t ?<\|im_end\|>", capsys.readouterr().out)
    with fl.Loader(names["padded"]) as loader:
        assert list(next(iter(loader))) == ["input_ids", "attention_mask", "labels"]


def test_the_command_of_the_guide(command, root, tmp_path):
    pytest.importorskip("jinja2")
    script, spec = re.search(
        r"```sh\npython (.*?)```\s+```yaml\n(.*?)```",
        (root / "docs/fine-tuning.md").read_text(),
        re.S,
    ).groups()
    unlearnt = shutil.ignore_patterns("feedline-chat.json")
    shutil.copytree(root / "tests/ops/text/chat/model", tmp_path / "model", ignore=unlearnt)
    chat = [chat_models.say("user", "the cat"), chat_models.say("assistant", "sat")]
    write_chats(tmp_path / "chats.jsonl", [chat])
    (tmp_path / "spec.yaml").write_text(spec)
    subprocess.run([sys.executable, *script.split()], cwd=tmp_path, check=True)
    assert command.json("run", "spec.yaml", cwd=tmp_path)["rows"] == 1
