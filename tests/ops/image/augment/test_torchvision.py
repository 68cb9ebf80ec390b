"""The augmentations against torchvision: the same pixels for the same parameters, and parameters
from the same distributions. docs/augmentation.md states the tolerances that are held here."""

import itertools

import feedline as fl
import pytest
from augmenting import DRAWS, assert_alike, assert_same_draws, differences, noise, on_tensor, ours
from augmenting import steady_peers as steady_peers

np = pytest.importorskip("numpy")
torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")
Image = pytest.importorskip("PIL.Image")
ops, F, Mode = fl.ops, v2.functional, v2.InterpolationMode

SHAPES = [(37, 53, 3), (37, 53, 1), (37, 53, 4), (1, 1, 3), (1, 5000, 3), (5000, 1, 1)]


def on_color(function, image):
    """torchvision's tensors cannot have alpha here, which ours leaves alone."""
    if image.shape[2] < 4:
        return on_tensor(function, image)
    return np.dstack([on_tensor(function, image[..., :3]), image[..., 3:]])


def on_pillow(function, image):
    """By channel, since Pillow weighs colours by alpha, which torchvision's tensors do not."""
    return np.dstack([function(Image.fromarray(plane)) for plane in image.transpose(2, 0, 1)])


@pytest.mark.parametrize("shape", SHAPES)
def test_color_jitter(shape):
    image = noise(shape)
    for name in ("brightness", "contrast", "saturation", "hue"):
        for amount in (-0.5, -0.07, 0.2, 0.5) if name == "hue" else (0.0, 0.35, 1.4, 2.0):
            options = {name: (amount, amount)}
            expected = on_color(v2.ColorJitter(**options), image)
            assert differences(ours(ops.color_jitter(**options), image)[0], expected).max() <= 1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("channels", [1, 3])
def test_grayscale(shape, channels):
    image = noise(shape)
    expected = on_tensor(v2.Grayscale(channels), image[..., :3])
    assert differences(ours(ops.grayscale(channels), image)[0], expected).max() <= 1


@pytest.mark.parametrize("shape", SHAPES)
def test_gaussian_blur(shape):
    image = noise(shape)
    for size, sigma in [((3, 3), 0.8), ((23, 23), 0.1), ((23, 23), 2.0), ((5, 9), 4.0)]:
        # torchvision refuses to mirror a side of 1, along which a blur changes nothing.
        possible = [k if side > 1 else 1 for k, side in zip(size, shape[1::-1], strict=True)]
        expected = on_tensor(v2.GaussianBlur(possible, sigma), image)
        off = differences(ours(ops.gaussian_blur(size, sigma=sigma), image)[0], expected)
        assert off.max() <= 1
        assert off.mean() < 0.02


@pytest.mark.parametrize("shape", SHAPES[:5])
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad(shape, mode):
    image = noise(shape)
    if shape[0] == 1 and mode in ("reflect", "symmetric"):
        expected = np.pad(image, ((3, 3), (3, 3), (0, 0)), mode)
        assert (ours(ops.pad(3, padding_mode=mode), image)[0] == expected).all()
        return
    for padding in (3, (1, 4), (1, 2, 0, 5)):
        options = {"padding_mode": mode, "fill": 9 if mode == "constant" else 0}
        expected = on_tensor(v2.Pad(padding, **options), image)
        assert differences(ours(ops.pad(padding, **options), image)[0], expected).max() == 0


MOTIONS = [
    ("random_rotation", {"degrees": (17, 17)}),
    ("random_rotation", {"degrees": (-123, -123), "center": (5, 9), "fill": 200}),
    ("random_affine", {"degrees": (31, 31), "scale": (1.3, 1.3), "shear": (7, 7, -12, -12)}),
    ("random_affine", {"degrees": (0, 0), "scale": (0.6173, 0.6173), "center": (0, 0), "fill": 77}),
]


def motion(name, options, **more):
    theirs = v2.RandomRotation if name == "random_rotation" else v2.RandomAffine
    filters = {"interpolation": Mode(more.pop("interpolation", "nearest"))}
    op = getattr(ops, name)(**options, **more, interpolation=filters["interpolation"].value)
    return op, theirs(**options, **more, **filters)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("name", "options"), MOTIONS)
def test_motions(shape, name, options):
    image = noise(shape)
    op, theirs = motion(name, options)
    assert (differences(ours(op, image)[0], on_tensor(theirs, image)) > 0).mean() < 0.002
    for interpolation in ("bilinear", "bicubic"):
        op, theirs = motion(name, options, interpolation=interpolation)
        assert (differences(ours(op, image)[0], on_pillow(theirs, image)) > 1).mean() < 0.002


@pytest.mark.parametrize("degrees", [17, 45, 90, -90, 180, 200])
@pytest.mark.parametrize("shape", [(37, 53, 3), (20, 31, 1), (1, 1, 4), (1, 500, 3)])
def test_an_expanded_rotation(shape, degrees):
    image = noise(shape)
    op, theirs = motion("random_rotation", {"degrees": (degrees, degrees)}, expand=True)
    # At 45 degrees, a whole diagonal of points lies right between two pixels.
    most = 0.05 if degrees == 45 else 0.002
    assert (differences(ours(op, image)[0], on_tensor(theirs, image)) > 0).mean() < most


def test_color_jitter_draws():
    image = np.array([[[200, 60, 30], [20, 90, 140], [128, 128, 128]]], np.uint8)
    options = {"brightness": 0.6, "contrast": 1.2, "saturation": (0.2, 1.5), "hue": 0.2}
    op, theirs = ops.color_jitter(**options), v2.ColorJitter(**options)
    assert_same_draws(op, theirs, image, lambda result: result.ravel() // 8)


@pytest.mark.parametrize("shape", SHAPES)
def test_edits_by_chance(shape):
    image = noise(shape)
    for op, theirs, most in [
        (ops.random_grayscale(1), v2.RandomGrayscale(1), 1),
        (ops.random_solarize(128, p=1), v2.RandomSolarize(128, p=1), 0),
        (ops.random_solarize(77.5, p=1), v2.RandomSolarize(77.5, p=1), 0),
        (ops.random_photometric_distort(p=0), v2.RandomPhotometricDistort(p=0), 0),
    ]:
        assert differences(ours(op, image)[0], on_color(theirs, image)).max() <= most


def test_a_threshold_for_reals_is_refused():
    with pytest.raises(fl.Error, match=r"for a share of 0\.5, give 127\.5"):
        ops.random_solarize(0.5)


@pytest.mark.parametrize("channels", [3, 4])
def test_photometric_distortion_gives_every_order_of_colours(channels):
    image = noise((5, 7, channels))
    still = dict.fromkeys(["brightness", "contrast", "saturation"], (1, 1))
    results = ours(ops.random_photometric_distort(**still, hue=(0, 0), p=1), image, 100)
    orders = [[*order, 3][:channels] for order in itertools.permutations(range(3))]
    assert {it.tobytes() for it in results} == {image[..., it].tobytes() for it in orders}


@pytest.mark.parametrize(
    ("op", "theirs"),
    [
        (ops.random_photometric_distort(), v2.RandomPhotometricDistort()),
        (ops.random_grayscale(), v2.RandomGrayscale()),
        (ops.random_solarize(100), v2.RandomSolarize(100)),
    ],
)
def test_photometric_draws(op, theirs):
    image = np.array([[[204, 60, 28], [20, 92, 140], [132, 132, 132]]], np.uint8)
    assert_same_draws(op, theirs, image, lambda result: result.ravel() // 8)


def test_blur_draws():
    image = np.zeros((9, 9, 1), np.uint8)
    image[4, 4] = 255
    assert_same_draws(ops.gaussian_blur(7), v2.GaussianBlur(7), image, np.max)


def moments(result):
    y, x = np.nonzero(result[..., 0])
    return [len(x), x.mean(), y.mean(), x.var(), y.var(), np.mean(x * y) - x.mean() * y.mean()]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("random_rotation", {"degrees": (-10, 70)}),
        ("random_affine", {"degrees": 20, "translate": (0.2, 0.1), "scale": (0.6, 1.4)}),
        ("random_affine", {"degrees": (0, 20), "shear": (-5, 30, 0, 15)}),
    ],
)
def test_motion_draws(name, options):
    image = np.zeros((40, 48, 1), np.uint8)
    image[14:20, 16:36] = 1
    assert_same_draws(*motion(name, options), image, moments)


def box_of(changed):
    y, x = np.nonzero(changed)
    return [y.min(), x.min(), np.ptp(y) + 1, np.ptp(x) + 1] if len(y) else [-1] * 4


def test_erasing_draws():
    image = np.ones((24, 50, 3), np.uint8)
    op, theirs = ops.random_erasing(0.8), v2.RandomErasing(0.8)
    assert_same_draws(op, theirs, image, lambda result: box_of(result[..., 0] == 0))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_erasing_after_normalize(dtype):
    image = np.full((3, 20, 30), 9, dtype)
    for result in ours(ops.random_erasing(1, value=(0.5, -1, 2)), image, 20):
        value = torch.tensor([0.5, -1, 2])[:, None, None]
        expected = F.erase(torch.from_numpy(image), *box_of(result[0] != 9), value)
        assert (result == expected.numpy()).all()
    results = ours(ops.random_erasing(1, value="random"), image, 50)
    assert_alike(results[results != 9].astype(float), torch.randn(20000).numpy())


def mixed_batches(op, images, labels, count):
    data = fl.arrays({"image": images, "label": labels}).repeat(count).batch(len(labels)).map(op)
    with fl.Loader(data, tensors="torch", columns=("image", "label")) as loader:
        return list(loader)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("shape", [(3, 9, 14), (1, 1, 1), (4, 1, 5000)])
def test_mixup_and_cutmix(shape, soft):
    images, labels = torch.randn(4, *shape), torch.tensor([0, 1, 2, 2])
    labels = torch.eye(3)[labels] if soft else labels
    for op, theirs in [(ops.mixup, v2.MixUp), (ops.cutmix, v2.CutMix)]:
        for image, label in mixed_batches(op(num_classes=3), images.numpy(), labels.numpy(), 10):
            top, left, height, width = np.maximum(box_of((image != images)[0, 0].numpy()), 0)
            share, transform = label[0, 0].item(), theirs(num_classes=3)
            transform.make_params = lambda _, b=(left, top, left + width, top + height), s=share: {
                "lam": s,
                "box": b,
                "lam_adjusted": 1 - (b[2] - b[0]) * (b[3] - b[1]) / shape[1] / shape[2],
            }
            torch.testing.assert_close((image, label), transform(images, labels), atol=1e-6, rtol=0)


@pytest.mark.parametrize("alpha", [0.2, 1.0, 8.0])
def test_mixing_draws(alpha):
    images, labels = torch.eye(2)[0].reshape(2, 1, 1, 1).repeat(1, 1, 12, 20), torch.tensor([0, 1])

    def features(image, label):
        return [round(label[0, 0].item(), 3), *box_of(image[0, 0].numpy() == 0)]

    for op, theirs in [(ops.mixup, v2.MixUp), (ops.cutmix, v2.CutMix)]:
        batches = mixed_batches(op(alpha, num_classes=2), images.numpy(), labels.numpy(), DRAWS)
        transform = theirs(alpha=alpha, num_classes=2)
        expected = [features(*transform(images, labels)) for _ in range(DRAWS)]
        assert_alike([features(*batch) for batch in batches], expected)


@pytest.mark.parametrize("op", [ops.mixup, ops.cutmix])
def test_smoothing_and_partners_are_timms(op):
    mixup = pytest.importorskip("timm.data.mixup")
    images, labels = torch.arange(6.0).reshape(6, 1, 1, 1).repeat(1, 1, 20, 30), torch.arange(6)
    mixing = op(num_classes=7, label_smoothing=0.1, partner="opposite")
    for image, label in mixed_batches(mixing, images.numpy(), labels.numpy(), 10):
        share = 1 - image[0].mean().item() / 5
        torch.testing.assert_close(label, mixup.mixup_target(labels, 7, share, 0.1))
        torch.testing.assert_close(
            image.mean((1, 2, 3)), share * labels + (1 - share) * (5 - labels)
        )


def test_erasing_draws_as_timm_does():
    erasing = pytest.importorskip("timm.data.random_erasing")
    theirs = erasing.RandomErasing(0.8, mode="pixel", device="cpu")
    image = np.full((24, 50, 3), 9, np.float32)
    op = ops.random_erasing(0.8, scale=(0.02, 1 / 3), ratio=(0.3, 1 / 0.3), value="random")

    def features(result):
        return [*box_of(result[..., 0] != 9), *(result[result != 9][:1].tolist() or [9])]

    assert_same_draws(op, lambda it: theirs(it.clone()), image, features)
