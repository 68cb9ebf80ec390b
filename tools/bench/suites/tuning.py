"""workers: auto against the best of a grid of fixed settings, and what it costs to stand idle.

The rate under auto is taken from second 2 to second 3 of the run, or after its slow stage changed.
For the rows that sleep in Python it is taken from second 4 to second 8.
"""

import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from harness import BUILD, FASHION, HERE, ROOT, Bench, Missing, Result, run_json

Setting = Sequence[object]


def synthetic(seconds: float, start: float, *stages: str, consumer_ms: float = 0) -> Any:
    return run_json([BUILD / "tools" / "bench" / "synthetic", seconds, start, consumer_ms, *stages])


def against_grid(
    bench: Bench,
    title: str,
    auto: Callable[[], Any],
    fixed: Callable[[Setting], float],
    grid: Iterable[Setting],
    bottleneck: Sequence[str],
) -> None:
    def auto_rate() -> float:
        figures = auto()
        verdict = figures.get("recent", figures)
        if verdict["bottleneck"] not in bottleneck:
            print(f"  A wrong verdict, where {bottleneck} was due: {verdict['verdict']}")
        return float(figures["rows_per_s"])

    best = max(grid, key=fixed)
    name = f"the best fixed setting ({', '.join(map(str, best))})"
    bench.compare(f"Automatic workers: {title}", "rows/s", auto_rate, {name: lambda: fixed(best)})


def measure_spec(bench: Bench, title: str, text: str, rows: int) -> None:
    """The rate of a whole run of about three seconds, its start included."""
    spec = bench.spec(text)
    epochs = max(1, round(3 * bench.feedline("run", spec)["rows_per_s"] / rows))
    run = ["run", spec, "--epochs", epochs]
    against_grid(
        bench,
        title,
        lambda: bench.feedline(*run),
        lambda setting: bench.feedline(*run, "--workers", setting[0])["rows_per_s"],
        [(n,) for n in sorted({1, bench.cores, bench.cores + 1, 2 * bench.cores})],
        ["prepare"],
    )


def measure_made_up(bench: Bench) -> None:
    cores = bench.cores
    against_grid(
        bench,
        "a 10 ms wait, then 1 ms of computing",
        lambda: synthetic(3, 2, "auto:w10", "auto:c1"),
        lambda pair: synthetic(0.8, 0.2, f"{pair[0]}:w10", f"{pair[1]}:c1")["rows_per_s"],
        itertools.product([8 * cores, 16 * cores, 32 * cores], [cores, 2 * cores]),
        ["map_2"],
    )
    against_grid(
        bench,
        "the slow stage changes half-way",
        lambda: synthetic(6, 5, "auto:c1:c0.05", "auto:c0.05:c1"),
        lambda pair: synthetic(0.8, 0.2, f"{pair[0]}:c0.05", f"{pair[1]}:c1")["rows_per_s"],
        itertools.product(sorted({1, cores}), sorted({1, cores, 2 * cores})),
        ["map_2"],
    )

    slow = synthetic(3, 2, "auto:c1", consumer_ms=10 * 16 / cores)["recent"]
    bench.record(
        Result(
            "Workers left when the consumer is ten times slower",
            "workers",
            slow["stages"][0]["workers"],
        )
    )
    print(f"  {slow['verdict']}")
    idle = synthetic(3, 1.5, "auto:c0.001", consumer_ms=1500)
    bench.record(
        Result("CPU while the consumer stands still", "% of a core", 100 * idle["cores_used"])
    )
    print(f"\nA slow generator\n  {synthetic(1, 0.5, 'gen:w2', 'auto:c0.1')['recent']['verdict']}")


def measure_from_python(
    bench: Bench, title: str, sleep_ms: int, permits: int, consumer_ms: int, grid: Iterable[int]
) -> None:
    def run(workers: object, start: float) -> Any:
        words = [HERE / "sleeping_rows.py", workers, sleep_ms, permits, consumer_ms, start]
        return run_json([sys.executable, *words], {"PYTHONPATH": str(BUILD / "python")})

    counts = []

    def auto() -> Any:
        figures = run("auto", 4)
        counts.append(figures["most_workers"])
        return figures

    against_grid(
        bench,
        title,
        auto,
        lambda setting: run(setting[0], 1)["rows_per_s"],
        [(count,) for count in grid],
        ["map", "consumer"],
    )
    print(f"  It had at most {max(counts)} workers.")


def measure(bench: Bench) -> None:
    measure_made_up(bench)
    measure_from_python(bench, "10 ms inside a semaphore of 4", 10, 4, 0, [2, 4, 8])
    measure_from_python(bench, "a 10 ms wait, a consumer of 4 ms", 10, 0, 4, [32, 64, 128])
    measure_from_python(bench, "a 200 ms wait, a consumer of 16 ms", 200, 0, 16, [128, 256, 512])
    if not FASHION.exists():
        raise Missing(f"the rest of it needs {FASHION}")
    measure_spec(
        bench,
        "tiny rows",
        f"""
pipeline:
  - idx: {{images: {FASHION}/train-images-idx3-ubyte.gz, shuffle: true}}
  - map: {{name: prepare, ops: [random_horizontal_flip, normalize: {{mean: 0.286, std: 0.353}}]}}
  - batch: 256
""",
        60000,
    )
    recipe = (ROOT / "examples" / "photos.yaml").read_text()
    rows = sum(1 for _ in bench.photos.glob("*/*"))
    measure_spec(bench, "photos", recipe.replace("path: photos", f"path: '{bench.photos}'"), rows)
