"""Makes up a small dataset in COCO's format, and puts the specs that read it beside it.

python shapes.py FOLDER
"""

import json
import math
import pathlib
import random
import shutil
import sys
from typing import Any

from PIL import Image, ImageDraw

# The ids have gaps, as COCO's do. A shape's corners are given by their distances from its middle.
SHAPES = {1: ("triangle", [1.0] * 3), 2: ("square", [1.0] * 4), 5: ("star", [1.0, 0.45] * 5)}
COLOURS = {1: "tomato", 2: "khaki", 5: "skyblue"}
SPECS = "detection.yaml", "detection_detr.yaml", "instances.yaml"


def draw_shape(picture: Image.Image, dice: random.Random, left: int, room: int) -> dict[str, Any]:
    category = dice.choice(list(SHAPES))
    reaches = SHAPES[category][1]
    radius, turn = dice.uniform(0.3, 0.48) * room, dice.uniform(-0.4, 0.4)
    x, y = left + room / 2, dice.uniform(radius, picture.height - radius)
    angles = [turn + math.tau * i / len(reaches) for i in range(len(reaches))]
    corners = [
        (x + radius * reach * math.sin(angle), y - radius * reach * math.cos(angle))
        for reach, angle in zip(reaches, angles, strict=True)
    ]
    ImageDraw.Draw(picture).polygon(corners, COLOURS[category])
    xs, ys = zip(*corners, strict=True)
    return {
        "category_id": category,
        "bbox": [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)],
        "segmentation": [[number for corner in corners for number in corner]],
        "keypoints": [number for i in (0, -1, 1) for number in (*corners[i], 2)],
        "iscrowd": 0,
    }


def generate(folder: pathlib.Path, count: int = 16) -> None:
    (folder / "images").mkdir(parents=True)
    dice = random.Random(0)
    images: list[dict[str, Any]] = []
    objects: list[dict[str, Any]] = []
    for number in range(count):
        width, height = dice.randint(240, 320), dice.randint(160, 240)
        picture = Image.new("RGB", (width, height), (40, dice.randint(50, 90), 70))
        for place in dice.sample(range(3), 0 if number % 8 == 7 else dice.randint(1, 3)):
            shape = draw_shape(picture, dice, place * width // 3, width // 3)
            objects.append({"id": len(objects) + 1, "image_id": number, **shape})
        name = f"{number}.jpg"
        picture.save(folder / "images" / name, quality=90)
        images.append({"id": number, "file_name": name, "width": width, "height": height})

    categories = [
        {"id": category, "name": name, "keypoints": ["top", "left", "right"]}
        for category, (name, _) in SHAPES.items()
    ]
    whole = {"images": images, "annotations": objects, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(whole))
    for spec in SPECS:
        shutil.copy(pathlib.Path(__file__).parents[1] / spec, folder)


if __name__ == "__main__":
    generate(pathlib.Path(sys.argv[1]))
