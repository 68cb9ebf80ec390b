"""The programs, .feed files, states and checkpoints of release 0.1.0 give what they gave there."""

import json
import re

import observe
import pytest

EXPECTED = json.loads((observe.HERE / "expected.json").read_text())

# What is no longer as the release listed it, and the words of its step in the changelog.
BREAKS = {
    r"layers \w+ trainable: ": "`trainable` on a layer that has no weights",
    r"loader loader prefetch: ": "The default of `prefetch`",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        observe.prepare()
    return folder


@pytest.fixture
def among_inputs(folder, monkeypatch):
    monkeypatch.chdir(folder)


def nearly(expected):
    if isinstance(expected, dict):
        return {name: nearly(it) for name, it in expected.items()}
    if isinstance(expected, list):
        return [nearly(it) for it in expected]
    return pytest.approx(expected, abs=0.004) if isinstance(expected, float) else expected


@pytest.mark.parametrize("name", observe.PROGRAMS)
def test_a_program_gives_the_same_and_resumes(among_inputs, root, build, name):
    if "torchvision" in observe.PROGRAMS[name]:
        pytest.importorskip("torchvision")
    state = EXPECTED[name]["state"] if name.endswith(".yaml") else None
    seen = observe.of_program(name, root / "include", build.resolve(), state)
    assert seen == nearly(EXPECTED[name])


def test_a_record_file_has_the_same_rows(among_inputs):
    assert observe.of_records() == nearly(EXPECTED["records"])


def test_a_checkpoint_predicts_the_same_and_resumes_within_its_epoch(among_inputs):
    assert observe.of_checkpoint() == nearly(EXPECTED["checkpoint"])


def split(line):
    """A line's name, and the words that it must keep: choices, a default, or parameters."""
    if line.startswith("python "):
        name, _, parameters = line.partition("(")
        while (plain := re.sub(r"\[[^][]*\]", "", parameters)) != parameters:
            parameters = plain
        parameters = re.sub(r": [^=,)]*", "", parameters).rstrip(")")
        if name.endswith(".__exit__"):
            return name, set()  # only `with` calls it
        by_position = re.findall(r"[^, ]+", parameters.partition("*")[0])
        return name, {*re.findall(r"[^, ]+", parameters), *enumerate(by_position)}
    name, _, rest = line.partition(": ")
    kind, _, default = rest.partition(" = ")
    return name, {*re.split(r",? or |, ", kind), f"= {default}"} - {"= ", "= required"}


def test_the_public_surface_has_only_grown(root):
    now = dict(map(split, (root / "tests" / "surface.txt").read_text().splitlines()))
    changelog = (root / "CHANGELOG.md").read_text()
    lost = []
    for line in (observe.HERE / "surface.txt").read_text().splitlines():
        name, words = split(line)
        if "text" in now.get(name, ()):  # which takes a number too
            words = {word for word in words if not str(word).startswith("whole number")}
        if name not in now or not words <= now[name]:
            steps = [step for pattern, step in BREAKS.items() if re.match(pattern, line)]
            lost += [] if steps and steps[0] in changelog else [line]
    assert lost == []
