"""The recipes of DeiT and DINO, against the loaders that their authors used."""

from harness import Bench, Measure
from recipes import run_of


def measure(bench: Bench) -> None:
    def ours(example: str, photos: int) -> float:
        return float(bench.feedline(*run_of(bench, example, bench.photos, photos))["rows_per_s"])

    def theirs(module: str, recipe: str) -> Measure | None:
        return bench.peer(module, "images_per_s", "deit_dino.py", recipe, bench.photos)

    bench.compare(
        "DeiT's recipe",
        "images/s",
        lambda: ours("deit.yaml", 1000 * bench.cores),
        {"timm's create_loader": theirs("timm", "deit")},
    )
    bench.compare(
        "DINO's recipe, ten views of each photo",
        "photos/s",
        lambda: ours("dino.yaml", 1000 * bench.cores),
        {"DataLoader, torchvision on Pillow": theirs("torchvision", "dino")},
    )
