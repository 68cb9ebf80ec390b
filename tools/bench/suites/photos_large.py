"""The training recipe on photos of 12 megapixels."""

import subprocess

from harness import HERE, Bench, Missing, copy_apart
from recipes import compare_epochs, example_on, torchvision_on

MOSAICS, COPIES = 4, 32


def measure(bench: Bench) -> None:
    python = bench.python_with("PIL")
    if not python:
        raise Missing("it needs Pillow, to make its photos")
    folder = bench.scratch / "large"
    mosaics = bench.scratch / "mosaics"
    mosaics.mkdir()
    script = HERE / "peers" / "mosaics.py"
    subprocess.run([python, script, bench.data("photos"), mosaics, str(MOSAICS)], check=True)
    for file in mosaics.iterdir():
        copy_apart(file, folder / "mosaics", COPIES)
    spec = bench.spec(example_on("photos.yaml", folder))
    peers = torchvision_on(bench, folder, "--batch=4", "--rounds=8")
    compare_epochs(bench, "12-megapixel photos", spec, peers)
