"""What the Python package costs: the same specs from Python and from the command."""

import json
import pathlib

from harness import FASHION, HERE, Bench, package_environment, run_json

PHOTOS = """
pipeline:
  - image_folder: {path: %s, shuffle: true}
  - map:
      - decode_image
      - random_resized_crop: 224
      - random_horizontal_flip
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - batch: 64
"""
TINY_ROWS = f"""
pipeline:
  - idx:
      images: {FASHION}/train-images-idx3-ubyte.gz
      labels: {FASHION}/train-labels-idx1-ubyte.gz
      shuffle: true
  - map: [random_horizontal_flip, normalize: {{mean: 0.286, std: 0.353}}]
  - batch: 256
"""


def compare(bench: Bench, title: str, spec: pathlib.Path, epochs: int, tensors: str) -> None:
    python = bench.python_with(tensors)
    if python is None:
        return
    words = [python, HERE / "peers" / "from_python.py", spec, epochs, tensors]
    bench.compare(
        f"{title} from Python, as {tensors}",
        "rows/s",
        lambda: run_json(words, package_environment())["rows_per_s"],
        {"the command": lambda: bench.feedline("run", spec, "--epochs", epochs)["rows_per_s"]},
    )


def measure(bench: Bench) -> None:
    tiny_rows = bench.spec(TINY_ROWS)
    for tensors in ("numpy", "torch"):
        compare(bench, "Tiny rows", tiny_rows, 60, tensors)
    photos = bench.spec(PHOTOS % json.dumps(str(bench.photos)))
    for tensors in ("numpy", "torch"):
        compare(bench, "The photo recipe", photos, 1, tensors)
