"""Runs feedline and each installed peer in turn, on the same cores, and prints the ratios."""

import argparse
import dataclasses
import importlib
import json
import os
import pathlib
import platform
import re
import sys
import tempfile

from harness import HERE, ROOT, Bench, Missing, Run

SUITES = sorted(path.stem for path in (HERE / "suites").glob("[a-z]*.py"))


def folder(text: str) -> pathlib.Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return pathlib.Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("folder", nargs="?", type=folder, help="your own photos, in class folders")
    parser.add_argument("--suite", action="append", choices=SUITES, help="run only these")
    parser.add_argument(
        "--python", action="append", default=[], help="another interpreter that has peers"
    )
    parser.add_argument("--data", type=folder, help="the sample data (default: ../shared/data)")
    parser.add_argument("--repeats", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--save", type=pathlib.Path, help="write the results here, as JSON")
    return parser.parse_args()


def processor() -> str:
    text = pathlib.Path("/proc/cpuinfo").read_text()
    facts = dict(re.findall(r"(?m)^(.*?)\s*: (.*)", text))
    if "model name" not in facts:
        return platform.machine()
    widest = next((it for it in ("avx512f", "avx2") if it in facts["flags"].split()), "no AVX2")
    family = f"family {facts['cpu family']}, model {facts['model']}"
    return f"{facts['model name']} ({family}, {widest.upper()})"


def main() -> None:
    arguments = parse_arguments()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every peer's start would compile it
    with tempfile.TemporaryDirectory(prefix="feedline-bench-") as scratch:
        bench = Bench(
            scratch=pathlib.Path(scratch),
            pythons=[*arguments.python, sys.executable],
            data_folder=arguments.data or ROOT.parent / "shared" / "data",
            user_folder=arguments.folder,
            repeats=arguments.repeats,
        )
        print(f"{bench.cores} cores, median of {bench.repeats}. A ratio above 1 favours feedline.")
        for name in arguments.suite or SUITES:
            before = len(bench.results)
            try:
                importlib.import_module(f"suites.{name}").measure(bench)
            except Missing as reason:
                print(f"\nThe suite {name} was left out: {reason}")
            for result in bench.results[before:]:
                result.suite = name
            if arguments.save:
                run = Run(processor(), bench.cores, bench.repeats, bench.results)
                arguments.save.write_text(json.dumps(dataclasses.asdict(run), indent=1) + "\n")


if __name__ == "__main__":
    main()
