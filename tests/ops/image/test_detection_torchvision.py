"""Boxes, keypoints and masks against torchvision v2: the same results for the same parameters, and
parameters from the same distributions."""

import numpy as np
import pytest
from imaging import errors, noise, ops, places, rows_of, scene

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
v2 = pytest.importorskip("torchvision.transforms.v2")
tensors, F = torchvision.tv_tensors, v2.functional

HEIGHT, WIDTH = 61, 84
NAMED = {"boxes": "boxes", "keypoints": "keypoints", "masks": "masks", "flip_pairs": []}
DRAWS = 600


@pytest.fixture(autouse=True)
def steady_torch():
    torch.manual_seed(0)
    torch.set_num_threads(1)


def annotated(height=HEIGHT, width=WIDTH):
    """Its first four keypoints are the corner pixels, and one of its boxes sticks out."""
    rng = np.random.default_rng(1)
    boxes = np.sort(rng.uniform(0, (width, height), (6, 2, 2)), 1).reshape(6, 4)
    boxes[5] = -3, 5, width + 2, 30
    keypoints = rng.uniform(0, (width, height), (6, 4, 2))
    keypoints[0] = (0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)
    return {
        "image": scene(height, width),
        "boxes": boxes.astype(np.float32),
        "keypoints": keypoints.astype(np.float32),
        "masks": noise(6, height, width),
    }


def wrapped(row):
    size = row["image"].shape[:2]
    return {
        "image": tensors.Image(torch.tensor(row["image"]).permute(2, 0, 1)),
        "boxes": tensors.BoundingBoxes(torch.tensor(row["boxes"]), format="xyxy", canvas_size=size),
        "keypoints": tensors.KeyPoints(torch.tensor(row["keypoints"]), canvas_size=size),
        "masks": tensors.Mask(torch.tensor(row["masks"])),
    }


def each(function, row):
    return {name: function(value) for name, value in wrapped(row).items()}


def assert_alike(ours, theirs, wrong_labels=0.0):
    assert ours["image"].shape[:2] == theirs["image"].shape[1:]
    for name in "boxes", "keypoints":
        assert ours[name].dtype == np.float32
        assert errors(ours[name], theirs[name].numpy()).max() < 0.01, name
    if wrong_labels is not None:
        assert (errors(ours["masks"], theirs["masks"].numpy()) > 0).mean() <= wrong_labels


def fixed(x):
    return [x, x]


SHEARED = {"degrees": fixed(-20), "scale": fixed(1.3), "shear": [9, 9, -5, -5], "center": [9, 30]}


# torchvision resizes masks with a nearest filter that is half a pixel off: those are left out.
@pytest.mark.parametrize(
    ("name", "theirs", "options", "wrong_labels"),
    [
        ("resize", v2.Resize, {"size": [40, 131]}, None),
        ("resize", v2.Resize, {"size": 100, "max_size": 110}, None),
        ("center_crop", v2.CenterCrop, {"size": [30, 41]}, 0),
        ("center_crop", v2.CenterCrop, {"size": [70, 41]}, 0),
        ("pad", v2.Pad, {"padding": [1, 2, 3, 4]}, 0),
        ("pad", v2.Pad, {"padding": [-9, 2, 3, -14]}, 0),
        ("random_horizontal_flip", v2.RandomHorizontalFlip, {"p": 1}, 0),
        ("random_vertical_flip", v2.RandomVerticalFlip, {"p": 1}, 0),
        ("random_rotation", v2.RandomRotation, {"degrees": fixed(33)}, 0.002),
        ("random_rotation", v2.RandomRotation, {"degrees": fixed(33), "expand": True}, 0.002),
        ("random_rotation", v2.RandomRotation, {"degrees": fixed(-12), "center": [5, 9]}, 0.002),
        ("random_affine", v2.RandomAffine, SHEARED, 0.002),
        (
            "scale_jitter",
            v2.ScaleJitter,
            {"target_size": [50, 90], "scale_range": fixed(1.7)},
            None,
        ),
        ("scale_jitter", v2.ScaleJitter, {"target_size": [99, 40], "scale_range": fixed(1)}, None),
        ("random_shortest_size", v2.RandomShortestSize, {"min_size": 100}, None),
        ("random_shortest_size", v2.RandomShortestSize, {"min_size": 100, "max_size": 120}, None),
    ],
)
def test_transforms_that_leave_nothing_to_chance(name, theirs, options, wrong_labels):
    row = annotated()
    (ours,) = rows_of([row], getattr(ops, name)(**options, **NAMED))
    assert_alike(ours, theirs(**options)(wrapped(row)), wrong_labels)


def shift_of(moved):
    return [round(float(x)) for x in moved["keypoints"][0, 0]]


def test_random_crop():
    row = annotated()
    for ours in rows_of([row] * 10, ops.random_crop([40, 50], **NAMED)):
        x, y = shift_of(ours)
        assert_alike(ours, each(lambda it, x=x, y=y: F.crop(it, -y, -x, 40, 50), row))


def test_random_resized_crop():
    row = {**annotated(), "mask": places(HEIGHT, WIDTH)}
    for ours in rows_of([row] * 10, ops.random_resized_crop(200, mask="mask", **NAMED)):
        (top, left), (bottom, right) = ours["mask"][0, 0].tolist(), ours["mask"][-1, -1].tolist()
        box = top, left, bottom + 1 - top, right + 1 - left
        assert_alike(
            ours, each(lambda it, box=box: F.resized_crop(it, *box, [200, 200]), row), None
        )
        assert (ours["masks"] == row["masks"][:, ours["mask"][..., 0], ours["mask"][..., 1]]).all()


def test_random_zoom_out():
    row = annotated()
    for ours in rows_of([row] * 10, ops.random_zoom_out(p=1, fill=[1, 2, 3], **NAMED)):
        (x, y), (height, width) = shift_of(ours), ours["image"].shape[:2]
        padding = [x, y, width - WIDTH - x, height - HEIGHT - y]
        assert_alike(ours, each(lambda it, padding=padding: F.pad(it, padding), row))
        theirs = F.pad(wrapped(row)["image"], padding, fill=[1, 2, 3])
        assert errors(ours["image"], theirs.permute(1, 2, 0).numpy()).max() == 0


def test_random_iou_crop():
    row = annotated()
    emptied = 0
    for ours in rows_of([row] * 20, ops.random_iou_crop(sampler_options=[0.1], **NAMED)):
        (x, y), (height, width) = shift_of(ours), ours["image"].shape[:2]
        middles = row["boxes"].reshape(-1, 2, 2).mean(1) + np.array([x, y])
        within = torch.tensor(((middles > 0) & (middles < (width, height))).all(1))
        drawn = {"top": -y, "left": -x, "height": height, "width": width}
        drawn["is_within_crop_area"] = within
        crop = v2.RandomIoUCrop().transform
        assert_alike(ours, each(lambda it, crop=crop, drawn=drawn: crop(it, drawn), row))
        emptied += int((~within).sum())
    assert emptied > 20


def test_random_perspective():
    row = annotated()
    start = row["keypoints"][0].astype(int).tolist()
    for ours in rows_of([row] * 10, ops.random_perspective(p=1, **NAMED)):
        end = ours["keypoints"][0].round().astype(int).tolist()
        theirs = each(lambda it, end=end: F.perspective(it, start, end), row)
        assert_alike(ours, theirs, 0.002)
        photo = pytest.importorskip("PIL.Image").fromarray(row["image"])
        assert (
            errors(ours["image"], np.asarray(F.perspective(photo, start, end))) > 1
        ).mean() < 1e-3


def test_letterbox():
    row = annotated()
    (ours,) = rows_of([row], ops.letterbox([100, 42], fill=114, **NAMED))
    theirs = v2.Compose([v2.Resize([30, 42]), v2.Pad([0, 35], fill=114)])(wrapped(row))
    assert_alike(ours, theirs, None)
    assert errors(ours["image"], theirs["image"].permute(1, 2, 0).numpy()).max() <= 1


@pytest.mark.parametrize("options", [{}, {"min_size": 9}, {"min_area": 150}])
def test_sanitize_boxes(options):
    row = {**annotated(), "labels": np.arange(6)}
    (ours,) = rows_of(
        [row], ops.center_crop([40, 30], **NAMED), ops.sanitize_boxes(**options), fuse=True
    )
    steps = v2.Compose([v2.CenterCrop([40, 30]), v2.SanitizeBoundingBoxes(**options)])
    theirs = steps({**wrapped(row), "labels": torch.arange(6)})
    assert 0 < len(theirs["labels"]) < 6
    assert ours["labels"].tolist() == theirs["labels"].tolist()
    assert_alike(ours, {**theirs, "keypoints": theirs["keypoints"][theirs["labels"]]})


@pytest.mark.parametrize("source", ["xyxy", "xywh", "cxcywh"])
@pytest.mark.parametrize("target", ["xyxy", "xywh", "cxcywh"])
def test_convert_boxes(source, target):
    row = annotated()
    theirs = torchvision.ops.box_convert(torch.tensor(row["boxes"]), source, target).numpy()
    formats = {"from_format": source, "to_format": target}
    if source != target:
        (ours,) = rows_of([{"boxes": row["boxes"]}], ops.convert_boxes(**formats))
        assert errors(ours["boxes"], theirs).max() < 1e-4
    sides = np.array([WIDTH, HEIGHT] * 2)
    (ours,) = rows_of([row], ops.normalize(), ops.convert_boxes(**formats, normalized=True))
    assert errors(ours["boxes"] * sides, theirs).max() < 1e-4
    shares = {**row, "boxes": row["boxes"] / sides}
    (ours,) = rows_of([shares], ops.convert_boxes(**formats, from_normalized=True))
    assert errors(ours["boxes"], theirs).max() < 1e-4


def distance(ours, theirs):
    """Kolmogorov and Smirnov's."""
    points = np.concatenate([ours, theirs])
    below = [np.searchsorted(np.sort(it), points, "right") / len(it) for it in (ours, theirs)]
    return np.abs(below[0] - below[1]).max()


@pytest.mark.parametrize(
    ("name", "theirs", "options"),
    [
        ("random_zoom_out", v2.RandomZoomOut, {}),
        ("random_iou_crop", v2.RandomIoUCrop, {"trials": 4}),
        ("scale_jitter", v2.ScaleJitter, {"target_size": [40, 50]}),
        ("random_shortest_size", v2.RandomShortestSize, {"min_size": [9, 30, 50], "max_size": 60}),
        ("random_perspective", v2.RandomPerspective, {}),
    ],
)
def test_distributions(name, theirs, options):
    row = annotated(32, 40)
    del row["masks"]
    step = getattr(ops, name)(**options, boxes="boxes", keypoints="keypoints")
    ours = [
        [*it["image"].shape[:2], *it["keypoints"][0].ravel(), (it["boxes"] == 0).all(1).sum()]
        for it in rows_of([row] * 5 * DRAWS, step)
    ]
    step, given = theirs(**options), wrapped({**row, "masks": noise(1, 1, 1)})
    given = given["image"][:1].as_subclass(torch.Tensor), given["keypoints"], given["boxes"]
    theirs = [
        [*image.shape[1:], *points[0].ravel().tolist(), int((boxes == 0).all(1).sum())]
        for image, points, boxes in (step(*given) for _ in range(DRAWS))
    ]
    for a, b in zip(np.round(ours, 2).T, np.round(theirs, 2).T, strict=True):
        assert distance(a, b) < 0.085  # by chance, once in 700 times
