"""Learns a model's chat template, for the `chat` of a spec or of a C program."""

import argparse
import json
import pathlib
import sys

from .._errors import Error
from . import learn


def variable(word: str) -> tuple[str, str]:
    name, value = word.split("=", 1)
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m feedline.chat", description=__doc__)
    parser.add_argument("tokenizer", help="the model's folder, or hf://owner/name")
    parser.add_argument("output", type=pathlib.Path, help="the file to write")
    parser.add_argument("--template", help="a Jinja file, in place of the model's own template")
    parser.add_argument(
        "--variable",
        type=variable,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument of the template's",
    )
    given = parser.parse_args()
    try:
        text = learn(given.tokenizer, template=given.template, variables=dict(given.variable))
        if given.output.exists() and b'"feedline chat"' not in given.output.read_bytes()[:64]:
            sys.exit(f"{given.output} is no learnt template, so it is not replaced")
        given.output.write_text(text, encoding="utf-8")
    except (Error, OSError) as error:
        sys.exit(str(error))
    learnt = json.loads(text)
    if learnt["failure"]:
        sys.exit(f"the template runs only from Python, since {learnt['failure']}")
    print(f"wrote {given.output}")
    for tested in learnt["tested"]:
        print(f"a row that holds {tested!r} runs only from Python")
    if learnt["tests_blank"]:
        print("a row with a blank message runs only from Python")


if __name__ == "__main__":
    main()
