"""The guide to pretraining, and its example."""

import gzip
import json
import os
import pathlib
import re
import runpy
import subprocess
import sys

import pytest
from helpers import rows, write

fl = pytest.importorskip("feedline")
np = pytest.importorskip("numpy")

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def tokenizer(root):
    return root / "tests/ops/text/chat/model/tokenizer.json"


def write_corpora():
    """Books are far longer than pages, and have no word in common with them."""
    for name, texts in {"web": ["the cat"] * 900, "books": ["sat " * 700] * 9}.items():
        lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
        write(f"{name}/0.jsonl.gz", gzip.compress(lines.encode()))


def test_the_programs_of_the_guide(root, tokenizer, monkeypatch, capsys):
    hub = pytest.importorskip("huggingface_hub")
    reference = pytest.importorskip("tokenizers").Tokenizer.from_file(str(tokenizer))
    monkeypatch.setattr(hub, "hf_hub_download", lambda *_: tokenizer)
    write_corpora()
    guide, names = (root / "docs/pretraining.md").read_text(), {}
    for code in re.findall(r"```python\n(.*?)```", guide, re.S):
        exec(code.replace("<|endoftext|>", "<s>"), names)  # the small tokenizer has no such token

    page = [*reference.encode("the cat").ids, reference.token_to_id("<s>")]
    assert np.fromfile("web-00000.bin", np.uint16).tolist() == page * 900
    assert names["inputs"].shape == names["targets"].shape == (8, 1024)
    assert capsys.readouterr().out == "[92, 148]\n" and "[92, 148]" in guide
    ids = np.stack([batch["input_ids"] for batch in rows(names["by_tokens"].take(50))])
    assert 0.18 < (ids == reference.token_to_id("sat")).mean() < 0.32


def test_the_example_learns_the_same_when_it_comes_back_on_other_ranks(
    root, tokenizer, monkeypatch, capsys
):
    pytest.importorskip("torch")
    example = root / "examples/python/pretraining.py"
    for name, value in {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}.items():
        monkeypatch.setenv(name, value)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["example", *map(str, words)])
        runpy.run_path(str(example), run_name="__main__")
        return capsys.readouterr().out

    def train(checkpoint, steps):
        # The ranks meet through a file, since PyTorch's TCP store listens on every interface.
        meeting = pathlib.Path(f"{checkpoint}-{steps}").absolute().as_uri()
        sizes = ["--words=9", "--length=16", f"--steps={steps}", f"--init-method={meeting}"]
        return ["train", checkpoint, "web.npy=3", "books.npy=1", *sizes]

    def losses(output):
        return [float(loss) for loss in re.findall(r"loss (\S+)", output)]

    write_corpora()
    for name in "web", "books":
        run("tokenize", f"{name}/*.gz", f"{name}.npy", "--tokenizer", tokenizer, "--separator=0")
    ranks = [
        subprocess.Popen(
            [sys.executable, example, *train("broken.pt", 5)],
            env={**os.environ, "RANK": str(rank), "WORLD_SIZE": "2"},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    try:
        first = "".join(rank.communicate(timeout=300)[0] for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "1")
    unbroken = losses(run(*train("unbroken.pt", 12)))
    assert len(unbroken) == 12 and unbroken[-1] < 0.7 * unbroken[0]
    assert losses(first + run(*train("broken.pt", 12))) == pytest.approx(unbroken, abs=1e-3)
