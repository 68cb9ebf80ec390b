#!/usr/bin/env python3
"""Counts the tests that were skipped, by reason, and fails if a reason is not an expected one."""

import argparse
import collections
import json
import pathlib
import re
import sys
from collections.abc import Iterator
from xml.etree import ElementTree

# What .ci/run cannot install. A program or a package that it could does not belong here.
EXPECTED = [
    r"FEED_TEST_[A-Z]",  # a switch for a long test, or the variable that points to sample data
    r"from the Hugging Face hub",
    r"needs (a CUDA device|AVX2|AVX-512)",
    r"needs (root|a network namespace|a file system with sparse files)",
    r"not under a sanitizer",
]

Skip = tuple[str, str]  # a test, and its reason


def of_pytest(report: pathlib.Path) -> Iterator[Skip]:
    for case in ElementTree.parse(report).iter("testcase"):
        for skip in case.iter("skipped"):
            # A whole module's reason is only in the text, after its file and line.
            whole = re.search(r"Skipped: (.*)['\"]\)$", skip.text or "", re.DOTALL)
            reason = skip.get("message", "")
            name = f"{case.get('classname')} {case.get('name')}".strip()
            yield name, whole[1] if whole and reason == "collection skipped" else reason


def of_meson(report: pathlib.Path) -> Iterator[Skip]:
    """Meson knows only of programs that skip as a whole. Those of cmocka say it as they run."""
    for program in map(json.loads, report.read_text().splitlines()):
        if program["result"] == "SKIP":
            yield program["name"], "the whole program"
        for output in program["stdout"].split("[ RUN      ] ")[1:]:
            name = output.partition("\n")[0]
            if f"[  SKIPPED ] {name}\n" in output:
                reason = re.search(r"^skipped: (.*)", output, re.MULTILINE)
                yield f"{program['name']} {name}", reason[1] if reason else "no SKIP(reason)"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--expect", action="append", default=[], metavar="PATTERN")
    parser.add_argument(
        "reports", nargs="+", type=pathlib.Path, help="pytest's --junitxml, or Meson's testlog.json"
    )
    arguments = parser.parse_args()

    tests = collections.defaultdict(list)
    for report in arguments.reports:
        for name, reason in (of_pytest if report.suffix == ".xml" else of_meson)(report):
            tests[reason].append(name)

    expected = re.compile("|".join(EXPECTED + arguments.expect))
    for reason, names in sorted(tests.items()):
        print(f"{len(names):5} {reason}")
        if not expected.search(reason):
            print("      was not expected, of:", *names[:10], sep="\n        ")
    if all(map(expected.search, tests)):
        return 0
    print("Have .ci/run install what those tests need, or else add the reason to .ci/skips.py.")
    return 1


if __name__ == "__main__":
    sys.exit(main())
