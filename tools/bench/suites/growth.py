"""What ten times the size costs, which should be at most twelve times the time and the memory.

To add a case, write a function that gives the command for a size, and mark it with @case.
"""

import os
import pathlib
import statistics
import subprocess
from collections.abc import Callable, Sequence

from harness import BUILD, Bench, Missing, Result

Words = Sequence[object]
Case = Callable[[Bench, int], Words]
CASES: list[tuple[str, int, Case]] = []


def case(title: str, size: int) -> Callable[[Case], Case]:
    """Measures a command at `size` and at a tenth of it. The title has a {} for the size."""

    def add(function: Case) -> Case:
        CASES.append((title, size, function))
        return function

    return add


def run_spec(bench: Bench, *steps: str, options: Words = ()) -> Words:
    spec = bench.spec("pipeline:\n" + "".join(f"  - {step}\n" for step in steps))
    return [bench.command, "run", spec, *options]


def run_python(bench: Bench, code: str) -> Words:
    python = bench.python_with("numpy")
    if not python or not (BUILD / "python" / "feedline").exists():
        raise Missing("it needs the package: meson configure build -Dpython=true && ninja -C build")
    return [python, "-c", "import feedline as fl\n" + code]


def wide_table(bench: Bench, columns: int) -> pathlib.Path:
    path = bench.scratch / f"wide-{columns}.csv"
    path.write_text(
        ",".join(f"c{i}" for i in range(columns)) + "\n" + ("1," * (columns - 1) + "1\n") * 64
    )
    return path


@case("A CSV of {:,} columns, in batches", 20_000)
def batched_columns(bench: Bench, size: int) -> Words:
    return run_spec(bench, f"csv: {{path: {wide_table(bench, size)}, types: int32}}", "batch: 4")


@case("flat_map of {:,} rows of 4 MiB from each row, on a budget of 64 MiB", 100)
def fanned_out(bench: Bench, size: int) -> Words:
    return run_python(
        bench,
        f"def rows(row): return ({{'x': b'x' * (4 << 20)}} for _ in range({size}))\n"
        "with fl.Loader(fl.range(8).flat_map(rows), memory='64MiB') as loader:\n"
        f"    assert sum(1 for _ in loader) == {8 * size}",
    )


def mix_of(bench: Bench, step: str, count: int) -> Words:
    return run_spec(bench, f"mix: {{stop: all, inputs: [{', '.join([f'[{step}]'] * count)}]}}")


@case("A mix of {:,} inputs", 2_000)
def mixed_inputs(bench: Bench, size: int) -> Words:
    return mix_of(bench, "range: 4", size)


@case("A mix of {:,} packs of 64 shards, under ulimit -n 1024", 40)
def mixed_packs(bench: Bench, size: int) -> Words:
    spec, pack = bench.spec("pipeline: [range: 64]"), bench.scratch / "shard.feed"
    cost([bench.command, "pack", spec, pack, "--shard-rows", 1])
    words = mix_of(bench, f"records: {bench.scratch}/shard-*.feed", size)
    return ["prlimit", "--nofile=1024", *words]


@case("A shuffle of {:,} rows of 8 bytes", 1_000_000)
def shuffled_rows(bench: Bench, size: int) -> Words:
    return run_spec(bench, f"range: {size}", f"shuffle: {size}", "batch: 1024")


@case("Skipping a line of {:,} MiB", 3_000)
def long_line(bench: Bench, size: int) -> Words:
    path = bench.scratch / f"line-{size}.txt"
    with path.open("wb") as file:
        file.write(b"first\n")
        file.truncate(size << 20)
    return run_spec(bench, f"text: {{path: {path}, on_error: skip}}")


def cost(words: Words) -> tuple[float, float]:
    """A command's CPU seconds, and its peak memory in MiB."""
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    arguments = [str(word) for word in words]
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def median_cost(bench: Bench, words: Words) -> list[float]:
    runs = [cost(words) for _ in range(bench.repeats)]
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def measure(bench: Bench) -> None:
    for title, size, command in CASES:
        whole, tenth = (median_cost(bench, command(bench, each)) for each in (size, size // 10))
        for unit, large, small in zip(("CPU seconds", "MiB"), whole, tenth, strict=True):
            limit: dict[str, float | None] = {"twelve times a tenth of the size": 12 * small}
            bench.record(Result(title.format(size), unit, large, limit, lower_is_better=True))
