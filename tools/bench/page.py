"""Writes a saved run into docs/benchmarks.md, and its headlines into the README and the chart.

python3 tools/bench/page.py RUN.json [RUN_ON_ANOTHER_PROCESSOR.json...]

The tables are those of the first run. A headline is the smallest lead among all the runs.
"""

import html
import json
import pathlib
import re
import sys
from typing import NamedTuple

from harness import ROOT, Result, Run, figure

JOBS = {
    "Photos": ["photos", "photos_floor", "photos_validation", "photos_large"],
    "Augmentation and detection": ["augment", "deit_dino", "detection"],
    "Photos from shards, tables and servers": ["shards", "records", "parquet", "remote"],
    "Your own Python": ["drop_in", "processes", "python"],
    "Text": ["text", "chat"],
    "Tables and preprocessing": ["tables", "parquet_text", "corpus", "tiny_rows"],
    "Workers": ["tuning", "stragglers", "scaling"],
    "Ten times the size": ["growth"],
    "Training": ["train", "train_table"],
}

# The title of a result, and what the README calls it.
HEADLINES = {
    "Drop-in: ImageFolder with the ImageNet recipe": "ImageNet recipe, one import changed",
    "The training recipe": "ImageNet recipe, as a pipeline",
    "DeiT's recipe": "DeiT's recipe",
    "DINO's recipe, ten views of each photo": "DINO's recipe",
    "SSD's recipe": "Detection, SSD's recipe",
    "English, bert-base-uncased, first pass": "Tokenizing English for BERT",
    "English, gpt2, first pass": "Tokenizing English for GPT-2",
    "Cleaning 500 MB of gzipped JSON lines into Parquet": "Cleaning a corpus",
}

# Figures beside ours that are no other tool's.
YARDSTICKS = re.compile(r"floor|feedline")


class Headline(NamedTuple):
    ratio: float
    peer: str
    rate: str

    @property
    def lead(self) -> str:
        return f"{self.ratio:.1f}\N{MULTIPLICATION SIGN}"


def read_run(name: str) -> Run:
    fields = json.loads(pathlib.Path(name).read_text())
    return Run(**fields | {"results": [Result(**it) for it in fields["results"]]})


def table(results: list[Result]) -> str:
    lines = ["| Work | feedline | Beside | | Ratio |", "| --- | --: | --- | --: | --: |"]
    for result in results:
        head = f"| {result.title} ({result.unit}) | {figure(result.ours)} "
        peers = {name: value for name, value in result.peers.items() if value}
        for name, value in peers.items():
            lines.append(f"{head}| {name} | {figure(value)} | {result.ratio(value):.2f} |")
            head = "| | "
        if not peers:
            lines.append(f"{head}| | | |")
    return "\n".join(lines)


def tables(run: Run) -> str:
    if strays := {it.suite for it in run.results}.difference(*JOBS.values()):
        sys.exit(f"Add these suites to JOBS in {__file__}: {', '.join(strays)}")
    parts = [f"On {run.cores} cores of an {run.processor}, each the median of {run.repeats} runs."]
    for job, suites in JOBS.items():
        if results := [it for suite in suites for it in run.results if it.suite == suite]:
            parts += [f"### {job}", table(results)]
    return "\n\n".join(parts)


def headline(runs: list[Run], title: str) -> Headline:
    """The lead over the fastest other tool, in the run where it is smallest."""
    leads = [
        Headline(result.ratio(value), peer, f"{figure(result.ours)} {result.unit}")
        for run in runs
        for result in run.results
        if result.title == title and not result.lower_is_better
        for peer, value in result.peers.items()
        if value and not YARDSTICKS.search(peer)
    ]
    return min(leads) if leads else sys.exit(f"No run has '{title}' beside another tool.")


def summary(headlines: dict[str, Headline]) -> str:
    lines = ["| Work | feedline | Beside the fastest other tool measured |", "| --- | --: | --- |"]
    lines += [f"| {name} | {it.rate} | {it.lead} {it.peer} |" for name, it in headlines.items()]
    return "\n".join(lines)


def chart(headlines: dict[str, Headline]) -> str:
    left, row, top = 270, 26, 52
    unit = 360 / max(it.ratio for it in headlines.values())
    bottom = top + row * len(headlines)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{bottom + 14}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="22" font-weight="bold">How many times as fast feedline is as the fastest '
        "other tool measured</text>",
    ]
    for index, (name, it) in enumerate(headlines.items()):
        y, length = top + row * index, round(unit * it.ratio)
        parts += [
            f'<text x="{left - 10}" y="{y + 17}" text-anchor="end">{html.escape(name)}</text>',
            f'<rect x="{left}" y="{y + 4}" width="{length}" height="18" fill="#2a6fb0"/>',
            f'<text x="{left + length + 6}" y="{y + 17}">{it.lead} '
            f'<tspan fill="#666">{html.escape(it.peer)}</tspan></text>',
        ]
    one = round(left + unit)
    parts.append(f'<path d="M{one} {top - 2}V{bottom + 2}" stroke="#222" stroke-dasharray="3"/>')
    parts.append(f'<text x="{one}" y="{top - 7}" text-anchor="middle">1</text>')
    return "\n".join([*parts, "</svg>\n"])


def rewrite(path: pathlib.Path, mark: str, text: str) -> None:
    start, end = f"<!-- {mark} -->", f"<!-- end of {mark} -->"
    before, _, after = re.split(f"{start}|{end}", path.read_text("utf-8"))
    path.write_text(f"{before}{start}\n\n{text}\n\n{end}{after}", "utf-8")


def main() -> None:
    runs = [read_run(name) for name in sys.argv[1:]] or sys.exit(__doc__)
    headlines = {name: headline(runs, title) for title, name in HEADLINES.items()}
    rewrite(ROOT / "docs" / "benchmarks.md", "results", tables(runs[0]))
    rewrite(ROOT / "README.md", "figures", summary(headlines))
    (ROOT / "docs" / "images" / "benchmarks.svg").write_text(chart(headlines), "utf-8")


if __name__ == "__main__":
    main()
