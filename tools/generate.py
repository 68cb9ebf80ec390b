#!/usr/bin/env python3
"""Writes the files that are made from the built library: the reference, the man page, the table of
limits and the listing of the public surface. With --check, says which are out of date instead."""

import argparse
import difflib
import pathlib
import re
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[1]


def output_of(*words: object) -> str:
    return subprocess.check_output([str(word) for word in words], text=True)


def roff(text: str) -> str:
    return text.replace("\\", "\\e").replace("-", "\\-")


def man_page(command: pathlib.Path) -> str:
    lines = [
        '.\\" Written by tools/generate.py.',
        ".TH FEEDLINE 1",
        ".SH NAME",
        "feedline \\- turn files into training batches",
        ".SH SYNOPSIS",
        ".B feedline\n.I command\n.RI [ arguments ]",
        ".SH DESCRIPTION",
        "Runs the pipeline that a YAML spec describes.",
        "Results go to standard output, and progress to standard error if that is a terminal.",
        ".SH COMMANDS",
    ]
    for name in re.findall(r"^  (\w+) ", output_of(command, "--help"), re.MULTILINE):
        usage, summary, *flags = filter(None, output_of(command, name, "--help").splitlines())
        lines += [f'.SS "{roff(usage.removeprefix("Usage: "))}"', roff(summary)]
        for flag in flags:
            parts = re.fullmatch(r" *((?:-\w, )?--\S+ \S*) +(.*)", flag)
            assert parts, flag
            lines += [".TP", f".B {roff(parts[1].strip())}", roff(parts[2])]
    lines += [
        ".SH ENVIRONMENT",
        ".TP\n.B FEEDLINE_SIMD\nnone forces the plain C kernels.",
        ".SH EXIT STATUS",
        "0 when done, 1 for bad data or a failed run, 2 for a wrong call or spec, 130 when",
        "interrupted.",
    ]
    return "\n".join(lines) + "\n"


def surface(build: pathlib.Path, reference: str) -> str:
    listing = output_of("nm", "--dynamic", "--defined-only", build / "libfeedline.so")
    lines = [f"symbol {line.split()[-1]}" for line in listing.splitlines()]
    kind = entry = ""
    for line in reference.splitlines():
        if line.startswith("## "):
            kind = line[3:].lower()
        elif line.startswith("### "):
            entry, first = f"{kind} {line[4:]}", " (by position)"
            lines.append(entry)
        elif line.startswith("| `"):
            name, type_, default = (cell.strip(" `") for cell in re.split(r"(?<!\\)\|", line)[1:4])
            lines.append(f"{entry} {name}{first}: {type_}{default and ' = '}{default}")
            first = ""
    return "\n".join(sorted(lines)) + "\n"


def limits() -> str:
    lines = [
        "# Limits\n\nInput past a limit is refused with a message that names it. This page is "
        "gathered from the\nguides by `tools/generate.py`.\n\n| Area | What | Limit |\n"
        "| --- | --- | --- |"
    ]
    for page in sorted((ROOT / "docs").glob("*.md")):
        section = re.search(r"^## Limits\n(.*?)(^## |\Z)", page.read_text(), re.M | re.S)
        rows = [row for row in section[1].splitlines() if row.startswith("|")] if section else []
        lines += [f"| [{page.stem}]({page.name}) {row}" for row in rows[2:]]
    return "\n".join(lines) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=pathlib.Path, default=ROOT / "build")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    command = arguments.build / "tools" / "cli" / "feedline"
    reference = output_of(command, "help", "--markdown")
    stale = False
    for name, text in {
        "docs/reference.md": reference,
        "docs/limits.md": limits(),
        "tools/cli/feedline.1": man_page(command),
        "tests/surface.txt": surface(arguments.build, reference),
    }.items():
        path = ROOT / name
        if not arguments.check:
            path.write_text(text)
        elif (stored := path.read_text()) != text:
            stale = True
            difference = difflib.unified_diff(stored.splitlines(), text.splitlines(), name, n=0)
            print("\n".join(difference))
    if stale:
        print("Run tools/generate.py. A line that leaves tests/surface.txt breaks users' programs.")
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
