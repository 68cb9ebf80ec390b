"""Tokenizing, from a file to batches, against peers that are handed the lines in memory."""

import gzip
import json
import pathlib

from harness import HERE, Bench, Measure, Missing, run_json

WARM_EPOCHS = 10
LLAMA_TOKENS = 32_000
PADDED = "batch: {size: 32, pad: 0}"
PACKED = "pack_sequences: {length: 1024, separator: 50256}\n  - batch: 8"


def corpus(bench: Bench, name: str, *patterns: str) -> pathlib.Path:
    """The lines of some files, each once."""
    files = [file for pattern in patterns for file in sorted(bench.data("text").glob(pattern))]
    lines = dict.fromkeys(line for file in files for line in file.read_bytes().split(b"\n"))
    path = bench.scratch / f"{name}.txt"
    path.write_bytes(b"".join(line + b"\n" for line in lines if line.strip()))
    return path


def llama_layout(bench: Bench, *texts: pathlib.Path) -> pathlib.Path:
    """Llama 2's own file is not public, so one like it is trained on the texts."""
    python, folder = bench.python_with("sentencepiece"), bench.scratch / "llama-2-layout"
    if python is None:
        raise Missing("it needs sentencepiece; see --python")
    folder.mkdir()
    script = HERE / "peers" / "llama_layout.py"
    run_json([python, script, folder / "tokenizer.json", LLAMA_TOKENS, *texts])
    return folder


def ours(
    bench: Bench, source: str, tokenizer: pathlib.Path, batching: str, size: int, when: str
) -> Measure:
    """The warm figure counts the first pass too. Neither side counts loading the tokenizer."""
    folder = json.dumps(str(tokenizer))
    spec = bench.spec(
        f"pipeline:\n  - {source}\n  - map: {{ops: [tokenize: {folder}]}}\n"
        f"  - select: input_ids\n  - {batching}\n"
    )
    epochs = WARM_EPOCHS if when == "warm" else 1
    return lambda: epochs * size / 1e6 / bench.feedline("run", spec, "--epochs", epochs)["seconds"]


def compare(
    bench: Bench, title: str, tokenizer: pathlib.Path, text: pathlib.Path, when: str
) -> None:
    words, gpt2 = (tokenizer, text, when), tokenizer.name == "gpt2"
    peers = ["tokenizers", "tiktoken"] if gpt2 else ["tokenizers"]
    source, batching = f"text: {json.dumps(str(text))}", PACKED if gpt2 else PADDED
    bench.compare(
        f"{title}, {tokenizer.name}, {when} pass",
        "MB/s",
        ours(bench, source, tokenizer, batching, text.stat().st_size, when),
        {peer: bench.peer(peer, "mb_per_s", "text.py", peer, *words) for peer in peers},
    )


def measure(bench: Bench) -> None:
    english = corpus(bench, "english", "wikitext-2/*.txt", "ag_news/*.csv")
    languages = corpus(bench, "languages", "udhr/*.txt")
    for tokenizer in (bench.data("tokenizers/bert-base-uncased"), bench.data("tokenizers/gpt2")):
        for when in ("first", "warm"):
            compare(bench, "English", tokenizer, english, when)
        compare(bench, "34 languages", tokenizer, languages, "first")

    packed = bench.scratch / "english.jsonl.gz"
    lines = english.read_text(encoding="utf-8").split("\n")[:-1]
    packed.write_bytes(
        gzip.compress("".join(json.dumps({"text": x}) + "\n" for x in lines).encode())
    )
    source = f"jsonl: {json.dumps(str(packed))}"
    bench.compare(
        "English from gzipped JSON lines to packed batches, gpt2, warm",
        "MB/s of text",
        ours(bench, source, bench.data("tokenizers/gpt2"), PACKED, english.stat().st_size, "warm"),
    )

    published = map(bench.hub_tokenizer, ["google-t5/t5-small", "FacebookAI/xlm-roberta-base"])
    for tokenizer in (*published, llama_layout(bench, english, languages)):
        compare(bench, "English", tokenizer, english, "first")
        compare(bench, "34 languages", tokenizer, languages, "first")
