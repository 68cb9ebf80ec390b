"""What runs natively gives torchvision's results, and what might not stays in Python."""

import os
import shutil

import feedline as fl
import numpy as np
import pytest

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")

from feedline.torch import DataLoader  # noqa: E402
from PIL import Image  # noqa: E402
from torchvision import transforms as v1  # noqa: E402
from torchvision.datasets import ImageFolder  # noqa: E402
from torchvision.transforms import v2  # noqa: E402

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
Mode = v1.InterpolationMode
data = torch.utils.data


def levels_apart(dataset, **arguments):
    """The largest mean difference of an image from PyTorch's."""
    ours, theirs = (list(kind(dataset, **arguments)) for kind in (DataLoader, data.DataLoader))
    worst = 0
    for mine, other in zip(ours, theirs, strict=True):
        assert type(mine) is type(other) and type(mine[0]) is type(other[0])
        assert (mine[0].dtype, mine[0].shape) == (other[0].dtype, other[0].shape)
        torch.testing.assert_close(mine[1], other[1], rtol=0, atol=0)
        scale = 255 if other[0].is_floating_point() else 1
        worst = max(worst, (mine[0].float() - other[0]).abs().flatten(1).mean(1).max() * scale)
    return worst


# Each has its draws pinned, so that the pixels can be compared.
STEPS = {
    "resize": lambda t: t.Resize(24, Mode.BICUBIC, max_size=30),
    "nearest": lambda t: t.Resize((20, 30), Mode.NEAREST),
    "lanczos": lambda t: t.Resize((20, 30), Mode.LANCZOS),
    "numbered": lambda t: t.Resize((20, 30), 3),
    "center_crop": lambda t: t.CenterCrop((50, 30)),
    "random_crop": lambda t: t.RandomCrop((46, 44), (1, 2, 3, 4), fill=9),
    "reflected": lambda t: t.RandomCrop((44, 42), (1, 2), padding_mode="reflect"),
    "resized_crop": lambda t: t.RandomResizedCrop(16, (1, 1), (1, 1)),
    "mirror": lambda t: t.RandomHorizontalFlip(1),
    "flip": lambda t: t.RandomVerticalFlip(1),
    "pad": lambda t: t.Pad((1, 2, 3, 4), fill=(1, 200, 3)),
    "rotation": lambda t: t.RandomRotation((20, 20), Mode.BILINEAR, expand=True, fill=50),
    "affine": lambda t: t.RandomAffine((10, 10), scale=(1.2, 1.2), shear=(5, 5, 9, 9)),
    "perspective": lambda t: t.RandomPerspective(0, 1),
    "scale_jitter": lambda t: v2.ScaleJitter((30, 50), (1.5, 1.5)),
    "shortest": lambda t: v2.RandomShortestSize([60], 50),
    "jitter": lambda t: t.ColorJitter(saturation=(1.5, 1.5)),
    "gray": lambda t: t.Grayscale(),
    "random_gray": lambda t: t.RandomGrayscale(1),
    "solarize": lambda t: t.RandomSolarize(100, 1),
    "blur": lambda t: t.GaussianBlur((3, 9), (2, 2)),
    "apply": lambda t: t.RandomApply([t.CenterCrop(9), t.Compose([t.Pad(2)])], 1),
    "choice": lambda t: t.RandomChoice([t.Pad(1), t.Pad(5)], [0, 1]),
    "no augment": lambda t: t.RandAugment(0),
}


@pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("step", STEPS)
def test_each_transform(photos, t, step):
    dataset = ImageFolder(photos, t.Compose([t.Resize((40, 40)), STEPS[step](t), t.PILToTensor()]))
    assert "Python" not in DataLoader(dataset).plan
    assert levels_apart(dataset, batch_size=5) <= 1


@pytest.mark.parametrize(
    "step",
    [
        *(t.AutoAugment(t.AutoAugmentPolicy.SVHN, Mode.BICUBIC, fill=9) for t in (v1, v2)),
        *(t.AugMix(5, all_ops=False) for t in (v1, v2)),
        v2.RandomPhotometricDistort(),
        v2.Compose([v2.RandomZoomOut((1, 2, 3)), v1.RandomPerspective(), v2.Resize((8, 9))]),
    ],
)
def test_transforms_whose_draws_cannot_be_pinned_are_native(photos, step):
    loader = DataLoader(ImageFolder(photos, v1.Compose([v1.Resize((8, 9)), step, v1.ToTensor()])))
    assert "Python" not in loader.plan
    assert next(iter(loader))[0].shape == (1, 3, 8, 9)


RECIPES = {
    "v1": [v1.Resize(32), v1.CenterCrop(28), v1.ToTensor(), v1.Normalize(MEAN, [1, 2, 3])],
    "v1 convert": [v1.CenterCrop(28), v1.PILToTensor(), v1.ConvertImageDtype(torch.float)],
    "v2": [
        *(v2.RGB(), v2.ToImage(), v2.Resize(32), v2.CenterCrop(28)),
        *(v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5], [1]), v2.ToPureTensor()),
    ],
    "v2 bytes": [v2.ToImage(), v2.ToDtype(torch.uint8, scale=True), v2.CenterCrop(28)],
    "v1 gray": [v1.Grayscale(), v1.CenterCrop(28), v1.PILToTensor(), v1.Grayscale(3)],
    "gray": [v2.Grayscale(), v2.RGB(), v2.CenterCrop(28), v2.ToImage()],
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_whole_recipes(photos, recipe):
    dataset = ImageFolder(photos, v1.Compose(RECIPES[recipe]), lambda label: [label, label / 2])
    subset = data.Subset(dataset, [9, 4, 5, 6, 0])
    loader = DataLoader(subset, 2, num_workers=2)
    assert loader.plan.splitlines()[1:] == [
        "Python, in this process:",
        "  target_transform: it is a Python function",
    ]
    assert len(list(loader)) == 3 and loader.stats()["rows_left_to_python"] == 0
    assert levels_apart(subset, batch_size=2) <= 1
    assert levels_apart(dataset, batch_sampler=[[1], [4, 2, 3], [7, 8]]) <= 1


class Subclass(v1.CenterCrop):
    def forward(self, image):
        return super().forward(image).rotate(90)


def with_option(transform):
    transform.novel = 1
    return transform


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([Subclass(20), v1.ToTensor()], "Subclass: it is not one of torchvision's own classes"),
        ([v1.RandomInvert(1), v1.ToTensor()], "RandomInvert: it has no native form"),
        ([v1.RandomSolarize(0.5, 1), v1.ToTensor()], "threshold is a level"),
        ([with_option(v1.Pad(1)), v1.ToTensor()], "novel"),
        ([v1.ToTensor(), v1.Resize(9)], "Resize: its native form works on uint8"),
        ([v2.ToImage(), v2.Resize(9, antialias=False)], "antialias is off"),
        ([v2.ToImage(), v2.Resize(9, Mode.NEAREST)], "its nearest filter differs"),
        ([v1.PILToTensor(), v1.RandomRotation((30, 30), expand=True)], "another size"),
        ([v2.ToImage(), v2.ToDtype(torch.float32)], "only the scaling"),
        ([v2.ToImage(), lambda it: it * isinstance(it, torchvision.tv_tensors.Image)], "<lambda>"),
        ([v1.Grayscale(), v1.RandomInvert(1), v1.ToTensor()], "ToTensor: it comes after"),
        ([v1.RandomApply([v1.Grayscale()], 1), v1.ToTensor()], "changes the kind"),
    ],
)
def test_the_leading_part_moves_and_the_plan_says_why_no_more(photos, steps, why):
    dataset = ImageFolder(photos, v1.Compose([v1.CenterCrop(30), *steps]))
    plan = DataLoader(dataset).plan
    assert plan.startswith("Native: ImageFolder, CenterCrop") and why in plan
    assert levels_apart(dataset, batch_size=5) <= 1


def test_processes_take_over_images_of_any_size(photos):
    def collate(items):
        return [(image.size, image.mode, label) for image, label in items]

    dataset = ImageFolder(photos, v1.Resize(20))
    ours = DataLoader(dataset, 5, collate_fn=collate, num_workers=2)
    assert list(ours) == list(data.DataLoader(dataset, 5, collate_fn=collate))
    assert "in 2 worker processes:\n  collate: it is the collate_fn" in ours.report()
    assert ours.stats()["rows_left_to_python"] == 0 and ours.workers("python") == 2


def test_only_the_very_classes_are_native(photos):
    class Mine(ImageFolder):
        pass

    recipe = v1.Compose(RECIPES["v1"])
    for loader in (
        DataLoader(Mine(photos, recipe)),
        DataLoader(ImageFolder(photos, recipe, loader=print)),
        DataLoader(ImageFolder(photos, recipe), native=False),
    ):
        assert loader.plan.startswith("Python, in this process")
    assert levels_apart(Mine(photos, recipe), batch_size=5) == 0


@pytest.mark.parametrize(("name", "shape"), [("MNIST", (9, 12, 12)), ("CIFAR10", (9, 12, 12, 3))])
def test_datasets_in_memory(name, shape):
    dataset = object.__new__(getattr(torchvision.datasets, name))
    dataset.data, dataset.targets = torch.randint(256, shape, dtype=torch.uint8), torch.arange(9)
    if name == "CIFAR10":
        dataset.data, dataset.targets = dataset.data.numpy(), dataset.targets.tolist()
    dataset.target_transform = None
    dataset.transform = v1.Compose([v1.Pad(2), v1.ToTensor(), v1.Normalize(0.5, 0.2)])
    assert DataLoader(dataset).plan == f"Native: {name}, Pad, ToTensor, Normalize"
    assert levels_apart(dataset, batch_size=4) < 0.001


@pytest.mark.parametrize("t", [v1, v2], ids=["v1", "v2"])
def test_draws_match_in_distribution(photos, t):
    steps = [t.RandomResizedCrop(8), t.RandomHorizontalFlip(0.2), t.TrivialAugmentWide()]
    steps += (
        [t.PILToTensor(), t.ConvertImageDtype(), t.RandomErasing(0.3)]
        if t is v2
        else [t.ToTensor(), t.RandomErasing(0.3, value="random")]
    )
    dataset = ImageFolder(photos, t.Compose(steps))
    torch.manual_seed(0)
    ours, theirs = (kind(dataset, 600, sampler=[0] * 600) for kind in (DataLoader, data.DataLoader))
    assert "Python" not in ours.plan
    ours, theirs = next(iter(ours))[0], next(iter(theirs))[0]
    standard_error = ((ours.var(0) + theirs.var(0)) / 600).sqrt()
    assert ((ours.mean(0) - theirs.mean(0)).abs() / standard_error).max() < 4.5
    assert 0.85 < ours.std(0).mean() / theirs.std(0).mean() < 1.15


def test_the_imagenet_recipe_on_real_photos(shared_data):
    recipe = [v1.Resize(256), v1.CenterCrop(224), v1.ToTensor()]
    dataset = ImageFolder(shared_data / "photos", v1.Compose(recipe))
    assert levels_apart(data.Subset(dataset, range(0, len(dataset), 10)), batch_size=8) <= 1


@pytest.fixture
def damaged(photos, tmp_path):
    dataset = ImageFolder(shutil.copytree(photos, tmp_path / "photos"), v1.Compose(RECIPES["v1"]))
    path = tmp_path / "photos/b/7.jpg"
    path.write_bytes(path.read_bytes()[:-150])
    return dataset, [it for it, _ in dataset.samples].index(str(path))


def test_a_bad_file_fails_as_in_pytorch_or_is_skipped_or_replaced(damaged):
    dataset, bad = damaged
    with pytest.raises(OSError, match="truncated"):
        list(DataLoader(dataset, 4))
    good = torch.stack([image for image, _ in data.Subset(dataset, [*{*range(12)} - {bad}])])
    skipping = DataLoader(dataset, 4, on_error="skip")
    assert (torch.cat([images for images, _ in skipping]) - good).abs().mean() < 1 / 255
    assert [it["origin"] for it in skipping.errors()] == [dataset.samples[bad][0]]
    assert [len(labels) for _, labels in DataLoader(dataset, 4, on_error="replace")] == [4, 4, 4]
    with pytest.raises(fl.Error, match="all 1 rows of the epoch are bad"):
        list(DataLoader(dataset, sampler=[bad], on_error="skip"))


def test_a_missing_file_fails_as_in_pytorch(damaged):
    dataset, bad = damaged
    os.remove(dataset.samples[bad][0])
    for arguments in {"batch_size": 4}, {"sampler": [bad]}:
        with pytest.raises(FileNotFoundError):
            list(DataLoader(dataset, **arguments))


def test_what_pillow_is_told_to_accept_is_accepted(damaged, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)
    assert levels_apart(damaged[0], batch_size=4) <= 1


def test_unlike_sizes_and_wrong_indices_fail_as_in_pytorch(photos):
    dataset = ImageFolder(photos, v1.ToTensor())
    assert levels_apart(dataset, batch_size=1) <= 1
    with pytest.raises(RuntimeError, match="stack expects each tensor to be equal size"):
        list(DataLoader(dataset, 4))
    for each in dataset, data.TensorDataset(torch.zeros(12)):
        loop = iter(DataLoader(each, sampler=[0, 12]))
        next(loop)
        with pytest.raises(IndexError):
            next(loop)


@pytest.mark.parametrize(("name", "why"), [("0.tif", "its own way"), ("0.png", "16-bit grey")])
def test_files_that_pillow_reads_otherwise_stay_with_it(tmp_path, name, why):
    (tmp_path / "a").mkdir()
    Image.fromarray(np.full((4, 4), 200, np.uint16)).save(tmp_path / "a" / name)
    dataset = ImageFolder(tmp_path, v1.ToTensor())
    assert why in DataLoader(dataset).plan and levels_apart(dataset) == 0


def test_names_that_are_not_utf8_or_look_like_patterns(photos, tmp_path):
    (tmp_path / "a").mkdir()
    for name in "caf\udce9.png", "{1,2}[a]*.png":
        shutil.copy(photos / "a/0.png", tmp_path / "a" / name)
    loader = DataLoader(ImageFolder(tmp_path, v1.ToTensor()), 2)
    ((images, _),) = loader
    np.testing.assert_array_equal(images[0], images[1])
    assert loader.stats()["rows_left_to_python"] == 0


@pytest.mark.parametrize("changed", ["indices", "data"])
def test_persistent_workers_keep_images_with_their_targets(changed):
    def second_epoch(kind):
        dataset = object.__new__(torchvision.datasets.MNIST)
        dataset.targets, dataset.target_transform = torch.arange(4), None
        dataset.data = dataset.targets.byte().view(4, 1, 1).repeat(1, 2, 2)
        dataset.transform = v1.Compose([v1.PILToTensor(), torch.flatten])
        subset = data.Subset(dataset, [0, 1, 2, 3])
        loader = kind(subset, 4, num_workers=1, persistent_workers=True)
        list(loader)
        if changed == "indices":
            subset.indices.reverse()
        else:
            dataset.data[:], dataset.targets[:] = dataset.data.flip(0), dataset.targets.flip(0)
        return list(loader)

    torch.testing.assert_close(second_epoch(DataLoader), second_epoch(data.DataLoader))


def test_targets_that_are_strings(photos):
    dataset = ImageFolder(photos, v1.Compose(RECIPES["v1"]), "abc".__getitem__)
    ours, theirs = (next(iter(kind(dataset, 6)))[1] for kind in (DataLoader, data.DataLoader))
    assert ours == theirs


def test_to_tensor_gives_the_default_type(photos):
    torch.set_default_dtype(torch.float64)
    try:
        assert levels_apart(ImageFolder(photos, v1.Compose(RECIPES["v1"])), batch_size=6) <= 1
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_replaced_getitem_is_called(photos, monkeypatch):
    original = ImageFolder.__getitem__
    monkeypatch.setattr(ImageFolder, "__getitem__", lambda it, at: (original(it, at)[0], at))
    assert levels_apart(ImageFolder(photos, v1.Compose(RECIPES["v1"])), batch_size=6) == 0
