"""What ten times the size costs, which should be at most twelve times the time and the memory.

To add a case, write a function that gives the command for a size, and mark it with @case.
"""

import os
import pathlib
import statistics
import subprocess
import sys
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


def run_python(code: str) -> Words:
    if not (BUILD / "python" / "feedline").exists():
        raise Missing("it needs the package: meson configure build -Dpython=true && ninja -C build")
    return [sys.executable, "-c", "import feedline as fl\n" + code]


def column_names(count: int) -> list[str]:
    return [f"c{i}" for i in range(count)]


def wide_table(bench: Bench, columns: int) -> pathlib.Path:
    path = bench.scratch / f"wide-{columns}.csv"
    path.write_text(",".join(column_names(columns)) + "\n" + ("1," * (columns - 1) + "1\n") * 64)
    return path


@case("A CSV of {:,} columns, in batches", 20_000)
def batched_columns(bench: Bench, size: int) -> Words:
    return run_spec(bench, f"csv: {{path: {wide_table(bench, size)}, types: int32}}", "batch: 4")


@case("{:,} columns, each typed, renamed, selected and stacked by name", 20_000)
def named_columns(bench: Bench, size: int) -> Words:
    names = column_names(size)
    types = ", ".join(f"{name}: int32" for name in names)
    renamed = ", ".join(f"{name}: n{name}" for name in names)
    backwards = ", ".join(f"n{name}" for name in reversed(names))
    return run_spec(
        bench,
        f"csv: {{path: {wide_table(bench, size)}, types: {{{types}}}}}",
        f"rename: {{columns: {{{renamed}}}}}",
        f"select: [{backwards}]",
        f"map: [stack: [{backwards}]]",
    )


@case("Python dicts of {:,} columns, halved by a function and batched", 20_000)
def python_columns(bench: Bench, size: int) -> Words:
    return run_python(
        f"rows = [{{f'c{{i}}': i for i in range({size})}}] * 32\n"
        "data = fl.generator(rows).map(lambda row: dict(list(row.items())[::2])).batch(4)\n"
        "with fl.Loader(data) as loader: assert sum(1 for _ in loader) == 8"
    )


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
