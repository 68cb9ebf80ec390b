"""The policies against torchvision and timm: each result is one that the peer can give, and they
come as often. docs/augmentation.md states the tolerances that are held here."""

import itertools
from unittest import mock

import feedline as fl
import pytest
from augmenting import DRAWS, assert_alike, assert_same_draws, noise, np, on_tensor, ours
from augmenting import steady_peers as steady_peers

v2 = pytest.importorskip("torchvision.transforms.v2")
Image = pytest.importorskip("PIL.Image")
ops, Mode = fl.ops, v2.InterpolationMode


def edits_of(policy, image, magnitudes):
    """Every result that one edit of a policy can give, with the name of the edit."""
    for name, (levels, signed) in policy._AUGMENTATION_SPACE.items():
        sizes = levels(policy.num_magnitude_bins, *image.shape[:2])
        for size in [0.0] if sizes is None else sizes[magnitudes].tolist():
            for amount in (size, -size) if signed else (size,):
                arguments = (name, amount, Mode.NEAREST, policy._fill)
                edit = policy._apply_image_or_video_transform
                yield name, on_tensor(lambda x, e=edit, a=arguments: e(x, *a), image)


def nearest_edits(results, edits, levels=1):
    """For each result, the edit that is nearest, and the share of bytes more than `levels` off."""
    candidates = np.stack([edit.ravel() for _, edit in edits]).astype(np.int16)
    known = {}
    for result in results:
        if (key := result.tobytes()) not in known:
            off = np.abs(candidates - result.ravel())
            best = off.sum(1).argmin()
            known[key] = best, (off[best] > levels).mean()
        yield known[key]


@pytest.mark.parametrize(
    ("op", "policy", "magnitudes"),
    [
        (ops.rand_augment(1), v2.RandAugment(1), [9]),
        (ops.rand_augment(1, magnitude=29), v2.RandAugment(1, 29), [29]),
        (ops.trivial_augment(8), v2.TrivialAugmentWide(8), list(range(8))),
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_policies(op, policy, magnitudes, channels):
    image = noise((23, 36, channels), 20, 240)
    edits = list(edits_of(policy, image, magnitudes))
    chosen, off = np.transpose(list(nearest_edits(ours(op, image, DRAWS), edits)))
    for index, share in zip(chosen, off, strict=True):
        # A shear or turn can put a whole line of points right between two pixels.
        assert share <= (0.05 if edits[int(index)][0] in ("ShearX", "ShearY", "Rotate") else 0)
    theirs = [on_tensor(policy, image) for _ in range(DRAWS)]
    their_choices = [best for best, _ in nearest_edits(theirs, edits)]
    assert_alike(chosen, their_choices)
    assert {edits[int(i)][0] for i in chosen} == {edits[i][0] for i in their_choices}


def figures(result):
    """Figures that every kind of edit moves, coarse enough for a level's rounding not to count."""
    levels = result.astype(float)
    height, width = result.shape[:2]
    parts = [levels, levels[: height // 3], levels[:, : width // 3], levels[..., 0]]
    spreads = [levels.std(), levels.std(2).mean(), np.abs(np.diff(levels, axis=1)).mean()]
    return np.floor(np.array([*(part.mean() for part in parts), *spreads]) / 4 + np.random.rand())


def picture():
    return noise((23, 36, 3), 20, 120) + np.arange(36, dtype=np.uint8)[:, None] * np.uint8(
        [3, 1, 0]
    )


@pytest.mark.parametrize("name", list(v2.AutoAugmentPolicy))
def test_auto_augment_gives_just_the_pairs_of_its_policy(name):
    image, theirs = picture(), v2.AutoAugment(name)
    steps = {}
    for edit, (levels, signed) in theirs._AUGMENTATION_SPACE.items():
        sizes = levels(10, *image.shape[:2])
        for index in [None] if sizes is None else range(10):
            size = 0.0 if sizes is None else sizes[index].item()
            steps[edit, index] = [(edit, sign * size) for sign in (1, -1)[: 1 + signed]]
    chances = {}
    for pair in theirs._policies:
        outcomes = [
            [(("Identity", 0), 1 - p), *((it, p / len(steps[e, m])) for it in steps[e, m])]
            for e, p, m in pair
        ]
        for (first, p), (second, q) in itertools.product(*outcomes):
            chances[first, second] = chances.get((first, second), 0) + p * q / 25

    def edited(tensor, both):
        for step in both:
            tensor = theirs._apply_image_or_video_transform(
                tensor, *step, Mode.NEAREST, theirs._fill
            )
        return tensor

    edits = [(it, on_tensor(lambda x, it=it: edited(x, it), image)) for it in chances]
    seen, expected = np.zeros((2, len(edits)))
    for best, off in nearest_edits(ours(ops.auto_augment(name), image, 20000), edits, 3):
        # A slope of 0.2 puts every fifth line right between two pixels. Equalize widens a level.
        slanted = any(edit.startswith(("Shear", "Rotate")) for edit, _ in edits[best][0])
        assert off <= (0.22 if slanted else 0.05), edits[best][0]
        seen[best] += 1
    alike = nearest_edits([result for _, result in edits], edits)
    np.add.at(expected, [best for best, _ in alike], 20000 * np.array([*chances.values()]))
    assert (np.abs(seen - expected) <= 4.5 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    "options",
    [{}, {"severity": 10, "mixture_width": 1, "chain_depth": 1, "alpha": 4.0, "all_ops": False}],
)
def test_aug_mix(options):
    options = {**options, "interpolation": Mode.NEAREST}
    theirs = v2.AugMix(**options)
    assert_same_draws(ops.aug_mix(**options), theirs, picture(), figures)


def test_aug_mix_refuses_annotations():
    with pytest.raises(fl.Error, match="aug_mix: .* cannot follow"):
        fl.range(1).map(ops.aug_mix(), boxes="boxes")


@pytest.fixture
def timm():
    return pytest.importorskip("timm.data.auto_augment")


def on_pillow(transform, image):
    result = transform(Image.fromarray(image[..., 0] if image.shape[2] == 1 else image))
    return np.asarray(result).reshape(image.shape)


@pytest.mark.parametrize(
    ("config", "interpolation", "channels"),
    [
        ("rand-m9-inc1", "bicubic", 3),
        ("rand-m3-inc1", "bilinear", 1),
        ("rand-m7", "bicubic", 3),
        ("rand-m14-mmax13-inc1", "nearest", 3),
        ("rand-m5-tweights", "bilinear", 3),
        ("rand-m9-t3a", "bilinear", 3),
        ("rand-m4-t3aw", "bilinear", 3),
    ],
)
def test_each_of_timms_edits(timm, config, interpolation, channels):
    config, image, fill = f"{config}-n1-p1", picture()[..., :channels], (124, 116, 104)[:channels]
    settings = {"img_mean": fill, "interpolation": Image.Resampling[interpolation.upper()]}
    theirs = timm.rand_augment_transform(config, settings)
    edits = []
    for edit, sign in itertools.product(theirs.ops, (1, -1)):
        with mock.patch.object(timm, "_randomly_negate", lambda it, sign=sign: sign * it):
            edits.append((edit.name, on_pillow(edit, image)))
    op = ops.rand_augment(config=config, interpolation=interpolation, fill=fill)
    results, chosen = ours(op, image, DRAWS), []
    for result, (best, off) in zip(results, nearest_edits(results, edits), strict=True):
        if edits[best][0] == "GaussianBlur":
            assert np.abs(result - edits[best][1].astype(int)).max() <= 3
        else:
            assert off <= (0.05 if interpolation == "nearest" else 0.003), edits[best][0]
        chosen.append(best)
    their_results = [on_pillow(theirs, image) for _ in range(DRAWS)]
    their_choices = [best for best, _ in nearest_edits(their_results, edits)]
    assert_alike(chosen, their_choices)
    assert set(chosen) == set(their_choices) or theirs.choice_weights is not None


@pytest.mark.parametrize(
    "config",
    ["rand-m9-mstd0.5-inc1", "rand", "rand-n3-p0.9-m6-mstd3", "rand-mstd101-p1-n4-t3aw"],
)
def test_timms_draws(timm, config):
    theirs, image = timm.rand_augment_transform(config), picture()
    expected = [figures(on_pillow(theirs, image)) for _ in range(DRAWS)]
    results = ours(ops.rand_augment(config=config), image, DRAWS)
    assert_alike([figures(result) for result in results], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": "augmix-m5"}, "begins with rand"),
        ({"config": "rand-m9-w0"}, "'w0' is unknown"),
        ({"config": "rand-m9-"}, "'' is unknown"),
        ({"config": "rand-m"}, "m takes a whole number"),
        ({"config": "rand-m9.5"}, "not '9.5'"),
        ({"config": "rand-p2"}, "p takes a number from 0 to 1"),
        ({"config": "rand-n15-t3aw"}, "only 14 edits"),
        ({"config": "rand", "magnitude": 9}, "config takes the place of magnitude"),
    ],
)
def test_a_wrong_config_is_refused(options, message):
    with pytest.raises(fl.Error, match=message):
        ops.rand_augment(**options)
