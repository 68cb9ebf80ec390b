"""The ImageNet validation recipe: a resize and a center crop."""

from harness import Bench
from recipes import compare_epochs, spec_of, torchvision_on


def measure(bench: Bench) -> None:
    spec = spec_of(bench, "photos_validation.yaml", bench.photos, 4000 * bench.cores)
    peers = torchvision_on(bench, bench.photos, "--validation")
    compare_epochs(bench, "The validation recipe", spec, peers)
