"""A hook for MkDocs that adds to the site what the manual links to outside docs/.

The pages link as they lie in the repository, so that they read well there too. On the site the
README is the home page, and an example, a header or a folder that is linked gets a page.
"""

import os
import pathlib
import re
from typing import Any

from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = pathlib.Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
TOP_PAGES = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md": "CONTRIBUTING.md",
}
# Code is matched too, so that what looks like a link inside it is passed over.
CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|(?<=\]\()(?!https?:)(?P<path>[^)#]+)", re.DOTALL)


def place_of(path: pathlib.Path) -> str:
    """Where a file of the repository stands on the site."""
    if path.is_relative_to(DOCS):
        return str(path.relative_to(DOCS))
    return TOP_PAGES.get(path, f"source/{path.relative_to(ROOT)}.md")


def text_of(path: pathlib.Path) -> str:
    title = f"# {path.relative_to(ROOT)}\n\n"
    if path.is_dir():
        inside = sorted(it for it in path.iterdir() if it.suffix in (".h", ".c", ".py", ".yaml"))
        return title + "".join(f"- [{it.name}]({path.name}/{it.name})\n" for it in inside)
    text = path.read_text()
    return text if path.suffix == ".md" else f"{title}```\n{text}\n```\n"


def with_links_on_site(page: pathlib.Path, linked: list[pathlib.Path]) -> str:
    """A page's text for the site. What it links to is added to `linked`."""

    def move(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = (page.parent / match["path"]).resolve()
        if target not in linked and (target.suffix == ".md" or not target.is_relative_to(DOCS)):
            linked.append(target)
        return os.path.relpath(place_of(target), os.path.dirname(place_of(page)))

    return CODE_OR_LINK.sub(move, text_of(page))


def on_files(files: Files, config: Any) -> Files:
    pages = [*TOP_PAGES, *DOCS.rglob("*.md")]
    for page in pages:  # which grows meanwhile
        place = place_of(page)
        if plain := files.get_file_from_path(place):
            files.remove(plain)
        listed = InclusionLevel.INCLUDED if page.suffix == ".md" else InclusionLevel.NOT_IN_NAV
        text = with_links_on_site(page, pages)
        files.append(File.generated(config, place, content=text, inclusion=listed))
    return files
