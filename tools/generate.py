#!/usr/bin/env python3
"""Writes the files that are made from the built library: the reference, the man page and the
listing of the public surface. With --check, says which are out of date instead."""

import argparse
import ast
import difflib
import pathlib
import re
import subprocess
import sys
from collections.abc import Iterator

ROOT = pathlib.Path(__file__).resolve().parents[1]

# Options that many entries have. The reference states each group once.
SHARED_OPTIONS = {
    "Order": ("shuffle", "indices", "weights", "split"),
    "Stage": ("name", "workers", "queue_size", "on_error", "max_errors"),
    "Storage": ("cache_dir", "cache_size", "retries", "timeout", "connections"),
    "Annotation": ("mask", "boxes", "keypoints", "masks", "flip_pairs", "stays"),
}
TABLE_HEAD = "\n| Option | Type | Default | |\n| --- | --- | --- | --- |\n"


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
        ".TP\n.B FEEDLINE_CACHE_DIR\nThe folder that keeps what was fetched or indexed.",
        ".TP\n.B FEEDLINE_CONTROL\n0 hides the run from feedline top and feedline workers.",
        ".TP\n.B FEEDLINE_SIMD\nnone forces the plain C kernels, and avx2 rules out AVX-512.",
        ".SH EXIT STATUS",
        "0 when done, 1 for bad data or a failed run, 2 for a wrong call or spec, 130 when",
        "interrupted.",
    ]
    return "\n".join(lines) + "\n"


def c_surface(build: pathlib.Path) -> Iterator[str]:
    listing = output_of("nm", "--dynamic", "--defined-only", build / "libfeedline.so")
    yield from (f"symbol {line.split()[-1]}" for line in listing.splitlines())
    for header in (ROOT / "include").rglob("*.h"):
        for name, value in re.findall(r"\b(FEED_\w+)(?: =|,) (-?\d+)", header.read_text()):
            yield f"constant {name} = {value}"


def command_surface(manual: str) -> Iterator[str]:
    for section in manual.replace("\\-", "-").split('.SS "feedline ')[1:]:
        for flag in re.findall(r"^\.B (-.*)", section, re.MULTILINE):
            yield f"command {section.split()[0]} {flag}"


def python_names(node: ast.stmt, owner: str) -> Iterator[str]:
    if isinstance(node, ast.ClassDef):
        yield f"{owner}{node.name}"
        for member in node.body:
            yield from python_names(member, f"{owner}{node.name}.")
    elif isinstance(node, ast.FunctionDef) and not re.match(r"_[^_]", node.name):
        yield f"{owner}{node.name}({ast.unparse(node.args)})"
    elif isinstance(node, ast.AnnAssign) and not ast.unparse(node.target).startswith("_"):
        yield f"{owner}{ast.unparse(node.target)}"


def python_surface() -> Iterator[str]:
    """What is written by hand. The rest is made from the options."""
    package = ROOT / "python" / "feedline"
    exported = r"^from \.(\w+) import (\w+) as"
    for folder, owner in (package, "python "), (package / "torch", "python torch."):
        for module, name in re.findall(
            exported, (folder / "__init__.py").read_text(), re.MULTILINE
        ):
            for node in ast.parse((folder / f"{module}.py").read_text()).body:
                if getattr(node, "name", None) == name:
                    yield from python_names(node, owner)


def surface(build: pathlib.Path, reference: str, manual: str) -> str:
    lines = [*c_surface(build), *command_surface(manual), *python_surface()]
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


def option_rows(section: str) -> dict[str, str]:
    return {row[1]: row[0] for row in re.finditer(r"^\| `(\w+)`.*\n", section, re.MULTILINE)}


def folded_section(section: str, groups: dict[str, dict[str, str]]) -> str:
    """An entry that points to its groups. It keeps each row that differs from its group's."""
    rows = option_rows(section)
    titles = [title for title, group in groups.items() if group.keys() <= rows.keys()]
    if not titles:
        return section
    shared = {row for title in titles for row in groups[title].values()}
    first, *others = rows.values()
    own = [row for row in others if row not in shared]
    # A table begins with the option that may be given by position.
    table = TABLE_HEAD + first + "".join(own) if own or first not in shared else ""
    *most, last = (f"[{title.lower()}](#{title.lower()}-options)" for title in titles)
    links = f"{', '.join(most)} and {last}" if most else last
    summary = section.partition(TABLE_HEAD)[0]
    return f"{summary}{table}\nIt {'also ' if table else ''}takes the {links} options.\n\n"


def folded(reference: str) -> str:
    sections = re.split(r"^(?=#)", reference, flags=re.MULTILINE)
    tables = [option_rows(section) for section in sections]
    groups = {}
    shared = "\n## Shared options\n"
    for title, names in SHARED_OPTIONS.items():
        first = next(rows for rows in tables if rows.keys() >= set(names))
        groups[title] = {name: first[name] for name in names}
        shared += f"\n### {title} options\n{TABLE_HEAD}{''.join(groups[title].values())}"
    return "".join(folded_section(section, groups) for section in sections) + shared


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=pathlib.Path, default=ROOT / "build")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    command = arguments.build / "tools" / "cli" / "feedline"
    reference = output_of(command, "help", "--markdown")
    manual = man_page(command)
    stale = False
    for name, text in {
        "docs/reference.md": folded(reference),
        "tools/cli/feedline.1": manual,
        "tests/surface.txt": surface(arguments.build, reference, manual),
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
