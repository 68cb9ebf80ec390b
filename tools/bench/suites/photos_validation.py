"""The ImageNet validation recipe: a resize and a center crop."""

from harness import Bench
from recipes import against_torchvision, run_of


def measure(bench: Bench) -> None:
    run = run_of(bench, "photos_validation.yaml", bench.photos, 4000 * bench.cores)
    against_torchvision(bench, "The validation recipe", run, bench.photos, "--validation")
