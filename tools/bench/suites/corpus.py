"""examples/clean_corpus.yaml: gzipped JSON lines, a length filter, `unique`, Parquet shards."""

import gzip
import json
import pathlib
import random
import shutil

from harness import HERE, ROOT, Bench, Result, run_json

FILES = 8
SIZE = 500_000_000


def make_corpus(bench: Bench, name: str, size: int) -> pathlib.Path:
    """Documents of a few paragraphs. About a tenth are too short, and a tenth came before."""
    sources = bench.data("text/wikitext-2/test.txt"), bench.data("text/ag_news/test.csv")
    lines = [it for path in sources for it in path.read_text("utf-8").split("\n") if len(it) > 99]
    draw = random.Random(0)
    folder = bench.scratch / name / "corpus"
    folder.mkdir(parents=True)
    recent = [""] * 1000
    for part in range(FILES):
        with gzip.open(folder / f"{part}.jsonl.gz", "wb", compresslevel=1) as file:
            while file.tell() < size // FILES:
                kind, slot, number = draw.random(), draw.randrange(1000), draw.getrandbits(40)
                if kind > 0.1:
                    text = "\n".join([f"Page {number}", *draw.choices(lines, k=draw.randint(2, 9))])
                    recent[slot] = text[:150] if kind < 0.2 else text
                row = {"id": number, "url": f"https://example.org/{number}", "text": recent[slot]}
                file.write(json.dumps(row).encode() + b"\n")
    shutil.copy(ROOT / "examples" / "clean_corpus.yaml", folder.parent)
    return folder


def words(corpus: pathlib.Path) -> list[object]:
    spec, out = corpus.parent / "clean_corpus.yaml", corpus.parent / "clean.parquet"
    return ["export", spec, out, "--shard-size", "64MiB"]


def measure(bench: Bench) -> None:
    tenth, whole = make_corpus(bench, "tenth", SIZE // 10), make_corpus(bench, "whole", SIZE)
    ours = bench.feedline(*words(whole))
    python = bench.python_with("datasets")

    def peer() -> float:
        shards = max(len(ours["files"]), bench.cores)
        done = run_json([python, HERE / "peers" / "corpus.py", whole, shards])
        if done["rows"] != ours["rows"]:
            raise RuntimeError(f"datasets kept {done['rows']} rows, and feedline {ours['rows']}")
        return SIZE / 1e6 / float(done["seconds"])

    title = f"Cleaning {SIZE // 10**6} MB of gzipped JSON lines into Parquet"
    bench.compare(
        title,
        "MB/s",
        lambda: SIZE / 1e6 / bench.cost(*words(whole))[0],
        {"datasets": peer if python else None},
    )
    small, large = (bench.cost(*words(corpus))[1] for corpus in (tenth, whole))
    bench.record(Result(title, "peak MiB", large, {"a tenth of it": small}, lower_is_better=True))
