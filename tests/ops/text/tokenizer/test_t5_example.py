"""The T5 example, on a tiny model. FEED_TEST_MODELS=1 adds the weights of t5-small."""

import argparse
import json
import os
import pathlib
import re
import runpy
import shutil
import sys

import pytest

fl = pytest.importorskip("feedline")
hub = pytest.importorskip("huggingface_hub")

T5 = "google-t5/t5-small"
PAIRS = [
    {"text": "The cat sat on the mat, and then it slept.", "summary": "A cat slept."},
    {"text": "Rain fell all day.", "summary": "It rained from morning to night."},
]


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def tokenizer_file():
    try:
        return pathlib.Path(hub.hf_hub_download(T5, "tokenizer.json", etag_timeout=3))
    except OSError:
        pytest.skip(f"needs {T5} from the Hugging Face hub")


@pytest.fixture
def pairs(tmp_path):
    (tmp_path / "pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in PAIRS))
    return tmp_path / "pairs.jsonl"


def test_a_batch_is_that_of_transformers(torch, transformers, root, tokenizer_file, pairs):
    batches = runpy.run_path(str(root / "examples/python/t5_fine_tuning.py"))["batches"]
    given = argparse.Namespace(pairs=pairs, source="text", target="summary", prefix="Do: ", batch=2)
    with fl.Loader(batches(given, tokenizer_file)) as loader:
        batch = next(iter(loader))

    theirs = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(tokenizer_file), pad_token="<pad>"
    )
    rows = [theirs("Do: " + pair["text"], text_target=pair["summary"]) for pair in PAIRS]
    wanted = transformers.DataCollatorForSeq2Seq(theirs)(rows)
    assert list(batch) == ["input_ids", "attention_mask", "labels"]
    assert sorted(zip(*(batch[name].tolist() for name in batch), strict=True)) == sorted(
        zip(*(wanted[name].tolist() for name in batch), strict=True)
    )


@pytest.mark.parametrize("which", ["tiny", "t5-small"])
def test_it_learns(torch, transformers, root, tokenizer_file, pairs, monkeypatch, capsys, which):
    words = [pairs, pairs.parent / "tuned", "--steps", 6, "--batch", 2]
    torch.manual_seed(0)
    if which == "tiny":
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
        config = transformers.T5Config(decoder_start_token_id=0, **sizes)
        transformers.T5ForConditionalGeneration(config).save_pretrained(pairs.parent / "model")
        shutil.copy(tokenizer_file, pairs.parent / "model")
        words += ["--model", pairs.parent / "model", "--rate", 0.1]
    elif not os.environ.get("FEED_TEST_MODELS"):
        pytest.skip("needs FEED_TEST_MODELS=1")
    monkeypatch.setattr(sys, "argv", ["example", *map(str, words)])
    runpy.run_path(str(root / "examples/python/t5_fine_tuning.py"), run_name="__main__")
    losses = list(map(float, re.findall(r"loss (\S+)", capsys.readouterr().out)))
    assert len(losses) == 6
    assert losses[-1] < 0.8 * losses[0]
    assert (pairs.parent / "tuned" / "tokenizer.json").exists()
