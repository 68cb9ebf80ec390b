"""What the suites on photos share: an example's recipe on any folder, and the peers' side."""

import json
import math
import pathlib
import random
import re
import statistics
from collections.abc import Mapping

from harness import BUILD, ROOT, Bench, Measure, Result

TORCHVISION = {"DataLoader, Pillow": "torch_pillow", "DataLoader, torchvision v2": "torch_v2"}
FLOOR = "libjpeg-turbo alone (the floor)"
LATER_EPOCHS = 3


def jpeg_files(folder: pathlib.Path) -> list[pathlib.Path]:
    return sorted(folder.glob("*/**/[!.]*.[jJ][pP]*[gG]"))


def floor_on(folder: pathlib.Path) -> list[object] | None:
    """The words that run jpeg_floor on a sample of the folder, if it has JPEG files."""
    files = jpeg_files(folder)[:100_000]
    sample = random.Random(0).sample(files, min(len(files), 500))
    return [BUILD / "tools" / "bench" / "jpeg_floor", *sample] if files else None


def example_on(name: str, folder: pathlib.Path, more: str = "") -> str:
    """An example spec with another folder, and `more` options for its source."""
    text = (ROOT / "examples" / name).read_text(encoding="utf-8")
    source = f"image_folder: {{path: {json.dumps(str(folder))}, shuffle: true{more}}}"
    return re.sub(r"image_folder:.*", lambda _: source, text)


def spec_of(bench: Bench, name: str, folder: pathlib.Path, images: int) -> pathlib.Path:
    """An example spec whose epoch has about so many images at most."""
    share = images / max(len(jpeg_files(folder)), 1)
    return bench.spec(example_on(name, folder, f", split: [0, {share:f}]" if share < 1 else ""))


def run_of(bench: Bench, name: str, folder: pathlib.Path, images: int) -> list[object]:
    """The command's words for about so many images, however many the folder has."""
    epochs = math.ceil(min(images / max(len(jpeg_files(folder)), 1), 100))
    return ["run", spec_of(bench, name, folder, images), "--epochs", epochs]


def torchvision_on(bench: Bench, *words: object) -> dict[str, Measure | None]:
    return {
        name: bench.peer("torchvision", "images_per_s", "images.py", peer, *words)
        for name, peer in TORCHVISION.items()
    }


def compare_epochs(
    bench: Bench, title: str, spec: object, peers: Mapping[str, Measure | None]
) -> None:
    """Records the first epoch, which notes the seek marks, and apart from it the later ones."""

    def one_round() -> dict[str, float]:
        first, both = (bench.feedline("run", spec, "--epochs", n) for n in (1, 1 + LATER_EPOCHS))
        later = (both["rows"] - first["rows"]) / (both["seconds"] - first["seconds"])
        theirs = {name: measure() for name, measure in peers.items() if measure}
        return {"first epoch": first["rows_per_s"], "later epochs": later, **theirs}

    rounds = [one_round() for _ in range(bench.repeats)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    for epochs in "first epoch", "later epochs":
        theirs = {name: medians.get(name) for name in peers}
        bench.record(Result(f"{title}, {epochs}", "images/s", medians[epochs], theirs))
