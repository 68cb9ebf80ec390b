"""The strong ImageNet recipe: RandAugment, erasing, and mixup or cutmix."""

import json

from harness import ROOT, Bench


def measure(bench: Bench) -> None:
    example = (ROOT / "examples" / "photos_strong.yaml").read_text(encoding="utf-8")
    spec = bench.spec(example.replace("path: photos", f"path: {json.dumps(str(bench.photos))}"))
    bench.compare(
        "The strong recipe",
        "images/s",
        lambda: bench.feedline("run", spec)["rows_per_s"],
        {
            f"DataLoader, torchvision on {name}": bench.peer(
                "torchvision", "images_per_s", "augment.py", name.lower(), bench.photos
            )
            for name in ("Pillow", "tensors")
        },
    )
