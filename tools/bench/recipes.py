"""What the suites on photos share: an example's recipe on any folder, and the peers' side."""

import json
import math
import pathlib
import re

from harness import ROOT, Bench, Measure

TORCHVISION = {"DataLoader, Pillow": "torch_pillow", "DataLoader, torchvision v2": "torch_v2"}


def jpeg_files(folder: pathlib.Path) -> list[pathlib.Path]:
    return sorted(folder.glob("*/**/[!.]*.[jJ][pP]*[gG]"))


def example_on(name: str, folder: pathlib.Path, more: str = "") -> str:
    """An example spec with another folder, and `more` options for its source."""
    text = (ROOT / "examples" / name).read_text(encoding="utf-8")
    source = f"image_folder: {{path: {json.dumps(str(folder))}, shuffle: true{more}}}"
    return re.sub(r"image_folder:.*", lambda _: source, text)


def run_of(bench: Bench, name: str, folder: pathlib.Path, images: int) -> list[object]:
    """The command's words for about so many images, however many the folder has."""
    share = images / max(len(jpeg_files(folder)), 1)
    spec = bench.spec(example_on(name, folder, f", split: [0, {share:f}]" if share < 1 else ""))
    return ["run", spec, "--epochs", math.ceil(min(share, 100))]


def against_torchvision(bench: Bench, title: str, run: list[object], *words: object) -> None:
    peers: dict[str, Measure | None] = {
        name: bench.peer("torchvision", "images_per_s", "images.py", peer, *words)
        for name, peer in TORCHVISION.items()
    }
    bench.compare(title, "images/s", lambda: bench.feedline(*run)["rows_per_s"], peers)
