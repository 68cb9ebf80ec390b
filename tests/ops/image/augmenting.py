"""What the comparisons of augmentations with torchvision and timm share."""

import random

import feedline as fl
import pytest

np = pytest.importorskip("numpy")
torch = pytest.importorskip("torch")

DRAWS = 1000


@pytest.fixture(autouse=True)
def steady_peers():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)


def noise(shape, low=0, high=256):
    return np.random.default_rng(0).integers(low, high, shape, dtype=np.uint8)


def ours(op, image, count=1):
    """`count` draws of a transform on one image."""
    data = fl.arrays({"image": np.repeat(image[None], count, 0)}).map(op).batch(count)
    with fl.Loader(data) as loader:
        return next(iter(loader))["image"]


def on_tensor(function, image):
    return function(torch.from_numpy(image).permute(2, 0, 1)).permute(1, 2, 0).numpy()


def differences(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b)


def assert_alike(a, b):
    """Kolmogorov and Smirnov's two-sample test, at a level of 0.0001, for each column."""
    for x, y in zip(np.atleast_2d(np.transpose(a)), np.atleast_2d(np.transpose(b)), strict=True):
        points = np.concatenate([x, y])
        below = [np.searchsorted(np.sort(s), points, "right") / len(s) for s in (x, y)]
        assert np.abs(below[0] - below[1]).max() < 2.23 * np.sqrt(1 / len(x) + 1 / len(y))


def assert_same_draws(op, transform, image, features):
    theirs = [features(on_tensor(transform, image)) for _ in range(DRAWS)]
    assert_alike([features(result) for result in ours(op, image, DRAWS)], theirs)
