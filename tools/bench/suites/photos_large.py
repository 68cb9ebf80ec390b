"""The training recipe on photos of 12 megapixels."""

import subprocess

from harness import HERE, Bench, Missing
from recipes import against_torchvision, run_of

MOSAICS, LINKS = 4, 32


def measure(bench: Bench) -> None:
    python = bench.python_with("PIL")
    if not python:
        raise Missing("it needs Pillow, to make its photos")
    folder = bench.scratch / "large"
    mosaics = folder / "mosaics"
    mosaics.mkdir(parents=True)
    script = HERE / "peers" / "mosaics.py"
    subprocess.run([python, script, bench.data("photos"), mosaics, str(MOSAICS)], check=True)
    for file in list(mosaics.iterdir()):
        for link in range(1, LINKS):
            (mosaics / f"{link}-{file.name}").symlink_to(file)
    run = run_of(bench, "photos.yaml", folder, 256 * bench.cores)
    against_torchvision(bench, "12-megapixel photos", run, folder, "--batch=4", "--rounds=8")
