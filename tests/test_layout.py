"""Includes go one way: down the list of folders, and never round in a circle."""

import collections
import graphlib
import pathlib
import re

ROOT = pathlib.Path(__file__).parents[1]
MOST_MODULES = 20

ENGINE = [
    *("base", "io", "options", "row", "parse", "jpeg", "graph", "processes"),
    *("exec", "tuning", "report", "loader"),
]
INSIDES = {"pipeline/processes", "pipeline/exec", "pipeline/tuning", "pipeline/loader"}

# Each part's folders, lowest first. Beside its own earlier ones, a part sees only the engine.
PARTS = {
    "pipeline": ENGINE,
    "sources": [
        "unpacking",
        "storage",
        "remote",
        "web",
        "framing",
        "formats",
        "folders",
        "coco",
        "memory",
        "records",
        "tables",
        "parquet",
        "writers",
        "writers/export",
    ],
    "ops": [
        *("stages", "order", "combine", "batching", "columns", "tensor", "text"),
        *("text/models", "text/tokenizer", "text/chat", "text/masking"),
        *(
            "describe",
            "image/pixels",
            "image/codecs",
            "image",
            "image/augment",
            "image/detection",
            "image/policies",
        ),
    ],
    "trainer": ["compute", "layers", "graph", "model"],
}
ORDER = [f"{part}/{folder}" for part, folders in PARTS.items() for folder in folders]
ORDER += ["spec/entries", "spec"]


def includes():
    """The modules that each module includes, where a module is a path with no extension."""
    found = collections.defaultdict(set)
    for part in *PARTS, "spec":
        for path in (ROOT / part).rglob("*.[ch]"):
            module = path.relative_to(ROOT).with_suffix("")
            names = re.findall(r'^#include "(.*)\.h"', path.read_text(), re.MULTILINE)
            found[module] |= set(map(pathlib.Path, names)) - {module}
    return found


def may_include(folder, module):
    other = str(module.parent)
    part, others_part = folder.split("/")[0], other.split("/")[0]
    if str(module) == "pipeline/loader/loader" and part != "pipeline":
        return True  # its face to the writers and the trainer, which shows none of its insides
    if part in ("sources", "ops", "trainer") and others_part != part:
        return others_part == "pipeline" and other not in INSIDES
    return ORDER.index(other) <= ORDER.index(folder)


def test_folders_depend_one_way():
    wrong = [
        f"{module} includes {other}"
        for module, others in includes().items()
        for other in others
        if not may_include(str(module.parent), other)
    ]
    assert not wrong, "\n".join(sorted(wrong))


def test_no_modules_include_each_other():
    graphlib.TopologicalSorter(includes()).prepare()


def test_programs_use_only_the_public_headers():
    for folder in "tools", "python", "examples":
        for path in (ROOT / folder).rglob("*.[ch]"):
            assert not re.search(rf'#include ["<]({"|".join(PARTS)}|spec)/', path.read_text()), path


def test_every_folder_is_small_and_on_the_map():
    sizes = collections.Counter(str(module.parent) for module in includes())
    assert max(sizes.values()) <= MOST_MODULES, sizes
    guide = (ROOT / "docs" / "architecture.md").read_text()
    assert [folder for folder in sizes if f"`{folder}/`" not in guide] == []
