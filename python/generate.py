"""Writes the package's typed stubs from the catalog of the built extension.

    generate.py EXTENSION OUTPUT...

A stub is a signature and a docstring, which help(), editors and type checkers read. Its decorator,
`calls`, gives it its behaviour.
"""

import importlib.util
import keyword
import pathlib
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from feedline._catalog import Entry, Option

HEADER = '''\
"""{doc}"""

# Generated from the library's option tables.
# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from . import _options
from ._options import calls, method

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._dataset import Dataset, Transform
    from ._functions import FilterFunction, FlatMapFunction, MapFunction
    from ._handles import Layer, Optimizer, Schedule
    from ._model import Progress
'''

TYPES = {
    "BOOL": "bool",
    "INT": "int",
    "REAL": "float",
    "SIZE": "int | str",
    "LIMIT": "int | str",
    "TEXT": "str",
    "PATH": "str | PathLike[str]",
    "INTS": "int | Iterable[int]",
    "REALS": "float | Iterable[float]",
    "TEXTS": "str | float | Iterable[str | float]",
    "PATHS": "str | PathLike[str] | Iterable[str | PathLike[str]]",
    "PAIRS": "Mapping[str, Any] | Sequence[str] | str | float",
}


class Extra(NamedTuple):
    """A parameter that Python has beside the entry's options."""

    declaration: str
    help: str

    @property
    def name(self) -> str:
        return self.declaration.partition(":")[0]


RANDOM = "if it takes a second argument, that is a NumPy generator seeded for the row"
NAMES = Extra("names: str | Sequence[str] | None = None", "the columns of items that are no dicts")
OPS = Extra(
    "*ops: Transform | MapFunction | Sequence[Transform | MapFunction]",
    f"transforms, and functions from a row (a dict) to a row; {RANDOM}",
)
INPUTS = Extra("*inputs: Dataset | Sequence[Dataset]", "the datasets")

WRITING = [
    Extra("path: str | PathLike[str]", "the file to write"),
    Extra("*", ""),
    Extra("seed: int = 0", "that of the loader which runs the dataset, for one epoch"),
    Extra('on_error: Literal["error", "skip", "replace"] = "error"', "what a bad row does"),
]

DIVIDING = [
    Extra(
        'shard: Literal["env", "none"] | None = None',
        "env makes each rank of the job write its part of the rows, to files of its own",
    ),
    Extra("rank: int | None = None", "with world_size, the same without a launcher"),
    Extra("world_size: int | None = None", "how many processes divide the rows"),
]

# Each writer's method of a Dataset, and what it returns.
WRITERS = {
    "records": ("save", "list[str]"),
    "export": ("export", "list[str]"),
    "vocabulary": ("save_vocabulary", "int"),
}

WRITTEN_IN_PYTHON = {"transform": ["apply"]}

# What is given by position, where that is more than the entry's first option.
LEADING = {
    ("source", "arrays"): [
        Extra(
            "columns: Mapping[str, ArrayLike]",
            "arrays, tensors or lists of strings; they are not copied, so leave them unchanged",
        )
    ],
    ("source", "arrow"): [
        Extra("table: Any", "of pyarrow, pandas, Polars or DuckDB, or a Hugging Face Dataset")
    ],
    ("source", "sequence"): [
        Extra("items: Any", "any object with __len__ and __getitem__, such as a torch Dataset"),
        NAMES,
    ],
    ("source", "generator"): [
        Extra(
            "rows: Iterable[Any] | Callable[[], Iterable[Any]] | Callable[[int], Iterable[Any]]",
            "an iterable, or a function that gives one and may take the epoch",
        ),
        NAMES,
    ],
    ("operator", "filter"): [
        Extra("function: FilterFunction | str | None = None", f"tells the rows to keep; {RANDOM}")
    ],
    ("operator", "flat_map"): [Extra("function: FlatMapFunction", f"gives rows; {RANDOM}")],
    ("model", "model"): [
        Extra("layers: Iterable[Layer] = ()", "appended in this order"),
        Extra("*", ""),
        Extra("optimizer: Optimizer | None = None", "not needed by a model that only predicts"),
        Extra("train: Dataset | None = None", "the batches to train on"),
        Extra("valid: Dataset | None = None", "the batches to score after each epoch"),
        Extra("test: Dataset | None = None", "the batches that evaluate() scores by default"),
    ],
    ("loader", "loader"): [
        Extra("data: Dataset", "the dataset to run"),
        Extra("*", ""),
        Extra('tensors: Literal["numpy", "torch"] = "numpy"', "what arrays come as, with no copy"),
        Extra("columns: Sequence[str] | None = None", "give tuples of these in place of dicts"),
        Extra("pin_memory: bool = False", "put tensors in page-locked memory"),
        Extra("device: Any = None", "move tensors to this device of PyTorch's"),
        Extra(
            "collate: Callable[[Any], Any] | None = None",
            "give what this function makes of each batch; it runs on the consumer's thread",
        ),
    ],
}
AFTER_FIRST = {
    ("operator", name): Extra("*more: str", "further columns")
    for name in ("select", "drop", "unique")
}


PROCESSES = Extra(
    'processes: bool | Literal["fork"] = False',
    "run its Python functions in processes, one for each worker: new ones, or forks of this one",
)
TRAILING = {
    ("source", "sequence"): PROCESSES,
    **{("operator", name): PROCESSES for name in ("map", "filter", "flat_map")},
}


def annotation(option: "Option") -> str:
    words = [*option.choices, *filter(None, [option.keyword])]
    kinds = [] if option.choices else [TYPES[option.type.name]]
    if option.type.name == "TEXT" and option.help.startswith("the id or token"):
        kinds.append("int")
    if words:
        kinds.append(f"Literal[{', '.join(map(repr, words))}]")
    if option.default is None and not option.required:
        kinds.append("None")
    return " | ".join(kinds)


def parameters(entry: "Entry") -> list[Extra]:
    options = [
        Extra(
            f"{option.name}: {annotation(option)}"
            + ("" if option.required else f" = {option.parse(option.default)!r}"),
            option.help,
        )
        for option in entry.options
        if not keyword.iskeyword(option.name)
    ]
    key = entry.kind, entry.name
    leading = LEADING.get(key) or {"INPUTS": [INPUTS], "TRANSFORMS": [OPS]}.get(entry.takes.name)
    if entry.kind == "writer":
        leading = WRITING if entry.name == "vocabulary" else [*WRITING, *DIVIDING]
    if leading is None:
        leading, options = options[:1], options[1:]
    if entry.kind == "optimizer":
        options.append(Extra("schedule: Schedule | None = None", "the learning rate's course"))
    if key in TRAILING:
        options.append(TRAILING[key])
    if key in AFTER_FIRST:
        leading = [*leading, AFTER_FIRST[key]]
    starred = any(each.name.startswith("*") for each in leading)
    return [*leading, *([Extra("*", "")] if options and not starred else []), *options]


def docstring(summary: str, given: list[Extra]) -> str:
    lines = textwrap.wrap(summary, 88)
    described = [each for each in given if each.help]
    if described:
        lines += ["", "Args:"]
    for each in described:
        text = f"{each.name}: {each.help}"
        lines += textwrap.wrap(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return '"""' + "\n".join(lines).replace("\\", "\\\\").replace('"""', r"\"\"\"") + '\n"""'


def stub(entry: "Entry", target: str, result: str, name: str | None = None) -> str:
    given = parameters(entry)
    declarations = ["self"] * (target == "method") + [each.declaration for each in given]
    text = (
        f"@calls({target}, {entry.kind!r}, {entry.name!r})\n"
        f"def {name or entry.name}(\n"
        + "".join(f"    {declaration},\n" for declaration in declarations)
        + f") -> {result}:\n"
        + textwrap.indent(docstring(entry.summary, given), " " * 4)
    )
    return textwrap.indent(text, " " * 4) if target == "method" else text


def exports(entries: list["Entry"], *more: str) -> str:
    return f"__all__: list[str] = {sorted([*more, *(entry.name for entry in entries)])!r}"


def sources(catalog: list["Entry"]) -> Iterator[str]:
    yield HEADER.format(doc="The sources, and the operators that take several datasets.")
    yield "from . import _dataset"
    targets = {"NOTHING": "source", "INPUTS": "combine"}
    entries = [each for each in catalog if each.kind == "source" or each.takes.name == "INPUTS"]
    yield exports(entries)
    for entry in entries:
        yield stub(entry, f"_dataset.{targets.get(entry.takes.name, entry.name)}", "Dataset")


def overriding(run: "Entry", catalog: list["Entry"]) -> "Entry":
    """A run's options, with no default of their own where the model has them too."""
    shared = {option.name for entry in catalog if entry.name == "model" for option in entry.options}
    return run._replace(
        options=[
            option._replace(default=None, help=f"{option.help}; by default the model's")
            if option.name in shared
            else option
            for option in run.options
        ]
    )


def methods(catalog: list["Entry"]) -> Iterator[str]:
    yield HEADER.format(doc="The methods that take an entry's options.")
    yield "class DatasetMethods:"
    yield from (stub(entry, "method", "Dataset") for entry in catalog if entry.kind == "operator")
    for entry in catalog:
        if entry.kind == "writer" and entry.name in WRITERS:
            name, result = WRITERS[entry.name]
            yield stub(entry, "method", result, name)
    yield "class LoaderMethods:"
    yield from (stub(it, "method", "None", "__init__") for it in catalog if it.kind == "loader")
    yield 'class ModelMethods:\n    """Empty in a build without the trainer."""'
    for entry in catalog:
        if (entry.kind, entry.name) == ("model", "model"):
            yield stub(entry, "method", "None", "__init__")
        if (entry.kind, entry.name) == ("model", "run"):
            yield stub(overriding(entry, catalog), "method", "list[Progress]")


def functions(kind: str, home: str, doc: str, catalog: list["Entry"]) -> Iterator[str]:
    """A module of one kind's entries, which the function of that name in `home` makes."""
    yield HEADER.format(doc=doc)
    yield f"from . import {home}"
    entries = [entry for entry in catalog if entry.kind == kind]
    own = WRITTEN_IN_PYTHON.get(kind, [])
    yield from (f"from .{home} import {name}" for name in own)
    yield exports(entries, *own)
    yield f"if not TYPE_CHECKING:\n    __getattr__ = _options.refuser({kind!r})"
    yield "def __dir__() -> list[str]:\n    return __all__"
    yield from (stub(entry, f"{home}.{kind}", kind.title()) for entry in entries)


MODULES: dict[str, Callable[[list["Entry"]], Iterator[str]]] = {
    "_sources": sources,
    "_methods": methods,
    "ops": partial(functions, "transform", "_dataset", "The transforms, for `Dataset.map`."),
    "layers": partial(functions, "layer", "_handles", "The layers of a `Model`."),
    "optimizers": partial(functions, "optimizer", "_handles", "The optimizers of a `Model`."),
    "schedules": partial(functions, "schedule", "_handles", "Schedules for the learning rate."),
}


def load(name: str, path: pathlib.Path) -> Any:
    """One module of the package, without the rest, which needs NumPy and what is written here."""
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main() -> None:
    extension, *outputs = map(pathlib.Path, sys.argv[1:])
    reader = load("_catalog", pathlib.Path(__file__).parent / "feedline" / "_catalog.py")
    catalog = list(reader.read(load("_core", extension)).values())
    for output in outputs:
        output.write_text("\n\n".join(MODULES[output.stem](catalog)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
