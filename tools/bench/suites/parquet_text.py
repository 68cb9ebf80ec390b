"""A column of text from a Parquet file that pyarrow wrote, into batches."""

from harness import Bench

from suites.parquet import rate, write

SHAPES = {"documents of 4 kB": 20, "lines of 200 bytes": 1}  # how many lines of news are joined


def measure(bench: Bench) -> None:
    news, path = bench.data("text/ag_news/test.csv"), bench.scratch / "text.parquet"
    ours = rate(bench, f"parquet: {{path: '{path}', columns: [text]}}, batch: 1024")
    peer = bench.peer("pyarrow", "rows_per_s", "parquet.py", "text", path, bench.cores)
    for title, joined in SHAPES.items():
        write(bench, "pyarrow", "write_text", path, news, joined)
        bench.compare(f"A Parquet column of {title}", "rows/s", ours, {"pyarrow": peer})
