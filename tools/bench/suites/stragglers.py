"""Eight workers on rows that wait 2 ms, of which one in a hundred waits 100 ms, kept in order."""

from harness import BUILD, Bench, run_json

IDEAL = 8 / (0.99 * 0.002 + 0.01 * 0.1)


def measure(bench: Bench) -> None:
    words = [BUILD / "tools" / "bench" / "synthetic", 4.5, 0.5, 0, "8:w2x50"]
    bench.compare(
        "Slow rows among fast ones",
        "rows/s",
        lambda: run_json(words)["rows_per_s"],
        {
            "the ideal rate": lambda: IDEAL,
            "DataLoader": bench.peer("torch", "rows_per_s", "stragglers.py"),
        },
    )
