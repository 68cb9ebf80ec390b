"""The manual: its generated pages are current, its links lead somewhere, and its examples run."""

import pathlib
import re
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def test_generated_files_and_the_public_surface_are_as_checked_in(build):
    words = [sys.executable, ROOT / "tools" / "generate.py", "--check", "--build", build]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("spec", blocks(ROOT / "docs" / "pipelines.md", "yaml"))
def test_the_specs_of_the_guide_run(command, spec):
    assert command.json("run", "/dev/stdin", input=spec)["rows"] > 0


def test_the_transform_of_the_architecture_page_compiles():
    (code,) = blocks(ROOT / "docs" / "architecture.md", "c")
    flags = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only", "-I.", "-Iinclude"]
    subprocess.run(["cc", *flags, "-xc", "-"], input=code, text=True, cwd=ROOT, check=True)
