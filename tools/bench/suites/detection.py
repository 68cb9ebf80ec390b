"""SSD's training recipe, on the photos with boxes that are made up for them."""

import json
import pathlib
import random

from harness import Bench

RECIPE = """
pipeline:
  - jsonl: {{path: {annotations}, shuffle: true, index: true}}
  - map:
      boxes: boxes
      ops:
        - read_file: {{column: image, output: image}}
        - decode_image: {{exif: false}}
        - convert_boxes: {{from_format: xywh, from_normalized: true}}
        - random_photometric_distort
        - random_zoom_out: {{fill: [123, 117, 104]}}
        - random_iou_crop
        - random_horizontal_flip
        - sanitize_boxes
        - resize: [300, 300]
        - normalize: {{mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}
  - batch: {{size: 32, ragged: [boxes, labels]}}
"""


def annotate(bench: Bench) -> pathlib.Path:
    """Seven objects a photo on average, as in COCO. Boxes are shares of the photo's sides."""
    draws, lines = random.Random(0), []
    for photo in sorted(bench.photos.glob("*/*")):
        sizes = [(draws.uniform(0.05, 0.7), draws.uniform(0.05, 0.7)) for _ in range(13)]
        boxes = [
            [draws.uniform(0, 1 - width), draws.uniform(0, 1 - height), width, height]
            for width, height in sizes[: draws.randint(1, len(sizes))]
        ]
        labels = [draws.randrange(80) for _ in boxes]
        lines.append(json.dumps({"image": str(photo.resolve()), "boxes": boxes, "labels": labels}))
    path = bench.scratch / "objects.jsonl"
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def measure(bench: Bench) -> None:
    annotations = annotate(bench)
    spec = bench.spec(RECIPE.format(annotations=json.dumps(str(annotations))))
    bench.compare(
        "SSD's recipe",
        "images/s",
        lambda: bench.feedline("run", spec)["rows_per_s"],
        {
            f"DataLoader, torchvision v2 on {name}": bench.peer(
                "torchvision", "images_per_s", "detection.py", name.lower(), annotations
            )
            for name in ("Pillow", "tensors")
        },
    )
