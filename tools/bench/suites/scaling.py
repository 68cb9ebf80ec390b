"""How many cores each kind of pipeline could use, and what many workers and an epoch's end cost.

The cores come from threads' CPU clocks: all the time for a row, over that of the busiest role that
only one thread can have. That is a bound, which holds on any machine; it is no measured rate.
"""

import gzip
import json
import statistics
from typing import Any

from harness import BUILD, FASHION, Bench, Missing, Result, run_json

from suites.records import RECIPE
from suites.shards import write_shards

PROGRAMS = BUILD / "tools" / "bench"
BLOCKS_AT_ONCE = 4  # of a plain file of photos
TEXT_SHARDS = 32


def serial_share(bench: Bench, pipeline: str, epochs: int = 1, consumer_ms: float = 0) -> Any:
    spec = bench.spec(f"pipeline: [{pipeline}]")
    return run_json([PROGRAMS / "serial_share", spec, epochs, consumer_ms])


def usable_cores(
    bench: Bench, title: str, pipeline: str, epochs: int = 1, readers: int = 1
) -> None:
    def once() -> tuple[float, float, float, str]:
        times = serial_share(bench, pipeline, epochs)
        whole = times["working"] + times["reading"] + sum(times["serial"].values())
        roles = {**times["serial"], "each reader": times["reading"] / readers}
        role = max(roles, key=roles.__getitem__)
        return whole / roles[role], roles[role], whole, role

    cores, serial, whole, role = statistics.median_low(once() for _ in range(bench.repeats))
    bench.record(Result(f"Cores that it could use: {title}", "cores", cores))
    print(f"  {serial / 1e3:.3g} of {whole / 1e3:.3g} µs for each row are serial, in {role}")


def measure_sleepers(bench: Bench, workers: int, factor: int) -> None:
    ours = [PROGRAMS / "synthetic", 4, 1, 0, f"{workers}:w1x{factor}"]
    bare = [PROGRAMS / "sleepers", 4, workers, 1, factor]
    slow = f", one in 100 for {factor} ms" if factor > 1 else ""
    bench.compare(
        f"Rows that sleep 1 ms{slow}, on {workers} worker{'s' * (workers > 1)}",
        "rows/s",
        lambda: run_json(ours)["rows_per_s"],
        {"bare threads (the ideal)": lambda: run_json(bare)["rows_per_s"]},
    )


def measure_photos(bench: Bench) -> None:
    folder = f"image_folder: {{path: '{bench.photos}', shuffle: true}}"

    def recipe(on_error: str, column: str = "image") -> str:
        return f"map: {{on_error: {on_error}, ops: [decode_image: {{column: {column}}}, {RECIPE}]}}"

    usable_cores(bench, "photo folder, replace", f"{folder}, {recipe('replace')}, batch: 64")
    usable_cores(bench, "photo folder, skip", f"{folder}, {recipe('skip')}, batch: 64")
    usable_cores(
        bench,
        "photo folder, filter",
        f"{folder}, {recipe('error')}, filter: {{column: label, min: 1}}, batch: 64",
    )
    write_shards(bench)
    usable_cores(
        bench,
        "tar shards, shuffle",
        f"tar: {{path: 'shard-*.tar', shuffle: true}}, shuffle: 1000, {recipe('skip', 'jpg')}, "
        "select: [image, cls], batch: 64",
        readers=BLOCKS_AT_ONCE,
    )

    times = serial_share(bench, f"{folder}, take: 256, {recipe('error')}, batch: 16", 20, 25)
    first, others = (1e6 * statistics.median(times[key]) for key in ("first_waits", "other_waits"))
    title = "The wait for a later epoch's first batch"
    bench.record(Result(title, "µs", first, {"feedline, for other batches": others}, True))


def measure_text(bench: Bench) -> None:
    books = sorted(bench.data("text/wikitext-2").glob("*.txt"))
    lines = [
        line for book in books for line in book.read_text("utf-8").splitlines() if line.strip()
    ]
    documents = ["\n".join(lines[at : at + 8]) for at in range(0, len(lines), 8)]
    packed = gzip.compress("".join(json.dumps({"text": x}) + "\n" for x in documents).encode(), 6)
    for number in range(TEXT_SHARDS):
        (bench.scratch / f"text-{number}.jsonl.gz").write_bytes(packed * 5)
    tokenizer = bench.data("tokenizers/gpt2/tokenizer.json")
    usable_cores(
        bench,
        "gzip shards, interleave, tokenize, pack_sequences",
        f"jsonl: {{path: 'text-*.jsonl.gz', interleave: {TEXT_SHARDS}}}, "
        f"map: [tokenize: {{tokenizer: '{tokenizer}'}}], pack_sequences: 2048, batch: 32",
        readers=TEXT_SHARDS,
    )


def measure(bench: Bench) -> None:
    for workers in (1, 4, 16, 64, 256):
        measure_sleepers(bench, workers, 1)
    measure_sleepers(bench, 256, 50)
    if not FASHION.exists():
        raise Missing(f"the rest of it needs {FASHION}")
    usable_cores(
        bench,
        "tiny rows",
        f"idx: {{images: {FASHION}/train-images-idx3-ubyte.gz, shuffle: true}}, "
        "map: [random_horizontal_flip, normalize: {mean: 0.286, std: 0.353}], batch: 256",
        epochs=50,
    )
    measure_photos(bench)
    measure_text(bench)
