"""Writes saved results into docs/benchmarks.md, as its tables and its chart.

python3 tools/bench/page.py RESULTS.json...
"""

import html
import json
import math
import pathlib
import re
import sys

from harness import ROOT, Result, figure

PAGE = ROOT / "docs" / "benchmarks.md"
CHART = ROOT / "docs" / "images" / "benchmarks.svg"

# What the chart leaves out: yardsticks that are no other tool.
YARDSTICKS = re.compile(r"floor|ideal|fixed setting|feedline|command|a tenth")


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


def chart(results: list[Result]) -> str:
    """A bar for each result: feedline against the fastest other tool, on a logarithmic scale."""
    bars = []
    for result in results:
        ratios = [
            (result.ratio(v), n) for n, v in result.peers.items() if v and not YARDSTICKS.search(n)
        ]
        if ratios and result.unit != "%":
            bars.append((result.title, *min(ratios)))
    one, doubling, row, top = 430, 62, 24, 52
    bottom = top + row * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="960" height="{bottom + 14}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="22" font-weight="bold">How many times better feedline is than the best '
        "other tool measured</text>",
    ]
    for power in range(6):
        x = one + doubling * power
        parts.append(f'<path d="M{x} {top - 4}V{bottom}" stroke="{"#ddd" if power else "#222"}"/>')
        parts.append(f'<text x="{x}" y="{top - 10}" text-anchor="middle">{2**power}</text>')
    for index, (title, ratio, peer) in enumerate(bars):
        y, length = top + row * index, round(doubling * math.log2(ratio))
        parts += [
            f'<text x="{one - 30}" y="{y + 16}" text-anchor="end">{html.escape(title)}</text>',
            f'<rect x="{one + min(length, 0)}" y="{y + 4}" width="{abs(length)}" height="16" '
            f'fill="{"#2a6fb0" if ratio >= 1 else "#c0504d"}"/>',
            f'<text x="{one + max(length, 0) + 6}" y="{y + 16}">{ratio:.1f} '
            f'<tspan fill="#666">{html.escape(peer)}</tspan></text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    saved = [json.loads(pathlib.Path(name).read_text()) for name in sys.argv[1:]]
    results = [Result(**fields) for run in saved for fields in run]
    before, start, rest = PAGE.read_text().partition("<!-- results -->\n")
    _, end, after = rest.partition("\n<!-- end of results -->")
    PAGE.write_text(before + start + table(results) + end + after)
    CHART.write_text(chart(results))


if __name__ == "__main__":
    main()
