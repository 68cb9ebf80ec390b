"""What timm's create_transform makes runs natively, with timm's results."""

import random

import numpy as np
import pytest

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm.data")

from feedline.torch import DataLoader  # noqa: E402
from torchvision import transforms  # noqa: E402
from torchvision.datasets import ImageFolder  # noqa: E402

DRAWS = 600


@pytest.mark.parametrize("options", [{}, {"interpolation": "bicubic", "use_prefetcher": True}])
def test_validation(photos, options):
    dataset = ImageFolder(photos, timm.create_transform(24, std=(1, 1, 1), **options))
    assert "Python" not in DataLoader(dataset).plan
    ours, theirs = (
        next(iter(kind(dataset, 8)))[0] for kind in (DataLoader, torch.utils.data.DataLoader)
    )
    torch.testing.assert_close(ours, theirs, rtol=0, atol=2 if options else 2 / 255)


def figures(images):
    """Each image's level, spread, roughness and share of zeros."""
    flat = images.flatten(1)
    steps = images.diff(dim=3).abs().flatten(1)
    return torch.stack([flat.mean(1), flat.std(1), steps.mean(1), (flat == 0).float().mean(1)])


@pytest.mark.parametrize(
    "options",
    [
        {"auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.25, "re_mode": "pixel"},
        {"auto_augment": "rand-m14-mmax15-n3-p0.9", "interpolation": "bicubic", "re_prob": 0.7},
        {"auto_augment": "rand-m9-p1", "interpolation": "random"},
        {"auto_augment": "rand-mstd200-p1-t3aw", "scale": (0.5, 0.6)},
    ],
)
def test_training_draws_as_timm_does(photos, options):
    dataset = ImageFolder(photos, timm.create_transform(24, is_training=True, **options))
    assert "Python" not in DataLoader(dataset).plan
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    ours, theirs = (
        figures(next(iter(kind(dataset, batch_sampler=[[0] * DRAWS])))[0])
        for kind in (DataLoader, torch.utils.data.DataLoader)
    )
    error = ((ours.var(1) + theirs.var(1)) / DRAWS).sqrt()
    assert ((ours.mean(1) - theirs.mean(1)).abs() <= 4 * error).all()


def with_own_edit(policy):
    policy.ops[3] = lambda image: image
    return policy


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (timm.rand_augment_transform("rand", {"translate_pct": 0.1}), "no config gives"),
        (timm.rand_augment_transform("rand", transforms=["Rotate"]), "no config gives"),
        (with_own_edit(timm.rand_augment_transform("rand")), "no config gives"),
        (timm.rand_augment_transform("rand", {"interpolation": (0, 2)}), "other filters"),
        (timm.auto_augment_transform("v0"), "it has no native form"),
        (timm.random_erasing.RandomErasing(max_count=2, device="cpu"), "only one rectangle"),
    ],
)
def test_what_would_differ_stays_in_python(photos, step, why):
    dataset = ImageFolder(photos, transforms.Compose([transforms.CenterCrop(9), step]))
    assert why in DataLoader(dataset).plan
